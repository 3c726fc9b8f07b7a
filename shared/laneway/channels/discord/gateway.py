"""One connection to Discord's Gateway: identify or resume, heartbeat, and pass dispatches on in order."""

import asyncio
import random
import sys
from typing import Any

import msgspec
from msgspec import Struct
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from laneway import codec
from laneway.channels.base import BridgeHost, Received
from laneway.channels.common import arrived
from laneway.channels.discord.api import TOKEN_HINT, Api
from laneway.channels.discord.events import Events
from laneway.channels.discord.inbound import User
from laneway.channels.outcomes import CredentialsRefused, NotNow, SendError
from laneway.clock import now_ms
from laneway.errors import StoreUnavailable
from laneway.http import proxy_for

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _RECONNECT, _INVALID_SESSION, _HELLO, _ACK = 0, 1, 2, 6, 7, 9, 10, 11
_INTENTS = 1 << 0 | 1 << 9 | 1 << 12  # servers, their messages, direct messages
_MESSAGE_CONTENT = 1 << 15
_KEEP_SESSION = 4000  # closing with 1000 or 1001 would end the session, and the next owner could not resume
_SESSION_LOST = (4003, 4007, 4009)
_FATAL = {
    4004: f"Discord refused the bot's token. {TOKEN_HINT}",
    4010: "Discord refused the shard.",
    4011: "The bot is in too many servers for one Gateway connection, and Laneway does not shard.",
    4012: "Discord no longer serves version 10 of the Gateway. Upgrade Laneway.",
    4013: "Discord refused the intents. Upgrade Laneway.",
    4014: "Turn on Message Content Intent on the Bot page of your application, or set messageContentIntent: false.",
}
_DAY_MS = 86_400_000
_IDENTIFIES_A_DAY = 1000
_IDENTIFIES_SPARED = 50  # Discord resets the token of a bot that goes over, and other programs may share it
_IDENTIFY_GAP_MS = 5000
_RESUME_GAP_MS = 2000
_HELLO_WITHIN_S = 20
_LARGEST_FRAME = 32 << 20
_MOST_WAITING = 10_000


class Position(Struct, omit_defaults=True, rename="camel"):
    session_id: str = ""
    sequence: int | None = None
    """Everything up to here is stored."""
    resume_url: str = ""
    bot_id: str = ""
    identifies: int = 0
    day_ends_ms: int = 0
    identified_ms: int = 0


class _Frame(Struct):
    op: int
    d: Any = None
    s: int | None = None
    t: str | None = None


class _Hello(Struct):
    heartbeat_interval: float


class _Ready(Struct):
    session_id: str
    resume_gateway_url: str
    user: User


class _StartLimit(Struct):
    remaining: int = _IDENTIFIES_A_DAY
    reset_after: int = 0


class _GatewayInfo(Struct):
    url: str
    session_start_limit: _StartLimit = msgspec.field(default_factory=_StartLimit)


_frame = msgspec.json.Decoder(_Frame)


async def _open(url: str) -> ClientConnection:
    try:
        return await connect(
            f"{url.rstrip('/')}/?v=10&encoding=json",
            proxy=proxy_for(url),
            ping_interval=None,
            close_timeout=1,
            max_size=_LARGEST_FRAME,
        )
    except (OSError, WebSocketException) as error:
        raise NotNow(f"no connection to Discord's Gateway ({type(error).__name__})", cause="connect") from None


