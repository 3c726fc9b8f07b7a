"""The one HTTP client: httpx on the aiohttp transport, whose pool stays quick with thousands of connections.

Requests go straight to the transport. They follow no redirect and keep no cookie. aiohttp is imported at the first
request: it takes 100 ms, which commands that only read the config need not spend.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import cast
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from msgspec import Struct

from laneway import __version__
from laneway.errors import ConfigError, LanewayError

JSON = {"content-type": "application/json"}
CONNECT_TIMEOUT_S = 10.0
MAX_RESPONSE_BYTES = 8 << 20

_USER_AGENT = f"laneway/{__version__}"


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
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        return HttpError(f"no connection (HTTPS_PROXY answers HTTP {cause.status})", sent=False)
    if isinstance(cause, aiohttp.ClientProxyConnectionError):
        return HttpError("no connection (HTTPS_PROXY does not answer)", sent=False)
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


def proxy_for(url: str) -> str | None:
    """`HTTPS_PROXY`, for an `https` or `wss` address that `NO_PROXY` does not list. Raises `ConfigError`."""
    proxies, target = getproxies_environment(), httpx.URL(url)
    if target.scheme not in ("https", "wss") or not (proxy := proxies.get("https")):
        return None
    if proxy_bypass_environment(target.netloc.decode(), proxies):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(proxy)).scheme in ("http", "https") and parsed.host:
            return proxy
    raise ConfigError("HTTPS_PROXY: expected an address such as http://proxy:3128. SOCKS is not supported.")


class Http:
    def __init__(self) -> None:
        self._transports: dict[str | None, httpx.AsyncBaseTransport] = {}  # by proxy
        self._proxy_for = lru_cache(maxsize=1024)(proxy_for)  # by origin, since each Discord chat has its own URLs
        self._route = lru_cache(maxsize=1024)(self._find_route)

    def _find_route(self, url: str) -> tuple[httpx.URL, httpx.AsyncBaseTransport]:
        from httpx_aiohttp import AiohttpTransport

        parsed = httpx.URL(url)
        if (proxy := self._proxy_for(f"{parsed.scheme}://{parsed.netloc.decode()}")) not in self._transports:
            # Idle connections are dropped before most servers do it: a send on a closing one has an unknown outcome.
            limits = httpx.Limits(max_connections=None, keepalive_expiry=4)
            self._transports[proxy] = AiohttpTransport(limits=limits, proxy=httpx.Proxy(proxy) if proxy else None)
        return parsed, self._transports[proxy]

    async def stream(
        self, method: str, url: str, *, headers: Mapping[str, str] = {}, content: bytes = b"", timeout_s: float = 30
    ) -> Stream:
        """Returns once the headers have come. `timeout_s` is the longest silence. Raises `HttpError`."""
        try:
            parsed, transport = self._route(url)
            request = httpx.Request(
                method,
                parsed,
                headers={"user-agent": _USER_AGENT, **headers},
                stream=httpx.ByteStream(content),  # `content=` would work out headers that aiohttp adds anyway
                extensions={"timeout": {"connect": CONNECT_TIMEOUT_S, "read": timeout_s}},
            )
            request.read()
            return Stream(await transport.handle_async_request(request))
        except httpx.InvalidURL:
            raise HttpError("the URL is not valid", sent=False) from None
        except ConfigError as error:
            raise HttpError(str(error), sent=False) from None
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
        for transport in self._transports.values():
            await transport.aclose()


def multipart(fields: Mapping[str, str], files: Mapping[str, tuple[str, bytes, str]]) -> tuple[dict[str, str], bytes]:
    """The content type header and the body of a form. Each file is its name, content and type."""
    request = httpx.Request("POST", "http://form.invalid", data=fields, files=files)
    return {"content-type": request.headers["content-type"]}, request.read()
