"""The `messages`, `session`, `bindings` and `commands` sections."""

from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import force_setattr

from laneway.config.agents import Seconds, TypingMode
from laneway.config.base import Count, Id, Positive, Section

QueueMode = Literal["collect", "followup", "steer", "steer-backlog", "interrupt"]
DropPolicy = Literal["old", "new", "summarize"]

QUEUE_MODE_ALIASES: dict[str, QueueMode] = {
    "coalesce": "collect",
    "followups": "followup",
    "queue": "steer",
    "steering": "steer",
    "steer+backlog": "steer-backlog",
    "abort": "interrupt",
}


class InboundSettings(Section, frozen=True, kw_only=True):
    debounce_ms: Count = 0
    """Quick texts from one sender become one turn. The wait ends after five windows at most."""
    by_channel: dict[str, Count] = field(default_factory=dict)
    """`debounceMs` by channel."""
    dedupe_ttl_ms: Positive | None = None
    """How long a message is known again. Default: 20 minutes, or as long as its platform redelivers."""


class Queue(Section, frozen=True, kw_only=True):
    mode: QueueMode = "collect"
    """What becomes of messages that arrive during a run."""
    by_channel: dict[str, QueueMode] = field(default_factory=dict)
    """`mode` by channel."""
    debounce_ms: Count = 1000
    """The quiet that messages behind a run wait for, except in `followup` and `interrupt`."""
    debounce_ms_by_channel: dict[str, Count] = field(default_factory=dict)
    """`debounceMs` by channel."""
    cap: Annotated[int, Meta(ge=1, le=1000)] = 20
    """The most waiting messages of one session. A debounced burst counts as one."""
    drop: DropPolicy = "summarize"
    """What gives way at the cap."""
    summarize_budget_bytes: Count = 64_000
    """`summarize` keeps this much overflowed text whole, and shortens what comes after."""


class GroupChat(Section, frozen=True, kw_only=True):
    history_limit: Annotated[int, Meta(ge=0, le=1000)] = 50
    """Group messages that started no run and are shown to the next one. 0 is off. Left out, it is 20 on Discord."""
    mention_patterns: tuple[str, ...] = ()
    """Regular expressions that count as a mention, in any case."""


class Notices(Section, frozen=True, kw_only=True):
    """What Laneway says in its own voice."""

    failed: str = "Sorry, something went wrong and I couldn't answer. Please try again."
    """The agent raised an error."""
    empty: str = "Sorry, I came up with no answer. Please try again."
    """The agent said nothing."""
    timeout: str = "Sorry, that took too long and I gave up. Please try again."
    """The run passed `timeoutSeconds`."""
    reply_too_long: str = "Sorry, my answer grew too long, so I stopped here."
    """The reply passed `limits.replyChars`."""
    crashed: str = "Sorry, I can't process that message."
    """The turn killed its process and became a dead letter."""
    stopped: str = "⚙️ Agent was aborted."
    """The answer to /stop."""
    reset: str = "✅ New session started."
    """The answer to /new and /reset."""
    reset_busy: str = "I'm still answering what you wrote before. Send /stop to drop that."
    """Added to it while earlier messages run or wait."""
    budget: str = "I've reached my limit for today. Please write again tomorrow."
    """A daily token budget is spent. Said once a day."""
    message_too_long: str = "Sorry, that message is too long for me."
    """The message passed `limits.messageChars`."""
    too_fast: str = "You're writing faster than I can read, so I skipped that. Please wait a minute."
    """The sender passed `limits.senderPerMinute`. Said once a minute."""
    not_allowed: str = "Sorry, you may not use that command."
    """The command needs `commands.allowFrom`."""
    pairing: str = "I don't know you yet. Ask my owner to approve this pairing code: `{code}`"
    """To a stranger, with `{code}` filled in."""
    paired: str = "You're approved. Send me a message to begin."
    """To that person, once the code is approved."""
    working: str = "Working…"
    """The status line of a `progress` preview."""
    reasoning: str = "Reasoning"
    """The heading over reasoning, where /reasoning shows it."""


class Messages(Section, frozen=True, kw_only=True):
    inbound: InboundSettings = InboundSettings()
    queue: Queue = Queue()
    group_chat: GroupChat = GroupChat()
    response_prefix: str = ""
    """Put before each reply. `auto` is the identity's name in brackets. It may hold `{model}`, `{modelFull}`,
    `{provider}`, `{thinkingLevel}` and `{identity.name}`."""
    silent_token: Annotated[str, Meta(min_length=2)] = "NO_REPLY"
    """An agent that answers with this sends nothing."""
    notices: Notices = Notices()


class Reset(Section, frozen=True, kw_only=True):
    mode: Literal["daily", "idle"] = "daily"
    """`daily` resets at `atHour`, and also after `idleMinutes` if that is set."""
    at_hour: Annotated[int, Meta(ge=0, le=23)] = 4
    """In `userTimezone`, else in the host's zone."""
    idle_minutes: Annotated[float, Meta(gt=0, le=10**7)] | None = None
    """The silence after which a session starts afresh."""


class Maintenance(Section, frozen=True, kw_only=True):
    prune_after: str | None = None
    """Sessions idle for this long, such as `30d`, are deleted with their transcripts."""
    max_messages: Positive | None = None
    """The most entries that one transcript keeps."""


class Session(Section, frozen=True, kw_only=True):
    dm_scope: Literal["main", "per-peer", "per-channel-peer", "per-account-channel-peer"] = "per-account-channel-peer"
    """Which direct chats share a session. `main` shows each person's words to all the others."""
    identity_links: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """One name for several `channel:id`s."""
    reset: Reset | None = None
    """When sessions start afresh by themselves. Default: never."""
    reset_by_type: dict[Literal["direct", "dm", "group", "thread"], Reset] = field(default_factory=dict)
    """`reset` by kind of chat."""
    reset_triggers: tuple[Annotated[str, Meta(pattern=r"^\S")], ...] = ("/new", "/reset")
    """A message that begins with one of these starts its session afresh."""
    typing_mode: TypingMode | None = None
    """Overrides `agents.defaults.typingMode`."""
    typing_interval_seconds: Seconds | None = None
    """Used where `agents.defaults.typingIntervalSeconds` is not set."""
    maintenance: Maintenance = Maintenance()

    def __post_init__(self) -> None:
        links = {name: tuple(map(_link, peers)) for name, peers in self.identity_links.items()}
        force_setattr(self, "identity_links", links)


def _link(written: str) -> str:
    """A channel may be written in any case, and is compared in lower case. An id keeps its own."""
    channel, colon, peer = written.partition(":")
    return f"{channel.lower()}{colon}{peer}"


class Peer(Section, frozen=True, kw_only=True):
    kind: Literal["direct", "dm", "group", "channel"]
    """The kind of chat."""
    id: Id
    """The sender's id in a direct chat, else the chat's, or `*`."""


class Match(Section, frozen=True, kw_only=True):
    channel: str
    """The channel's id."""
    account_id: str = "default"
    """An account, or `*`."""
    peer: Peer | None = None
    guild_id: Id | None = None
    """A Discord server."""
    roles: tuple[Id, ...] = ()
    """Discord roles, of which the sender must have one."""
    team_id: str | None = None
    """A Slack workspace."""


class Binding(Section, frozen=True, kw_only=True):
    agent_id: str
    """The agent that gets the matching messages."""
    match: Match


class Commands(Section, frozen=True, kw_only=True):
    allow_from: dict[str, tuple[Id, ...]] | None = None
    """Who may use every command, by channel or `*`. Default: those named in `allowFrom` or paired."""
