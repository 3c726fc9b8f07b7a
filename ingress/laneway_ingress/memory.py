"""Refuses new messages while Redis is nearly full, so that workers have room to finish the acknowledged ones."""

import asyncio
import contextlib

from laneway.errors import StoreUnavailable
from laneway.store.client import Store

_POLL_S = 1.0
_BYTES_PER_MESSAGE = 2000  # a generous guess at what a turn stores besides the text


class MemoryGuard:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._room: float | None = None
        """Bytes below the watermark. `None` where Redis has no limit."""

    def check(self, size: int) -> None:
        """Counts what came since the last look, so that a burst cannot pass the watermark between two."""
        if self._room is not None:
            if self._room <= 0:
                raise StoreUnavailable("Redis is above redis.memoryWatermark. Raise its maxmemory, or delete sessions.")
            self._room -= _BYTES_PER_MESSAGE + 3 * size

    async def look(self) -> None:
        with contextlib.suppress(StoreUnavailable):
            used, limit = await self._store.memory()
            self._room = limit * self._store.config.redis.memory_watermark - used if limit else None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            await self.look()
