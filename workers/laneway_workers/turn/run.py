"""Runs the agent of one turn, in a task of its own, until it ends, fails, times out or is interrupted."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import structlog

from laneway.agent import File, Reasoning, TextEnd, ToolStep, Turn
from laneway.config.agents import AgentEntry
from laneway.envelope import Envelope
from laneway.errors import LanewayError, LeaseLost
from laneway.events import Outcome, ToolTrace
from laneway.log import describe, get_logger
from laneway.outgoing import Part
from laneway.reply import Reply, ReplyTooLong, Typist, typing_rule
from laneway.store.jobs import Lease
from laneway.store.turns import Begun
from laneway.transcript import Message, Usage
from laneway_workers.delivery.line import Line
from laneway_workers.runtime import Runtime
from laneway_workers.turn import spending
from laneway_workers.turn.audience import Audience
from laneway_workers.turn.host import Host, run_options
from laneway_workers.turn.journal import Journal
from laneway_workers.turn.outlet import TurnOutlet

log = get_logger()

_CANCEL_WAIT_S = 1.0
_HAND_OVER_WAIT_S = 10.5  # for a preview in flight, which times out after 10 s and would else be left behind
_MAX_TOOL_TRACES = 60
_YIELD_EVERY_S = 0.02


@dataclass(slots=True)
class Ending:
    """How a turn ended, and what it has to say."""

    outcome: Outcome
    parts: Sequence[Part] = ()
    text: str = ""
    """All the visible text."""
    error: str = ""
    state: bytes = b""
    pause: bool = False
    first_token_ms: int | None = None
    tools: Sequence[ToolTrace] = ()


def _check_fields(event: ToolStep | File) -> None:
    """Nothing checks a struct as it is made, and what cannot be read back would block its outbox or trace."""
    try:
        msgspec.convert(msgspec.structs.asdict(event), type(event), builtin_types=[bytes])
    except msgspec.ValidationError as error:
        raise LanewayError(f"The agent yielded a {type(event).__name__} with a wrong field: {error}") from None


class Run:
    audience: Audience | None = None
    _first_token_at: float | None = None

    def __init__(
        self,
        runtime: Runtime,
        lease: Lease,
        begun: Begun,
        journal: Journal,
        *,
        agent: AgentEntry,
        line: Line | None,
        envelopes: list[Envelope],
    ) -> None:
        self._runtime, self._lease, self._begun, self._journal = runtime, lease, begun, journal
        self._agent, self._line = agent, line
        session, envelope = begun.session, envelopes[-1]
        message = envelope.message
        self._options = run_options(session, envelopes)
        self._tools: list[ToolTrace] = []
        self._began = time.monotonic()
        self._outlet = TurnOutlet(runtime, lease, journal, line, message)
        journal.resume()
        self._reply = Reply(
            runtime.style(agent.id, line),
            self._outlet,
            reply_to=message.message_id if envelope.kind == "message" and not envelope.receipt else "",
            batched=len(envelopes) > 1,
            heartbeat=envelope.kind == "heartbeat",
            reasoning=self._options.reasoning or agent.reasoning_default,
            prefix_values=self._prefix_values,
            said=journal.said,
            delivered=len(journal.delivered),
            previews=journal.previews,
            files=journal.files,
        )
        self._host = Host(runtime, lease, journal, agent=agent, line=line, envelope=envelope, text=self._text)
        typing = line.typing if line else None
        self._typing_mode, interval_s = typing_rule(
            runtime.settings,
            agent,
            direct_or_mentioned=message.target.kind == "direct" or any(each.message.mentioned for each in envelopes),
            kind=envelope.kind,
            session_mode=session.typing_mode,
            session_interval_s=session.typing_interval_seconds,
            lasts_ms=typing.typing_lasts_ms if typing else 10_000,
        )
        self._typist = Typist(mode=self._typing_mode, interval_s=interval_s, show=self._show_typing)
        if self._typing_mode in ("message", "thinking"):
            self._reply.on_text, self._reply.on_reasoning = self._on_text, self._on_reasoning

    def watch(self) -> None:
        runs = self._journal.run_ids()
        self.audience = Audience(self._runtime.store, session=self._lease.subject, runs=runs, text=self._text)
        self._reply.on_text, self._reply.on_reasoning = self._on_text, self._on_reasoning
        self.audience.publish("start")
        if self._first_token_at is not None:
            self.audience.text_grew()

    async def execute(self, inputs: list[Message]) -> Ending | None:
        """`None` if the worker is draining and the turn must be handed over. Raises `LeaseLost`."""
        lease, unwatched, watch = self._lease, self._runtime.unwatched, self.watch
        if self._begun.watched:
            watch()
        else:
            unwatched[lease.subject] = watch
        try:
            outcome, error = await self._supervise(inputs)
        finally:
            self._host.closed = self._outlet.ended = True
            self._typist.stop()
            self._reply.on_text = self._reply.on_reasoning = None
            if unwatched.get(lease.subject) is watch:
                del unwatched[lease.subject]
            if self.audience:
                self.audience.close()
        if lease.interruption == "lost":
            self._reply.cancel()
            raise LeaseLost("another worker has taken this turn over")
        if outcome is None and lease.interruption == "drain":
            await self._reply.abandon(_HAND_OVER_WAIT_S)  # its previews stay, for the next worker
            return None
        ending = await self._conclude(outcome or "aborted", error)
        if self.audience and ending.outcome != "aborted":
            self.audience.flush()  # only now is the text final
        if self._typist.shown and not ending.parts and ending.outcome in ("silent", "aborted"):
            self._runtime.errand(self._outlet.clear_typing())
        # These call back into the run. Left to the cycle collector, every turn's history would stay for seconds.
        del self._reply, self._host, self._typist
        return ending

    async def _supervise(self, inputs: list[Message]) -> tuple[Outcome | None, str]:
        """No outcome means that the lease was interrupted."""
        loop, lease = asyncio.get_running_loop(), self._lease
        ended: asyncio.Future[tuple[Outcome | None, str]] = loop.create_future()

        def end(outcome: Outcome | None = None, error: str = "") -> None:
            if not ended.done():
                ended.set_result((outcome, error))

        async def drive() -> None:
            messages = self._journal.message_ids()
            structlog.contextvars.bind_contextvars(
                run=self._begun.session.turn, session=lease.subject, messages=messages
            )
            try:
                await self._consume(self._host.turn(self._begun, inputs, self._options))
                end("ok")
            except ReplyTooLong as error:
                end("too_long", str(error))
            except LeaseLost:
                lease.interrupt("lost")
            except BaseException as error:  # an agent may even raise CancelledError or SystemExit of its own
                if not ended.done():
                    log.error("the agent failed", error=error, exc_info=not isinstance(error, LanewayError))
                    end("error", describe(error))

        if lease.interruption:
            return None, ""
        timeout_s = self._options.timeout_ms / 1000 if self._options.timeout_ms else self._agent.timeout_seconds
        self._typist.started()
        task = loop.create_task(drive())
        timer = loop.call_later(timeout_s, end, "timeout", f"no answer within {timeout_s:g} s (timeoutSeconds)")
        lease.on_interrupt = end
        try:
            return await ended
        finally:
            lease.on_interrupt = None
            timer.cancel()
            if not task.done():
                self._host.closed = self._outlet.ended = True
                self._typist.stop()
                task.cancel()
                if (await asyncio.wait([task], timeout=_CANCEL_WAIT_S))[1]:
                    log.warning(
                        "the agent ignores its cancellation", agent=self._agent.id, run=self._begun.session.turn
                    )

    async def _consume(self, turn: Turn) -> None:
        events, feed, host = self._runtime.agents.get(self._agent.id)(turn), self._reply.feed, self._host
        count, yielded_at = 0, self._began
        try:
            async for event in events:
                if host.closed:
                    return
                if isinstance(event, str):
                    if self._first_token_at is None:
                        self._first_token_at = time.monotonic()
                    feed(event)
                else:
                    self._on_event(event)
                count += 1
                if count % 256 == 0 and time.monotonic() - yielded_at > _YIELD_EVERY_S:
                    await asyncio.sleep(0)  # an agent that yields without ever awaiting would hold the loop
                    yielded_at = time.monotonic()
        finally:
            host.follow(turn)
            if close := getattr(events, "aclose", None):
                await close()

    def _on_event(self, event: object) -> None:
        if isinstance(event, Usage):
            self._host.count(event)
            return
        if not isinstance(event, Reasoning | ToolStep | File | TextEnd):
            raise LanewayError(f"The agent yielded a {type(event).__name__}. It may yield text and Laneway's events.")
        if isinstance(event, ToolStep | File):
            _check_fields(event)
        self._reply.feed(event)
        if isinstance(event, ToolStep):
            self._typist.tool()
            if len(self._tools) < _MAX_TOOL_TRACES:
                self._tools.append(
                    ToolTrace(ascii(event.name)[1:-1][:80], event.phase, self._since_ms(time.monotonic()))
                )
            if self.audience:
                self.audience.tool(event)

    async def _conclude(self, outcome: Outcome, error: str) -> Ending:
        reply, host = self._reply, self._host
        ending = Ending(outcome, error=error, tools=self._tools)
        if self._first_token_at is not None:
            ending.first_token_ms = self._since_ms(self._first_token_at)
        if outcome in ("ok", "too_long"):
            try:
                state = host.state()
                ending.parts = await reply.finish(
                    spending.footer(self._begun.session.usage_footer, self._journal.usage)
                )
            except LeaseLost:
                raise
            except Exception as failure:  # a state that is not JSON, or a plugin's renderer
                ending.outcome, ending.error = "error", describe(failure)
                log.error(
                    "the reply could not be made",
                    session=self._lease.subject,
                    run=self._begun.session.turn,
                    exc_info=not isinstance(failure, LanewayError),
                    error=failure,
                )
            else:
                ending.state, ending.pause = b"" if state == self._begun.state else state, host.paused
                if outcome == "ok":
                    ending.outcome = "silent" if reply.silent else "empty" if reply.empty else "ok"
        if ending.outcome in ("error", "timeout", "aborted"):
            ending.parts = await reply.abandon()
        ending.text = reply.text
        return ending

    def _text(self) -> str:
        return self._reply.text

    def _since_ms(self, moment: float) -> int:
        return round((moment - self._began) * 1000)

    def _on_text(self, _delta: str) -> None:
        self._typist.text()
        if self.audience:
            self.audience.text_grew()
        else:  # typing has had its signal, and deltas are cheaper to filter together
            self._reply.on_text = self._reply.on_reasoning = None

    def _on_reasoning(self, delta: str) -> None:
        self._typist.reasoning()
        if self.audience:
            self.audience.reasoning(delta)

    async def _show_typing(self) -> None:
        if self.audience:
            self.audience.typing(True)
        if self._line and self._line.typing:
            await self._outlet.show_typing()

    def _prefix_values(self) -> dict[str, str]:
        usage = self._journal.usage
        answered = f"{usage[-1].provider}/{usage[-1].model}" if usage and usage[-1].model else None
        ref = answered or self._options.model or self._runtime.settings.catalog.default_for(self._agent) or ""
        provider, _, model = ref.partition("/")
        thinking = self._options.thinking or self._agent.thinking_default or "off"
        return {"model": model, "modelFull": ref, "provider": provider, "thinkingLevel": thinking}
