"""Discord's messages, in Laneway's terms."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from laneway.clock import now_ms
from laneway.envelope import Attachment, Inbound, Quote, Sender, Target, kind_of

Snowflake = Annotated[str, Meta(pattern=r"^[0-9]{1,20}\Z")]

THREAD_TYPES = (10, 11, 12)

_EPOCH_MS = 1_420_070_400_000
_WRITTEN_TYPES = (0, 19)  # plain messages and replies; the others tell of pins, joins and the like
_EDIT_IS_NEWS_MS = 15 * 60_000
_TOKEN = re.compile(r"<(@&|@!?|#)(\d{1,20})>|<a?(:\w{1,32}:)\d{1,20}>")


class Room(Struct):
    """A channel or a thread."""

    id: Snowflake
    type: int = 0
    name: str | None = None
    parent_id: str | None = None

    @property
    def parent_chat(self) -> str:
        """An ordinary channel's `parent_id` is its category, which is no chat."""
        return self.parent_id or "" if self.type in THREAD_TYPES else ""


class User(Struct):
    id: Snowflake
    username: str = ""
    global_name: str | None = None
    bot: bool = False

    @property
    def name(self) -> str:
        return self.global_name or self.username


class Member(Struct):
    user: User | None = None
    nick: str | None = None
    roles: tuple[str, ...] = ()


class _File(Struct):
    url: str
    filename: str = ""
    content_type: str | None = None
    size: int | None = None


class _Sticker(Struct):
    name: str = ""


class _Content(Struct, kw_only=True):
    content: str = ""
    mentions: tuple[User, ...] = ()
    attachments: tuple[_File, ...] = ()
    sticker_items: tuple[_Sticker, ...] = ()


class _Snapshot(Struct):
    message: _Content


class _Quoted(_Content, kw_only=True):
    id: Snowflake
    author: User


class Message(_Content, kw_only=True):
    id: Snowflake
    channel_id: Snowflake
    author: User | None = None
    """An update that only adds an embed may lack it."""
    type: int = 0
    guild_id: str | None = None
    channel_type: int | None = None
    member: Member | None = None
    webhook_id: str | None = None
    edited_timestamp: Annotated[datetime, Meta(tz=True)] | None = None
    referenced_message: _Quoted | None = None
    message_snapshots: tuple[_Snapshot, ...] = ()
    mention_roles: tuple[str, ...] = ()


def created_ms(snowflake: str) -> int:
    return (int(snowflake) >> 22) + _EPOCH_MS


def sender_of(user: User, member: Member | None, *, is_bot: bool = False) -> Sender:
    return Sender(user.id, (member and member.nick) or user.name, user.username, is_bot or user.bot)


def _readable(content: _Content, bot_id: str, rooms: Mapping[str, Room]) -> str:
    text = content.content.strip()
    if "<" in text:
        text = text.removeprefix(f"<@{bot_id}>").removeprefix(f"<@!{bot_id}>").lstrip() or text
        names = {user.id: user.name for user in content.mentions}

        def spell(token: re.Match[str]) -> str:
            sigil, id_, emoji = token.groups()
            if sigil == "#":
                return f"#{rooms[id_].name}" if id_ in rooms and rooms[id_].name else token[0]
            return emoji or (f"@{names[id_]}" if id_ in names else token[0])

        text = _TOKEN.sub(spell, text)
    return "\n".join(filter(None, [text, *[f"[Sticker: {sticker.name}]" for sticker in content.sticker_items]]))


def normalize(
    message: Message, account: str, bot_id: str, rooms: Mapping[str, Room], *, update: bool
) -> Inbound | None:
    """`None` for what nobody wrote: notices, and updates that are not edits."""
    author, edited, quoted = message.author, message.edited_timestamp, message.referenced_message
    if author is None or message.type not in _WRITTEN_TYPES:
        return None
    # An embed or a pin is an update too, and carries the time of the last edit however long ago that was.
    if update and (edited is None or now_ms() - edited.timestamp() * 1000 > _EDIT_IS_NEWS_MS):
        return None
    text, files = _readable(message, bot_id, rooms), message.attachments
    for snapshot in message.message_snapshots:
        text = f"{text}\n[Forwarded]\n{_readable(snapshot.message, bot_id, rooms)}".strip()
        files += snapshot.message.attachments
    if not text and not files:
        return None
    room = rooms.get(message.channel_id)
    return Inbound(
        target=Target("discord", account, message.channel_id, "channel" if message.guild_id else "direct"),
        message_id=message.id,
        sender=sender_of(author, message.member, is_bot=message.webhook_id is not None),
        text=text,
        timestamp_ms=created_ms(message.id),
        attachments=tuple(
            Attachment(kind_of(f.content_type or ""), f.url, f.content_type or "", f.filename, f.size) for f in files
        ),
        quote=Quote(quoted.id, _readable(quoted, bot_id, rooms), quoted.author.name) if quoted else None,
        mentioned=any(user.id == bot_id for user in message.mentions) or bool(quoted and quoted.author.id == bot_id),
        revision=edited.isoformat() if update and edited else "",
        chat_title=(room and room.name) or "",
        parent_chat=room.parent_chat if room else "",
        guild=message.guild_id or "",
        roles=message.member.roles if message.member else (),
    )
