"""The parts of Slack's payloads that Laneway reads."""

from typing import Annotated

from msgspec import Meta, Struct

Ts = Annotated[str, Meta(pattern=r"^([0-9]{1,11}\.[0-9]{1,9})?$")]
"""A message's time, which is also its id in a channel. As a float it would lose digits."""


class File(Struct):
    url_private_download: str = ""
    mimetype: str = ""
    name: str | None = None
    size: int | None = None


class Shared(Struct):
    """An entry of `attachments`: a link's preview, or a message that was forwarded."""

    is_share: bool = False
    ts: str | float = ""
    text: str = ""
    author_name: str = ""


class Edited(Struct):
    ts: str


class Profile(Struct):
    display_name: str | None = None
    real_name: str | None = None

    @property
    def name(self) -> str:
        return self.display_name or self.real_name or ""


class Person(Struct):
    profile: Profile | None = None


class Event(Struct):
    type: str = ""
    subtype: str | None = None
    channel: str = ""
    user: str = ""
    user_profile: Profile | None = None
    bot_id: str | None = None
    text: str = ""
    ts: Ts = ""
    thread_ts: Ts = ""
    parent_user_id: str = ""
    edited: Edited | None = None
    files: tuple[File, ...] = ()
    attachments: tuple[Shared, ...] = ()
    message: "Event | None" = None
    previous_message: "Event | None" = None

    @property
    def forwarded(self) -> Shared | None:
        return next((entry for entry in self.attachments if entry.is_share), None)


class Authorization(Struct):
    user_id: str
    is_bot: bool = False


class Callback(Struct):
    type: str
    challenge: str = ""
    team_id: str = ""
    authorizations: tuple[Authorization, ...] = ()
    event: dict[str, object] = {}
    """Read as an `Event` only if it is a message: other kinds use the same names for other shapes."""


class SlashCommand(Struct):
    command: str
    channel_id: str
    user_id: str
    trigger_id: str
    text: str = ""
    user_name: str = ""
    team_id: str = ""
