"""Turns an update into what the person wrote."""

import asyncio
import re
from collections.abc import Iterable

from laneway.channels.base import IGNORED, UNREADABLE, Received
from laneway.channels.outcomes import NotNow, Refused
from laneway.channels.telegram.api import Api, Migrated
from laneway.channels.telegram.updates import Entity, Message, Peer, Update
from laneway.envelope import Attachment, Inbound, Quote, Sender, Target, digest, kind_of
from laneway.errors import LanewayError
from laneway.log import get_logger

log = get_logger()

_SPLIT_FROM_CHARS = 4000  # clients cut a longer text at a break shortly before 4096
_LAST_DATE = 1 << 36
_MOST_SUPERGROUPS_KEPT = 10_000
_ADDRESSED_COMMAND = re.compile(r"(/\w+)@(\w+)", re.ASCII)
_MENTION = re.compile(r"(?<![\w/])@(\w+)[,:]?", re.ASCII)


class Reader:
    """Knows two things that no update tells: the bot's username, and which group a supergroup used to be."""

    def __init__(self, account: str, api: Api, listed_groups: Iterable[str]) -> None:
        self._account, self._api = account, api
        self._username = ""
        self._listed = set(listed_groups)
        self._basic_groups = {chat for chat in self._listed if re.fullmatch(r"-\d{1,12}", chat)}
        self._former_ids: dict[str, str] = {}
        self._looked_up: set[str] = set()

    async def identify(self) -> Peer:
        me = await self._api.ask("getMe", Peer)
        self._username = me.username.lower()
        return me

    async def read(self, update: Update) -> Received:
        """Raises `NotNow` where a group's message cannot be judged until Telegram answers."""
        message = update.message or update.edited_message
        if message is None:
            return IGNORED
        chat = message.chat
        if chat is None or not 0 <= message.date < _LAST_DATE:
            return UNREADABLE
        if chat.type != "private":
            try:
                if not self._username and "@" in message.words:
                    await self.identify()
                await self._trace(chat, message.migrate_from_chat_id)
            except LanewayError as error:
                raise NotNow(f"a group's message waits for Telegram: {error}", cause="server") from None
        inbound = self._normalize(message, chat, edited=update.message is None)
        return Received((inbound,)) if inbound else IGNORED

    async def _trace(self, chat: Peer, former_id: int) -> None:
        """Telegram announces an upgrade once, to one replica. The others, and later ones, have to ask."""
        name = str(chat.id)
        if former_id:
            self._note_upgrade(str(former_id), name)
        elif self._basic_groups and chat.type == "supergroup" and not (name in self._listed or name in self._looked_up):
            await asyncio.gather(*map(self._ask_if_upgraded, self._basic_groups))
            if len(self._looked_up) >= _MOST_SUPERGROUPS_KEPT:
                self._looked_up.clear()
            self._looked_up.add(name)

    async def _ask_if_upgraded(self, group: str) -> None:
        try:
            await self._api.ask("getChatMemberCount", int, {"chat_id": int(group)})
        except Migrated as migrated:
            self._note_upgrade(group, str(migrated.chat))
        except Refused:
            pass  # the bot is not in that group

    def _note_upgrade(self, old: str, new: str) -> None:
        log.warning("A Telegram group became a supergroup; use its new id in the config", old_id=old, new_id=new)
        if old in self._basic_groups:
            self._basic_groups.remove(old)
            self._former_ids[new] = old
            self._listed.add(new)

    def _normalize(self, message: Message, chat: Peer, *, edited: bool) -> Inbound | None:
        # An anonymous admin writes as the chat, under a stand-in `from` that claims to be a bot.
        author = message.sender_chat or message.sender
        direct, attachments = chat.type == "private", _attachments(message)
        text, mentioned = message.text or message.words, False
        if entities := message.entities or message.caption_entities:
            text = _with_links(text, entities)
            mentioned = any(entity.user and entity.user.id == self._api.bot_id for entity in entities)
        if "@" in text:
            if not (addressed := self._addressed(text, direct)):
                return None
            text, named = addressed
            mentioned |= named
        elif not (text or edited):  # a live location is edited every few seconds
            text = _in_words(message)
        if author is None or not (text or attachments):
            return None
        topic = message.message_thread_id if message.is_topic_message else 0
        quote, original = None, message.reply_to_message
        if original and original.message_id != topic:  # all of a topic "replies" to the notice that opened it
            quoted = original.sender_chat or original.sender
            excerpt = message.quote.text if message.quote else original.words or _in_words(original)
            quote = Quote(str(original.message_id), excerpt, quoted.name if quoted else "")
            if quoted is not None and quoted.id == self._api.bot_id:
                mentioned = True
            elif (direct or mentioned) and not (attachments or text.startswith("/")):
                attachments = _attachments(original)  # "what is this?" is about the file that it replies to
        chat_id = str(chat.id)
        return Inbound(
            Target("telegram", self._account, chat_id, "direct" if direct else "group", str(topic) if topic else ""),
            str(message.message_id),
            Sender(str(author.id), author.name, author.username, author.is_bot),
            text,
            message.date * 1000,
            attachments,
            quote,
            mentioned,
            revision=f"{message.edit_date}.{digest(text)}" if edited else "",  # the date counts whole seconds
            album=message.media_group_id,
            unfinished=len(message.text) >= _SPLIT_FROM_CHARS,
            chat_title=chat.title,
            thread_kind="topic" if topic else "thread",
            parent_chat=self._former_ids.get(chat_id, ""),
        )

    def _addressed(self, text: str, direct: bool) -> tuple[str, bool] | None:
        """The text without our name at its start, and whether it names us. `None` for another bot's command."""
        if command := _ADDRESSED_COMMAND.match(text):
            ours = direct or command[2].lower() == self._username
            return (command[1] + text[command.end() :], True) if ours else None
        for mention in _MENTION.finditer(text):
            if mention[1].lower() == self._username:
                return (text if mention.start() else text[mention.end() :].lstrip() or text), True
        return text, False


