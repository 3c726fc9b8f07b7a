"""The protocol on one WebSocket: `connect`, then requests in any number at once, and numbered events."""

import asyncio
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec
from msgspec import Raw
from websockets.frames import CloseCode
from websockets.http11 import Request

from laneway.clock import now_ms
from laneway.codec import decode, encode
from laneway.config.schema import Token
from laneway.protocol import ProtocolError, Shape
from laneway.protocol.frames import VERSION, RequestFrame, ResponseFrame
from laneway.protocol.handshake import CHALLENGE, CONNECT, TICK, ChallengeEvent, TickEvent
from laneway.tasks import detach
from laneway_ingress.gateway.dispatch import narrowed, parse_params
from laneway_ingress.gateway.service import Gateway
from laneway_ingress.gateway.translate import unnumbered
from laneway_ingress.gateway.wire import Wire

_PROMPT_S, _HANDSHAKE_S = 0.1, 10
_MAX_CALLS = 10_000
_request = msgspec.json.Decoder(RequestFrame)
_anything = msgspec.json.Decoder()


class _Identified(msgspec.Struct):
    """As much of a wrong frame as is needed to answer it."""

    id: str


_identified = msgspec.json.Decoder(_Identified)


@dataclass(slots=True)
class _SocketLink:
    watcher: "Connection"
    request_id: str

    def acknowledge(self, result: Shape) -> None:
        self.watcher.respond(self.request_id, encode(result))

    async def is_gone(self) -> bool:
        return not self.watcher.is_open


class Connection(Wire):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__()
        self._gateway = gateway
        self._address = ""
        self._token: Token | None = None
        self._early: list[bytes] | None = None
        """Frames that came while `connect` was being checked."""
        self._deadline: asyncio.TimerHandle | None = None
        self._seq = 0
        self.calls = 0
        self.topics: Collection[str] = ()

    def on_request(self, request: Request) -> None:
        gateway, headers = self._gateway, request.headers
        if request.path.partition("?")[0] != "/":
            raise ProtocolError("The WebSocket is at /.", status=404)
        if gateway.hub.closing:
            raise ProtocolError("This ingress is stopping.", "UNAVAILABLE")
        gateway.guard.check_origin({name: ",".join(headers.get_all(name)) for name in ("origin", "host")})
        peer = self.transport.get_extra_info("peername") or ("",)
        self._address = gateway.guard.address(peer[0], ",".join(headers.get_all("x-forwarded-for")))
        self._deadline = asyncio.get_running_loop().call_later(_PROMPT_S, self._prompt)
        gateway.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._deadline:
            self._deadline.cancel()
        self._gateway.connections.discard(self)
        self._gateway.hub.leave(self)

    def on_message(self, data: bytes) -> None:
        if self._early is not None:
            self._early.append(data)
            return
        try:
            request = _parse(data)
        except msgspec.DecodeError as error:
            self._refuse(_id_of(data), ProtocolError(f"invalid request frame: {str(error)[:300]}"))
            if self._token is None:
                self.close(CloseCode.POLICY_VIOLATION, "invalid handshake")
            return
        if self._token is None:
            self._early = []
            self.transport.pause_reading()
            detach(self._connect(request))
        elif request.method == CONNECT.name:
            self._refuse(request.id, ProtocolError("connect is only valid as the first request"))
        elif self.calls >= _MAX_CALLS:
            self._refuse(request.id, ProtocolError(f"More than {_MAX_CALLS} calls are open.", "UNAVAILABLE"))
        else:
            self.calls += 1
            detach(self._call(self._token, request))

    def respond(self, request_id: str, result: bytes) -> None:
        self.send([encode(ResponseFrame(request_id, True, Raw(result)))])

    def send_events(self, frames: Sequence[bytes]) -> None:
        if self._token:
            self.send([b'%b,"seq":%d}' % (frame, seq) for seq, frame in enumerate(frames, self._seq + 1)])
            self._seq += len(frames)

    def _refuse(self, request_id: str, error: ProtocolError) -> None:
        self.send([encode(ResponseFrame(request_id, False, error=error.shape()))])

    def _prompt(self) -> None:
        """Some of OpenClaw's clients speak first, and others wait for this."""
        if self._early is None:
            self.send([unnumbered(CHALLENGE, ChallengeEvent(secrets.token_hex(16), now_ms())) + b"}"])
        loop = asyncio.get_running_loop()
        self._deadline = loop.call_later(_HANDSHAKE_S, self.close, CloseCode.NORMAL_CLOSURE, "handshake timeout")

    async def _connect(self, request: RequestFrame) -> None:
        code = CloseCode.POLICY_VIOLATION
        try:
            if request.method != CONNECT.name:
                raise ProtocolError("invalid handshake: first request must be connect")
            params = parse_params(CONNECT, bytes(request.params or b""))
            if not params.min_protocol <= VERSION <= params.max_protocol:
                code = CloseCode.PROTOCOL_ERROR
                raise ProtocolError("protocol mismatch", details={"expectedProtocol": VERSION})
            secret = params.auth and (params.auth.token or params.auth.password)
            token = narrowed(await self._gateway.guard.authenticate(secret or "", self._address), params.scopes or ())
            hello = await self._gateway.greet(self._gateway.call(token, _SocketLink(self, request.id)), params)
        except ProtocolError as error:
            self._refuse(request.id, error)
            self.close(CloseCode.TRY_AGAIN_LATER if error.code == "UNAVAILABLE" else code, str(error))
            return
        if self.is_open:
            assert self._deadline is not None
            self._deadline.cancel()
            early, self._early, self._token = self._early or [], None, token
            self.respond(request.id, encode(hello))
            self.send_events([unnumbered(TICK, TickEvent(now_ms()))])
            self.transport.resume_reading()
            for data in early:
                self.on_message(data)

    async def _call(self, token: Token, request: RequestFrame) -> None:
        call = self._gateway.call(token, _SocketLink(self, request.id))
        try:
            self.respond(
                request.id, await self._gateway.dispatcher.run(call, request.method, bytes(request.params or b""))
            )
        except ProtocolError as error:
            self._refuse(request.id, error)
        finally:
            self.calls -= 1


def _parse(data: bytes) -> RequestFrame:
    try:
        return _request.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # Perhaps a lone surrogate, which `decode` mends, though not into a struct that keeps its params raw.
        return _request.decode(encode(decode(_anything, data)))


def _id_of(data: bytes) -> str:
    try:
        return decode(_identified, data).id[:512]
    except msgspec.DecodeError:
        return "invalid"
