"""The one HTTP client: httpx on the aiohttp transport, whose pool stays quick with thousands of connections.

Requests go straight to the transport. They follow no redirect and keep no cookie. aiohttp is imported at the first
request: it takes 100 ms, which commands that only read the config need not spend.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from functools import cached_property, lru_cache
from typing import cast

import httpx
from msgspec import Struct

from laneway import __version__
from laneway.errors import LanewayError

JSON = {"content-type": "application/json"}
CONNECT_TIMEOUT_S = 10.0
MAX_RESPONSE_BYTES = 8 << 20

_USER_AGENT = f"laneway/{__version__}"
_url = lru_cache(maxsize=1024)(httpx.URL)


class HttpError(LanewayError):
    """No complete response. The text never holds the URL, which may hold a token."""

    def __init__(self, detail: str, *, sent: bool) -> None:
        super().__init__(detail)
        self.sent = sent
        """Whether the server may have got the request."""


class TooLarge(HttpError):
    """The response passed the size that the caller allows."""


def _transport_errors() -> tuple[type[Exception], ...]:
    import aiohttp

    return httpx.TransportError, aiohttp.ClientError, OSError


def _failure(error: Exception) -> HttpError:
    import aiohttp

    # The transport reports a connection that dropped after the whole request as ConnectError, so go by the cause.
    cause = error.__cause__ if isinstance(error, httpx.TransportError) and error.__cause__ else error
    if isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.InvalidURL):
        reason = getattr(cause, "strerror", None) or type(cause).__name__
        return HttpError(f"no connection ({reason})", sent=False)
    return HttpError(f"no complete response ({type(cause).__name__})", sent=True)


class Response(Struct, frozen=True):
    status: int
    headers: httpx.Headers
    body: bytes


class Stream:
    """A response whose body is still coming. Use it with `async with`; leaving early closes the connection."""

    __slots__ = ("_chunks", "_response", "headers", "status")

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._chunks = cast(AsyncGenerator[bytes], aiter(cast(httpx.AsyncByteStream, response.stream)))
        self.status, self.headers = response.status_code, response.headers

    async def __aenter__(self) -> "Stream":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._chunks.aclose()
        await self._response.aclose()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        try:
            return await anext(self._chunks)
        except _transport_errors() as error:
            raise _failure(error) from None

    async def read(self, max_bytes: int = MAX_RESPONSE_BYTES) -> bytes:
        chunks, size = [], 0
        async for chunk in self:
            size += len(chunk)
            if size > max_bytes:
                raise TooLarge(f"the response is larger than {max_bytes} bytes", sent=True)
            chunks.append(chunk)
        return b"".join(chunks)


class Http:
    @cached_property
    def _transport(self) -> httpx.AsyncBaseTransport:
        from httpx_aiohttp import AiohttpTransport

        # Idle connections are dropped before most servers drop them: a send on a closing one has an unknown outcome.
        return AiohttpTransport(limits=httpx.Limits(max_connections=None, keepalive_expiry=4))

    async def stream(
        self, method: str, url: str, *, headers: Mapping[str, str] = {}, content: bytes = b"", timeout_s: float = 30
    ) -> Stream:
        """Returns once the headers have come. `timeout_s` is the longest silence. Raises `HttpError`."""
        try:
            request = httpx.Request(
                method,
                _url(url),
                headers={"user-agent": _USER_AGENT, **headers},
                stream=httpx.ByteStream(content),  # `content=` would work out headers that aiohttp adds anyway
                extensions={"timeout": {"connect": CONNECT_TIMEOUT_S, "read": timeout_s}},
            )
            request.read()
            return Stream(await self._transport.handle_async_request(request))
        except httpx.InvalidURL:
            raise HttpError("the URL is not valid", sent=False) from None
        except _transport_errors() as error:
            raise _failure(error) from None

    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] = {},
        content: bytes = b"",
        timeout_s: float = 30,
        max_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Response:
        """Reads the whole response, whatever its status. Header names are in lower case. Raises `HttpError`."""
        async with await self.stream(method, url, headers=headers, content=content, timeout_s=timeout_s) as stream:
            return Response(stream.status, stream.headers, await stream.read(max_bytes))

    async def close(self) -> None:
        if "_transport" in self.__dict__:
            await self._transport.aclose()


def multipart(fields: Mapping[str, str], files: Mapping[str, tuple[str, bytes, str]]) -> tuple[dict[str, str], bytes]:
    """The content type header and the body of a form. Each file is its name, content and type."""
    request = httpx.Request("POST", "http://form.invalid", data=fields, files=files)
    return {"content-type": request.headers["content-type"]}, request.read()
