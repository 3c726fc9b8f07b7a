"""What can become of a request to a platform. A channel only classifies; the courier decides what follows."""

from typing import Literal

from msgspec import Struct

from laneway.errors import LanewayError

Scope = Literal["chat", "bot"]


class Accepted(Struct, frozen=True):
    value: str = ""
    """What later steps need from the response: the message's id, or an upload's."""
    cooldown_ms: int = 0
    """The platform said that this chat's budget is spent for so long."""


class SendError(LanewayError):
    """`detail` is for operators: the platform's own words, with no URL or secret in them."""

    def __init__(self, detail: str, *, code: str = "") -> None:
        super().__init__(detail)
        self.code = code
        """The channel's own name for a refusal that it knows how to repair."""


class NotNow(SendError):
    """The request had no effect and may succeed later: no connection, 429 or 5xx."""

    def __init__(
        self,
        detail: str,
        *,
        cause: Literal["rate_limit", "server", "connect"],
        wait_ms: int = 0,
        scope: Scope = "chat",
    ) -> None:
        super().__init__(detail)
        self.cause, self.wait_ms, self.scope = cause, wait_ms, scope


class CredentialsRefused(SendError):
    """Our token was refused. The outbox is parked, since a secret may be in rotation."""


class OutcomeUnknown(SendError):
    """The platform may or may not have acted on the request."""


class Refused(SendError):
    """Refused for good. Unless the channel repairs it, the part becomes a dead letter."""


class MarkupRefused(Refused):
    """The text is sent once more, as plain text."""


class MessageGone(Refused):
    """The message to edit or delete is no longer there, or can no longer be changed."""
