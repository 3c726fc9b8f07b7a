"""What Redis holds, by class of key, and what should not be there once a fleet has nothing left to do."""

from collections import defaultdict
from dataclasses import dataclass

KEPT = {"transcript", "state", "session", "sessions", "past", "paired"}
"""Stay until an operator or the retention deletes them."""
BOUNDED = {"traces", "dead", "totals", "lanes", "workers", "quotas", "pulse", "position"}
"""Capped, or with one field for each lane, worker or account."""
_CRON = {"queue", "leases", "job"}  # the clock's jobs come and go, so these are judged by their members
_TURN_FIELDS = {"phase", "lane", "token", "turn", "unsent", "outbox", "debounced", "quietAt", "abort", "interrupted"}


@dataclass
class KeyClass:
    keys: int = 0
    bytes: int = 0
    lasting: int = 0
    """How many have no expiry."""


async def census(redis, prefix="laneway:"):
    keys = list({key async for key in redis.scan_iter(count=2000)})
    async with redis.pipeline(transaction=False) as pipe:
        for key in keys:
            pipe.memory_usage(key, samples=0).pttl(key)
        replies = await pipe.execute()
    classes = defaultdict(KeyClass)
    for key, size, ttl in zip(keys, replies[::2], replies[1::2], strict=True):
        found = classes[key.removeprefix("arq:").removeprefix(prefix).partition(":")[0]]
        found.keys += 1
        found.bytes += size or 0
        found.lasting += ttl == -1
    return dict(classes)


async def leftovers(redis, prefix="laneway:"):
    """Stray keys, jobs, slots and turn state, each as a sentence."""
    strays = [
        f"{found.lasting} stray keys of class {name}"
        for name, found in (await census(redis, prefix)).items()
        if found.lasting and name not in KEPT | BOUNDED | _CRON
    ]
    jobs = {key.removeprefix("arq:job:") async for key in redis.scan_iter("arq:job:*", count=2000)}
    jobs.update(await redis.hkeys(f"{prefix}leases"))
    for queue in ("turn", "delivery", "control"):
        jobs.update(await redis.zrange(f"{prefix}queue:{queue}", 0, -1))
    strays += [f"a stray job: {job}" for job in jobs if job.startswith((f"{prefix}turn", f"{prefix}delivery"))]
    lanes = await redis.hgetall(f"{prefix}lanes")
    strays += [f"{taken} slots of lane {lane} leaked" for lane, taken in lanes.items() if taken != "0"]
    for session in await redis.zrange(f"{prefix}sessions", 0, -1):
        if fields := _TURN_FIELDS.intersection(await redis.hkeys(f"{prefix}session:{session}")):
            strays.append(f"the idle session {session} still has {sorted(fields)}")
    return strays
