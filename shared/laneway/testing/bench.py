"""A channel wired to its simulator, with no Redis, ingress or worker between them."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import msgspec

from laneway.channels.base import Bridge, Call, ChannelPlugin, Received
from laneway.channels.common import call_once
from laneway.envelope import Inbound, Target, checked_inbound
from laneway.http import Http
from laneway.markdown import Formatter
from laneway.outgoing import Part, Rendered, Text
from laneway.testing.simulator import Simulator, Update


class Host:
    """Takes the place of ingress for a bridge, and keeps what it is given."""

    def __init__(self) -> None:
        self.position = ""
        self.received: list[Received] = []
        self.connections = self.admissions = 0
        self.error: Exception | None = None
        """Raised in place of admitting a message, as when Redis is away."""

    @property
    def messages(self) -> list[Inbound]:
        return [checked_inbound(message) for received in self.received for message in received.messages]

    async def admit(self, *batch: Received) -> None:
        if self.error and any(received.messages for received in batch):
            raise self.error
        self.received += batch
        self.admissions += 1
        await asyncio.sleep(0)

    async def save(self, position: str) -> None:
        self.position = position

    def connected(self) -> None:
        self.connections += 1


class Bench:
    """Use it with `async with`, which also runs the simulator. `config` is added to the simulator's."""

    def __init__(self, plugin: ChannelPlugin, simulator: Simulator, **config: Any) -> None:
        self.plugin, self.simulator, self._config = plugin, simulator, config
        self.http, self.host = Http(), Host()
        self.calls: list[Call] = []
        self._keys = itertools.count(1)

    async def __aenter__(self) -> "Bench":
        await self.simulator.__aenter__()
        self.channel = self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.http.close()
        await self.simulator.__aexit__()

    def connect(self, **config: Any) -> Any:
        """A new channel object, as another process would have."""
        settings = msgspec.convert(self.simulator.config(**self._config | config), self.plugin.settings)
        return self.plugin.create("default", settings, self.http)

    async def request(self, call: Call) -> str:
        """The courier's `Request`, without pacing or retries."""
        self.calls.append(call)
        return await call_once(self.http, call)

    @asynccontextmanager
    async def bridged(self, channel: Bridge | None = None) -> AsyncIterator[asyncio.Task[None]]:
        """Runs a bridge from the time that it is connected, and cuts it off afterwards."""
        before = self.host.connections
        task = asyncio.create_task((channel or self.channel).bridge(self.host))
        try:
            await self.simulator.wait_for(lambda: self.host.connections > before or task.done())
            if self.host.connections == before:
                await task
            yield task
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def receive(self, *updates: Update) -> Sequence[Inbound]:
        """What the channel makes of the updates, by webhook or by bridge. Raises for a message with a wrong field."""
        if not self.simulator.bridge:
            batches = [await self.channel.receive(self.simulator.request_for(update)) for update in updates]
            return [checked_inbound(message) for batch in batches for message in batch.messages]
        before, last = len(self.host.messages), self.simulator.message(f"end {next(self._keys)}", sender="9009")
        async with self.bridged() as task:
            for update in (*updates, last):
                await self.simulator.deliver(update)
            await self.simulator.wait_for(lambda: task.done() or last.text in [m.text for m in self.host.messages])
            if task.done():
                await task
        return [message for message in self.host.messages[before:] if message.sender.id != last.sender]

    async def inbound(self, text: str = "hello", **how: Any) -> Inbound:
        """One message, as `Simulator.message` builds it and the channel reads it."""
        (message,) = await self.receive(self.simulator.message(text, **how))
        return message

    def render(self, markdown: str) -> list[Rendered]:
        return Formatter(self.plugin.dialect).format(markdown)

    async def send(self, target: Target, part: Part | str, key: str = "") -> str:
        """A string is Markdown that fits one message."""
        if isinstance(part, str):
            (message,) = self.render(part)
            part = Text(message)
        message_id: str = await self.channel.send(target, part, key or f"key{next(self._keys)}", self.request)
        return message_id
