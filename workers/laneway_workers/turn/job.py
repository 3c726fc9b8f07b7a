"""The turn job: begin, decide whether and where the agent runs, commit, and send the reply in place."""

import time
from collections.abc import Awaitable, Callable

from arq import Retry

from laneway.config.agents import AgentEntry
from laneway.envelope import WEBCHAT, Envelope
from laneway.errors import LeaseLost, StoreUnavailable
from laneway.log import describe, get_logger
from laneway.outgoing import Delete
from laneway.store.jobs import Lease
from laneway.store.outbox import Parcel
from laneway.store.turns import Begun
from laneway_workers import metrics
from laneway_workers.delivery.line import Line
from laneway_workers.engine import run_leased
from laneway_workers.runtime import Runtime
from laneway_workers.turn.audience import Audience
from laneway_workers.turn.journal import Journal, as_message
from laneway_workers.turn.result import build_result, notice_for, shown_text
from laneway_workers.turn.run import Ending, Run
from laneway_workers.turn.spending import Allowance

log = get_logger()

Isolate = Callable[[Lease], Awaitable[str | None]]
"""Runs the turn in a subprocess. Returns how that died, if the turn killed it."""

_SUSPECT_AFTER = 2  # interruptions
_SLOW_QUEUE_MS = 2000
_ROLLOUT_MS = 120_000  # how long another worker may take to bring an agent or account that this one lacks


