"""What channels have in common: checking secrets, reading failures, and downloading attachments."""

import asyncio
import hmac
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import httpx
import msgspec

from laneway import codec
from laneway.channels.base import Call
from laneway.channels.outcomes import CredentialsRefused, NotNow, OutcomeUnknown, Refused, Scope, SendError
from laneway.errors import ConfigError, LanewayError
from laneway.http import Http, HttpError, Response, TooLarge
from laneway.log import redact

T = TypeVar("T")

MOST_AT_ONCE = 100
"""The updates that a bridge admits in one call."""

_LONGEST_WAIT_S = 86_400
_REDIRECTS, _MOST_REDIRECTS = (301, 302, 303, 307, 308), 3


def setting_key(channel: str, account: str, key: str) -> str:
    """Where an account's key stands in the config."""
    return f"channels.{channel}.{key}" if account == "default" else f"channels.{channel}.accounts.{account}.{key}"


def required(value: T | None, key: str, hint: str) -> T:
    """`hint` tells the operator where to get the value."""
    if not value:
        raise ConfigError(f"{key} is missing. {hint}")
    return value


def matches_any(given: str, expected: Iterable[str | None]) -> bool:
    """Compares in constant time with each value that is set: one for the current secret, one for the previous."""
    offered = given.encode(errors="replace")
    return sum(hmac.compare_digest(offered, value.encode()) for value in expected if value) > 0


def hmac_sha256(secret: str, message: bytes) -> str:
    return hmac.digest(secret.encode(), message, "sha256").hex()


def seconds_to_ms(seconds: str | float | None) -> int:
    """A platform's wait, rounded up. 0 where it is not a number of seconds."""
    try:
        return math.ceil(min(max(float(seconds or 0), 0), _LONGEST_WAIT_S) * 1000)
    except ValueError:
        return 0


def error_for(
    response: Response, words: str = "", *, wait_ms: int = 0, scope: Scope = "chat", code: str = ""
) -> SendError:
    """What a failure means if one goes by its HTTP status. `words` are the platform's; `Retry-After` is read here."""
    status = response.status
    detail = redact(f"HTTP {status}: {words}" if words else f"HTTP {status}")[:300]
    wait_ms = max(wait_ms, seconds_to_ms(response.headers.get("retry-after")))
    if status == 429:
        return NotNow(detail, cause="rate_limit", wait_ms=wait_ms, scope=scope)
    if status >= 500 or status == 408:
        return NotNow(detail, cause="server", wait_ms=wait_ms)
    if status == 401:
        return CredentialsRefused(detail)
    return Refused(detail, code=code)


def read_body(decoder: msgspec.json.Decoder[T], response: Response) -> T:
    """Decodes a response. One that is not the platform's JSON, such as a proxy's page, raises by its status."""
    try:
        return codec.decode(decoder, response.body)
    except msgspec.DecodeError:
        if 200 <= response.status < 300:
            raise OutcomeUnknown(f"HTTP {response.status}, but the body cannot be read") from None
        raise error_for(response) from None


def unanswered(error: HttpError) -> SendError:
    """What it means that a request got no response."""
    return OutcomeUnknown(str(error)) if error.sent else NotNow(str(error), cause="connect")


async def call_once(http: Http, call: Call, *, timeout_s: float = 30) -> str:
    """Makes a call outside the outbox, with no pacing or retry. Raises `SendError`."""
    try:
        response = await http.request(
            call.method, call.url, headers=call.headers, content=call.content, timeout_s=timeout_s
        )
    except HttpError as error:
        raise unanswered(error) from None
    return call.classify(response).value


async def arrived(waiting: asyncio.Queue[T]) -> list[T]:
    """Waits for one item, and takes with it those that are there already."""
    first = await waiting.get()
    return [first, *(waiting.get_nowait() for _ in range(min(waiting.qsize(), MOST_AT_ONCE - 1)))]


def check_host(url: str, domains: Iterable[str], api_root: str) -> None:
    """Raises `Refused` unless the URL is HTTPS under one of the domains, or has the origin of `api_root`."""
    try:
        parsed, root = httpx.URL(url), httpx.URL(api_root)
    except httpx.InvalidURL:
        raise Refused("the file's address is not a URL") from None
    at_root = bool(root.host) and (parsed.scheme, parsed.netloc) == (root.scheme, root.netloc)
    at_home = parsed.scheme == "https" and parsed.port is None
    if parsed.userinfo or not (at_root or (at_home and any(f".{parsed.host}".endswith(f".{d}") for d in domains))):
        raise Refused("the file is not on one of the platform's own hosts")


def check_size(size: int | None, max_bytes: int) -> None:
    """Refuses by a declared size, before anything is downloaded."""
    if size is not None and size > max_bytes:
        raise TooLarge(f"the file is larger than {max_bytes} bytes; raise mediaMaxMb to accept it", sent=False)


async def download(
    http: Http, url: str, *, domains: Sequence[str], api_root: str, max_bytes: int, headers: Mapping[str, str] = {}
) -> bytes:
    """Fetches a file from the platform's own hosts alone. `headers` go only to the first. Raises `LanewayError`."""
    for _ in range(_MOST_REDIRECTS + 1):
        check_host(url, domains, api_root)
        async with await http.stream("GET", url, headers={"accept-encoding": "identity", **headers}) as stream:
            if stream.status == 200:
                length = stream.headers.get("content-length", "")
                check_size(int(length) if length.isdecimal() else None, max_bytes)
                return await stream.read(max_bytes)
        if stream.status not in _REDIRECTS or "location" not in stream.headers:
            break
        try:
            here = httpx.URL(url)
            there = here.join(stream.headers["location"])
        except (httpx.InvalidURL, ValueError):
            break
        url, headers = str(there), headers if there.netloc == here.netloc else {}
    raise LanewayError(f"the file could not be fetched (HTTP {stream.status})")
