"""Methods that find, change, copy and delete sessions."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from laneway.config.agents import ReasoningLevel, Seconds, ThinkingLevel, TypingMode
from laneway.config.messages import DropPolicy, QueueMode
from laneway.envelope import ChatKind
from laneway.protocol.base import Method, Name, Shape

SessionKey = Annotated[str, Meta(min_length=1, max_length=2048)]
Cursor = Annotated[str, Meta(min_length=1, max_length=4096)]
Count = Annotated[int, Meta(ge=0, lt=10**14)]
"""Redis's scripts write a larger number with an exponent."""


class SessionSettings(Shape):
    """What overrides the config for one session. In a patch, null removes a setting and absence keeps it."""

    label: Annotated[str, Meta(max_length=200)] | UnsetType | None = UNSET
    paused: bool | UnsetType | None = UNSET
    model: Name | UnsetType | None = UNSET
    thinking_level: ThinkingLevel | UnsetType | None = UNSET
    reasoning_level: ReasoningLevel | UnsetType | None = UNSET
    response_usage: Literal["off", "tokens", "full"] | UnsetType | None = UNSET
    queue_mode: QueueMode | UnsetType | None = UNSET
    queue_debounce_ms: Annotated[int, Meta(ge=0, le=86_400_000)] | UnsetType | None = UNSET
    queue_cap: Annotated[int, Meta(ge=1, le=1000)] | UnsetType | None = UNSET
    queue_drop: DropPolicy | UnsetType | None = UNSET
    typing_mode: TypingMode | UnsetType | None = UNSET
    typing_interval_seconds: Seconds | UnsetType | None = UNSET


class SessionEntry(SessionSettings, kw_only=True):
    """`waiting` counts its queued messages, and `messages` its transcript. Tokens are those since the last reset."""

    key: str
    session_id: str
    agent_id: str
    kind: ChatKind
    channel: str
    account: str
    chat: str
    thread: str
    title: str
    parent: str
    created_at: int
    updated_at: int
    phase: Literal["idle", "queued", "running", "delivering"]
    lane: str
    waiting: int
    messages: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None
    last_message_preview: str | None = None


class SessionsListParams(Shape):
    """`search` is looked for in the key, the title and the label. `cursor` is the last answer's `nextCursor`."""

    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    cursor: Cursor | None = None
    search: Annotated[str, Meta(max_length=512)] = ""
    agent_id: Name | None = None
    label: Name | None = None
    active_minutes: Annotated[int, Meta(ge=1, le=10**8)] | None = None
    include_last_message: bool = False


class SessionsListResult(Shape):
    """The latest active first. `count` is this page's size, and `total` the number of all sessions."""

    ts: int
    count: int
    total: int
    sessions: list[SessionEntry]
    next_cursor: str | None = None


class SessionKeyParams(Shape):
    key: SessionKey


class SessionsPatchParams(SessionSettings, kw_only=True):
    """The fields after `key` are OpenClaw's. They take only null, or the value that always holds here."""

    key: SessionKey
    verbose_level: str | None = None
    send_policy: str | None = None
    group_activation: str | None = None


class SessionsResetParams(SessionKeyParams):
    reason: Literal["new", "reset"] = "reset"


class ResolvedModel(Shape):
    """Empty for a handler and for the echo agent."""

    model_provider: str | None = None
    model: str | None = None


class SessionResult(Shape):
    """`effective` is the model and the queue settings that hold, whether the session's own or the config's."""

    ok: bool
    key: str
    entry: SessionEntry
    effective: SessionSettings
    earlier_session_ids: list[str]
    resolved: ResolvedModel


class SessionsDeleteResult(Shape):
    ok: bool
    key: str
    deleted: bool


class ArchivedSession(Shape):
    """Times are ISO 8601. `transcripts` holds the ids of its transcripts, the current one last."""

    key: SessionKey
    agent_id: Name
    kind: ChatKind
    channel: Name
    account: Name
    chat: str
    created_at: str
    updated_at: str
    transcripts: Annotated[list[Name], Meta(min_length=1)]
    settings: SessionSettings
    thread: str = ""
    title: str = ""
    parent: str = ""
    parent_run: str = ""
    usage: dict[Literal["input", "output", "cacheRead", "cacheWrite", "costMicros"], Count] = {}  # noqa: RUF012


class ArchivePage(Shape):
    """Messages of one transcript from `offset` on, each with an ISO `timestamp`. The first page has the `state`."""

    version: int
    session: ArchivedSession
    transcript: Name
    offset: Annotated[int, Meta(ge=0, le=10**12)]
    messages: Annotated[list[dict[str, Any]], Meta(max_length=500)]
    state: Any = None


class SessionsExportParams(SessionKeyParams):
    cursor: Cursor | None = None


class SessionsExportResult(Shape):
    page: ArchivePage
    next_cursor: str | None = None


class SessionsImportResult(Shape):
    """`present` messages were there already. In the place of `differing` ones stand others, which are kept.

    `current` is false if the session goes on in another transcript than the one that was current at the export.
    """

    added: int
    present: int
    differing: int
    current: bool


class ForgetParams(Shape):
    """`peer` is the sender's id on that channel."""

    channel: Name
    peer: Name


class ForgetResult(Shape):
    """`identities` holds each `channel:peer` that was forgotten, and `removed` how many of each kind of record."""

    identities: list[str]
    removed: dict[str, int]


SESSIONS_LIST = Method("sessions.list", SessionsListParams, SessionsListResult, "read", "A page of sessions.")
SESSIONS_GET = Method("sessions.get", SessionKeyParams, SessionResult, "read", "One session, with its settings.")
SESSIONS_PATCH = Method(
    "sessions.patch", SessionsPatchParams, SessionResult, "admin", "Changes a session's settings, or pauses it."
)
SESSIONS_RESET = Method(
    "sessions.reset", SessionsResetParams, SessionResult, "admin", "Starts a new transcript, and keeps the old one."
)
SESSIONS_DELETE = Method(
    "sessions.delete", SessionKeyParams, SessionsDeleteResult, "admin", "Stops a session and deletes its transcripts."
)
SESSIONS_EXPORT = Method(
    "sessions.export", SessionsExportParams, SessionsExportResult, "read", "A page of a session's transcripts."
)
SESSIONS_IMPORT = Method(
    "sessions.import", ArchivePage, SessionsImportResult, "admin", "Stores an exported page. It overwrites nothing."
)
FORGET = Method("forget", ForgetParams, ForgetResult, "admin", "Deletes all that is stored of one person.")
