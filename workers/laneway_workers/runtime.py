"""What the jobs of one worker process share."""

import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import cache
from typing import Any

from laneway.config.settings import Settings
from laneway.envelope import WEBCHAT
from laneway.errors import StoreUnavailable
from laneway.http import Http
from laneway.monitor import Pulse, background, process_name
from laneway.prompt import Prompter
from laneway.quota import Quota
from laneway.reply import ReplyStyle, reply_style
from laneway.routing import Router
from laneway.store.client import Store
from laneway.store.jobs import Jobs
from laneway.store.outbox import Outbox
from laneway.store.turns import Turns
from laneway.store.usage import save_quota
from laneway.tasks import detach
from laneway_workers.agents import Agents
from laneway_workers.delivery.job import Deliveries
from laneway_workers.delivery.line import Line
from laneway_workers.leases import Leases
from laneway_workers.watchdog import watch_loop


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.config = settings, settings.config
        self.name = process_name()
        self.http, self.store = Http(), Store(settings)
        self.jobs, self.turns, self.outbox = Jobs(self.store), Turns(self.store), Outbox(self.store)
        self.leases = Leases(self.jobs, worker=self.name, lease_ms=self.config.worker.lease_ms)
        self.deliveries = Deliveries(settings, self.http, self.outbox, self.leases)
        self.agents = Agents(settings, self.http, self._on_quota)
        self.router = Router(settings)
        labels = {channel: account.plugin.label for (channel, _), account in settings.accounts.items()}
        labels[WEBCHAT] = "WebChat"
        self.prompters = {
            agent.id: Prompter(agent, lambda channel: labels.get(channel, channel), settings.plugins.envelope_format)
            for agent in settings.agents.values()
        }
        self.style = cache(self._style)
        self.unwatched: dict[str, Callable[[], None]] = {}
        """By session, the running turns that publish nothing, and how to make them."""
        self.on_wake: Callable[[], None] = lambda: None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        listener, pulse = self.store.listener(), Pulse()
        await listener.subscribe(self.store.keys.signals, self._on_signal)
        await self.agents.start()
        try:
            with watch_loop(pulse, max(agent.timeout_seconds for agent in self.settings.agents.values())):
                async with background(listener.run(), self.leases.run(), pulse.run()):
                    yield
        finally:
            await self.agents.stop()
            await self.leases.sign_off()
            await self.http.close()
            await self.store.close()

    def errand(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs something that nobody waits for, and that may be lost with Redis."""

        async def run() -> None:
            with contextlib.suppress(StoreUnavailable):
                await work

        detach(run())

    def _style(self, agent_id: str, line: Line | None) -> ReplyStyle:
        agent = self.settings.agents.get(agent_id, self.settings.default_agent)
        return reply_style(self.settings, agent, line.account if line else None)

    def _on_quota(self, quota: Quota) -> None:
        self.errand(save_quota(self.store, quota))

    def _on_signal(self, signal: bytes) -> None:
        kind, _, subject = signal.decode().partition(" ")
        if kind == "wake":
            self.on_wake()
        elif kind == "abort":
            self.leases.interrupt(subject, "abort")
        elif kind == "watch":
            for session in list(self.unwatched) if subject == "*" else [subject]:
                if watch := self.unwatched.pop(session, None):
                    watch()
