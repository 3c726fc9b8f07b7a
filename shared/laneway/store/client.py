"""The handle through which the store's modules reach Redis."""

import asyncio
import random
from collections.abc import Awaitable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from redis.exceptions import NoPermissionError

from laneway.codec import encode
from laneway.config.durations import duration_ms
from laneway.config.settings import Settings
from laneway.errors import LeaseLost, StoreUnavailable
from laneway.store import scripts
from laneway.store.keys import FORMAT, key_table
from laneway.store.listener import Listener
from laneway.store.pipe import Argument, Pipe, connector

RECEIPT_TTL_MS = 24 * 3_600_000


class Store:
    def __init__(self, settings: Settings, *, patience_s: float = 5.0) -> None:
        """`patience_s` is how long Redis may be silent before calls fail."""
        self.settings = settings
        config = self.config = settings.config
        self._table = key_table(config.redis.prefix)
        self.keys = SimpleNamespace(**self._table)
        self._connect = connector(config.redis)
        self._pipe = Pipe(self._connect, patience_s)
        self.call = self._pipe.call
        self._scripts: dict[str, scripts.Script] = {}
        self._constants: dict[str, scripts.Constant] = {
            "format": FORMAT,
            "lanes": settings.lanes,
            "all_lanes": config.agents.defaults.max_concurrent or 0,
            "lease_ms": config.worker.lease_ms,
            "overflow_bytes": config.messages.queue.summarize_budget_bytes,
            "sender_per_minute": config.limits.sender_per_minute,
            "outbox_parts": config.limits.outbox_parts,
            "dead_letters": config.limits.dead_letters,
            "trace_records": config.traces.max_records,
            "transcript_messages": config.session.maintenance.max_messages or 0,
            "prune_ms": duration_ms(config.session.maintenance.prune_after or "0"),
            "history_messages": max(entry.history_messages for entry in settings.agents.values()),
            "receipt_ms": RECEIPT_TTL_MS,
        }

    def run(self, name: str, arguments: Mapping[str, Any], *records: Argument) -> Awaitable[Any]:
        """Runs `lua/<name>.lua` once. Pass `False` for an argument that is absent: Lua takes `null` for true."""
        script = self._scripts.get(name)
        if script is None:
            script = self._scripts[name] = scripts.build(name, self._table, self._constants)
        return self.call(b"EVALSHA", script.sha, b"0", encode(arguments), *records, script=script)

    async def run_fenced(self, name: str, arguments: Mapping[str, Any], *records: Argument) -> Any:
        """Runs a script that checks a lease, again and again until Redis answers. All of them are safe to repeat."""
        while True:
            try:
                reply = await self.run(name, arguments, *records)
            except StoreUnavailable:
                await asyncio.sleep(random.uniform(0.1, 0.6))
            else:
                if reply == b"lost":
                    raise LeaseLost("another worker has taken this job over")
                return reply

    def publish_event(self, session: str, event: bytes) -> None:
        """Tells a run's watchers, without waiting. If Redis is away they miss it."""
        for channel in (self.keys.events, f"{self.keys.events}:{session}"):
            self.call("PUBLISH", channel, event).add_done_callback(asyncio.Future.exception)

    @property
    def breaks(self) -> int:
        return self._pipe.breaks

    def listener(self) -> Listener:
        return Listener(self._connect)

    async def info(self, *sections: str) -> dict[str, str]:
        text: bytes = await self.call("INFO", *sections)
        return dict(line.split(":", 1) for line in text.decode().splitlines() if ":" in line)

    async def memory(self) -> tuple[int, int]:
        """The bytes that count against `maxmemory`, and that limit, which is 0 if there is none."""
        try:
            info = await self.info("memory")
        except NoPermissionError:
            raise StoreUnavailable("Redis does not say how full it is. Add +info to its user's ACL rule.") from None
        used = int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0))
        return used, int(info.get("maxmemory", 0))

    async def unreachable(self) -> str | None:
        """Why Redis cannot be used now, if so."""
        try:
            await self.call("PING")
        except StoreUnavailable as error:
            return str(error)
        return None

    async def close(self) -> None:
        await self._pipe.close()


def text_fields(flat: Iterable[bytes]) -> dict[str, str]:
    """A hash as Redis returns it, as a dict."""
    texts = map(bytes.decode, flat)
    return dict(zip(texts, texts, strict=True))
