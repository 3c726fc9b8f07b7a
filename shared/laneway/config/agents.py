"""The `agents`, `models`, `auth` and `mcp` sections."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from laneway.config.base import Count, Positive, Secret, Section
from laneway.config.channel import BlockChunk, Coalesce

TypingMode = Literal["never", "instant", "thinking", "message"]
ThinkingLevel = Literal["off", "minimal", "low", "medium", "high", "xhigh", "adaptive"]
ReasoningLevel = Literal["off", "on", "stream"]
Seconds = Annotated[float, Meta(gt=0, le=10**7)]


class ModelChoice(Section, frozen=True, kw_only=True):
    primary: str
    """`provider/model`."""
    fallbacks: tuple[str, ...] = ()
    """Tried in order when the one before fails without having said anything."""


class HumanDelay(Section, frozen=True, kw_only=True):
    mode: Literal["off", "natural", "custom"] = "off"
    """The pause between blocks. `natural` is 800 to 2,500 ms."""
    min_ms: Count = 800
    """The shortest pause in `custom`."""
    max_ms: Count = 2500
    """The longest pause in `custom`."""


class ToolPolicy(Section, frozen=True, kw_only=True):
    allow: tuple[str, ...] = ()
    """Tool names or patterns, such as `github__*`. No tool is on unless it is named here."""
    deny: tuple[str, ...] = ()
    """Names or patterns that `allow` does not reach."""
    timeout_seconds: Seconds = 60
    """For one call."""
    max_steps: Positive = 20
    """The most model calls in one turn."""


class Subagents(Section, frozen=True, kw_only=True):
    max_concurrent: Positive = 8
    """The size of the `subagent` lane, which all agents share. Set it under `agents.defaults`."""
    max_spawn_depth: Count = 1
    """1 lets a session start sub-agents, but not a sub-agent."""
    max_children_per_agent: Positive = 5
    """The most unfinished sub-agents of one session."""


class Heartbeat(Section, frozen=True, kw_only=True):
    every: str = "0m"
    """Such as `30m`. Zero is off."""
    prompt: str = "This is a heartbeat. If nothing needs attention, reply HEARTBEAT_OK."
    """What the agent is asked."""
    target: str = "none"
    """The channel that gets what the agent says, or `none`."""
    to: str | int = ""
    """The chat on that channel. The heartbeat runs in that chat's session."""
    account_id: str = "default"
    """The account on that channel."""
    ack_max_chars: Count = 300
    """A reply with `HEARTBEAT_OK` and no more other text than this is not sent."""


class Budget(Section, frozen=True, kw_only=True):
    daily_tokens_per_sender: Positive | None = None
    """Tokens that one sender may use with this agent in a UTC day."""
    daily_tokens: Positive | None = None
    """Tokens that the agent may use in a UTC day."""


class Identity(Section, frozen=True, kw_only=True):
    name: str = ""
    """Counts as a mention in groups, and fills `responsePrefix`."""
    emoji: str = ""
    """Shown with the name."""


class Mentions(Section, frozen=True, kw_only=True):
    mention_patterns: tuple[str, ...] | None = None
    """Overrides `messages.groupChat.mentionPatterns`."""


class AgentSettings(Section, frozen=True, kw_only=True):
    """What an entry of `agents.list` takes from `agents.defaults` unless it says otherwise."""

    model: str | ModelChoice | None = None
    """`provider/model`. An agent with neither a model nor a handler echoes."""
    system_prompt: str = "You are a helpful assistant in a chat. Answer in Markdown, and keep it brief."
    """The built-in agent's instructions."""
    thinking_default: ThinkingLevel | None = None
    """The effort that the model is asked for, until /think."""
    reasoning_default: ReasoningLevel = "off"
    """Whether reasoning is shown, until /reasoning."""
    context_tokens: Positive | None = None
    """A cap on the prompt, below the model's window."""
    history_messages: Annotated[int, Meta(ge=0, le=10_000)] = 200
    """The most transcript entries that a turn is given."""
    timeout_seconds: Seconds = 600
    """A run that takes longer ends with a notice."""
    lane: str = "main"
    """The lane in which replies to messages run."""
    tools: ToolPolicy = ToolPolicy()
    subagents: Subagents = Subagents()
    heartbeat: Heartbeat = Heartbeat()
    budget: Budget = Budget()
    human_delay: HumanDelay = HumanDelay()
    block_streaming_default: Literal["on", "off"] = "off"
    """Whether replies are sent in blocks while the model writes."""
    block_streaming_break: Literal["text_end", "message_end"] = "text_end"
    """`message_end` holds all blocks until the reply is complete."""
    block_streaming_chunk: BlockChunk = BlockChunk()
    block_streaming_coalesce: Coalesce = Coalesce()
    envelope_timezone: str = "local"
    """`local`, `utc`, `user` or an IANA name."""
    envelope_timestamp: Literal["on", "off"] = "on"
    """Whether envelopes show the time."""
    envelope_elapsed: Literal["on", "off"] = "on"
    """Whether envelopes show the time since the message before."""
    user_timezone: str | None = None
    """An IANA name. Default: the host's zone."""
    time_format: Literal["auto", "12", "24"] = "auto"
    """The clock style that the system prompt names."""
    typing_mode: TypingMode | None = None
    """When typing starts. Default: `instant` in direct chats and on a mention, else `message`."""
    typing_interval_seconds: Seconds | None = None
    """How often it is renewed. Default: `session.typingIntervalSeconds`, else 6."""


