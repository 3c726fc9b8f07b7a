"""Requests to the Cloud API."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct

from laneway import codec
from laneway.channels.base import Call, Request
from laneway.channels.common import call_once, read_body
from laneway.channels.outcomes import Accepted, Refused
from laneway.channels.whatsapp.errors import raise_for_error
from laneway.channels.whatsapp.inbound import CHAT_TAG
from laneway.channels.whatsapp.render import DIALECT
from laneway.envelope import Target
from laneway.http import JSON, Http, Response, multipart
from laneway.markdown import Formatter, utf16_units
from laneway.outgoing import Part, Template, Text, Upload

T = TypeVar("T")

_VERSION = "v26.0"
_CAPTIONS, _CAPTION_UNITS = Formatter(DIALECT), 1024
_USER_ID = re.compile(r"[A-Z]{2}\.[\w.]+")
_PLAYABLE = {
    "image": (5_000_000, ("image/jpeg", "image/png")),
    "video": (16_000_000, ("video/mp4", "video/3gpp")),
    "audio": (16_000_000, ("audio/aac", "audio/amr", "audio/mpeg", "audio/mp4", "audio/ogg")),
}


class _Created(Struct):
    id: str


class _Sent(Struct):
    messages: Annotated[list[_Created], Meta(min_length=1)]


_created, _sent = msgspec.json.Decoder(_Created), msgspec.json.Decoder(_Sent)


def _done(response: Response) -> Accepted:
    raise_for_error(response)
    return Accepted()


def _message_id(response: Response) -> Accepted:
    raise_for_error(response)
    return Accepted(read_body(_sent, response).messages[0].id)


def _media_id(response: Response) -> Accepted:
    raise_for_error(response)
    return Accepted(read_body(_created, response).id)


def _recipient(target: Target) -> dict[str, str]:
    if target.kind != "direct":
        return {"recipient_type": "group", "to": target.chat}
    # Meta asks for the number where it is known: it goes on showing the number to those who use it.
    person = target.handle or target.chat
    return {"recipient_type": "individual", "recipient" if _USER_ID.fullmatch(person) else "to": person}


class Graph:
    def __init__(self, api_root: str, phone_number_id: str, access_token: str, http: Http) -> None:
        root = api_root.rstrip("/")
        self._base = root if re.search(r"/v\d+\.\d+$", root) else f"{root}/{_VERSION}"
        self._number_url = f"{self._base}/{phone_number_id}"
        self.authorization = {"authorization": f"Bearer {access_token}"}
        self._json_headers = self.authorization | JSON
        self._http = http

    async def send(self, target: Target, part: Part, request: Request) -> str:
        where: dict[str, Any] = _recipient(target) | {"biz_opaque_callback_data": CHAT_TAG + target.chat}
        quoting = where | {"context": {"message_id": part.reply_to}} if part.reply_to else where
        if isinstance(part, Text):
            return await request(self._message(quoting, "text", {"body": part.message.text}))
        if isinstance(part, Template):
            template = {"name": part.name, "language": {"code": part.language}, "components": part.components}
            return await request(self._message(quoting, "template", template))
        if not isinstance(part, Upload):
            raise Refused("WhatsApp cannot take a message back.")
        mime, size = part.mime.partition(";")[0], len(part.data)
        kind = next((k for k, (most, types) in _PLAYABLE.items() if mime in types and size <= most), "document")
        media = {"id": await request(self._upload(part, mime))}
        if kind == "document":
            media["filename"] = part.name
        captions = [message.text for message in _CAPTIONS.format_plain(part.caption)]
        if captions and kind != "audio" and utf16_units(captions[-1]) <= _CAPTION_UNITS:
            media["caption"] = captions.pop()
        for index, text in enumerate(captions):  # what does not fit beside the file goes ahead of it
            await request(self._message(where, "text", {"body": text}, step=f"caption{index}"))
        return await request(self._message(quoting, kind, media))

    def typing(self, message_id: str) -> Call:
        payload = {"status": "read", "message_id": message_id, "typing_indicator": {"type": "text"}}
        return self._post(payload, _done, idempotent=True)

    async def get(self, node: str, query: str, decoder: msgspec.json.Decoder[T]) -> T:
        """Reads a node outside the outbox. Raises `SendError`."""
        found: list[T] = []

        def keep(response: Response) -> Accepted:
            raise_for_error(response)
            found.append(read_body(decoder, response))
            return Accepted()

        url = f"{self._base}/{quote(node, safe='')}?{query}"
        await call_once(self._http, Call(method="GET", url=url, headers=self.authorization, classify=keep))
        return found[0]

    def _upload(self, part: Upload, mime: str) -> Call:
        if mime.startswith("text/") or mime == "application/json":
            mime = "text/plain"  # the one kind of text that WhatsApp takes; the name keeps its extension
        headers, content = multipart(
            {"messaging_product": "whatsapp", "type": mime}, {"file": (part.name, part.data, mime)}
        )
        return Call(
            url=f"{self._number_url}/media",
            headers=headers | self.authorization,
            content=content,
            classify=_media_id,
            idempotent=True,
            step="media",
        )

    def _message(self, where: dict[str, Any], kind: str, content: dict[str, Any], step: str = "") -> Call:
        return self._post(where | {"type": kind, kind: content}, _message_id, step=step)

    def _post(
        self,
        payload: dict[str, Any],
        classify: Callable[[Response], Accepted],
        *,
        idempotent: bool = False,
        step: str = "",
    ) -> Call:
        return Call(
            url=f"{self._number_url}/messages",
            headers=self._json_headers,
            content=codec.encode({"messaging_product": "whatsapp", **payload}),
            classify=classify,
            idempotent=idempotent,
            step=step,
        )