class Connection:
    """Reading, beating and admitting are three tasks, so that a slow Redis does not cost the connection."""

    _socket: ClientConnection

    def __init__(self, host: BridgeHost, api: Api, events: Events, token: str, message_content: bool) -> None:
        self._host, self._api, self._events, self._token = host, api, events, token
        self._intents = _INTENTS | (_MESSAGE_CONTENT if message_content else 0)
        self._saved = host.position
        self._position = msgspec.json.decode(host.position or "{}", type=Position)
        self._waiting: asyncio.Queue[_Frame] = asyncio.Queue(_MOST_WAITING)
        self._acknowledged = True
        self._session_lost = False

    async def run(self) -> None:
        self._socket = await self._connect()
        tasks: list[asyncio.Task[None]] = []
        try:
            async with asyncio.timeout(_HELLO_WITHIN_S):
                hello = msgspec.convert((await self._receive()).d, _Hello)
            await self._introduce()
            jobs = (self._admit(), self._listen(), self._beat(hello.heartbeat_interval / 1000))
            tasks = [asyncio.create_task(job) for job in jobs]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await self._socket.close(_KEEP_SESSION)
            # What was read is admitted to the end: a session that is lost will not replay it.
            tasks.append(asyncio.create_task(self._waiting.join()))
            await asyncio.wait([tasks[0], tasks[-1]], return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                if task.done():
                    task.result()
        except ConnectionClosed as closed:
            await self._closed(closed.rcvd.code if closed.rcvd else 1006)
        except StoreUnavailable as error:  # the next run resumes, and is given again what was not stored
            raise NotNow(str(error), cause="server", wait_ms=_RESUME_GAP_MS) from error
        except (TimeoutError, msgspec.DecodeError) as error:
            raise NotNow(f"Discord's Gateway does not answer rightly ({error!r})", cause="server") from None
        else:
            await self._closed(_KEEP_SESSION)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(self._socket.close(_KEEP_SESSION), *tasks, return_exceptions=True)

    async def _connect(self) -> ClientConnection:
        position = self._position
        if position.session_id:
            try:
                return await _open(position.resume_url)
            except NotNow:
                return await _open((await self._api.get("/gateway/bot", _GatewayInfo)).url)
        gap_ms = position.identified_ms + _IDENTIFY_GAP_MS - now_ms()
        if gap_ms > 0:
            raise NotNow("Discord allows a new session every 5 s", cause="rate_limit", wait_ms=gap_ms, scope="bot")
        if now_ms() >= position.day_ends_ms:
            position.identifies, position.day_ends_ms = 0, now_ms() + _DAY_MS
        info = await self._api.get("/gateway/bot", _GatewayInfo)
        if info.session_start_limit.remaining <= _IDENTIFIES_SPARED:
            wait_ms = info.session_start_limit.reset_after
        elif _IDENTIFIES_A_DAY - position.identifies <= _IDENTIFIES_SPARED:
            wait_ms = position.day_ends_ms - now_ms()
        else:
            return await _open(info.url)
        raise NotNow("today's new Gateway sessions are used up", cause="rate_limit", wait_ms=wait_ms, scope="bot")

    async def _introduce(self) -> None:
        position = self._position
        if position.session_id:
            await self._send(
                _RESUME, {"token": self._token, "session_id": position.session_id, "seq": position.sequence}
            )
            return
        position.identifies += 1
        position.identified_ms = now_ms()
        await self._save()  # first, so that a process that dies at every start still counts
        properties = {"os": sys.platform, "browser": "laneway", "device": "laneway"}
        await self._send(_IDENTIFY, {"token": self._token, "intents": self._intents, "properties": properties})

    async def _closed(self, code: int) -> None:
        if self._session_lost or code in _SESSION_LOST or code in _FATAL:
            self._position.session_id, self._position.sequence = "", None
        await self._save()
        if code in _FATAL:
            raise CredentialsRefused(f"{_FATAL[code]} (Gateway close code {code})")

    async def _listen(self) -> None:
        while True:
            frame = await self._receive()
            if frame.op == _DISPATCH:
                await self._waiting.put(frame)
            elif frame.op == _ACK:
                self._acknowledged = True
            elif frame.op == _HEARTBEAT:
                await self._send(_HEARTBEAT, self._position.sequence)
            elif frame.op in (_RECONNECT, _INVALID_SESSION):
                self._session_lost = frame.op == _INVALID_SESSION and not frame.d
                return

    async def _beat(self, interval_s: float) -> None:
        """Returns when a heartbeat goes unanswered: the connection is dead though it looks open."""
        await asyncio.sleep(interval_s * random.random())
        while self._acknowledged:
            self._acknowledged = False
            await self._send(_HEARTBEAT, self._position.sequence)
            await self._waiting.put(_Frame(_HEARTBEAT))
            await asyncio.sleep(interval_s)

    async def _admit(self) -> None:
        position, unsaved = self._position, False
        while True:
            frames = await arrived(self._waiting)
            batch: list[Received] = []
            try:
                for frame in frames:
                    if received := await self._read(frame):
                        batch.append(received)
            except SendError:  # what came before it need not wait for Discord to answer
                await self._host.admit(*batch)
                raise
            if batch:
                await self._host.admit(*batch)
            position.sequence = next((frame.s for frame in reversed(frames) if frame.s), position.sequence)
            # A replay of what is stored already does no harm. So a burst is saved once, and the rest at a heartbeat.
            unsaved = unsaved or any(received.messages for received in batch)
            if (unsaved and self._waiting.empty()) or any(frame.op == _HEARTBEAT for frame in frames):
                await self._save()
                unsaved = False
            for frame in frames:
                if frame.t in ("READY", "RESUMED"):
                    self._host.connected()
                self._waiting.task_done()

    async def _read(self, frame: _Frame) -> Received | None:
        position = self._position
        if frame.t == "READY":  # saved at once, so that the session is resumed even if what follows cannot be stored
            ready = msgspec.convert(frame.d, _Ready)
            position.session_id, position.resume_url = ready.session_id, ready.resume_gateway_url
            position.bot_id, position.sequence = ready.user.id, frame.s
            await self._save()
        return await self._events.read(frame.t or "", frame.d, position.bot_id)

    async def _save(self) -> None:
        position = codec.encode(self._position).decode()
        if position != self._saved:
            await self._host.save(position)
            self._saved = position

    async def _send(self, op: int, data: Any) -> None:
        await self._socket.send(codec.encode({"op": op, "d": data}), text=True)

    async def _receive(self) -> _Frame:
        return codec.decode(_frame, await self._socket.recv(decode=False))
