"""What a method's handler is given: `async def handler(call: Call, params: P) -> R`."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from typing import Protocol

from laneway.config.schema import Scope
from laneway.config.settings import Settings
from laneway.envelope import escape_id
from laneway.errors import StoreUnavailable
from laneway.http import Http
from laneway.protocol import ProtocolError, Shape
from laneway.store.client import Store
from laneway.store.runs import Receipt, read_receipt
from laneway_ingress.admission import Admission
from laneway_ingress.gateway.hub import POLL_S, Hub, Watcher


class Link(Protocol):
    """The way back to the caller."""

    @property
    def watcher(self) -> Watcher | None:
        """The WebSocket, if it came by one."""

    def acknowledge(self, result: Shape) -> None:
        """Sends a first response ahead of the result. HTTP has room for one only, and leaves this out."""

    async def is_gone(self) -> bool: ...


@dataclass(slots=True)
class Call:
    settings: Settings
    store: Store
    admission: Admission
    http: Http
    scope: Scope
    caller: str
    """The name of the caller's token, for logs."""
    hub: Hub
    link: Link

    def session_key(self, key: str, agent_id: str | None = None) -> str:
        """The full form of a key that a caller gave. A short one is escaped, so it never names a channel's session."""
        if key.startswith("agent:"):
            return key
        return f"agent:{agent_id or self.settings.default_agent.id}:{escape_id(key)}"

    async def wait_for(self, message_id: str, wait_ms: int) -> Receipt | None:
        """A receipt, as soon as it is closed, or as it stands when the time is up. Outlasts an outage of Redis."""
        deadline = time.monotonic() + wait_ms / 1000
        with self.hub.bell(message_id) as bell:
            while True:
                bell.clear()
                left_s = deadline - time.monotonic()
                try:
                    receipt = await read_receipt(self.store, message_id)
                    if left_s <= 0 or (receipt and not receipt.is_open):
                        return receipt
                except StoreUnavailable:
                    if left_s <= 0:
                        raise
                if self.hub.closing or await self.link.is_gone():
                    raise ProtocolError("This ingress is stopping. The work goes on: ask again.", "UNAVAILABLE")
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(left_s, POLL_S)):
                        await bell.wait()
