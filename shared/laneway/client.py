"""A typed client of the gateway protocol: calls over HTTP, and a WebSocket for events."""

import asyncio
import contextlib
import itertools
import ssl
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

import httpx
import msgspec

from laneway import __version__
from laneway.codec import encode
from laneway.protocol.base import Method, P, ProtocolError, R, Shape
from laneway.protocol.frames import VERSION, EventFrame, RequestFrame, ResponseFrame, RpcResponse
from laneway.protocol.handshake import CONNECT, ClientInfo, ConnectAuth, ConnectParams, HelloOk
from laneway.protocol.registry import EVENTS
from laneway.protocol.runs import AGENT_WAIT, AgentParams, AgentResult, AgentWaitParams

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

_CONNECT_S = 10
_POLL_MS = 20_000  # shorter than a proxy's patience with a silent response
_OUTAGE_S = 60
_KEPT_EVENTS = 10_000
_frame: msgspec.json.Decoder[ResponseFrame | EventFrame] = msgspec.json.Decoder(ResponseFrame | EventFrame)


class Client:
    """Use it with `async with`. Every failure is a `ProtocolError`."""

    def __init__(self, url: str, token: str, *, timeout_s: float | None = None) -> None:
        """`url` starts with `http://` or `https://`. Without `timeout_s`, a call lasts as long as its run."""
        self._url, self._token = url.rstrip("/"), token.strip()
        if not self._token.isprintable():  # httpx would quote it in its error
            raise ProtocolError("The token holds a line break or another control character.")
        _check_url(self._url)
        # Loading the certificates takes longer than a call, so plain HTTP gets a context without any.
        tls = ssl.create_default_context() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._http = httpx.AsyncClient(
            headers={b"Authorization": f"Bearer {self._token}".encode(), b"Content-Type": b"application/json"},
            timeout=httpx.Timeout(timeout_s, connect=_CONNECT_S),
            verify=tls,
            trust_env=False,  # a proxy named in the environment must not see the token
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def call(self, method: Method[P, R], params: P) -> R:
        try:
            response = await self._http.post(f"{self._url}/rpc/{method.name}", content=_encoded(params))
            answer = msgspec.json.decode(response.content, type=RpcResponse)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._unreachable(str(error) or type(error).__name__) from None
        except msgspec.DecodeError:
            raise self._unreachable(f"something else answered, with status {response.status_code}") from None
        if answer.error:
            raise ProtocolError.from_shape(answer.error, response.status_code)
        return _result(method, answer.payload)

    async def wait(self, run_id: str) -> AgentResult:
        """The result of a run, however long it takes. A gateway may be away for a minute meanwhile."""
        give_up_at = None
        while True:
            try:
                result = await self.call(AGENT_WAIT, AgentWaitParams(run_id, _POLL_MS))
            except ProtocolError as error:
                give_up_at = give_up_at or time.monotonic() + _OUTAGE_S
                if error.code != "UNAVAILABLE" or time.monotonic() > give_up_at:
                    raise
                await asyncio.sleep(0.5)
                continue
            if result.ended_at:
                return result
            if result.error:
                raise ProtocolError(result.error, status=404)
            give_up_at = None

    @contextlib.asynccontextmanager
    async def connect(self, session_keys: Sequence[str] | None = None) -> AsyncIterator["Connection"]:
        """A WebSocket that gets the events of these sessions, or of all."""
        from websockets.asyncio.client import connect
        from websockets.exceptions import WebSocketException

        try:
            socket = await connect(f"ws{self._url[4:]}/", compression=None, max_size=None, proxy=None)
        except (OSError, ValueError, WebSocketException) as error:
            raise self._unreachable(str(error)) from None
        connection = Connection(socket)
        try:
            me = ClientInfo("laneway-python", __version__, sys.platform, "backend")
            keys = None if session_keys is None else list(session_keys)
            params = ConnectParams(VERSION, VERSION, me, ConnectAuth(self._token), keys)
            connection.hello = await connection.call(CONNECT, params)
            yield connection
        finally:
            await socket.close()

    def _unreachable(self, why: str) -> ProtocolError:
        problem = f"No gateway answers at {self._url} ({why}). Start one, or set LANEWAY_URL."
        return ProtocolError(problem, "UNAVAILABLE")


class Connection:
    """`async for event in connection` gives events as their structs, until the gateway closes it."""

    hello: HelloOk

    def __init__(self, socket: "ClientConnection") -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._responses: dict[str, asyncio.Queue[ResponseFrame | None]] = {}
        self._events: deque[EventFrame] = deque(maxlen=_KEPT_EVENTS)  # the oldest give way if nobody reads
        self._news = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def call(self, method: Method[P, R], params: P) -> R:
        """Of the two responses to `agent`, it returns the second."""
        from websockets.exceptions import ConnectionClosed

        request_id = str(next(self._ids))
        responses = self._responses[request_id] = asyncio.Queue()
        try:
            await self._socket.send(
                encode(RequestFrame(request_id, method.name, msgspec.Raw(_encoded(params)))), text=True
            )
            response = None if self._reader.done() and responses.empty() else await responses.get()
            if response and response.ok and isinstance(params, AgentParams) and params.wait:
                response = await responses.get()
        except ConnectionClosed:
            response = None
        finally:
            del self._responses[request_id]
        if response is None:
            why = f"{self._socket.close_code} {self._socket.close_reason or ''}".strip()
            raise ProtocolError(f"The gateway closed the connection ({why}).", "UNAVAILABLE")
        if response.error:
            raise ProtocolError.from_shape(response.error)
        return _result(method, response.payload)

    async def __aiter__(self) -> AsyncIterator[Shape]:
        while self._events or not self._reader.done():
            if self._events:
                frame = self._events.popleft()
                yield msgspec.json.decode(frame.payload, type=EVENTS[frame.event].payload)
            else:
                self._news.clear()
                await self._news.wait()
        self._reader.result()

    async def _read(self) -> None:
        from websockets.exceptions import ConnectionClosed

        try:
            with contextlib.suppress(ConnectionClosed):
                while True:
                    frame = _frame.decode(await self._socket.recv(decode=False))
                    if isinstance(frame, ResponseFrame):
                        if frame.id in self._responses:
                            self._responses[frame.id].put_nowait(frame)
                    elif frame.event in EVENTS:
                        self._events.append(frame)
                        self._news.set()
        finally:
            self._news.set()
            for responses in self._responses.values():
                responses.put_nowait(None)


def _check_url(url: str) -> None:
    """Its errors do not quote the URL, which may hold a password."""
    try:
        parts = urlsplit(url)
        usable = parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise ProtocolError("The gateway's URL needs a host and a valid port, as in http://127.0.0.1:18789.")
    if parts.username is not None:  # httpx would send it in place of the token
        raise ProtocolError("The gateway's URL must not hold a user or a password. Give a token instead.")


def _encoded(params: Shape) -> bytes:
    try:
        return encode(params)
    except UnicodeEncodeError:
        raise ProtocolError("An argument is not valid UTF-8 text.") from None


def _result(method: Method[P, R], payload: msgspec.Raw | msgspec.UnsetType) -> R:
    try:
        return method.result_decoder.decode(payload or b"null")
    except msgspec.DecodeError as error:
        raise ProtocolError(f"invalid {method.name} result: {error}. Use the gateway's version of Laneway.") from None
