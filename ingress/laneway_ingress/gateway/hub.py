"""Brings the events of runs to the clients that watch them, and wakes the calls that wait for a receipt."""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import msgspec

from laneway.errors import StoreUnavailable
from laneway.events import RunEvent
from laneway.log import get_logger
from laneway.store.client import Store
from laneway.store.runs import Receipt, announce_watch, read_receipt, run_message_id
from laneway.tasks import detach
from laneway_ingress.gateway.translate import frames_of, last_frame_of

log = get_logger()

ALL = "*"
POLL_S = 2.0
"""How often stored state is read in case pub/sub lost something."""

_END_FOLLOWS_S = 0.02  # a worker's `end` follows the closing of its receipts closely, and then spares us a read
_event = msgspec.json.Decoder(RunEvent)


class Watcher(Protocol):
    topics: Collection[str]
    """Session keys, or `ALL` alone, so no event reaches it twice."""

    def send_events(self, frames: Sequence[bytes]) -> None: ...


@dataclass
class _Topic:
    subscribed: asyncio.Task[None]
    watchers: set[Watcher] = field(default_factory=set)
    holds: int = 0
    """Its watchers, and those that wait for the subscription."""


class Hub:
    def __init__(self, store: Store) -> None:
        self.closing = False
        self._store = store
        self._listener = store.listener()
        self._topics: dict[str, _Topic] = {}
        self._bells: dict[str, set[asyncio.Event]] = {}
        self._just_closed: set[str] = set()
        self._expected: dict[str, bool] = {}
        """The runs whose end a client of ours awaits, and whether the last poll found them over."""

    async def run(self) -> None:
        await self._listener.subscribe(self._store.keys.receipts, self._on_receipt)
        async with asyncio.TaskGroup() as group:
            group.create_task(self._listener.run())
            while True:
                await asyncio.sleep(POLL_S)
                await self._end_lost_runs()

    def close(self) -> None:
        self.closing = True
        for bells in self._bells.values():
            for bell in bells:
                bell.set()

    async def watch(self, watcher: Watcher, topics: Collection[str]) -> None:
        """Replaces what it watches, once Redis has the subscriptions."""
        for name in topics:
            if name not in self._topics:
                self._topics[name] = _Topic(detach(self._subscribe(name)))
            self._topics[name].holds += 1
        for name in topics:
            await self._topics[name].subscribed
        self.leave(watcher)
        watcher.topics = topics
        for name in topics:
            self._topics[name].watchers.add(watcher)

    def leave(self, watcher: Watcher) -> None:
        """Workers publish only while someone subscribes, so the last one to leave unsubscribes."""
        for name in watcher.topics:
            topic = self._topics[name]
            topic.watchers.discard(watcher)
            topic.holds -= 1
            if not topic.holds:
                del self._topics[name]
                detach(self._listener.unsubscribe(self._channel(name)))
        watcher.topics = ()

    def expect(self, message_id: str, session: str) -> None:
        """Sees to it that watchers learn of this run's end, even if its event is lost."""
        if ALL in self._topics or session in self._topics:
            self._expected[message_id] = False

    def forget(self, message_id: str) -> None:
        self._expected.pop(message_id, None)

    @contextlib.contextmanager
    def bell(self, message_id: str) -> Iterator[asyncio.Event]:
        """It is set when the receipt may have changed, and when the ingress stops."""
        bell, bells = asyncio.Event(), self._bells.setdefault(message_id, set())
        bells.add(bell)
        try:
            yield bell
        finally:
            bells.remove(bell)
            if not bells:
                del self._bells[message_id]

    def _channel(self, name: str) -> str:
        events: str = self._store.keys.events
        return events if name == ALL else f"{events}:{name}"

    async def _subscribe(self, name: str) -> None:
        await self._listener.subscribe(self._channel(name), partial(self._on_event, name))
        with contextlib.suppress(StoreUnavailable):
            await announce_watch(self._store, name)

    def _deliver(self, name: str, frames: Sequence[bytes]) -> None:
        if topic := self._topics.get(name):
            for watcher in topic.watchers:
                watcher.send_events(frames)

    def _on_event(self, name: str, data: bytes) -> None:
        try:
            event = _event.decode(data)
        except msgspec.DecodeError:
            log.debug("an event of a newer worker was skipped")
            return
        if event.kind == "end":
            for message_id in map(run_message_id, event.runs):
                self._just_closed.discard(message_id)
                self.forget(message_id)
        self._deliver(name, frames_of(event))

    def _on_receipt(self, data: bytes) -> None:
        message_id = data.decode()
        for bell in self._bells.get(message_id, ()):
            bell.set()
        if self._topics:
            if not self._just_closed:
                asyncio.get_running_loop().call_later(_END_FOLLOWS_S, self._look_at_closed)
            self._just_closed.add(message_id)

    def _look_at_closed(self) -> None:
        if self._just_closed:
            detach(self._end_unstarted_runs(self._just_closed))
            self._just_closed = set()

    async def _end_unstarted_runs(self, message_ids: Iterable[str]) -> None:
        """No worker sees a command, a dropped message, or one for a paused session."""
        for message_id, receipt in await self._read(message_ids):
            if receipt and receipt.started_at is None and run_message_id(receipt.run) == message_id:
                self._end(message_id, receipt)

    async def _end_lost_runs(self) -> None:
        for message_id, receipt in await self._read(self._expected):
            if receipt is None:
                self.forget(message_id)
            elif self._expected.get(message_id):
                self._end(message_id, receipt)
            elif message_id in self._expected:
                self._expected[message_id] = not receipt.is_open

    async def _read(self, message_ids: Iterable[str]) -> Iterable[tuple[str, Receipt | None]]:
        ids = list(message_ids)
        try:
            return zip(ids, await asyncio.gather(*(read_receipt(self._store, each) for each in ids)), strict=True)
        except StoreUnavailable:
            return ()

    def _end(self, message_id: str, receipt: Receipt) -> None:
        self.forget(message_id)
        frames = [last_frame_of(receipt)]
        self._deliver(ALL, frames)
        self._deliver(receipt.session, frames)
