"""A process's private port: /metrics, /healthz and /readyz. It is served by the event loop, so a stall shows."""

import asyncio
import contextlib
import gc
import resource
import secrets
import signal
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any

import uvloop
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Gauge, Histogram, disable_created_metrics, generate_latest

from laneway import __version__, log
from laneway.config.settings import Settings
from laneway.errors import ConfigError

disable_created_metrics()  # type: ignore[no-untyped-call]

LAG_TICK_S = 0.25
_LAG = Histogram(
    "laneway_event_loop_lag_seconds", "How late a timer fires.", buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10)
)
_BUILD = Gauge("laneway_build_info", "The role and version of this process.", ["role", "version"])
_inherited: dict[int, socket.socket] = {}


def run_process(settings: Settings, role: str, main: Callable[[asyncio.Event], Coroutine[Any, Any, None]]) -> None:
    """Runs a role until it returns. `main` is given the event that SIGTERM and SIGINT set."""
    log.configure(settings.config.logging)
    _BUILD.labels(role, __version__).set(1)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # each run and each client holds a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 20), most_files))
    # Not asyncio.run: that waits at the end for every task, also for a handler's that ignores cancellation.
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    loop.run_until_complete(main(stopping))


def process_name() -> str:
    """Unique in the fleet, also where containers share a host name and a process id."""
    return f"{socket.gethostname()[:40]}-{secrets.token_hex(4)}"


def started() -> None:
    """Call once start-up is over. What exists by now lives for good, so the collector need not look at it again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)


class Pulse:
    """Measures the event loop's lag."""

    def __init__(self) -> None:
        self.at = time.monotonic()

    async def run(self) -> None:
        while True:
            self.at = time.monotonic()
            await asyncio.sleep(LAG_TICK_S)
            _LAG.observe(max(0.0, time.monotonic() - self.at - LAG_TICK_S))


@contextlib.asynccontextmanager
async def background(*coroutines: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs loops for as long as the block lasts. If one fails, so does the block."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
        yield
        for task in tasks:
            task.cancel()


def inherit_listener(descriptor: int) -> int:
    """Takes over a socket that the parent listened on, so that no other process could. Returns `monitor`'s port."""
    listener = socket.socket(fileno=descriptor)
    listener.set_inheritable(False)
    port: int = listener.getsockname()[1]
    _inherited[port] = listener
    return port


@contextlib.asynccontextmanager
async def monitor(
    host: str,
    port: int,
    *,
    unready: Callable[[], Awaitable[str | None]],
    fleet: Callable[[], Awaitable[bytes]] | None = None,
) -> AsyncIterator[None]:
    """`unready` says why the process should get no traffic, if so. `fleet` gives further series."""
    if not port:
        yield
        return

    async def answer(request: web.BaseRequest) -> web.Response:
        if request.path == "/metrics":
            body = generate_latest() + (await fleet() if fleet else b"")
            return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        if request.path == "/readyz" and (reason := await unready()):
            return web.Response(status=503, text=reason)
        return web.Response(text="ok") if request.path in ("/healthz", "/readyz") else web.Response(status=404)

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            listener = _inherited.pop(port, None)
            await (web.SockSite(runner, listener) if listener else web.TCPSite(runner, host, port)).start()
        except OSError as error:
            raise ConfigError(
                f"Cannot serve metrics on {host}:{port}: {error.strerror}. Pass another --metrics-port, or 0."
            ) from None
        yield
    finally:
        await runner.cleanup()
