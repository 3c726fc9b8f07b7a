"""The settings that every channel has, under `channels.<id>` or `channels.<id>.accounts.<name>`."""

from typing import Annotated, Literal

from msgspec import Meta

from laneway.config.base import Count, Id, Positive, Section

GroupPolicy = Literal["allowlist", "open", "disabled"]
ChunkMode = Literal["length", "newline"]


class Retry(Section, frozen=True, kw_only=True):
    attempts: Positive = 3
    """Tries of one request before the outbox is parked."""
    min_delay_ms: Count = 400
    """The first wait; each later one doubles."""
    max_delay_ms: Count = 30_000
    """The longest wait of our own choosing. A platform's own wait is never shortened."""
    jitter: Annotated[float, Meta(ge=0, le=1)] = 0.1
    """The share by which a wait varies."""


class BlockChunk(Section, frozen=True, kw_only=True):
    min_chars: Positive = 800
    """No block is sent before this much text has come."""
    max_chars: Positive = 1200
    """The most in one block; the channel's limit caps it."""
    break_preference: Literal["paragraph", "newline", "sentence"] = "paragraph"
    """The kind of break to wait for."""


class Coalesce(Section, frozen=True, kw_only=True):
    min_chars: Positive | None = None
    """Blocks are held until they add up to this. Default: the chunk's."""
    max_chars: Positive | None = None
    """Held blocks are sent when they reach this. Default: the chunk's."""
    idle_ms: Count = 1000
    """The pause in the model's text after which held blocks are sent."""


class BlockStreaming(Section, frozen=True, kw_only=True):
    enabled: bool | None = None
    """Overrides `agents.defaults.blockStreamingDefault`."""
    coalesce: Coalesce | None = None
    """Overrides `agents.defaults.blockStreamingCoalesce`."""


class Preview(Section, frozen=True, kw_only=True):
    chunk: BlockChunk = BlockChunk(min_chars=200, max_chars=800)
    """The steps by which a `block` preview grows."""


class Streaming(Section, frozen=True, kw_only=True):
    mode: Literal["off", "partial", "block", "progress"] | None = None
    """The preview: text as it comes, in steps, or a status line until the answer. Default: the platform's."""
    chunk_mode: ChunkMode | None = None
    """The same as the channel's `chunkMode`, which it overrides."""
    block: BlockStreaming = BlockStreaming()
    preview: Preview = Preview()


class Markdown(Section, frozen=True, kw_only=True):
    tables: Literal["code", "bullets", "off"] | None = None
    """How tables are shown. Default: the platform's."""


class Group(Section, frozen=True, kw_only=True):
    enabled: bool = True
    """False ignores this group."""
    require_mention: bool | None = None
    """Whether only a mention starts a run. Default: the `*` entry's, else true."""
    allow_from: tuple[Id, ...] | None = None
    """Who may start a run here, in place of `groupAllowFrom`."""


class Direct(Section, frozen=True, kw_only=True):
    history_limit: Count | None = None
    """The same as `dmHistoryLimit`, for this person."""


class ChannelSettings(Section, frozen=True, kw_only=True):
    """One account's settings, after the cascade. A channel adds its credentials in a subclass."""

    enabled: bool = True
    """False leaves the account out."""
    name: str = ""
    """A label for the console."""
    api_root: str = ""
    """The platform's address, for a proxy or a simulator."""
    dm_policy: Literal["pairing", "allowlist", "open", "disabled"] = "pairing"
    """Who may write directly. `open` needs `"*"` in `allowFrom`."""
    allow_from: tuple[Id, ...] = ()
    """Sender ids or usernames."""
    group_policy: GroupPolicy | None = None
    """Default: `channels.defaults.groupPolicy`, else `allowlist`."""
    group_allow_from: tuple[Id, ...] | None = None
    """Who may start a run in a group. Default: everyone in a group that is listed by id, else `allowFrom`."""
    groups: dict[str, Group] = {}  # noqa: RUF012 - msgspec copies it
    """By chat id, or `*` for all."""
    history_limit: Count | None = None
    """Overrides `messages.groupChat.historyLimit`."""
    dm_history_limit: Count | None = None
    """The most earlier turns of a direct chat that a prompt holds."""
    dms: dict[str, Direct] = {}  # noqa: RUF012
    """By sender id."""
    coalesce_same_sender_dms: bool = False
    """Debounces direct messages with their media (for 1.5 s if no window is set), where clients send the two apart."""
    text_chunk_limit: Positive | None = None
    """The longest message, in the platform's unit. The platform's own limit caps it."""
    chunk_mode: ChunkMode = "length"
    """`newline` sends each paragraph on its own."""
    max_lines_per_message: Positive | None = None
    """The most lines in one message. Default: the platform's."""
    markdown: Markdown = Markdown()
    streaming: Streaming = Streaming()
    block_streaming: bool | None = None
    """The same as `streaming.block.enabled`."""
    block_streaming_coalesce: Coalesce | None = None
    """The same as `streaming.block.coalesce`."""
    reply_to_mode: Literal["off", "first", "all", "batched"] = "off"
    """Which messages quote the one that they answer."""
    response_prefix: str | None = None
    """Overrides `messages.responsePrefix`."""
    media_max_mb: Annotated[float, Meta(gt=0, le=100)] = 20
    """The largest attachment that is fetched or sent."""
    retry: Retry = Retry()
    rate_limit: bool = True
    """False turns pacing and the limit per sender off. A platform's 429 is obeyed all the same."""

    def group(self, chat: str, parent_chat: str, guild: str) -> tuple[Group | None, bool]:
        """A group's entry, filled in from `*`, and whether the group is listed by its own id."""
        own, every = self.groups.get(chat) or self.groups.get(parent_chat), self.groups.get("*")
        return merge_groups(own, every), own is not None


def merge_groups(*entries: Group | None) -> Group | None:
    """The first entry, with what it leaves unset taken from those after it."""
    found = [entry for entry in entries if entry is not None]
    if not found:
        return None
    return Group(
        enabled=found[0].enabled,
        require_mention=next((e.require_mention for e in found if e.require_mention is not None), None),
        allow_from=next((e.allow_from for e in found if e.allow_from is not None), None),
    )
