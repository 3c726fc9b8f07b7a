"""What the Redis server says of itself, for `laneway doctor`."""

import asyncio

from msgspec import Struct
from redis.exceptions import ResponseError

from laneway.store.client import Store

_SAMPLE = 1000


class Server(Struct, frozen=True, kw_only=True):
    version: tuple[int, ...]
    """Empty if it does not say, and then nothing else is known."""
    cluster: bool
    replica: bool
    append_only: bool
    write_failed: bool
    fsync: str | None
    """`None` where CONFIG is forbidden, as on most managed services."""
    eviction: str
    newest_format: int
    """Of the sessions that were active last. A newer Laneway would have written to those."""


async def examine_server(store: Store) -> Server:
    try:
        info = await store.info()
    except ResponseError:
        info = {}
    try:
        fsync = next((value.decode() for value in (await store.call("CONFIG", "GET", "appendfsync"))[1:]), None)
    except ResponseError:
        fsync = None
    cluster = info.get("cluster_enabled") == "1"
    latest = [] if cluster else await store.call("ZREVRANGE", store.keys.sessions, 0, _SAMPLE - 1)
    formats = await asyncio.gather(*(store.call("HGET", store.keys.session + key.decode(), "v") for key in latest))
    return Server(
        version=tuple(int(part) for part in info.get("redis_version", "").split(".") if part.isdecimal()),
        cluster=cluster,
        replica=info.get("role") == "slave",
        append_only=info.get("aof_enabled") == "1",
        write_failed="err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")),
        fsync=fsync,
        eviction=info.get("maxmemory_policy", "noeviction"),
        newest_format=max((int(each or 0) for each in formats), default=0),
    )
