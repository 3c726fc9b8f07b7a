"""signal-cli's events, in Laneway's terms.

Signal names a message by its timestamp and its author. A person's message has the id `<timestamp>:<author>`, and one
of the bot's the timestamp alone.
"""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from laneway import codec
from laneway.channels.base import IGNORED, UNREADABLE, Received
from laneway.envelope import Attachment, Inbound, Quote, Sender, Target, kind_of

_Timestamp = Annotated[int, Meta(ge=0, le=10**14)]
_PLACEHOLDER = "\ufffc".encode("utf-16-le")


class _Wire(Struct, rename="camel"):
    pass


class _Mention(_Wire):
    start: int
    uuid: str | None = None
    number: str | None = None
    name: str | None = None


class _Quote(_Wire):
    id: int
    author_uuid: str | None = None
    author_number: str | None = None
    text: str | None = None
    mentions: tuple[_Mention, ...] = ()


class _File(_Wire):
    id: str | None = None
    """Missing where the daemon did not download it."""
    content_type: str | None = None
    filename: str | None = None
    size: int | None = None


class _Group(_Wire):
    group_id: str
    group_name: str | None = None


class _Sticker(_Wire):
    pass


class _Data(_Wire):
    message: str | None = None
    group_info: _Group | None = None
    attachments: tuple[_File, ...] = ()
    mentions: tuple[_Mention, ...] = ()
    quote: _Quote | None = None
    sticker: _Sticker | None = None


class _Edit(_Wire):
    target_sent_timestamp: int
    data_message: _Data


class _Envelope(_Wire):
    timestamp: _Timestamp
    source_uuid: str | None = None
    source_number: str | None = None
    source_name: str | None = None
    data_message: _Data | None = None
    edit_message: _Edit | None = None


class _Event(_Wire):
    envelope: _Envelope
    account: str | None = None


_event = msgspec.json.Decoder(_Event)


class Normalizer:
    def __init__(self, account: str, number: str, uuid: str) -> None:
        self._account, self._number = account, number
        self._own_ids = {number, uuid} - {""}

    def read(self, event: bytes) -> Received:
        try:
            decoded = codec.decode(_event, event)
        except msgspec.DecodeError:
            return UNREADABLE
        message = self._message(decoded.envelope) if decoded.account in (None, self._number) else None
        return Received([message]) if message else IGNORED

    def _message(self, envelope: _Envelope) -> Inbound | None:
        edit, number = envelope.edit_message, envelope.source_number
        data = edit.data_message if edit else envelope.data_message
        person = envelope.source_uuid or number  # people can hide their number, but never their id
        if data is None or not person:
            return None
        text = self._readable(data.message, data.mentions) or ("[Sticker]" if data.sticker else "")
        attachments = tuple(
            Attachment(kind_of(f.content_type or ""), f.id or "", f.content_type or "", f.filename or "", f.size)
            for f in data.attachments
        )
        if not text and not attachments:  # a reaction, or a change to a group or a timer
            return None
        group, quote = data.group_info, None
        mentioned = any(self._is_bot(mention.uuid, mention.number) for mention in data.mentions)
        if quoted := data.quote:
            of_bot = self._is_bot(quoted.author_uuid, quoted.author_number)
            quoted_id = str(quoted.id) if of_bot else f"{quoted.id}:{quoted.author_uuid or quoted.author_number}"
            quote = Quote(quoted_id, self._readable(quoted.text, quoted.mentions), quoted.author_number or "")
            mentioned = mentioned or of_bot
        return Inbound(
            target=Target("signal", self._account, group.group_id if group else person, "group" if group else "direct"),
            message_id=f"{edit.target_sent_timestamp if edit else envelope.timestamp}:{person}",
            sender=Sender(person, envelope.source_name or "", number or "", self._is_bot(person, number)),
            text=text,
            timestamp_ms=envelope.timestamp,
            attachments=attachments,
            quote=quote,
            mentioned=mentioned,
            revision=str(envelope.timestamp) if edit else "",
            chat_title=(group and group.group_name) or "",
        )

    def _is_bot(self, uuid: str | None, number: str | None) -> bool:
        return uuid in self._own_ids or number in self._own_ids

    def _readable(self, text: str | None, mentions: Sequence[_Mention]) -> str:
        """A mention stands in the text as U+FFFC, at an offset that counts UTF-16 units."""
        if not text or not mentions:
            return text or ""
        units, pieces, done = text.encode("utf-16-le"), [], 0
        for mention in sorted(mentions, key=lambda mention: mention.start):
            at = mention.start * 2
            if at >= done and units[at : at + 2] == _PLACEHOLDER:
                addresses_bot = at == 0 and self._is_bot(mention.uuid, mention.number) and text[1:].strip()
                name = "" if addresses_bot else f"@{mention.name or mention.number or mention.uuid}"
                pieces += [units[done:at].decode("utf-16-le"), name]
                done = at + 2
        return "".join([*pieces, units[done:].decode("utf-16-le")]).strip()
