"""What idle WebSocket clients cost an ingress, and what one that stops reading costs the others.

python -m benchmarks.idle_clients [--clients 1000] [--seconds 60]
"""

import argparse
import asyncio
import contextlib
import json
import resource
import statistics
import tempfile
import time

import psutil
from websockets.asyncio.client import connect

from tests.fleet import TOKEN, Fleet

_ME = {"id": "benchmark", "version": "1", "platform": "any", "mode": "test"}
_GIVE_UP_S = 60


async def request(socket, method, params):
    await socket.send(json.dumps({"type": "req", "id": method, "method": method, "params": params}))


async def call(socket, method, params):
    await request(socket, method, params)
    while (frame := json.loads(await socket.recv()))["type"] != "res":
        pass
    assert frame["ok"], frame


async def join(stack, port):
    socket = await stack.enter_async_context(connect(f"ws://127.0.0.1:{port}", proxy=None, close_timeout=1))
    await call(socket, "connect", {"minProtocol": 3, "maxProtocol": 3, "client": _ME, "auth": {"token": TOKEN}})
    return socket


async def echo_ms(socket):
    """The median round trip."""
    times = []
    for _ in range(200):
        began = time.perf_counter()
        await call(socket, "system.echo", {"text": "ping"})
        times.append(time.perf_counter() - began)
    return round(statistics.median(times) * 1000, 3)


async def measure(clients, seconds):
    with tempfile.TemporaryDirectory() as folder:
        async with Fleet(folder) as fleet, contextlib.AsyncExitStack() as stack:
            ingress = (await fleet.start(workers=0)).ingress
            process = psutil.Process(ingress.popen.pid)
            figures = {"clients": clients, "rss_mb_with_none": round(process.memory_info().rss / 1e6, 1)}
            sockets = [await join(stack, ingress.port) for _ in range(clients)]  # each pings every 20 s
            cpu_s = ingress.cpu_s()
            await asyncio.sleep(seconds)
            figures["percent_of_a_core"] = round((ingress.cpu_s() - cpu_s) / seconds * 100, 2)
            figures["rss_mb"] = round(process.memory_info().rss / 1e6, 1)
            figures["echo_ms"] = await echo_ms(sockets[0])

            stuck, began = await join(stack, ingress.port), time.monotonic()
            stuck.transport.pause_reading()
            for _ in range(32):
                await request(stuck, "system.echo", {"text": "a" * 500_000})
            figures["echo_ms_beside_a_stuck_client"] = await echo_ms(sockets[0])
            while (still_open := await ingress.metric("laneway_gateway_clients")) > clients:
                assert time.monotonic() - began < _GIVE_UP_S, "the stuck client was not closed"
                await asyncio.sleep(0.2)
            assert still_open == clients, "an idle client was closed"
            return figures | {"stuck_client_closed_after_s": round(time.monotonic() - began, 1)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (options.clients + 200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    print(json.dumps(asyncio.run(measure(options.clients, options.seconds)), indent=2))
