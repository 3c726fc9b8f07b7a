"""arq's worker, mended so that it keeps the guarantees.

Stock arq polls, costs round trips for each running job, waits out the job timeout after a crash, deletes jobs without
checking who owns them, and exits when Redis drops. This one claims a batch under leases in one call, is woken by a
push, and leaves removing a job to the fenced script that stores its result. It has no try limit and no job timeout.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any, cast

import msgspec
from arq import Retry, Worker, cron, func
from arq.cron import CronJob
from arq.jobs import DeserializationError, deserialize_job_raw

from laneway.clock import now_ms
from laneway.errors import LeaseLost, StoreUnavailable
from laneway.log import get_logger
from laneway.store.jobs import QUEUES, Jobs, Lease
from laneway.store.outbox import NewerFormat
from laneway_workers import metrics
from laneway_workers.leases import Leases

log = get_logger()

JobFunction = Callable[[Lease], Awaitable[None]]

_BATCH = 100
_POLL_S = 1.0  # in case a wake-up was lost
_PUT_BACK_MS = 5000
_CONTROL_SLOTS = 500
_LEAST_DELIVERY_SLOTS = 100


class Every(CronJob):
    """A cron job that fires at each multiple of its period, so that all workers mean the same tick."""

    every_ms: int

    def calculate_next(self, prev_run: datetime) -> None:
        after_ms = max(round(prev_run.timestamp() * 1000), now_ms())
        self.next_run = datetime.fromtimestamp((after_ms // self.every_ms + 1) * self.every_ms / 1000, UTC)


class _Ticks:
    """Stands in for arq's pool, of which `run_cron` needs only this. Our claim skips arq's key for unique jobs."""

    def __init__(self, jobs: Jobs, periods: dict[str, int]) -> None:
        self._jobs, self._periods = jobs, periods

    async def enqueue_job(self, function: str, *, _job_id: str, **_: Any) -> None:
        guard_ms = max(60_000, 2 * self._periods[function])
        with contextlib.suppress(StoreUnavailable):
            await self._jobs.enqueue_tick(function=function, tick_ms=int(_job_id.rpartition(":")[2]), guard_ms=guard_ms)


class LeasedWorker(Worker):
    def __init__(
        self,
        jobs: Jobs,
        leases: Leases,
        *,
        name: str,
        slots: int,
        functions: dict[str, JobFunction],
        periodic: Sequence[tuple[str, int, Callable[[], Awaitable[None]]]],
    ) -> None:
        """Each of `periodic` is a name, a period in milliseconds, and what to do once per fleet in each period."""
        super().__init__(
            [func(_as_arq(function), name=key) for key, function in functions.items()],
            cron_jobs=[self._every(*entry) for entry in periodic],
            queue_name=QUEUES[0],
            redis_pool=cast(Any, _Ticks(jobs, {key: every_ms for key, every_ms, _ in periodic})),
            handle_signals=False,
            max_jobs=slots,
            job_deserializer=msgspec.json.decode,
            timezone=UTC,
        )
        self._jobs, self._leases = jobs, leases
        self._tokens = (f"{name}.{number:x}" for number in itertools.count())
        self._slots = {"turn": slots, "delivery": max(slots, _LEAST_DELIVERY_SLOTS), "control": _CONTROL_SLOTS}
        self.running = dict.fromkeys(QUEUES, 0)
        self._woken = asyncio.Event()
        self.wake = self._woken.set

    async def main(self) -> None:
        """Claims and starts jobs until `stop_claiming`."""
        cron_at = 0.0
        while self.allow_pick_jobs:
            self._woken.clear()
            try:
                wait_s = await self._claim()
            except StoreUnavailable:
                wait_s = 0.2
            if self.loop.time() >= cron_at:
                cron_at = self.loop.time() + _POLL_S / 4
                await self.run_cron(datetime.now(UTC), _POLL_S)
            if wait_s and not self._woken.is_set():
                timer = self.loop.call_later(wait_s, self.wake)
                await self._woken.wait()
                timer.cancel()

    def stop_claiming(self) -> None:
        self.allow_pick_jobs = False
        self.wake()

    async def wait_for_jobs(self, timeout_s: float) -> None:
        if self.tasks:
            await asyncio.wait(self.tasks.values(), timeout=timeout_s)

    async def _claim(self) -> float:
        """Returns the seconds until it is worth trying again."""
        await self._leases.catch_up()
        room = {
            queue: min(free, _BATCH) for queue, slots in self._slots.items() if (free := slots - self.running[queue])
        }
        claimed, due_ms = await self._jobs.claim(token=next(self._tokens), room=room)
        for lease, body in claimed:
            self._leases.hold(lease)
            self.running[lease.queue] += 1
            self.tasks[lease.token] = self.loop.create_task(self._run(lease, body))
        return min(due_ms / 1000, _POLL_S)

    async def _run(self, lease: Lease, body: bytes) -> None:
        try:
            await run_leased(self._jobs, lease, self._call(lease, body))
        finally:
            self._leases.let_go(lease)
            del self.tasks[lease.token]
            if self.running[lease.queue] == self._slots[lease.queue]:
                self.wake()
            self.running[lease.queue] -= 1

    async def _call(self, lease: Lease, body: bytes) -> None:
        try:
            name, arguments, *_ = deserialize_job_raw(body, deserializer=self.job_deserializer)
        except DeserializationError:
            raise NewerFormat from None
        if function := self.functions.get(name):
            await function.coroutine({"lease": lease}, *arguments)
        elif lease.subject.isdigit():  # the tick of a cron job that this config lacks; there will be others
            await self._jobs.release(lease, done=True)
        else:
            raise NewerFormat

    def _every(self, name: str, every_ms: int, work: Callable[[], Awaitable[None]]) -> Every:
        async def tick(lease: Lease) -> None:
            await work()
            await self._jobs.release(lease, done=True)

        job = Every(**vars(cron(_as_arq(tick), name=name)))
        job.every_ms = every_ms
        return job


async def run_leased(jobs: Jobs, lease: Lease, work: Awaitable[None]) -> None:
    """Awaits a job's work, and puts the job back unless the work removed it. `arq.Retry` asks for that."""
    try:
        try:
            await work
        except Retry as retry:
            await jobs.release(lease, wait_ms=retry.defer_score or 0, hand_over=True)
        except NewerFormat:
            log.warning("a job is left for a newer worker", job=lease.function)
            await jobs.release(lease, wait_ms=_PUT_BACK_MS, hand_over=True)
        except LeaseLost:
            raise
        except Exception as error:
            if not isinstance(error, StoreUnavailable):
                metrics.JOB_ERRORS.inc()
                log.exception("a job failed and is put back", job=lease.function, subject=lease.subject)
            await jobs.release(lease, wait_ms=_PUT_BACK_MS, hand_over=isinstance(error, StoreUnavailable))
    except LeaseLost:
        metrics.LEASES_LOST.inc()
        log.info("a job was taken over", job=lease.function, subject=lease.subject)


def _as_arq(function: JobFunction) -> Any:
    async def coroutine(context: dict[str, Any], *_: Any) -> None:
        await function(context["lease"])

    return coroutine
