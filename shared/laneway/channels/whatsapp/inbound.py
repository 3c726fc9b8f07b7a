"""The batches that the Cloud API posts, in Laneway's terms."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from laneway import codec
from laneway.channels.base import UNREADABLE, Failure, Received
from laneway.channels.whatsapp.content import Content
from laneway.channels.whatsapp.errors import GraphError
from laneway.envelope import Inbound, Quote, Sender, Target

CHAT_TAG = "laneway:"
"""Before the chat's id in the data that receipts give back. A failed one may name the person by phone number alone."""


class _Profile(Struct, frozen=True):
    name: str = ""
    username: str = ""


class _Contact(Struct, frozen=True):
    wa_id: str = ""
    user_id: str = ""
    profile: _Profile = _Profile()


class _Context(Struct, frozen=True):
    id: str = ""
    author: str = field(default="", name="from")


class _Edit(Struct):
    original_message_id: str
    message: Content


class _Message(Content, kw_only=True):
    id: Annotated[str, Meta(min_length=1)]
    timestamp: Annotated[int, Meta(ge=0, le=10**11)]
    phone: str = field(default="", name="from")
    from_user_id: str = ""
    group_id: str = ""
    context: _Context = _Context()
    edit: _Edit | None = None


class _Status(Struct):
    id: str
    status: str
    recipient_id: str = ""
    recipient_user_id: str = ""
    recipient_type: str = ""
    biz_opaque_callback_data: str = ""
    errors: tuple[GraphError, ...] = ()


class _Metadata(Struct):
    phone_number_id: str
    display_phone_number: str = ""


class _Value(Struct):
    metadata: _Metadata
    contacts: tuple[_Contact, ...] = ()
    messages: tuple[Any, ...] = ()
    statuses: tuple[Any, ...] = ()


class _Change(Struct):
    field: str = ""
    value: Any = None


class _Entry(Struct):
    changes: tuple[_Change, ...] = ()


class _Batch(Struct):
    entry: tuple[_Entry, ...]


_batch = msgspec.json.Decoder(_Batch)


def read_batch(body: bytes, account: str, phone_number_id: str) -> Received:
    """Items are decoded one by one, so that one which cannot be read does not cost its neighbours."""
    try:
        changes = [change for entry in codec.decode(_batch, body).entry for change in entry.changes]
    except msgspec.DecodeError:
        return UNREADABLE
    found: list[Inbound | Failure | None] = []
    unreadable = 0
    for change in changes:
        try:
            value = msgspec.convert(change.value, _Value) if change.field == "messages" else None
        except msgspec.ValidationError:
            unreadable += 1
            continue
        if value is None or value.metadata.phone_number_id != phone_number_id:  # one app serves many numbers
            found.append(None)
            continue
        reader = _Reader(account, value)
        for read, items in ((reader.message, value.messages), (reader.failure, value.statuses)):
            for item in items:
                try:
                    found.append(read(item))
                except msgspec.ValidationError:
                    unreadable += 1
    return Received(
        messages=sorted([item for item in found if isinstance(item, Inbound)], key=lambda m: m.timestamp_ms),
        failures=[item for item in found if isinstance(item, Failure)],
        ignored=found.count(None),
        unreadable=unreadable,
    )


class _Reader:
    def __init__(self, account: str, value: _Value) -> None:
        self._account, self._own_number = account, value.metadata.display_phone_number
        self._contacts = {key: contact for contact in value.contacts for key in (contact.wa_id, contact.user_id) if key}
        if len(value.contacts) == 1:
            self._contacts[""] = value.contacts[0]  # for a message that does not name its sender

    def message(self, item: Any) -> Inbound | None:
        message = msgspec.convert(item, _Message, strict=False)
        edit, context = message.edit, message.context
        text, attachments = (edit.message if edit else message).read()
        if not text and not attachments:
            return None
        contact = self._contacts.get(message.from_user_id or message.phone) or self._contacts.get(message.phone)
        contact = contact or _Contact()
        phone = message.phone or contact.wa_id
        # The number comes and goes once a person has a username. The user id stays.
        person = message.from_user_id or contact.user_id or phone
        if not person:
            raise msgspec.ValidationError("no sender")
        if message.group_id:
            target = Target("whatsapp", self._account, message.group_id, "group")
        else:
            target = Target("whatsapp", self._account, person, handle="" if phone == person else phone)
        own_name, words = f"@{self._own_number}", text.split()
        named = bool(message.group_id) and own_name in words
        if named and words[0] == own_name:
            text = text.lstrip().removeprefix(own_name).lstrip() or text
        return Inbound(
            target=target,
            message_id=edit.original_message_id if edit else message.id,
            sender=Sender(person, contact.profile.name, f"+{phone}" if phone else contact.profile.username),
            text=text,
            timestamp_ms=message.timestamp * 1000,
            attachments=attachments,
            quote=Quote(context.id) if context.id else None,
            mentioned=named or (bool(context.author) and context.author == self._own_number),
            revision=message.id if edit else "",
        )

    def failure(self, item: Any) -> Failure | None:
        status = msgspec.convert(item, _Status, strict=False)
        if status.status != "failed":
            return None
        group, tag = status.recipient_type == "group", status.biz_opaque_callback_data
        if tag.startswith(CHAT_TAG):
            chat = tag.removeprefix(CHAT_TAG)
        elif group:
            chat = status.recipient_id
        else:
            known = self._contacts.get(status.recipient_id, _Contact())
            chat = status.recipient_user_id or known.user_id or status.recipient_id
        detail = " ".join(error.detail for error in status.errors) or "WhatsApp gave no reason."
        return Failure(Target("whatsapp", self._account, chat, "group" if group else "direct"), status.id, detail)
