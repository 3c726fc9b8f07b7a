"""The messages of a session, as they are stored and as agents see them."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from laneway.clock import iso_utc
from laneway.codec import encode
from laneway.envelope import WEBCHAT, Attachment, Inbound, Quote, Record, Sender, Target


class Usage(Record, frozen=True):
    """What a provider reported for one model call. `None` means that it did not say; nothing is estimated."""

    provider: str = ""
    model: str = ""
    input: int | None = None
    """Without the tokens that were read from or written to the cache."""
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cost: float | None = None
    """In US dollars."""

    @property
    def total(self) -> int:
        return (self.input or 0) + (self.output or 0) + (self.cache_read or 0) + (self.cache_write or 0)


class ToolCall(Record, frozen=True):
    id: str
    name: str
    arguments: str
    """JSON, as the model wrote it."""


class Message(Struct, omit_defaults=True, rename="camel"):
    """One entry of a transcript."""

    role: Literal["user", "assistant", "tool"]
    text: str
    timestamp_ms: int = 0
    run: str = ""
    """The id of the turn that stored it."""
    sender: Sender | None = None
    source: Target | None = None
    """Where a user's message came from."""
    chat_title: str = ""
    quote: Quote | None = None
    attachments: tuple[Attachment, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    is_error: bool = False
    """On a tool's result."""
    replay: dict[str, Any] | None = None
    """What a provider wants back untouched with this message, such as signed thinking blocks."""
    usage: tuple[Usage, ...] = ()
    partial: bool = False
    """The answer was cut short by a stop, a failure or a crash."""
    body: str = ""
    """The text for a prompt: a user's message in its envelope. Filled in when a turn starts, never stored."""

    @property
    def timestamp_utc(self) -> str:
        return iso_utc(self.timestamp_ms)

    @classmethod
    def from_inbound(cls, message: Inbound, run: str = "") -> "Message":
        return cls(
            role="user",
            text=message.text,
            timestamp_ms=message.timestamp_ms,
            run=run,
            sender=message.sender,
            source=message.target.without_handle(),
            chat_title=message.chat_title,
            quote=message.quote,
            attachments=message.attachments,
        )

    def stored(self) -> bytes:
        """The transcript's entry. It leaves out the body, and the content of files that came inline."""
        inline = self.attachments and self.source and self.source.channel == WEBCHAT
        attachments = tuple(replace(each, ref="") for each in self.attachments) if inline else self.attachments
        return encode(replace(self, body="", attachments=attachments))
