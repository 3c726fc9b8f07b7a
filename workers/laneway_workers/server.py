"""The worker process: puts its parts together, works, and drains on SIGTERM."""

import asyncio
from functools import partial

from laneway import __version__
from laneway.clock import now_ms
from laneway.config.settings import Settings
from laneway.log import get_logger
from laneway.monitor import monitor, run_process, started
from laneway.store.jobs import QUEUES, WorkerReport
from laneway_workers import metrics
from laneway_workers.engine import LeasedWorker
from laneway_workers.isolation import Isolation
from laneway_workers.periodic import periodic_work
from laneway_workers.runtime import Runtime
from laneway_workers.turn.job import TurnJob

log = get_logger()

_LAST_SENDS_S = 12  # after the drain, for requests in flight and their checkpoints


async def serve(settings: Settings, stopping: asyncio.Event, *, metrics_port: int, metrics_host: str) -> None:
    runtime, limits, started_at = Runtime(settings), settings.config.worker, now_ms()
    worker = LeasedWorker(
        runtime.jobs,
        runtime.leases,
        name=runtime.name,
        slots=limits.max_jobs,
        functions={
            "turn": TurnJob(runtime, Isolation(settings)),
            "delivery": runtime.deliveries.run,
            "settle": runtime.jobs.settle,
        },
        periodic=list(periodic_work(runtime)),
    )
    runtime.on_wake = worker.wake
    runtime.leases.report = lambda: WorkerReport(
        worker.running["turn"], limits.max_jobs, started_at, __version__, stopping.is_set()
    )
    metrics.SLOTS.set(limits.max_jobs)
    for queue in QUEUES:
        metrics.JOBS.labels(queue).set_function(partial(worker.running.__getitem__, queue))
    for agent in settings.agents:
        for line in runtime.deliveries.lines.values():
            runtime.style(agent, line)

    async def unready() -> str | None:
        return "draining" if stopping.is_set() else await runtime.store.unreachable()

    async with runtime.running(), monitor(metrics_host, metrics_port, unready=unready):
        log.info("the worker is ready", worker=runtime.name, slots=limits.max_jobs)
        started()
        claiming = asyncio.create_task(worker.main())
        claiming.add_done_callback(lambda _: stopping.set())
        await stopping.wait()
        worker.stop_claiming()
        await claiming
        log.info("the worker is draining", jobs=len(worker.tasks))
        await worker.wait_for_jobs(limits.drain_seconds)
        runtime.leases.hand_over()
        await worker.wait_for_jobs(_LAST_SENDS_S)


def run(settings: Settings, *, metrics_port: int, metrics_host: str) -> None:
    run_process(settings, "worker", partial(serve, settings, metrics_port=metrics_port, metrics_host=metrics_host))
