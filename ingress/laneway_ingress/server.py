"""The ingress process: puts its parts together, serves, and drains on SIGTERM."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator
from functools import partial
from typing import cast

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from laneway.channels.base import Bridge, Setup, Webhook
from laneway.config.settings import Settings
from laneway.errors import ConfigError
from laneway.http import Http
from laneway.log import get_logger
from laneway.monitor import Pulse, background, monitor, process_name, run_process, started
from laneway.store.client import Store
from laneway_ingress import console
from laneway_ingress.admission import Admission
from laneway_ingress.bridges import BridgeKeeper, set_up
from laneway_ingress.fleet_metrics import FleetMetrics
from laneway_ingress.gateway.rpc import answer_rpc
from laneway_ingress.gateway.service import Gateway
from laneway_ingress.memory import MemoryGuard
from laneway_ingress.webhooks import WebhookEndpoint

log = get_logger()

_REDIS_PATIENCE_S = 1.5  # platforms get their 503 within 2 s
_DRAIN_S = 10


class Ingress:
    """The ASGI application."""

    def __init__(self, settings: Settings, stopping: asyncio.Event) -> None:
        auth = settings.config.gateway.auth
        if not (auth.token or auth.tokens):
            raise ConfigError("gateway.auth.token is not set. Set it or LANEWAY_TOKEN to a long random secret.")
        self._stopping = stopping
        self.http = Http()
        self.store = Store(settings, patience_s=_REDIS_PATIENCE_S)
        self.memory = MemoryGuard(self.store)
        self.admission = Admission(settings, self.store, self.memory)
        self._channels = [
            (account.connect(self.http), self.admission.doors[key]) for key, account in settings.accounts.items()
        ]
        self._webhooks = {
            f"/webhooks/{door.channel}/{door.account.id}": WebhookEndpoint(channel, door, self.admission)
            for channel, door in self._channels
            if isinstance(channel, Webhook) and channel.serves_webhook and door.account
        }
        self.gateway = Gateway(settings, self.store, self.admission, self.http)
        self._router = Router(
            [
                Route("/rpc/{method}", partial(answer_rpc, self.gateway), methods=["POST", "OPTIONS"]),
                Route("/healthz", PlainTextResponse("ok")),
                Route("/readyz", self._readyz),
                *console.ROUTES,
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        webhook = self._webhooks.get(scope["path"]) if scope["type"] == "http" else None
        await (webhook or self._router)(scope, receive, send)

    async def unready(self) -> str | None:
        return "draining" if self._stopping.is_set() else await self.store.unreachable()

    async def run_channels(self) -> None:
        owner = process_name()
        async with asyncio.TaskGroup() as group:
            for channel, door in self._channels:
                if isinstance(channel, Setup):
                    group.create_task(set_up(channel, door))
                if isinstance(channel, Bridge) and channel.needs_bridge:
                    group.create_task(BridgeKeeper(channel, door, self.admission, self.store, owner).run())

    async def _readyz(self, _request: Request) -> PlainTextResponse:
        # The public port does not say why: that could name Redis's address.
        return PlainTextResponse("not ready", 503) if await self.unready() else PlainTextResponse("ok")


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `run_process` has them


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Pass another --port or --host.") from None


async def serve(
    settings: Settings, stopping: asyncio.Event, *, host: str, port: int, metrics_port: int, metrics_host: str
) -> None:
    for line in settings.ignored:
        log.warning(f"a setting is ignored: {line}")
    ingress = Ingress(settings, stopping)
    server = _Server(
        uvicorn.Config(
            ingress,
            interface="asgi3",
            lifespan="off",
            ws=cast("type[asyncio.Protocol]", ingress.gateway.accept),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,  # the gateway's guard reads them, for both of its transports
            backlog=4096,
            timeout_keep_alive=75,  # longer than a load balancer's, which then closes first
            timeout_graceful_shutdown=_DRAIN_S,
        )
    )
    await ingress.memory.look()
    with _listen(host, port) as listener:
        async with (
            monitor(metrics_host, metrics_port, unready=ingress.unready, fleet=FleetMetrics(ingress.store)),
            background(Pulse().run(), ingress.memory.run(), ingress.gateway.hub.run(), ingress.gateway.tick()),
        ):
            serving = asyncio.create_task(server.serve([listener]))
            serving.add_done_callback(lambda _: stopping.set())
            async with background(ingress.run_channels()):
                log.info("ingress is listening", host=host, port=listener.getsockname()[1])
                started()
                await stopping.wait()
                server.should_exit = True
            await ingress.gateway.close()
            await serving
    await ingress.http.close()
    await ingress.store.close()


def run(settings: Settings, *, host: str, port: int, metrics_port: int, metrics_host: str) -> None:
    main = partial(serve, settings, host=host, port=port, metrics_port=metrics_port, metrics_host=metrics_host)
    run_process(settings, "ingress", main)
