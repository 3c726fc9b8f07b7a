"""What comes in: a platform's message in Laneway's terms, and the envelope in which it waits for its turn."""

from base64 import b64encode
from hashlib import blake2b
from typing import Literal

import msgspec
from msgspec import Struct

from laneway.clock import iso_utc
from laneway.codec import mend_json
from laneway.errors import LanewayError

WEBCHAT = "webchat"
"""The channel of messages that come through the gateway protocol. Its replies are events, not sends."""

AttachmentKind = Literal["image", "audio", "video", "file"]
ChatKind = Literal["direct", "group", "channel"]
TurnKind = Literal["message", "heartbeat", "subagent", "announce"]
"""`subagent` is the task given to a sub-agent, and `announce` its result on the way back to the parent."""


class Record(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """A stored value. Defaults are left out of the JSON, so changing one changes the stored format."""


class Target(Record, frozen=True):
    """Where a message came from and its reply goes. Only the channel looks inside the ids."""

    channel: str
    account: str
    chat: str
    kind: ChatKind = "direct"
    thread: str = ""
    handle: str = ""
    """What else the channel needs in order to answer this message, such as an interaction's token."""

    @classmethod
    def webchat(cls, session: str) -> "Target":
        return cls(WEBCHAT, "default", session)

    def without_handle(self) -> "Target":
        """For what outlasts the answer to this one message."""
        return msgspec.structs.replace(self, handle="") if self.handle else self

    @property
    def conversation(self) -> str:
        """The name of the outbox. Two messages have the same reply target when this is equal."""
        return join_key(self.channel, self.account, self.chat, self.thread)


class Sender(Record, frozen=True):
    id: str
    name: str = ""
    username: str = ""
    """Another name that allowlists may use: a handle without its `@`, or a phone number."""
    is_bot: bool = False


class Attachment(Record, frozen=True):
    kind: AttachmentKind
    ref: str
    """What the channel needs in order to fetch it. For webchat, the content in base64."""
    mime: str = ""
    name: str = ""
    size: int | None = None

    @classmethod
    def inline(cls, data: bytes, mime: str, name: str) -> "Attachment":
        """A webchat's file."""
        return cls(kind_of(mime), b64encode(data).decode(), mime, name, len(data))


_KINDS: dict[str, AttachmentKind] = {"image": "image", "audio": "audio", "video": "video"}


def kind_of(mime: str) -> AttachmentKind:
    """An attachment's kind, by its media type."""
    return _KINDS.get(mime.partition("/")[0], "file")


class Quote(Record, frozen=True):
    """The message that this one replies to."""

    message_id: str
    text: str = ""
    sender_name: str = ""


class Inbound(Record, frozen=True):
    """A message as a channel normalized it."""

    target: Target
    message_id: str
    """Stable across redeliveries and edits, and unique within its chat."""
    sender: Sender
    text: str
    timestamp_ms: int
    attachments: tuple[Attachment, ...] = ()
    quote: Quote | None = None
    mentioned: bool = False
    """It names the bot, or replies to it."""
    revision: str = ""
    """Set on an edit, and different for each."""
    album: str = ""
    """Shared by the messages of one album, where the platform sends an album in pieces."""
    unfinished: bool = False
    """It may be the first half of a message that the platform split in two."""
    chat_title: str = ""
    thread_kind: Literal["thread", "topic"] = "thread"
    follows_bot: bool = False
    """In this thread, a follow-up needs no mention once the bot has a session there."""
    parent_chat: str = ""
    """Where a thread is a chat of its own, the chat that it hangs from."""
    guild: str = ""
    team: str = ""
    roles: tuple[str, ...] = ()
    placeholder: str = ""
    """The id of what the platform shows until the answer comes. It is deleted if none will."""

    @property
    def timestamp_utc(self) -> str:
        return iso_utc(self.timestamp_ms)


_LAST_TIMESTAMP_MS = 10**14  # in the year 5138
_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Inbound).decode


def checked_inbound(message: Inbound) -> Inbound:
    """The message as a worker will read it. Raises `LanewayError` if none could, which would block its session.

    Nothing checks a struct as it is made. A trip through MessagePack does, and unlike JSON it tells bytes from text.
    """
    try:
        try:
            message = _unpack(_pack(message))
        except UnicodeEncodeError:
            message = _unpack(_pack(mend_json(msgspec.to_builtins(message))))
    except (msgspec.ValidationError, TypeError, OverflowError) as error:
        raise LanewayError(str(error)) from None
    if not 0 <= message.timestamp_ms <= _LAST_TIMESTAMP_MS:
        raise LanewayError("Expected milliseconds since 1970 - at `$.timestampMs`")
    return message


class RunOptions(Record, frozen=True):
    """Choices for one run, from directives in the text or from an API call. They beat the session's."""

    model: str | None = None
    thinking: str | None = None
    reasoning: str | None = None
    """`on`, `off` or `stream`."""
    extra_system_prompt: str | None = None
    timeout_ms: int | None = None


class Parent(Record, frozen=True):
    """The session that started a sub-agent."""

    session: str
    agent: str
    target: Target
    sender: Sender
    label: str = ""
    parent: "Parent | None" = None


class Envelope(Record, frozen=True):
    """A routed message."""

    id: str
    """Laneway's id of the message. It must stay the first field: an edit finds the message by it in Lua."""
    session: str
    agent: str
    message: Inbound
    kind: TurnKind = "message"
    options: RunOptions = RunOptions()
    receipt: str = ""
    """The id under which an API caller can look up what became of it."""
    parent: Parent | None = None
    depth: int = 0
    """How many sub-agents lie between a person's message and this one."""


def escape_id(part: str) -> str:
    """Makes an id safe between colons, so that no choice of ids gives two conversations one key."""
    return part.replace("%", "%25").replace(":", "%3a")


def join_key(*parts: str) -> str:
    key = ":".join(parts)
    return key if key.count(":") < len(parts) and "%" not in key else ":".join(map(escape_id, parts))


def digest(*parts: str) -> str:
    """A short id that is the same whenever its parts are."""
    return blake2b(join_key(*parts).encode(), digest_size=10).hexdigest()
