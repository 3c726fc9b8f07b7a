"""Discord's REST API: how a request is addressed, and what its response means."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from laneway import __version__, codec
from laneway.channels.base import Call
from laneway.channels.common import call_once, error_for, read_body, seconds_to_ms
from laneway.channels.outcomes import Accepted, CredentialsRefused, OutcomeUnknown, Refused, SendError
from laneway.http import JSON, Http, Response, multipart
from laneway.outgoing import Upload

T = TypeVar("T")

UNKNOWN_MESSAGE, UNKNOWN_WEBHOOK, INVALID_WEBHOOK_TOKEN = "10008", "10015", "50027"
TOKEN_HINT = "Copy it from the Bot page of your application at discord.com/developers."

# Discord asks for this form, and its proxy may block other agents.
_AGENT = {"user-agent": f"DiscordBot (laneway, {__version__})"}


class _Error(Struct):
    code: int = 0
    message: str = ""
    retry_after: float = 0
    is_global: bool = msgspec.field(default=False, name="global")


class _Created(Struct):
    id: str


_error, _created = msgspec.json.Decoder(_Error), msgspec.json.Decoder(_Created)


def _failure(response: Response) -> SendError:
    try:
        error = codec.decode(_error, response.body)
    except msgspec.DecodeError:
        return error_for(response, scope="bot")  # a 429 that is not JSON bans our address for a while
    words = f"{error.message} (code {error.code})" if error.code else error.message
    if response.status == 401:
        if str(error.code) == INVALID_WEBHOOK_TOKEN:
            return Refused(words, code=INVALID_WEBHOOK_TOKEN)
        return CredentialsRefused(f"Discord refused the bot's token. {TOKEN_HINT}")
    is_global = error.is_global or response.headers.get("x-ratelimit-scope") == "global"
    wait_ms = seconds_to_ms(error.retry_after)
    return error_for(response, words, wait_ms=wait_ms, scope="bot" if is_global else "chat", code=str(error.code))


def done(response: Response) -> Accepted:
    if response.status >= 300:
        raise _failure(response)
    return Accepted()


def written(response: Response) -> Accepted:
    """The id of a message that was created or edited, and the wait if that spent its bucket."""
    done(response)
    spent = response.headers.get("x-ratelimit-remaining") == "0"
    cooldown_ms = seconds_to_ms(response.headers.get("x-ratelimit-reset-after")) if spent else 0
    return Accepted(read_body(_created, response).id, cooldown_ms)


def _body(response: Response) -> Accepted:
    done(response)
    return Accepted(response.body.decode(errors="replace"))


def snowflake(value: str) -> str:
    """Ids become parts of URLs, and those of outgoing messages may come from anyone with access to the API."""
    if not (value.isascii() and value.isdigit()):
        raise Refused(f"{value[:40]!r} is not a Discord id. Use the id of a channel, a thread or a direct chat.")
    return value


class Api:
    def __init__(self, api_root: str, token: str, http: Http) -> None:
        root = api_root.rstrip("/")
        self._base = root if root.endswith("/v10") else f"{root}/api/v10"
        self._headers = {"authorization": f"Bot {token}", **_AGENT}
        self._json_headers = self._headers | JSON
        self._http = http

    def call(
        self,
        method: str,
        path: str,
        payload: Any = None,
        classify: Callable[[Response], Accepted] = done,
        *,
        file: Upload | None = None,
        idempotent: bool = True,
        step: str = "",
    ) -> Call:
        if file is not None:
            payload = payload | {"attachments": [{"id": 0, "filename": file.name}]}
            headers, content = multipart(
                {"payload_json": codec.encode(payload).decode()}, {"files[0]": (file.name, file.data, file.mime)}
            )
            headers |= self._headers
        elif payload is not None:
            headers, content = self._json_headers, codec.encode(payload)
        else:
            headers, content = self._headers, b""
        return Call(
            method=method,
            url=self._base + path,
            headers=headers,
            content=content,
            classify=classify,
            idempotent=idempotent,
            step=step,
        )

    async def get(self, path: str, kind: type[T]) -> T:
        """Reads something outside the outbox. Raises `SendError`."""
        body = await call_once(self._http, self.call("GET", path, classify=_body), timeout_s=10)
        try:
            return codec.decode(msgspec.json.Decoder(kind), body.encode())
        except msgspec.DecodeError as error:
            raise OutcomeUnknown(f"Discord's answer cannot be read ({error}). Check apiRoot.") from None

    async def write(self, method: str, path: str, payload: Any) -> None:
        """Changes something outside the outbox. Raises `SendError`."""
        await call_once(self._http, self.call(method, path, payload), timeout_s=10)