def _with_links(text: str, entities: tuple[Entity, ...]) -> str:
    """Puts the address of each labelled link after its label. Entities count UTF-16 units."""
    links = sorted((2 * (entity.offset + entity.length), entity.url) for entity in entities if entity.url)
    if not links:
        return text
    units, pieces, start = text.encode("utf-16-le"), [], 0
    for end, url in links:
        pieces += [units[start:end].decode("utf-16-le", "replace"), f" ({url})"]
        start = end
    return "".join(pieces) + units[start:].decode("utf-16-le", "replace")


def _in_words(message: Message) -> str:
    if message.sticker:
        return f"[Sticker {message.sticker.emoji}]"
    if message.location:
        return f"[Location {message.location.latitude}, {message.location.longitude}]"
    if message.contact:
        return f"[Contact {message.contact.first_name} {message.contact.phone_number}]"
    if message.poll:
        return f"[Poll {message.poll.question}: {' / '.join(option.text for option in message.poll.options)}]"
    if message.dice:
        return f"[Dice {message.dice.emoji} {message.dice.value}]"
    return "[Story]" if message.story else ""


def _attachments(message: Message) -> tuple[Attachment, ...]:
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width)
        return (Attachment("image", largest.file_id, "image/jpeg", size=largest.file_size),)
    if file := message.voice or message.audio:
        return (Attachment("audio", file.file_id, file.mime_type, file.file_name, file.file_size),)
    if file := message.video or message.video_note:
        return (Attachment("video", file.file_id, file.mime_type or "video/mp4", file.file_name, file.file_size),)
    if file := message.document:
        return (Attachment(kind_of(file.mime_type), file.file_id, file.mime_type, file.file_name, file.file_size),)
    return ()
