"""Keeps each account's standing connection open in exactly one ingress, and its set-up done."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

import backoff

from laneway.channels.base import Bridge, Received, Setup
from laneway.channels.outcomes import CredentialsRefused, NotNow
from laneway.errors import LanewayError, LeaseLost, StoreUnavailable
from laneway.log import describe, get_logger
from laneway.store.bridges import BridgeLease
from laneway.store.client import Store
from laneway_ingress.admission import Admission
from laneway_ingress.doors import Door

log = get_logger()

_STEADY_S = 30  # a connection that lasted this long was not a failure to connect
_REFUSED_WAIT_S = 300


def _waits(longest_s: float) -> Iterator[float]:
    waits = backoff.expo(factor=0.5, max_value=longest_s)
    next(waits)  # backoff's generators start with None
    return waits


def _wait_after(error: Exception | None, waits: Iterator[float]) -> float:
    asked_s = (
        error.wait_ms / 1000 if isinstance(error, NotNow) else _REFUSED_WAIT_S * isinstance(error, CredentialsRefused)
    )
    return max(next(waits), asked_s)


async def set_up(channel: Setup, door: Door) -> None:
    waits = _waits(60)
    while True:
        try:
            return await channel.set_up()
        except Exception as error:
            unexpected = not isinstance(error, LanewayError)
            log.warning("the channel's set-up failed", account=door.key, error=describe(error), exc_info=unexpected)
            await asyncio.sleep(_wait_after(error, waits))


class BridgeKeeper:
    """Competes for one account's lease, and is the bridge's host while it has it."""

    def __init__(self, channel: Bridge, door: Door, admission: Admission, store: Store, owner: str) -> None:
        self._channel, self._door, self._admission = channel, door, admission
        self._lease = BridgeLease(store, account=door.key, owner=owner)
        self._renew_s = store.config.worker.lease_ms / 4000
        self.position = ""

    async def admit(self, *batch: Received) -> None:
        together = Received(
            [message for each in batch for message in each.messages],
            [failure for each in batch for failure in each.failures],
            sum(each.ignored for each in batch),
            sum(each.unreadable for each in batch),
        )
        await self._admission.receive(self._door, together)

    async def save(self, position: str) -> None:
        await self._lease.renew(position)
        self.position = position

    def connected(self) -> None:
        self._lease.state = "connected"

    async def run(self) -> None:
        while True:
            with contextlib.suppress(LeaseLost, StoreUnavailable):
                self.position = await self._lease.take()
                await self._own()
            await asyncio.sleep(self._renew_s / 2)

    async def _own(self) -> None:
        log.info("this ingress holds the bridge", account=self._door.key)
        connection = asyncio.create_task(self._keep_connected())
        try:
            while True:
                await asyncio.sleep(self._renew_s)
                # Without Redis nobody can take over, and a bridge that cannot replay still holds what it has read.
                with contextlib.suppress(StoreUnavailable):
                    await self._lease.take()
        finally:
            connection.cancel()
            await asyncio.wait([connection], timeout=5)
            with contextlib.suppress(LeaseLost, StoreUnavailable):
                await self._lease.release()

    async def _keep_connected(self) -> None:
        waits = _waits(30)
        while True:
            began, error = time.monotonic(), None
            try:
                await self._channel.bridge(self)
            except Exception as caught:
                error = caught
                unexpected = not isinstance(error, LanewayError)
                log.warning("the bridge broke off", account=self._door.key, error=error, exc_info=unexpected)
            self._lease.state = "failing" if error else "connecting"
            if time.monotonic() - began > _STEADY_S or isinstance(error, StoreUnavailable | LeaseLost):
                waits = _waits(30)
            await asyncio.sleep(_wait_after(error, waits))
