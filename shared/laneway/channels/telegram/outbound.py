"""Sends a part, and repairs what Telegram refuses for a reason that can be repaired."""

from typing import Any

from msgspec.structs import replace

from laneway import codec
from laneway.channels.base import Call, Request
from laneway.channels.outcomes import MessageGone, Refused
from laneway.channels.telegram.api import BAD_PHOTO, NO_THREAD, Api, Migrated, sent
from laneway.envelope import Target
from laneway.http import multipart
from laneway.outgoing import Part, Rendered, Text, Upload

_TEXT_CHARS, _CAPTION_CHARS = 4096, 1024
_PHOTO_BYTES = 10 << 20
_PHOTO_TYPES = ("image/jpeg", "image/png", "image/webp")
_PLAYED = {"image/gif": "animation", "video/mp4": "video", "audio/mpeg": "audio", "audio/ogg": "voice"}


def _number(text: str) -> int | str:
    """A chat may also be named `@channel`."""
    return int(text) if len(text) < 20 and text.removeprefix("-").isdecimal() else text


def place(target: Target) -> dict[str, Any]:
    if target.thread:
        return {"chat_id": _number(target.chat), "message_thread_id": _number(target.thread)}
    return {"chat_id": _number(target.chat)}


class Outbound:
    def __init__(self, api: Api, link_preview: bool) -> None:
        self._api = api
        self._text_options = {} if link_preview else {"link_preview_options": {"is_disabled": True}}

    async def send(self, target: Target, part: Part, request: Request) -> str:
        """A message that went to an upgraded group gets the id `<new chat>/<id>`, so that any worker can edit it."""
        where, prefix = place(target), ""
        if part.reply_to and isinstance(quoted := _number(part.reply_to), int):
            where["reply_parameters"] = {"message_id": quoted, "allow_sending_without_reply": True}
        while True:
            try:
                if isinstance(part, Text):
                    return prefix + await request(self._api.call("sendMessage", where | self._text(part.message), sent))
                if isinstance(part, Upload):
                    return prefix + await self._upload(where, part, request)
                raise Refused("Telegram has no message templates")
            except Migrated as migrated:
                if prefix:
                    raise
                where, prefix = {"chat_id": migrated.chat}, f"{migrated.chat}/"  # the quoted id stays behind
            except Refused as error:
                if error.code != NO_THREAD or not where.pop("message_thread_id", None):
                    raise

    async def change(self, target: Target, message_id: str, message: Rendered | None, request: Request) -> None:
        """Edits a message, or with no text deletes it."""
        chat, _, number = message_id.rpartition("/")
        params = {"chat_id": _number(chat or target.chat), "message_id": _number(number)}
        try:
            if message is None:
                await request(self._api.call("deleteMessage", params))
            else:
                await request(self._api.call("editMessageText", params | self._text(message)))
        except Migrated as error:
            raise MessageGone(str(error)) from None

    def _text(self, message: Rendered) -> dict[str, Any]:
        if message.plain == message.text:
            return {"text": message.text, **self._text_options}
        return {"text": message.text, "parse_mode": "HTML", **self._text_options}

    async def _upload(self, where: dict[str, Any], part: Upload, request: Request) -> str:
        """A caption that is too long for one follows the file as text."""
        caption, rest = part.caption, []
        if len(caption) > _CAPTION_CHARS:
            pieces = (caption[at : at + _TEXT_CHARS] for at in range(0, len(caption), _TEXT_CHARS))
            caption, rest = "", [piece for piece in pieces if piece.strip()]
        params = where | {"caption": caption} if caption else where
        is_photo = part.mime in _PHOTO_TYPES and len(part.data) <= _PHOTO_BYTES
        kind, step = "photo" if is_photo else _PLAYED.get(part.mime, "document"), "file" if rest else ""
        try:
            message_id = await request(self._file_call(kind, params, part, step))
        except Refused as error:
            if error.code != BAD_PHOTO:
                raise
            message_id = await request(self._file_call("document", params, part, step))
        for number, piece in enumerate(rest, 1):
            call = self._api.call("sendMessage", where | {"text": piece}, sent)
            await request(replace(call, step=f"caption{number}" if number < len(rest) else ""))
        return message_id

    def _file_call(self, kind: str, params: dict[str, Any], part: Upload, step: str) -> Call:
        fields = {key: codec.encode(v).decode() if isinstance(v, dict) else str(v) for key, v in params.items()}
        headers, content = multipart(fields, {kind: (part.name or kind, part.data, part.mime)})
        url = f"{self._api.methods}send{kind.title()}"
        return Call(url=url, classify=sent, content=content, headers=headers, step=step)
