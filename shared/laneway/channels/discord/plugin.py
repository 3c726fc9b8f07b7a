"""The Discord channel: messages come by the Gateway, slash commands by it or by webhook, and replies go by REST."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import structs

from laneway.channels.base import BridgeHost, Call, ChannelPlugin, Rate, Received, Request, WebhookRequest
from laneway.channels.common import check_size, download, required, setting_key
from laneway.channels.discord import interactions
from laneway.channels.discord.api import TOKEN_HINT, UNKNOWN_MESSAGE, Api, snowflake, written
from laneway.channels.discord.events import Events
from laneway.channels.discord.inbound import User
from laneway.channels.discord.render import DIALECT
from laneway.channels.discord.settings import DiscordSettings
from laneway.channels.outcomes import MessageGone, Refused
from laneway.envelope import Attachment, Inbound, Target, digest
from laneway.http import Http
from laneway.markdown import Formatter
from laneway.outgoing import Part, Rendered, Text, Upload

_RATES = (Rate("chat", 5, 5000), Rate("bot", 50, 1000))
_CAPTIONS = Formatter(DIALECT)
_NO_PINGS: dict[str, Any] = {"parse": []}
_FILE_HOSTS = ("cdn.discordapp.com", "media.discordapp.net")
_CANNOT_QUOTE = "160002"  # the bot may not read the channel's history
_OUT_OF_REACH = (UNKNOWN_MESSAGE, "50001", "50005", "50083")  # or no access, another's message, an archived thread


class Discord:
    needs_bridge = True
    typing_lasts_ms = 10_000

    def __init__(self, account: str, settings: DiscordSettings, http: Http) -> None:
        self._token = required(settings.token, setting_key("discord", account, "token"), TOKEN_HINT)
        self._account, self._settings, self._http = account, settings, http
        self._api = Api(settings.api_root, self._token, http)
        self._events = Events(account, self._api)
        self.serves_webhook = settings.public_key is not None

    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        if isinstance(part, Text):
            return await self._post(target, part.message.text, None, part.reply_to, key, request)
        if not isinstance(part, Upload):
            raise Refused("Discord has no templates. Send text instead.")
        *ahead, caption = [message.text for message in _CAPTIONS.format_plain(part.caption)] or [""]
        for index, text in enumerate(ahead):  # what does not fit beside the file
            step = f"caption{index}"
            await self._post(target, text, None, "", digest(key, step), partial(_as_step, request, step))
        return await self._post(target, caption, part, part.reply_to, key, request)

    async def _post(
        self, target: Target, content: str, file: Upload | None, reply_to: str, key: str, request: Request
    ) -> str:
        payload: dict[str, Any] = {"content": content, "allowed_mentions": _NO_PINGS}
        if target.handle and (sent := await interactions.answer(self._api, target.handle, payload, file, request)):
            return sent
        path = f"/channels/{snowflake(target.chat)}/messages"
        payload |= {"nonce": key, "enforce_nonce": True}
        if reply_to.isdecimal():
            quoting = payload | {"message_reference": {"message_id": reply_to, "fail_if_not_exists": False}}
            try:
                return await request(self._api.call("POST", path, quoting, written, file=file))
            except Refused as refusal:
                if refusal.code != _CANNOT_QUOTE:
                    raise
        return await request(self._api.call("POST", path, payload, written, file=file))

    def rates(self, target: Target) -> Sequence[Rate]:
        return _RATES

    async def edit(self, target: Target, message_id: str, message: Rendered, request: Request) -> None:
        payload = {"content": message.text, "allowed_mentions": _NO_PINGS}
        await _change(self._api.call("PATCH", _message_path(target, message_id), payload, written), request)

    async def delete(self, target: Target, message_id: str, request: Request) -> None:
        if message_id == interactions.PLACEHOLDER:
            await interactions.dismiss(self._api, target.handle, request)
        else:
            await _change(self._api.call("DELETE", _message_path(target, message_id)), request)

    def typing(self, message: Inbound, active: bool) -> Call | None:
        if not active or message.target.handle:  # a slash command shows "thinking" instead
            return None
        return self._api.call("POST", f"/channels/{snowflake(message.target.chat)}/typing")

    async def fetch(self, target: Target, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        api_root = self._settings.api_root
        return await download(self._http, attachment.ref, domains=_FILE_HOSTS, api_root=api_root, max_bytes=max_bytes)

    async def set_up(self) -> None:
        if self._settings.commands.native:
            await interactions.register(self._api)

    async def probe(self) -> str:
        bot = await self._api.get("/users/@me", User)
        return f"{bot.username} ({bot.id})"

    async def receive(self, request: WebhookRequest) -> Received:
        return interactions.receive(request, self._settings.public_key or "", self._account)

    async def bridge(self, host: BridgeHost) -> None:
        from laneway.channels.discord.gateway import Connection  # workers need no WebSocket client

        await Connection(host, self._api, self._events, self._token, self._settings.message_content_intent).run()


def _message_path(target: Target, message_id: str) -> str:
    return f"/channels/{snowflake(target.chat)}/messages/{snowflake(message_id)}"


async def _as_step(request: Request, step: str, call: Call) -> str:
    return await request(structs.replace(call, step=step + call.step))


async def _change(call: Call, request: Request) -> None:
    try:
        await request(call)
    except Refused as refusal:
        if refusal.code in _OUT_OF_REACH:
            raise MessageGone(str(refusal)) from None
        raise


plugin = ChannelPlugin(
    id="discord",
    label="Discord",
    settings=DiscordSettings,
    create=Discord,
    dialect=DIALECT,
    env={"token": "DISCORD_BOT_TOKEN", "publicKey": "DISCORD_PUBLIC_KEY"},
    retries=frozenset({"rate_limit"}),
    preview_gap_ms=1200,
    coalesce_min_chars=1500,
)
