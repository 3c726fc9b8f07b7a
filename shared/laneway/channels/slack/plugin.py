"""Slack's Web API, with events by webhook or by Socket Mode."""

import html
import time
from collections.abc import Sequence
from urllib.parse import parse_qsl

import msgspec

from laneway import codec
from laneway.channels.base import (
    UNREADABLE,
    BridgeHost,
    Call,
    ChannelPlugin,
    Rate,
    Received,
    Request,
    WebhookRequest,
)
from laneway.channels.common import call_once, check_host, check_size, download, error_for
from laneway.channels.outcomes import Accepted, Refused
from laneway.channels.slack.api import Api, read
from laneway.channels.slack.inbound import Reader
from laneway.channels.slack.render import DIALECT
from laneway.channels.slack.settings import API_ROOT, SlackSettings
from laneway.channels.slack.signature import verify
from laneway.envelope import Attachment, Inbound, Target
from laneway.http import Http, Response
from laneway.outgoing import Part, Rendered, Text, Upload

_RATES = (Rate("chat", 1, 1000), Rate("bot", 50, 60_000, edits_only=True))
_FILE_HOSTS = ("files.slack.com", "slack-files.com")
_json = msgspec.json.Decoder(object)


class Slack:
    typing_lasts_ms = 120_000

    def __init__(self, account: str, settings: SlackSettings, http: Http) -> None:
        self._settings, self._http = settings, http
        self._api = Api(settings.api_root, settings.checked_token(account))
        self._reader = Reader(account, self._api, http, opens_threads=settings.reply_to_mode != "off")
        self._secrets = (settings.signing_secret, settings.previous_signing_secret)
        self._app_token = settings.app_token or ""
        # A download carries the token, so at slack.com it would be a call of the API.
        self._file_root = "" if settings.api_root == API_ROOT else settings.api_root
        self.serves_webhook = bool(settings.signing_secret) and settings.mode != "socket"
        self.needs_bridge = bool(settings.app_token) and settings.mode != "http"

    async def receive(self, request: WebhookRequest) -> Received:
        verify(request, self._secrets, time.time())
        if request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            return self._reader.command(dict(parse_qsl(request.body.decode(errors="replace"))))
        try:
            payload = codec.decode(_json, request.body)
        except msgspec.DecodeError:
            return UNREADABLE
        return await self._reader.event(payload)

    async def bridge(self, host: BridgeHost) -> None:
        from laneway.channels.slack.socket_mode import listen  # workers have no use for a WebSocket client

        await listen(self._http, self._settings.api_root, self._app_token, self._reader, host)

    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        """Slack cannot quote, and a thread for some chunks would tear a reply apart, so `reply_to` is not used."""
        thread = {"thread_ts": target.thread} if target.thread else {}
        if isinstance(part, Upload):
            return await self._upload({"channel_id": target.chat} | thread, part, request)
        if not isinstance(part, Text):
            raise Refused("Slack has no message templates")
        options = {"mrkdwn": part.message.plain != part.message.text, "unfurl_links": False, "unfurl_media": False}
        params = {"channel": target.chat, "text": _wire(part.message), **thread, **options}
        return await request(self._api.call("chat.postMessage", params, idempotent=False))

    async def _upload(self, params: dict[str, str], part: Upload, request: Request) -> str:
        name = part.name or "file"
        try:
            file_id = await self._store(name, part.data, request, "")
        except Refused as error:
            if error.code != "upload":
                raise
            file_id = await self._store(name, part.data, request, "-again")  # the address lapsed while we were parked
        params["files"] = codec.encode([{"id": file_id, "title": name}]).decode()
        if part.caption:
            params["initial_comment"] = html.escape(part.caption, quote=False)
        await request(self._api.call("files.completeUploadExternal", params, idempotent=False))
        return file_id

    async def _store(self, name: str, data: bytes, request: Request, attempt: str) -> str:
        params = {"filename": name, "length": len(data)}
        slot = await request(self._api.call("files.getUploadURLExternal", params, _slot, step=f"slot{attempt}"))
        file_id, _, url = slot.partition(" ")
        check_host(url, _FILE_HOSTS, self._file_root)
        headers = {"content-type": "application/octet-stream"}
        await request(
            Call(url=url, classify=_stored, content=data, headers=headers, idempotent=True, step=f"bytes{attempt}")
        )
        return file_id

    async def edit(self, target: Target, message_id: str, message: Rendered, request: Request) -> None:
        # Left to its default, an update is parsed as if a person had typed it, and `@channel` pings.
        params = {"channel": target.chat, "ts": message_id, "text": _wire(message), "parse": "none"}
        await request(self._api.call("chat.update", params | {"link_names": False}))

    async def delete(self, target: Target, message_id: str, request: Request) -> None:
        await request(self._api.call("chat.delete", {"channel": target.chat, "ts": message_id}))

    def typing(self, message: Inbound, active: bool) -> Call | None:
        """A status exists only on a thread, and only a post in that thread clears it."""
        target = message.target
        params = {"channel_id": target.chat, "thread_ts": target.thread, "status": "is typing…" if active else ""}
        return self._api.call("assistant.threads.setStatus", params) if target.thread else None

    def rates(self, target: Target) -> Sequence[Rate]:
        return _RATES

    async def fetch(self, target: Target, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        data = await download(
            self._http,
            attachment.ref,
            domains=_FILE_HOSTS,
            api_root=self._file_root,
            max_bytes=max_bytes,
            headers=self._api.authorization,
        )
        # A token that may not read the file can get the sign-in page, with status 200.
        if data[:14].lower() == b"<!doctype html" and attachment.size not in (None, len(data)):
            raise Refused("Slack sent a web page in place of the file. Check that the app has the scope files:read.")
        return data

    async def set_up(self) -> None:
        await self._reader.identify()

    async def probe(self) -> str:
        who = await self._reader.identify()
        if not self.needs_bridge:
            return f"{who}, by the Events API"
        await call_once(self._http, Api(self._settings.api_root, self._app_token).call("apps.connections.open", {}))
        return f"{who}, by Socket Mode"


def _wire(message: Rendered) -> str:
    """Slack reads `<!channel>` even with markup off, so plain text is escaped too."""
    return html.escape(message.text, quote=False) if message.plain == message.text else message.text


def _slot(response: Response) -> Accepted:
    answer = read(response)
    return Accepted(f"{answer.file_id} {answer.upload_url}")


def _stored(response: Response) -> Accepted:
    if response.status != 200:
        raise error_for(response, "the file's content was not taken", code="upload")
    return Accepted()


plugin = ChannelPlugin(
    id="slack",
    label="Slack",
    settings=SlackSettings,
    create=Slack,
    dialect=DIALECT,
    env={"botToken": "SLACK_BOT_TOKEN", "appToken": "SLACK_APP_TOKEN", "signingSecret": "SLACK_SIGNING_SECRET"},
    redelivers_for_ms=24 * 3_600_000,  # with Delayed Events on
    preview_mode="partial",
    preview_gap_ms=1200,  # 50 a minute
    coalesce_min_chars=1500,
)
