"""The cost of admitting a message while 100 and while 100,000 sessions wait for a full lane.

    python benchmarks/admission.py

It starts a Redis of its own without an append-only file, and no worker. Costs are the least CPU time of several
rounds. It exits with 1 if admission grows dearer with the backlog.
"""

import argparse
import asyncio
import itertools
import platform
import sys
import tempfile
import time
from pathlib import Path

from laneway.channels.base import Received
from laneway.config.load import settings_from
from laneway.envelope import Inbound, Sender, Target
from laneway.store.client import Store
from laneway.store.embedded import find_server, private_redis
from laneway_ingress.admission import Admission
from laneway_ingress.memory import MemoryGuard

MAX_GROWTH = 1.5
ROUNDS, MESSAGES, AT_ONCE = 20, 500, 100
TELEGRAM = {"botToken": "1:unused", "apiRoot": "http://127.0.0.1:9", "dmPolicy": "open", "allowFrom": ["*"]}


class Backlog:
    """A Redis in which each admitted message is a new session in the `main` lane's line."""

    def __init__(self, url: str) -> None:
        settings = settings_from({"redis": {"url": url}, "channels": {"telegram": TELEGRAM}})
        self.store = Store(settings, patience_s=60)
        self._admission = Admission(settings, self.store, MemoryGuard(self.store))
        self._people, self._slots = map(str, itertools.count()), settings.lanes["main"]
        self._line = self.store.keys.waiting + "main"

    async def fill(self, waiting: int) -> None:
        await self.store.call("CONFIG", "SET", "appendonly", "no")
        await self._admit(waiting + self._slots)
        assert await self.store.call("ZCARD", self._line) == waiting

    async def measure(self) -> tuple[float, float]:
        """Microseconds of CPU for one message, in ingress and in Redis. The line is as long afterwards as before."""
        own_s = redis_s = 0.0
        for _ in range(MESSAGES // AT_ONCE):
            redis_s -= await self._redis_cpu_s()
            own_s -= time.process_time()
            await self._admit(AT_ONCE)
            own_s += time.process_time()
            redis_s += await self._redis_cpu_s()
            await self.store.call("ZPOPMAX", self._line, AT_ONCE)
        return own_s / MESSAGES * 1e6, redis_s / MESSAGES * 1e6

    async def _admit(self, count: int) -> None:
        door = self._admission.doors["telegram", "default"]
        for start in range(0, count, AT_ONCE):
            people = itertools.islice(self._people, min(AT_ONCE, count - start))
            messages = [Inbound(Target("telegram", "default", each), "1", Sender(each), "Hello", 0) for each in people]
            await asyncio.gather(*(self._admission.receive(door, Received((each,))) for each in messages))

    async def _redis_cpu_s(self) -> float:
        info = await self.store.info("cpu")
        return float(info["used_cpu_user"]) + float(info["used_cpu_sys"])


async def compare(urls: dict[int, str]) -> float:
    backlogs = {size: Backlog(url) for size, url in urls.items()}
    for size, backlog in backlogs.items():
        await backlog.fill(size)
    # The rounds take turns, so that a noisy moment does not fall on one size alone.
    rounds = [[await backlog.measure() for backlog in backlogs.values()] for _ in range(ROUNDS)]
    print(f"{'sessions waiting':>16} {'ingress µs':>11} {'Redis µs':>9} {'Redis MB':>9}")
    totals = []
    for (size, backlog), costs in zip(backlogs.items(), zip(*rounds, strict=True), strict=True):
        own, redis = map(min, zip(*costs, strict=True))
        used, _ = await backlog.store.memory()
        print(f"{size:>16,} {own:>11.0f} {redis:>9.0f} {used / 1e6:>9.0f}")
        totals.append(own + redis)
        await backlog.store.close()
    return float(totals[1] / totals[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sessions", type=int, default=100_000, help="the long backlog, above 100")
    sessions, program = parser.parse_args().sessions, find_server()
    if program is None or sessions <= 100:
        parser.error("this needs redis-server or valkey-server on PATH, and more than 100 sessions")
    print(f"Python {platform.python_version()} on {platform.machine()}")
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(program, Path(folder, "short")) as short,
        private_redis(program, Path(folder, "long")) as long,
    ):
        growth = asyncio.run(compare({100: short, sessions: long}))
    print(f"Growth: {growth:.2f}x (at most {MAX_GROWTH}x)")
    return int(growth > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
