"""The leases that this process holds, renewed together in one call."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from laneway.errors import LeaseLost, StoreUnavailable
from laneway.log import get_logger
from laneway.store.jobs import Interruption, Jobs, Lease, WorkerReport

log = get_logger()

_SAFE_SHARE = 0.75  # of a lease, in which a send may start


class Leases:
    def __init__(self, jobs: Jobs, *, worker: str, lease_ms: int) -> None:
        self._jobs, self._worker, self._lease_s = jobs, worker, lease_ms / 1000
        self._held: dict[str, Lease] = {}
        self._renewed = asyncio.Event()
        self._renewed_at = time.monotonic()
        self._handing_over = False
        self.report: Callable[[], WorkerReport | None] = lambda: None

    def hold(self, lease: Lease) -> None:
        self._held[lease.token] = lease
        if self._handing_over:
            lease.interrupt("drain")

    def let_go(self, lease: Lease) -> None:
        del self._held[lease.token]

    def interrupt(self, token: str, why: Interruption) -> None:
        if lease := self._held.get(token):
            lease.interrupt(why)

    def hand_over(self) -> None:
        self._handing_over = True
        for lease in list(self._held.values()):
            lease.interrupt("drain")

    def is_safe(self, lease: Lease) -> bool:
        """Whether nobody else can have the job yet, judged without asking Redis."""
        return lease.interruption != "lost" and time.monotonic() - lease.renewed_at < self._lease_s * _SAFE_SHARE

    async def confirm(self, lease: Lease) -> None:
        """Call right before a request: a worker that was frozen or cut off waits here for Redis's word."""
        while not self.is_safe(lease):
            if lease.interruption == "lost":
                raise LeaseLost("another worker has taken this job over")
            await self._renewed.wait()

    async def catch_up(self) -> None:
        """After a stall, renews before anything is claimed, lest this worker take over its own jobs."""
        if time.monotonic() - self._renewed_at > self._lease_s / 2:
            await self._renew()

    async def run(self) -> None:
        away = False
        while True:
            began = time.monotonic()
            try:
                await self._renew()
            except StoreUnavailable as error:
                if not away:
                    log.warning("waiting for Redis", error=str(error))
                away = True
            else:
                if away:
                    log.info("Redis is back")
                away = False
            await asyncio.sleep(max(0.01, self._lease_s / (20 if away else 4) - (time.monotonic() - began)))

    async def sign_off(self) -> None:
        with contextlib.suppress(StoreUnavailable):
            await self._jobs.sign_off(self._worker)

    async def _renew(self) -> None:
        began, leases = time.monotonic(), list(self._held.values())
        lost, aborted = await self._jobs.renew(leases, worker=self._worker, report=self.report())
        for token in lost:
            self.interrupt(token, "lost")
        for token in aborted:
            self.interrupt(token, "abort")
        for lease in leases:
            lease.renewed_at = max(lease.renewed_at, began)
        self._renewed_at = began
        self._renewed.set()
        self._renewed.clear()
