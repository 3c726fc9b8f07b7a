"""What the fleet does by the clock, once however many workers run."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import get_args

from laneway.clock import now_ms
from laneway.config.agents import AgentEntry
from laneway.config.durations import duration_ms
from laneway.envelope import WEBCHAT, ChatKind, Envelope, Inbound, Sender, Target, digest
from laneway.quota import poll_quotas
from laneway.store.inbox import Inbox
from laneway.store.sessions import likeliest
from laneway.store.usage import save_quota
from laneway_workers.runtime import Runtime

_SWEEP_MS = 10_000
_QUOTA_MS = 60_000


def periodic_work(runtime: Runtime) -> Iterator[tuple[str, int, Callable[[], Awaitable[None]]]]:
    """Each is a name, a period in milliseconds and the work."""
    config = runtime.config
    yield "sweep", _SWEEP_MS, partial(runtime.jobs.sweep, trace_ms=duration_ms(config.traces.keep))
    yield "quotas", _QUOTA_MS, partial(_refresh_quotas, runtime)
    for agent in runtime.settings.agents.values():
        if every_ms := duration_ms(agent.heartbeat.every):
            yield f"heartbeat-{agent.id}", every_ms, partial(_heartbeat, runtime, agent, every_ms)


async def _refresh_quotas(runtime: Runtime) -> None:
    for quota in await poll_quotas(runtime.settings, runtime.http):
        await save_quota(runtime.store, quota)


async def _heartbeat(runtime: Runtime, agent: AgentEntry, every_ms: int) -> None:
    beat, at = agent.heartbeat, now_ms()
    run, chat = digest(agent.id, "heartbeat", str(round(at / every_ms))), str(beat.to)

    def addressed(target: Target, sender: str, session: str = "") -> Envelope:
        message = Inbound(target, run, Sender(sender), beat.prompt, at)
        return Envelope(run, session or runtime.router.session_key(agent.id, message), agent.id, message, "heartbeat")

    if beat.target in ("none", WEBCHAT):
        own = f"agent:{agent.id}:heartbeat"
        envelope = addressed(Target.webchat(own), "heartbeat", own)
    else:
        guesses = [addressed(Target(beat.target, beat.account_id, chat, kind), chat) for kind in get_args(ChatKind)]
        envelope = await likeliest(runtime.store, guesses)
    address = runtime.router.address(agent.id, envelope.session, envelope.message, run)
    await Inbox(runtime.store).heartbeat(address=address, envelope=envelope)
