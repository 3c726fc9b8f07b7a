"""Starting a run, following it, stopping it, and reading what was said."""

from typing import Annotated, Literal

from msgspec import Meta

from laneway.config.agents import ThinkingLevel
from laneway.protocol.base import Event, Method, Name, Shape

RunStatus = Literal["ok", "error", "timeout", "aborted", "paused"]
WaitMs = Annotated[int, Meta(ge=0, le=3_600_000)]


class InlineFile(Shape):
    """`type` is not read: `mimeType` says what it is."""

    content: Annotated[bytes, Meta(min_length=1)]
    mime_type: Annotated[str, Meta(pattern=r"^[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.-]+)*$", max_length=200)]
    file_name: Annotated[str, Meta(max_length=255)] | None = None
    type: str | None = None


Files = Annotated[tuple[InlineFile, ...], Meta(max_length=10)]


class CallUsage(Shape):
    """What a provider reported for one model call. What it did not say is absent. `cost` is in US dollars."""

    provider: str = ""
    model: str = ""
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cost: float | None = None


class ChatSendParams(Shape):
    """With `deliver`, the reply also goes to the chat that the session belongs to."""

    session_key: Name
    message: str
    idempotency_key: Name
    attachments: Files = ()
    thinking: ThinkingLevel | None = None
    deliver: bool = False
    timeout_ms: Annotated[int, Meta(ge=0, le=86_400_000)] | None = None


class ChatSendResult(Shape):
    """`started` the first time. A repeat gets `in_flight`, or how the run ended."""

    run_id: str
    session_key: str
    status: Literal["started", "in_flight", RunStatus]


class AgentParams(Shape):
    """With `to` or `deliver`, the reply goes to a chat. `timeout` is in seconds."""

    message: str
    idempotency_key: Name
    session_key: Name | None = None
    agent_id: Name | None = None
    attachments: Files = ()
    to: Name | None = None
    channel: Name | None = None
    account_id: Name | None = None
    thread_id: Name | None = None
    deliver: bool | None = None
    model: Name | None = None
    thinking: ThinkingLevel | None = None
    timeout: Annotated[int, Meta(ge=0, le=86_400)] | None = None
    lane: Name | None = None
    extra_system_prompt: str | None = None
    wait: bool = True


class AgentReply(Shape):
    """After a failure, `text` is the notice."""

    text: str
    usage: tuple[CallUsage, ...] = ()


class AgentResult(Shape):
    """Until the run has ended there is no `endedAt`, and `timeout` then means that only the wait is over."""

    run_id: str
    status: Literal["accepted", RunStatus]
    session_key: str | None = None
    accepted_at: int | None = None
    started_at: int | None = None
    ended_at: int | None = None
    summary: str | None = None
    error: str | None = None
    result: AgentReply | None = None


class AgentWaitParams(Shape):
    run_id: Name
    timeout_ms: WaitMs = 30_000


class ChatAbortParams(Shape):
    """Without `runId`, all that runs or waits in the session."""

    session_key: Name
    run_id: Name | None = None


class ChatAbortResult(Shape):
    ok: bool
    aborted: bool
    run_ids: list[str]


class TextContent(Shape, tag="text"):
    text: str


class FileInfo(Shape):
    kind: str
    mime_type: str = ""
    file_name: str = ""


class ToolUse(Shape):
    id: str
    name: str
    arguments: str


class HistoryMessage(Shape):
    """`partial`: the answer was cut short. `truncated`: `maxChars` shortened it here."""

    role: Literal["user", "assistant", "tool"]
    content: list[TextContent]
    timestamp: int
    timestamp_ms: int
    timestamp_utc: str
    channel: str = ""
    sender_id: str = ""
    sender_name: str = ""
    attachments: tuple[FileInfo, ...] = ()
    tool_calls: tuple[ToolUse, ...] = ()
    tool_call_id: str = ""
    is_error: bool = False
    usage: tuple[CallUsage, ...] = ()
    partial: bool = False
    truncated: bool = False


class ChatHistoryParams(Shape):
    """`offset` skips that many of the newest messages."""

    session_key: Name
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200
    offset: Annotated[int, Meta(ge=0, le=1 << 31)] = 0
    max_chars: Annotated[int, Meta(ge=1)] | None = None


class ChatHistoryResult(Shape):
    """Oldest first. A session that does not exist has no `sessionId`."""

    session_key: str
    messages: list[HistoryMessage]
    has_more: bool
    session_id: str | None = None
    thinking_level: str | None = None


class ChatMessage(Shape):
    role: Literal["assistant"]
    content: list[TextContent]
    timestamp: int


class ChatEvent(Shape):
    """`message` is all the text so far. `mergedInto` names the run whose turn answered this one too."""

    run_id: str
    session_key: str
    seq: int
    state: Literal["delta", "final", "aborted", "error"]
    message: ChatMessage | None = None
    error_message: str | None = None
    error_kind: str | None = None
    stop_reason: str | None = None
    usage: tuple[CallUsage, ...] = ()
    merged_into: str | None = None


class AgentEventData(Shape):
    """`lifecycle` has `phase`; `assistant` and `thinking`, `text` and `delta`; `tool`, the rest and `phase`."""

    phase: str | None = None
    text: str | None = None
    delta: str | None = None
    name: str | None = None
    tool_call_id: str | None = None


class AgentEvent(Shape):
    run_id: str
    session_key: str
    seq: int
    stream: Literal["lifecycle", "assistant", "thinking", "tool"]
    ts: int
    data: AgentEventData


class TypingEvent(Shape):
    run_id: str
    session_key: str
    ts: int
    typing: bool


CHAT_SEND = Method("chat.send", ChatSendParams, ChatSendResult, "send", "Sends a message. The reply comes as events.")
CHAT_ABORT = Method("chat.abort", ChatAbortParams, ChatAbortResult, "send", "Stops a run, or a whole session.")
CHAT_HISTORY = Method("chat.history", ChatHistoryParams, ChatHistoryResult, "read", "A session's latest messages.")
AGENT = Method("agent", AgentParams, AgentResult, "send", "Runs a turn and returns its reply.")
AGENT_WAIT = Method("agent.wait", AgentWaitParams, AgentResult, "read", "Waits for a run to end.")
CHAT_EVENT = Event("chat", ChatEvent, "A reply as it grows, then how it ended.")
AGENT_EVENT = Event("agent", AgentEvent, "The steps of a run.")
TYPING_EVENT = Event("typing", TypingEvent, "The typing indicator goes on or off.")
