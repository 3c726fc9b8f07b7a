"""Times the operators' scans on a full store, and the longest that one of their calls holds Redis.

python benchmarks/operations.py [sessions] [trace records]
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

from laneway.codec import encode
from laneway.config.load import settings_from
from laneway.envelope import Sender, Target, digest
from laneway.events import ArrivalTrace, SendTrace, TurnTrace
from laneway.store import directory, embedded, fleet, traces
from laneway.store.client import Store
from laneway.store.forget import Forgetting
from laneway.transcript import Message

FIRST_ID = 500_000_000


async def fill(store: Store, sessions: int, records: int) -> None:
    keys, calls = store.keys, []
    for number in range(max(sessions, records // 3)):
        peer, run = str(FIRST_ID + number), digest(str(number))
        key = f"agent:main:telegram:default:direct:{peer}"
        if number < sessions:
            said = Message("user", "Where is my order?", 1, run, Sender(peer), Target("telegram", "default", peer))
            fields = ("v", 1, "id", run, "kind", "direct", "channel", "telegram", "chat", peer, "title", "Someone")
            calls += [
                store.call("HSET", keys.session + key, *fields),
                store.call("ZADD", keys.sessions, number, key),
                store.call(
                    "RPUSH", keys.transcript + run, said.stored(), Message("assistant", "word " * 50, 1, run).stored()
                ),
            ]
        if number < records // 3:
            for kind, outcome, data in (
                ("received", "queued", ArrivalTrace(run, "telegram", "default", peer, peer, "7", "", f"user{peer}")),
                ("turn", "ok", TurnTrace(run=run, ids=(run,), worker="worker-1", lane="main", queued_ms=1, ran_ms=900)),
                ("send", "delivered", SendTrace(run=run, parcel=f"{run}0", message_id="8")),
            ):
                fields = ("kind", kind, "session", key, "outcome", outcome, "data", encode(data))
                calls.append(store.call("XADD", keys.traces, "*", *fields))
        if len(calls) > 10_000:
            await asyncio.gather(*calls)
            calls.clear()
    await asyncio.gather(*calls)


async def timed(store: Store, name: str, work: Awaitable[object]) -> None:
    async def redis_cpu_s() -> float:
        info = await store.info("cpu")
        return float(info["used_cpu_sys"]) + float(info["used_cpu_user"])

    await store.call("SLOWLOG", "RESET")
    theirs, ours, began = await redis_cpu_s(), time.process_time(), time.perf_counter()
    await work
    wall, ours, theirs = time.perf_counter() - began, time.process_time() - ours, await redis_cpu_s() - theirs
    longest = max((entry[2] for entry in await store.call("SLOWLOG", "GET", 10_000)), default=0)
    print(f"{name:28}{wall * 1000:10.1f}{theirs * 1000:12.1f}{ours * 1000:12.1f}{longest / 1000:16.1f}")


async def main(url: str, sessions: int = 100_000, records: int = 250_000) -> None:
    store = Store(settings_from({"redis": {"url": url}}), patience_s=60)
    await store.call("CONFIG", "SET", "appendonly", "no", "slowlog-log-slower-than", 100, "slowlog-max-len", 10_000)
    await fill(store, sessions, records)
    print(f"{sessions:,} sessions, {records:,} trace records. Times in ms.")
    print(f"{'':28}{'wall':>10}{'Redis CPU':>12}{'our CPU':>12}{'longest call':>16}")
    await timed(store, "fleet snapshot", fleet.snapshot(store))
    await timed(store, "sessions, a page", directory.list_sessions(store, limit=50, after=(sessions // 2, "gone")))
    await timed(store, "sessions, search that misses", directory.list_sessions(store, limit=50, search="nobody"))
    await timed(store, "trace, the latest", traces.find_arrivals(store, "", 5))
    await timed(store, "trace, an id that misses", traces.find_arrivals(store, "123", 5))
    await timed(store, "trace, a name that misses", traces.find_arrivals(store, "@nobody", 5))
    await timed(store, "forget", Forgetting(store, "telegram", str(FIRST_ID)).run())
    await store.close()


if __name__ == "__main__":
    server = embedded.find_server() or sys.exit(embedded.INSTALL_HINT)
    with tempfile.TemporaryDirectory() as folder, embedded.private_redis(server, Path(folder)) as redis_url:
        asyncio.run(main(redis_url, *map(int, sys.argv[1:])))
