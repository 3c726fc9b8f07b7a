"""The Bot API: its addresses, and what its answers mean."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from laneway import codec
from laneway.channels.base import Call
from laneway.channels.common import error_for, read_body, seconds_to_ms
from laneway.channels.outcomes import Accepted, CredentialsRefused, MarkupRefused, MessageGone, Refused, SendError
from laneway.http import JSON, Http, Response

T = TypeVar("T")

NO_THREAD, BAD_PHOTO = "no_thread", "bad_photo"
"""The codes of refusals that can be repaired."""

# Only the description tells one 400 from another.
_CODES = {
    "message thread not found": NO_THREAD,
    "topic_deleted": NO_THREAD,
    "photo_": BAD_PHOTO,
    "image_process_failed": BAD_PHOTO,
    "too big for a photo": BAD_PHOTO,
}
_MARKUP = ("can't parse entities", "entities_too_long", "entity url", "text is too long")
_GONE = ("to edit not found", "to delete not found", "can't be edited", "can't be deleted", "message_id_invalid")
_DONE = Accepted()


class Migrated(Refused):
    """The group became a supergroup, which has another id."""

    def __init__(self, detail: str, chat: int) -> None:
        super().__init__(detail)
        self.chat = chat


class _Parameters(Struct, frozen=True):
    retry_after: float = 0
    migrate_to_chat_id: int = 0


class _Refusal(Struct):
    description: str
    parameters: _Parameters = _Parameters()


class Answer(Struct, Generic[T], gc=False):
    result: T


class _Sent(Struct, gc=False):
    message_id: int


_refusal = msgspec.json.Decoder(_Refusal)
_sent = msgspec.json.Decoder(Answer[_Sent])


def _error(response: Response) -> SendError:
    refusal = read_body(_refusal, response)
    words = refusal.description.lower()
    code = next((code for phrase, code in _CODES.items() if phrase in words), "")
    error = error_for(response, refusal.description, wait_ms=seconds_to_ms(refusal.parameters.retry_after), code=code)
    if response.status in (401, 404):  # Telegram has no page for a token that it cannot parse
        return CredentialsRefused(f"{error}. Check botToken and apiRoot.")
    if refusal.parameters.migrate_to_chat_id:
        return Migrated(str(error), refusal.parameters.migrate_to_chat_id)
    if any(phrase in words for phrase in _MARKUP):
        return MarkupRefused(str(error))
    if any(phrase in words for phrase in _GONE):
        return MessageGone(str(error))
    return error


def sent(response: Response) -> Accepted:
    if response.status != 200:
        raise _error(response)
    return Accepted(str(read_body(_sent, response).result.message_id))


def done(response: Response) -> Accepted:
    if response.status != 200 and b"message is not modified" not in response.body:
        raise _error(response)
    return _DONE


class Api:
    def __init__(self, root: str, token: str, http: Http) -> None:
        self.http, self.root = http, root.rstrip("/")
        self.bot_id = int(token.partition(":")[0])
        self.methods, self.files = f"{self.root}/bot{token}/", f"{self.root}/file/bot{token}/"

    def call(self, method: str, params: dict[str, Any], classify: Callable[[Response], Accepted] = done) -> Call:
        """Only a call that makes a message can show anything twice."""
        url, content = self.methods + method, codec.encode(params)
        return Call(url=url, classify=classify, content=content, headers=JSON, idempotent=classify is done)

    async def ask(self, method: str, result: type[T], params: dict[str, Any] | None = None, timeout_s: float = 10) -> T:
        """A call outside the outbox. Raises `LanewayError`."""
        response = await self.http.request(
            "POST", self.methods + method, headers=JSON, content=codec.encode(params or {}), timeout_s=timeout_s
        )
        if response.status != 200:
            raise _error(response)
        answer: Answer[T] = read_body(msgspec.json.Decoder(Answer[result]), response)  # type: ignore[valid-type]
        return answer.result
