"""Telegram's Bot API, by webhook or by long polling."""

from collections.abc import Sequence
from urllib.parse import quote

import msgspec
from msgspec import Struct

from laneway import codec
from laneway.channels.base import (
    UNREADABLE,
    BridgeHost,
    Call,
    ChannelPlugin,
    Rate,
    Received,
    Rejected,
    Request,
    WebhookRequest,
)
from laneway.channels.common import check_size, download, matches_any
from laneway.channels.telegram.api import Api
from laneway.channels.telegram.inbound import Reader
from laneway.channels.telegram.outbound import Outbound, place
from laneway.channels.telegram.polling import Poller
from laneway.channels.telegram.render import DIALECT
from laneway.channels.telegram.settings import TelegramSettings
from laneway.channels.telegram.updates import KINDS, Update, WebhookInfo
from laneway.commands import MENU
from laneway.envelope import Attachment, Inbound, Target
from laneway.errors import LanewayError
from laneway.http import Http
from laneway.outgoing import Part, Rendered

_DIRECT_RATES = (Rate("chat", 1, 1000), Rate("bot", 30, 1000))
_GROUP_RATES = (*_DIRECT_RATES, Rate("chat", 20, 60_000))
_update = msgspec.json.Decoder(Update)


class _StoredFile(Struct):
    file_path: str


class Telegram:
    typing_lasts_ms = 5000

    def __init__(self, account: str, settings: TelegramSettings, http: Http) -> None:
        self._settings = settings
        self._api = Api(settings.api_root, settings.checked_token(account), http)
        self._webhook_url = settings.checked_webhook_url(account)
        self._secrets = (settings.webhook_secret, settings.previous_webhook_secret)
        self._reader = Reader(account, self._api, settings.groups)
        self._poller = Poller(self._api, self._reader)
        self._outbound = Outbound(self._api, settings.link_preview)
        self.serves_webhook = settings.webhook_secret is not None
        self.needs_bridge = not self.serves_webhook

    async def receive(self, request: WebhookRequest) -> Received:
        if not matches_any(request.headers.get("x-telegram-bot-api-secret-token", ""), self._secrets):
            raise Rejected("the secret token is missing or wrong")
        try:
            update = codec.decode(_update, request.body)
        except msgspec.DecodeError:
            return UNREADABLE
        return await self._reader.read(update)

    async def bridge(self, host: BridgeHost) -> None:
        await self._poller.run(host)

    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        return await self._outbound.send(target, part, request)

    async def edit(self, target: Target, message_id: str, message: Rendered, request: Request) -> None:
        await self._outbound.change(target, message_id, message, request)

    async def delete(self, target: Target, message_id: str, request: Request) -> None:
        await self._outbound.change(target, message_id, None, request)

    def typing(self, message: Inbound, active: bool) -> Call | None:
        return self._api.call("sendChatAction", place(message.target) | {"action": "typing"}) if active else None

    def rates(self, target: Target) -> Sequence[Rate]:
        return _GROUP_RATES if target.chat.startswith(("-", "@")) else _DIRECT_RATES

    async def fetch(self, target: Target, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        path = (await self._api.ask("getFile", _StoredFile, {"file_id": attachment.ref})).file_path
        url = self._api.files + quote(path)
        return await download(self._api.http, url, domains=(), api_root=self._api.root, max_bytes=max_bytes)

    async def set_up(self) -> None:
        await self._reader.identify()
        if self.needs_bridge:
            await self._poller.clear_the_way()
        elif self._webhook_url:
            webhook = {"url": self._webhook_url, "secret_token": self._settings.webhook_secret}
            await self._api.ask("setWebhook", bool, webhook | {"allowed_updates": KINDS, "max_connections": 100})
        if self._settings.command_menu:
            commands = [{"command": name, "description": description} for name, description in MENU]
            await self._api.ask("setMyCommands", bool, {"commands": commands})

    async def probe(self) -> str:
        name = f"@{(await self._reader.identify()).username}"
        if self.needs_bridge:
            return f"{name}, by long polling"
        webhook = await self._api.ask("getWebhookInfo", WebhookInfo)
        if not (webhook.url or self._webhook_url):
            raise LanewayError(f"{name} has no webhook. Set webhookUrl, or remove webhookSecret in order to poll.")
        if webhook.pending_update_count and webhook.last_error_message:
            raise LanewayError(
                f"Telegram cannot deliver {webhook.pending_update_count} updates for {name}: "
                f"{webhook.last_error_message}. Check that webhookUrl reaches ingress."
            )
        return f"{name}, by webhook"


plugin = ChannelPlugin(
    id="telegram",
    label="Telegram",
    settings=TelegramSettings,
    create=Telegram,
    dialect=DIALECT,
    env={
        "botToken": "TELEGRAM_BOT_TOKEN",
        "webhookSecret": "TELEGRAM_WEBHOOK_SECRET",
        "webhookUrl": "TELEGRAM_WEBHOOK_URL",
    },
    redelivers_for_ms=24 * 3_600_000,
    preview_mode="partial",
    preview_gap_ms=1050,  # just past the chat's rate, or every other update would be skipped
)
