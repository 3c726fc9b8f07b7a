"""The WhatsApp channel, on Meta's Cloud API."""

from collections.abc import Sequence
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct

from laneway.channels.base import Call, ChannelPlugin, Rate, Received, Rejected, Request, WebhookRequest
from laneway.channels.common import check_size, download, hmac_sha256, matches_any, required, setting_key
from laneway.channels.whatsapp.inbound import read_batch
from laneway.channels.whatsapp.outbound import Graph
from laneway.channels.whatsapp.render import DIALECT
from laneway.channels.whatsapp.settings import WhatsAppSettings
from laneway.envelope import Attachment, Inbound, Target
from laneway.http import Http
from laneway.outgoing import Part

_RATES = (Rate("chat", 45, 270_000), Rate("bot", 80, 1000))  # a burst of 45 borrows from one message every 6 s
_FILE_HOSTS = ("fbsbx.com", "whatsapp.net")


class _Media(Struct):
    url: str
    file_size: int | None = None


class _Number(Struct):
    display_phone_number: str
    verified_name: str = ""


_media, _number = msgspec.json.Decoder(_Media, strict=False), msgspec.json.Decoder(_Number)


class WhatsApp:
    serves_webhook = True
    typing_lasts_ms = 25_000

    def __init__(self, account: str, settings: WhatsAppSettings, http: Http) -> None:
        def need(value: str | int | None, key: str, hint: str) -> str:
            return str(required(value, setting_key("whatsapp", account, key), hint))

        token = need(settings.access_token, "accessToken", "Make one for a system user in Meta's Business Settings.")
        self._number_id = need(settings.phone_number_id, "phoneNumberId", "It is on the app's WhatsApp API Setup page.")
        secret = need(settings.app_secret, "appSecret", "It is under App settings > Basic.")
        self._verify_token = need(settings.verify_token, "verifyToken", "Choose any text, and give Meta the same.")
        self._secrets = [secret, *filter(None, [settings.previous_app_secret])]
        self._account, self._api_root, self._http = account, settings.api_root, http
        self._graph = Graph(settings.api_root, self._number_id, token, http)

    async def receive(self, request: WebhookRequest) -> Received:
        if request.method == "GET":
            query = dict(parse_qsl(request.query))
            token = query.get("hub.verify_token", "")
            if query.get("hub.mode") != "subscribe" or not matches_any(token, [self._verify_token]):
                raise Rejected("hub.verify_token does not match verifyToken", 403)
            return Received(body=query.get("hub.challenge", "").encode())
        signatures = [f"sha256={hmac_sha256(secret, request.body)}" for secret in self._secrets]
        if not matches_any(request.headers.get("x-hub-signature-256", ""), signatures):
            raise Rejected("the signature does not match appSecret")
        return read_batch(request.body, self._account, self._number_id)

    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        return await self._graph.send(target, part, request)

    def rates(self, target: Target) -> Sequence[Rate]:
        return _RATES

    def typing(self, message: Inbound, active: bool) -> Call | None:
        return self._graph.typing(message.message_id) if active and message.target.kind == "direct" else None

    async def fetch(self, target: Target, attachment: Attachment, max_bytes: int) -> bytes:
        media = await self._graph.get(attachment.ref, f"phone_number_id={self._number_id}", _media)
        check_size(media.file_size, max_bytes)
        return await download(
            self._http,
            media.url,
            domains=_FILE_HOSTS,
            api_root=self._api_root,
            max_bytes=max_bytes,
            headers=self._graph.authorization,
        )

    async def probe(self) -> str:
        number = await self._graph.get(self._number_id, "fields=display_phone_number,verified_name", _number)
        return f"{number.verified_name} ({number.display_phone_number})".strip()


plugin = ChannelPlugin(
    id="whatsapp",
    label="WhatsApp",
    settings=WhatsAppSettings,
    create=WhatsApp,
    dialect=DIALECT,
    env={
        "accessToken": "WHATSAPP_ACCESS_TOKEN",
        "phoneNumberId": "WHATSAPP_PHONE_NUMBER_ID",
        "appSecret": "WHATSAPP_APP_SECRET",
        "verifyToken": "WHATSAPP_VERIFY_TOKEN",
    },
    max_body_bytes=3 << 20,
    redelivers_for_ms=7 * 86_400_000,
)
