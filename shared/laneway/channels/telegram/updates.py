"""The parts of Telegram's updates that Laneway reads."""

from typing import Any

from msgspec import Struct, field

from laneway.channels.telegram.rich import words_of


class Peer(Struct, gc=False):
    """A user or a chat."""

    id: int
    type: str = ""
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    username: str = ""
    title: str = ""

    @property
    def name(self) -> str:
        return self.title or (f"{self.first_name} {self.last_name}" if self.last_name else self.first_name)


class Entity(Struct, gc=False):
    type: str
    offset: int
    length: int
    url: str = ""
    user: Peer | None = None


class File(Struct, gc=False):
    file_id: str
    file_name: str = ""
    mime_type: str = ""
    file_size: int | None = None
    width: int = 0


class Excerpt(Struct, gc=False):
    """The part of a message that a reply picked out, or a poll's option."""

    text: str


class Sticker(Struct, gc=False):
    emoji: str = ""


class Location(Struct, gc=False):
    latitude: float
    longitude: float


class Contact(Struct, gc=False):
    phone_number: str
    first_name: str = ""


class Poll(Struct, gc=False):
    question: str
    options: tuple[Excerpt, ...] = ()


class Dice(Struct, gc=False):
    emoji: str
    value: int


class Message(Struct, gc=False):
    message_id: int
    chat: Peer | None = None
    date: int = 0
    sender: Peer | None = field(name="from", default=None)
    sender_chat: Peer | None = None
    text: str = ""
    caption: str = ""
    entities: tuple[Entity, ...] = ()
    caption_entities: tuple[Entity, ...] = ()
    edit_date: int = 0
    message_thread_id: int = 0
    is_topic_message: bool = False
    reply_to_message: "Message | None" = None
    quote: Excerpt | None = None
    media_group_id: str = ""
    photo: tuple[File, ...] = ()
    document: File | None = None
    voice: File | None = None
    audio: File | None = None
    video: File | None = None
    video_note: File | None = None
    sticker: Sticker | None = None
    location: Location | None = None
    contact: Contact | None = None
    poll: Poll | None = None
    dice: Dice | None = None
    story: dict[str, Any] | None = None
    migrate_from_chat_id: int = 0
    rich_message: dict[str, Any] | None = None

    @property
    def words(self) -> str:
        return self.text or self.caption or words_of(self.rich_message)


class Update(Struct, gc=False):
    message: Message | None = None
    edited_message: Message | None = None


class WebhookInfo(Struct):
    url: str
    pending_update_count: int = 0
    last_error_message: str = ""


KINDS = Update.__struct_fields__
"""What to ask for as `allowed_updates`."""