class TurnJob:
    def __init__(self, runtime: Runtime, isolate: Isolate | None) -> None:
        """Without `isolate`, this is the subprocess."""
        self._runtime, self._isolate = runtime, isolate
        self._queued_seconds = {lane: metrics.QUEUED_SECONDS.labels(lane) for lane in runtime.settings.lanes}

    async def __call__(self, lease: Lease) -> None:
        runtime = self._runtime
        begun = await runtime.turns.begin(lease)
        if begun is None:
            return
        death = None
        if self._isolate and begun.session.interrupted >= _SUSPECT_AFTER and not begun.session.abort:
            death = await self._isolate(lease)
            if death is None or (begun := await runtime.turns.begin(lease)) is None:
                return
            death = f"The turn killed its process ({death})."
        else:
            self._note_wait(begun)
        try:
            sending = await self._take_turn(lease, begun, death)
        except (Retry, LeaseLost, StoreUnavailable):
            raise
        except Exception as error:
            # It is put back once. Without an end to that it would hold its slot, and call the model, for ever.
            if not begun.session.interrupted or (begun := await runtime.turns.begin(lease)) is None:
                raise
            sending = await self._take_turn(lease, begun, f"The turn could not be finished ({describe(error)}).")
        del begun  # a slow send need not keep the history in memory
        if sending:
            delivery, marked = sending
            runtime.leases.hold(delivery)
            try:
                # A subprocess sends nothing: it may be about to die.
                work = runtime.deliveries.run(delivery, marked) if self._isolate else runtime.jobs.release(delivery)
                await run_leased(runtime.jobs, delivery, work)
            finally:
                runtime.leases.let_go(delivery)

    async def _take_turn(self, lease: Lease, begun: Begun, death: str | None) -> tuple[Lease, Parcel | None] | None:
        """Returns the outbox's lease if this worker got it, and the first parcel if that is marked."""
        runtime, session, began = self._runtime, begun.session, time.monotonic()
        envelopes = [envelope for item in begun.items[: session.turn_items] for envelope in item]
        last = envelopes[-1]
        target = last.message.target
        agent, line = (
            runtime.settings.agents.get(last.agent),
            runtime.deliveries.lines.get((target.channel, target.account)),
        )
        journal = Journal(runtime.turns, lease, begun, target)
        inputs = [as_message(envelope, session.turn) for envelope in envelopes]
        if journal.preview_unknown:
            await journal.settle_preview(journal.previews, unknown=True)
        allowance = Allowance(agent, last, begun.now_ms) if agent and Allowance.applies(agent) else None
        if allowance:
            await allowance.look_up(runtime.store)

        audience = None
        if ending := self._without_agent(begun, last, agent, line, allowance, death):
            ending.parts = [Delete(preview) for preview in journal.previews]
            ending.text = max(journal.said, journal.delivered, key=len)
        else:
            assert agent is not None
            run = Run(runtime, lease, begun, journal, agent=agent, line=line, envelopes=envelopes)
            ending, audience = await run.execute(inputs), run.audience
            if ending is None:
                raise Retry

        ran_ms = round((time.monotonic() - began) * 1000)
        while True:
            result = build_result(
                runtime, begun, journal, ending, inputs=inputs, line=line, allowance=allowance, ran_ms=ran_ms
            )
            first = result.parcels[0] if result.parcels else None
            at_once = line and first and self._isolate and not first.part.delay_ms and lease.interruption is None
            delivery = Lease("delivery", "delivery", result.conversation, f"{lease.token}d", time.monotonic())
            pace = line.pace_of(first) if line and first and at_once else None
            committed = await runtime.turns.commit(lease, result, send_token=delivery.token, pace=pace)
            if committed != "aborted":
                break
            ending.outcome, ending.state, ending.pause = "aborted", b"", False

        self._report(begun, journal, ending, audience, ran_ms)
        return None if committed == "done" else (delivery, first if committed == "marked" else None)

    def _without_agent(
        self,
        begun: Begun,
        envelope: Envelope,
        agent: AgentEntry | None,
        line: Line | None,
        allowance: Allowance | None,
        death: str | None,
    ) -> Ending | None:
        session, target = begun.session, envelope.message.target
        if session.abort:
            return Ending("aborted")
        if death:
            return Ending("crashed", error=death)
        if session.paused and not begun.steps:
            return Ending("paused")
        if agent is None or (line is None and target.channel != WEBCHAT):
            if begun.now_ms - session.queued_at < _ROLLOUT_MS:
                raise Retry(defer=2)
            missing = f"account {target.channel}/{target.account}" if agent else f"agent {envelope.agent}"
            return Ending("crashed", error=f"The workers' config has no {missing}.")
        return Ending("budget") if allowance and allowance.spent and not begun.steps else None

    def _note_wait(self, begun: Begun) -> None:
        session = begun.session
        waited_ms = begun.now_ms - session.queued_at
        if histogram := self._queued_seconds.get(session.lane):
            histogram.observe(waited_ms / 1000)
        if waited_ms > _SLOW_QUEUE_MS and not session.interrupted:
            setting = self._runtime.settings.lane_setting(session.lane)
            advice = "add workers, or raise worker.maxJobs" if begun.lane_depth is None else f"raise {setting}"
            log.warning(
                f"queued for {waited_ms} ms",
                lane=session.lane,
                depth=begun.lane_depth or 0,
                advice=advice,
                session=session.key,
                run=session.turn,
            )

    def _report(self, begun: Begun, journal: Journal, ending: Ending, audience: Audience | None, ran_ms: int) -> None:
        session = begun.session
        metrics.RUNS[ending.outcome].inc()
        metrics.REPLY_SECONDS.observe((begun.now_ms - session.queued_at + ran_ms) / 1000)
        if ending.first_token_ms is not None:
            metrics.FIRST_TOKEN_SECONDS.observe(ending.first_token_ms / 1000)
        messages = journal.message_ids()
        if ending.outcome in ("crashed", "timeout", "too_long", "empty"):
            log.warning(
                "a turn ended with a notice",
                outcome=ending.outcome,
                error=ending.error,
                session=session.key,
                run=session.turn,
                messages=messages,
            )
        else:
            log.debug("a turn ended", outcome=ending.outcome, session=session.key, run=session.turn, messages=messages)
        if audience is None and begun.watched:
            audience = Audience(self._runtime.store, session=session.key, runs=(), text=str)
        if audience:
            audience.runs = journal.run_ids()
            text = shown_text(ending, notice_for(ending.outcome, self._runtime.config.messages.notices))
            audience.publish("end", text=text, outcome=ending.outcome, usage=tuple(journal.usage))
