"""arq's queues, under leases with fencing tokens."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from laneway.envelope import Record
from laneway.store.client import Store

QUEUES = ("turn", "delivery", "control")

Interruption = Literal["lost", "abort", "drain"]


@dataclass(slots=True, eq=False)
class Lease:
    """The right to run one job."""

    queue: str
    function: str
    subject: str
    token: str
    renewed_at: float
    """By `time.monotonic`, from before the call that granted it."""
    interruption: Interruption | None = None
    on_interrupt: Callable[[], None] | None = None

    def interrupt(self, why: Interruption) -> None:
        if self.interruption is None or why == "lost":
            self.interruption = why
            if self.on_interrupt is not None:
                self.on_interrupt()


class WorkerReport(Record, frozen=True):
    running: int
    slots: int
    started_at: int
    version: str
    draining: bool = False
    seen_at: int = 0
    """Set by Redis."""


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._prefix: str = store.keys.job_id

    def job_id(self, lease: Lease) -> str:
        return f"{self._prefix}{lease.function}:{lease.subject}"

    async def claim(self, *, token: str, room: Mapping[str, int]) -> tuple[list[tuple[Lease, bytes]], int]:
        """The leases won, each with its job's body, and the milliseconds until another job is due."""
        began = time.monotonic()
        reply = await self._store.run("claim", {"token": token, "room": room})
        claimed = []
        for at in range(1, len(reply), 4):
            function, _, subject = reply[at + 1].decode().removeprefix(self._prefix).partition(":")
            claimed.append((Lease(reply[at].decode(), function, subject, reply[at + 2].decode(), began), reply[at + 3]))
        return claimed, reply[0]

    async def renew(
        self, leases: Iterable[Lease], *, worker: str, report: WorkerReport | None
    ) -> tuple[list[str], list[str]]:
        """The tokens that are lost, and those whose turn must abort."""
        by_queue: dict[str, list[str]] = {}
        for lease in leases:
            by_queue.setdefault(lease.queue, []).extend((self.job_id(lease), lease.token))
        lost, aborted = await self._store.run(
            "renew", {"leases": by_queue, "worker": worker, "report": report or False}
        )
        return [token.decode() for token in lost], [token.decode() for token in aborted]

    async def release(self, lease: Lease, *, wait_ms: int = 0, hand_over: bool = False, done: bool = False) -> None:
        arguments = {"fn": lease.function, "subject": lease.subject, "token": lease.token}
        await self._store.run_fenced("release", arguments | {"waitMs": wait_ms, "handOver": hand_over, "done": done})

    async def enqueue_tick(self, *, function: str, tick_ms: int, guard_ms: int) -> None:
        await self._store.run("tick", {"fn": function, "tick": str(tick_ms), "guardMs": guard_ms})

    async def settle(self, lease: Lease) -> None:
        await self._store.run_fenced("settle", {"session": lease.subject, "token": lease.token})

    async def sweep(self, *, trace_ms: int) -> None:
        while await self._store.run("sweep", {"traceMs": trace_ms}):
            pass

    async def sign_off(self, worker: str) -> None:
        await self._store.call("HDEL", self._store.keys.workers, worker)
