"""The gateway of one ingress: what both transports share, and its WebSocket connections as a whole."""

import asyncio
import contextlib
import secrets
import time
from typing import TYPE_CHECKING

from prometheus_client import Gauge

from laneway import __version__
from laneway.clock import now_ms
from laneway.config.schema import Token
from laneway.config.settings import Settings
from laneway.http import Http
from laneway.protocol import handshake
from laneway.protocol.frames import MAX_BUFFERED_BYTES, MAX_PAYLOAD_BYTES, TICK_INTERVAL_MS, VERSION
from laneway.protocol.registry import EVENTS
from laneway.protocol.system import HealthParams
from laneway.store.client import Store
from laneway_ingress.admission import Admission
from laneway_ingress.gateway.call import Call, Link
from laneway_ingress.gateway.dispatch import OPENCLAW_SCOPES, RANKS, Dispatcher
from laneway_ingress.gateway.guard import Guard
from laneway_ingress.gateway.hub import Hub
from laneway_ingress.gateway.translate import unnumbered
from laneway_ingress.methods.system import health, watch

if TYPE_CHECKING:
    from laneway_ingress.gateway.connection import Connection

_CLIENTS = Gauge("laneway_gateway_clients", "Open WebSocket connections.")
_SERVICE_RESTART = 1012
_GOODBYE_S = 2


class Gateway:
    def __init__(self, settings: Settings, store: Store, admission: Admission, http: Http) -> None:
        self._parts = settings, store, admission, http
        self._began = time.monotonic()
        self.guard = Guard(settings.config.gateway, store)
        self.dispatcher = Dispatcher(settings.plugins)
        self.hub = Hub(store)
        self.connections: set[Connection] = set()
        _CLIENTS.set_function(self.connections.__len__)

    def call(self, token: Token, link: Link) -> Call:
        return Call(*self._parts, token.scope, token.name or token.scope, self.hub, link)

    def accept(self, **_from_uvicorn: object) -> asyncio.Protocol:
        """For uvicorn's `ws`. An ingress that never has a client never imports the WebSocket library."""
        from laneway_ingress.gateway.connection import Connection

        return Connection(self)

    async def greet(self, call: Call, params: handshake.ConnectParams) -> handshake.HelloOk:
        defaults = handshake.SessionDefaults(call.settings.default_agent.id, "main", call.session_key("main"))
        uptime_ms = round((time.monotonic() - self._began) * 1000)
        state = await health(call, HealthParams())
        await watch(call, handshake.EventsWatchParams(params.session_keys))
        return handshake.HelloOk(
            VERSION,
            handshake.ServerInfo(__version__, secrets.token_hex(8)),
            handshake.Features(self.dispatcher.allowed(call.scope), list(EVENTS)),
            handshake.Snapshot([], state, handshake.StateVersion(0, 0), uptime_ms, defaults),
            handshake.Grant("operator", call.scope, [*OPENCLAW_SCOPES.values()][: RANKS[call.scope] + 1]),
            handshake.Policy(MAX_PAYLOAD_BYTES, MAX_BUFFERED_BYTES, TICK_INTERVAL_MS),
        )

    async def tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_INTERVAL_MS / 1000)
            self._broadcast(unnumbered(handshake.TICK, handshake.TickEvent(now_ms())))

    async def close(self) -> None:
        """Ends the waits, lets other calls finish, and sends the clients to another ingress."""
        self.hub.close()
        self._broadcast(unnumbered(handshake.SHUTDOWN, handshake.ShutdownEvent("ingress is stopping")))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GOODBYE_S):
                while self.connections:
                    for connection in self.connections:
                        if not connection.calls:
                            connection.close(_SERVICE_RESTART, "service restart")
                    await asyncio.sleep(0.02)
        for connection in list(self.connections):
            connection.close(_SERVICE_RESTART, "service restart")
            connection.transport.abort()

    def _broadcast(self, frame: bytes) -> None:
        for connection in self.connections:
            connection.send_events([frame])
