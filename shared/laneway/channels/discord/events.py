"""Turns the Gateway's dispatches into messages, and remembers what that needs to know of channels."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from laneway.channels.base import IGNORED, UNREADABLE, Received
from laneway.channels.discord import inbound, interactions
from laneway.channels.discord.api import Api, snowflake
from laneway.channels.discord.inbound import THREAD_TYPES, Message, Room, User
from laneway.channels.outcomes import Refused, SendError
from laneway.commands import MENU
from laneway.envelope import Inbound

_MOST_ROOMS = 50_000


class _Rooms(Struct):
    id: str = ""
    channels: tuple[Room, ...] = ()
    threads: tuple[Room, ...] = ()


class _Tags(Struct):
    bot_id: str | None = None


class _Role(Struct):
    id: str
    tags: _Tags | None = None


class Events:
    def __init__(self, account: str, api: Api) -> None:
        self._account, self._api = account, api
        self._rooms: dict[str, Room] = {}
        self._own_roles: dict[str, str] = {}  # by server; empty where the bot has none

    async def read(self, name: str, data: Any, bot_id: str) -> Received | None:
        """What there is to admit, if anything. Raises `SendError` where the dispatch must be read again."""
        try:
            match name:
                case "MESSAGE_CREATE" | "MESSAGE_UPDATE":
                    message = await self._message(msgspec.convert(data, Message), bot_id, name == "MESSAGE_UPDATE")
                case "INTERACTION_CREATE":
                    message = await self._command(msgspec.convert(data, interactions.Interaction))
                case "GUILD_CREATE" | "THREAD_LIST_SYNC":
                    rooms = msgspec.convert(data, _Rooms)
                    self._own_roles.pop(rooms.id, None)  # a bot that is invited again gets a new role
                    self._remember(*rooms.channels, *rooms.threads)
                    return None
                case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE":
                    self._remember(msgspec.convert(data, Room))
                    return None
                case _:
                    return None
        except msgspec.ValidationError:
            return UNREADABLE
        return Received([message]) if message else IGNORED

    def _remember(self, *rooms: Room) -> None:
        if len(self._rooms) > _MOST_ROOMS:
            self._rooms.clear()
        self._rooms.update({room.id: room for room in rooms})

    async def _message(self, message: Message, bot_id: str, update: bool) -> Inbound | None:
        if message.author and message.author.id == bot_id:  # each send and edit echoes, and is worth no trip to Redis
            return None
        chat = message.channel_id
        if message.guild_id and chat not in self._rooms:  # a resumed session is not told of its servers again
            try:
                self._remember(await self._api.get(f"/channels/{chat}", Room))
            except Refused:
                self._remember(Room(chat))
            except SendError:
                # A channel can do without its name, but a thread's parent decides who may write there.
                if message.channel_type in (None, *THREAD_TYPES):
                    raise
        if message.guild_id and message.mention_roles:
            role = await self._own_role(message.guild_id, bot_id)
            if role in message.mention_roles:
                message.content = message.content.replace(f"<@&{role}>", f"<@{bot_id}>")
                message.mentions = (User(bot_id, "bot"), *message.mentions)
        return inbound.normalize(message, self._account, bot_id, self._rooms, update=update)

    async def _own_role(self, guild: str, bot_id: str) -> str:
        """Discord gives a bot a role of the same name, and people pick either from the list that `@` opens."""
        if guild not in self._own_roles:
            try:
                roles = await self._api.get(f"/guilds/{snowflake(guild)}/roles", list[_Role])
            except Refused:
                roles = []
            except SendError:  # not worth holding up every server's messages
                return ""
            self._own_roles[guild] = next((role.id for role in roles if role.tags and role.tags.bot_id == bot_id), "")
        return self._own_roles[guild]

    async def _command(self, interaction: interactions.Interaction) -> Inbound | None:
        # Every program that runs this bot gets every interaction, so those of others are left to them.
        if interaction.data is None or all(name != interaction.data.name for name, _ in MENU):
            return None
        message = interactions.normalize(interaction, self._account)
        if message:
            with suppress(SendError):  # too late, or done by the last owner: the answer finds its way regardless
                path = f"/interactions/{interaction.id}/{interaction.token}/callback"
                await self._api.write("POST", path, interactions.DEFER)
        return message
