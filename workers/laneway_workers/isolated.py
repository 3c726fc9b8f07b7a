"""The subprocess of `isolation`. It runs the turns that its worker has leased, under that worker's tokens."""

import asyncio
import json
import socket
import sys
import time
from functools import partial

from laneway.config.load import thaw
from laneway.config.settings import Settings
from laneway.monitor import background, run_process
from laneway.store.jobs import Lease
from laneway_workers.engine import run_leased
from laneway_workers.runtime import Runtime
from laneway_workers.turn.job import TurnJob

_HAND_OVER_S = 10


async def serve(settings: Settings, connection: socket.socket, _stopping: asyncio.Event) -> None:
    """Signals are for the worker, which closes the connection when it wants the turns back, and when it dies."""
    runtime = Runtime(settings)
    job, tasks = TurnJob(runtime, None), set()
    reader, writer = await asyncio.open_connection(sock=connection)

    async def beat() -> None:
        while True:
            writer.write(b"\n")
            await asyncio.sleep(1)

    async def run(lease: Lease) -> None:
        runtime.leases.hold(lease)
        await run_leased(runtime.jobs, lease, job(lease))
        runtime.leases.let_go(lease)
        writer.write(f"{lease.token}\n".encode())

    async with runtime.running(), background(beat()):
        await asyncio.sleep(0)  # the first beat says that start-up went well
        async for line in reader:
            session, token = json.loads(line)
            tasks.add(asyncio.create_task(run(Lease("turn", "turn", session, token, time.monotonic()))))
        runtime.leases.hand_over()
        if tasks:
            await asyncio.wait(tasks, timeout=_HAND_OVER_S)


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    with connection.makefile("rb", buffering=0) as stream:  # unbuffered, so that the orders after it stay unread
        settings = thaw(stream.readline())
    run_process(settings, "worker", partial(serve, settings, connection))


if __name__ == "__main__":
    main()
