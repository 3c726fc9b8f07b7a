"""Refuses new messages while Redis is nearly full, so that workers have room to finish the acknowledged ones."""

import asyncio

from laneway.errors import StoreUnavailable
from laneway.log import get_logger
from laneway.store.client import Store

log = get_logger()

_POLL_S = 1.0
_FULL = "Redis is above redis.memoryWatermark. Raise its maxmemory, or delete sessions."
_BYTES_PER_MESSAGE = 2000  # a generous guess at what a turn stores besides the text


class MemoryGuard:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._room: float | None = None
        """Bytes below the watermark. `None` where Redis has no limit."""
        self._trouble = ""

    def check(self, size: int) -> None:
        """Counts what came since the last look, so that a burst cannot pass the watermark between two."""
        if self._room is not None:
            if self._room <= 0:
                raise StoreUnavailable(_FULL)
            self._room -= _BYTES_PER_MESSAGE + 3 * size

    async def look(self) -> None:
        """Logs each change for the worse or better, so a wrong address or password shows before any message comes."""
        try:
            used, limit = await self._store.memory()
        except StoreUnavailable as error:
            trouble = str(error)
        else:
            self._room = limit * self._store.config.redis.memory_watermark - used if limit else None
            trouble = _FULL if self._room is not None and self._room <= 0 else ""
        if trouble and trouble != self._trouble:
            log.warning("waiting for Redis", error=trouble)
        elif self._trouble and not trouble:
            log.info("Redis is back")
        self._trouble = trouble

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            await self.look()
