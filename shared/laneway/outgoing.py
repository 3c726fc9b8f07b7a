"""The parts of a reply. Each becomes one thing in the chat, and waits in the outbox in this form."""

from typing import Any

from msgspec import Struct


class StyleRange(Struct, frozen=True):
    """A style beside the text, in UTF-16 units, for platforms that have no markup."""

    start: int
    length: int
    style: str


class Rendered(Struct, frozen=True, omit_defaults=True):
    """One chunk in a channel's dialect."""

    text: str
    """As it goes on the wire."""
    styles: tuple[StyleRange, ...] = ()
    plain: str = ""
    """The chunk without markup, link targets kept. Set where the platform can refuse markup."""
    cut: str = ""
    """Why the chunk ends where it does (`paragraph`, `line`, `sentence`, `space`, `hard`); empty for the last."""


class _Part(Struct, frozen=True, omit_defaults=True, kw_only=True, rename="camel", tag=str.lower):
    reply_to: str = ""
    """The platform's id of the message that this one quotes."""
    delay_ms: int = 0
    """A pause before it is sent."""


class Text(_Part, frozen=True):
    message: Rendered
    replaces: str = ""
    """The id of a preview to edit into this text. If the preview is gone, the text is sent anew."""


class Upload(_Part, frozen=True):
    name: str
    mime: str
    data: bytes
    caption: str = ""
    """Plain text."""


class Delete(_Part, frozen=True):
    """Takes back a preview that the final text has no use for."""

    message_id: str


class Template(_Part, frozen=True):
    """A message that the platform approved beforehand, as WhatsApp demands outside its 24-hour window."""

    name: str
    language: str
    components: tuple[dict[str, Any], ...] = ()


Part = Text | Upload | Delete | Template