class AgentDefaults(AgentSettings, frozen=True, kw_only=True):
    max_concurrent: Positive | None = None
    """The size of the `main` lane across the fleet (default 4). When set, it also bounds all lanes together."""


class AgentEntry(AgentSettings, frozen=True, kw_only=True):
    id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
    """Part of its session keys."""
    default: bool = False
    """Takes the messages that no binding matches. Default: the first entry."""
    name: str = ""
    """A label for /status and the console. Default: `identity.name`."""
    handler: str | None = None
    """`module:function`, a Python agent."""
    identity: Identity = Identity()
    group_chat: Mentions = Mentions()

    @property
    def label(self) -> str:
        return f"{self.identity.emoji} {self.name or self.identity.name or self.id}".lstrip()


class Agents(Section, frozen=True, kw_only=True):
    defaults: AgentDefaults = AgentDefaults()
    entries: tuple[AgentEntry, ...] = field(default=(AgentEntry(id="main"),), name="list")
    """The agents. Each entry may also hold any key of `defaults` but `maxConcurrent`."""


class Model(Section, frozen=True, kw_only=True):
    id: str
    """As the provider names it."""
    name: str = ""
    """Another name for it in /model."""
    reasoning: bool = False
    """Whether it can think."""
    input: tuple[Literal["text", "image"], ...] = ("text", "image")
    """Without `image`, pictures are only described to it."""
    context_window: Positive = 128_000
    """In tokens."""
    max_tokens: Positive | None = None
    """The longest answer."""


class Provider(Section, frozen=True, kw_only=True):
    base_url: str = ""
    """Known for `openai`, `anthropic` and the providers with a quota adapter."""
    api_key: Secret | None = None
    """Used if neither an auth profile nor the provider's environment variable has a key."""
    api: Literal["openai-completions", "anthropic-messages"] | None = None
    """Default: `anthropic-messages` for `anthropic`, else `openai-completions`."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Sent with each request."""
    models: tuple[Model, ...] = ()
    """The models that /model offers."""
    extra_body: dict[str, Any] = field(default_factory=dict)
    """Merged into each request, such as `temperature`."""
    stall_seconds: Seconds = 120
    """A stream that is silent for this long has failed."""


class Models(Section, frozen=True, kw_only=True):
    mode: Literal["merge", "replace"] = "merge"
    """`replace` leaves out the providers that Laneway knows by itself."""
    providers: dict[str, Provider] = field(default_factory=dict)
    """By name."""


class AuthProfile(Section, frozen=True, kw_only=True):
    provider: str
    """The provider that it is for."""
    key: Secret
    """The API key."""


class Auth(Section, frozen=True, kw_only=True):
    profiles: dict[str, AuthProfile] = field(default_factory=dict)
    """By name. A provider's first profile beats its environment variable and its `apiKey`."""


class McpServer(Section, frozen=True, kw_only=True):
    command: str = ""
    """A program that speaks MCP on stdio."""
    args: tuple[str, ...] = ()
    """Its arguments."""
    env: dict[str, Secret] = field(default_factory=dict)
    """Its environment."""
    url: str = ""
    """A streamable HTTP endpoint, in place of `command`."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Sent to `url`."""


class Mcp(Section, frozen=True, kw_only=True):
    servers: dict[str, McpServer] = field(default_factory=dict)
    """By name. Their tools are called `<server>__<tool>`."""
