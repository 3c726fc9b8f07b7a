"""The Signal channel, through the HTTP interface of a signal-cli daemon."""

import base64
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from laneway.channels.base import BridgeHost, Call, ChannelPlugin, Rate, Request
from laneway.channels.common import call_once, check_size, required, setting_key
from laneway.channels.outcomes import NotNow, Refused
from laneway.channels.signal.bridge import EventStream
from laneway.channels.signal.inbound import Normalizer
from laneway.channels.signal.render import DIALECT
from laneway.channels.signal.rpc import Rpc, result_of
from laneway.channels.signal.settings import SignalSettings
from laneway.envelope import Attachment, Inbound, Target
from laneway.errors import LanewayError
from laneway.http import Http
from laneway.outgoing import Part, Rendered, Text, Upload

_RATES = (Rate("chat", 10, 10_000),)  # Signal publishes none; this only keeps a runaway agent from looking like spam
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_ATTACHMENT_ID = re.compile(r"[\w=-][\w.=-]*")  # the daemon takes it for the name of a file
_ANSWER_OVERHEAD_BYTES = 4096


def _chat(target: Target) -> dict[str, Any]:
    return {"recipient": [target.chat]} if target.kind == "direct" else {"groupId": target.chat}


def _text(message: Rendered) -> dict[str, Any]:
    styles = [f"{style.start}:{style.length}:{style.style}" for style in message.styles]
    return {"message": message.text, "textStyle": styles} if styles else {"message": message.text}


def _data_uri(file: Upload) -> str:
    """The daemon reads anything that is not a well-formed data URI as a path on its own disk."""
    found = _MEDIA_TYPE.match(file.mime)
    mime, name = found[0] if found else "application/octet-stream", quote(file.name or "file", safe="")
    return f"data:{mime};filename={name};base64,{base64.b64encode(file.data).decode()}"


class Signal:
    """It has no `Edits`: Signal never says that an edit missed its message, so a preview could swallow the answer."""

    needs_bridge = True
    typing_lasts_ms = 15_000

    def __init__(self, account: str, settings: SignalSettings, http: Http) -> None:
        hint = 'Set it to the number that signal-cli has registered, such as "+15551234567".'
        self._number = required(settings.account, setting_key("signal", account, "account"), hint)
        self._rpc, self._http = Rpc(settings.daemon_url, self._number), http
        normalizer = Normalizer(account, self._number, settings.account_uuid)
        self._events = EventStream(settings.daemon_url, self._number, normalizer, http, self.probe)

    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        if isinstance(part, Text):
            params = _text(part.message)
        elif not isinstance(part, Upload):
            raise Refused("Signal has no templates. Send text instead.")
        elif part.data:
            params = {"message": part.caption, "attachments": [_data_uri(part)]}
        else:
            raise Refused("Signal takes no empty files.")
        timestamp, _, author = part.reply_to.partition(":")
        if timestamp.isdecimal():
            params |= {"quoteTimestamp": int(timestamp), "quoteAuthor": author or self._number}
        return await request(self._rpc.call("send", _chat(target) | params, idempotent=False))

    def rates(self, target: Target) -> Sequence[Rate]:
        return _RATES

    def typing(self, message: Inbound, active: bool) -> Call | None:
        return self._rpc.call("sendTyping", _chat(message.target) | {"stop": not active})

    async def fetch(self, target: Target, attachment: Attachment, max_bytes: int) -> bytes:
        if not _ATTACHMENT_ID.fullmatch(attachment.ref):
            raise LanewayError("signal-cli has not downloaded the file. Run it without --ignore-attachments.")
        check_size(attachment.size, max_bytes)
        call = self._rpc.call("getAttachment", _chat(target) | {"id": attachment.ref})
        response = await self._http.request(
            call.method,
            call.url,
            headers=call.headers,
            content=call.content,
            max_bytes=max_bytes * 4 // 3 + _ANSWER_OVERHEAD_BYTES,
        )
        data = result_of(response).data
        check_size(len(data), max_bytes)
        return data

    async def probe(self) -> str:
        try:
            return f"{self._number} on signal-cli {await call_once(self._http, self._rpc.call('version', {}))}"
        except NotNow as error:
            advice = "Start `signal-cli daemon --http`, and check httpUrl."
            raise NotNow(f"{error}. {advice}", cause=error.cause) from None

    async def bridge(self, host: BridgeHost) -> None:
        await self._events.run(host)


plugin = ChannelPlugin(
    id="signal",
    label="Signal",
    settings=SignalSettings,
    create=Signal,
    dialect=DIALECT,
    env={"account": "SIGNAL_ACCOUNT", "httpUrl": "SIGNAL_HTTP_URL"},
    coalesce_min_chars=1500,
)
