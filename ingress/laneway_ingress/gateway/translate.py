"""A worker's events as clients know them. Each is encoded once, however many clients get it."""

from typing import Literal

import msgspec

from laneway.codec import encode
from laneway.events import RunEvent
from laneway.protocol.base import Event, R
from laneway.protocol.runs import (
    AGENT_EVENT,
    CHAT_EVENT,
    TYPING_EVENT,
    AgentEvent,
    AgentEventData,
    CallUsage,
    ChatEvent,
    ChatMessage,
    TextContent,
    TypingEvent,
)
from laneway.store.runs import Receipt
from laneway.transcript import Usage

_STATES: dict[str, Literal["final", "aborted"]] = {
    "ok": "final",
    "silent": "final",
    "paused": "final",
    "aborted": "aborted",
}
_usage = msgspec.json.Decoder(tuple[CallUsage, ...])


def unnumbered(event: Event[R], payload: R) -> bytes:
    """An event's frame up to its `seq`, which each connection adds."""
    return b'{"type":"event","event":"%b","payload":%b' % (event.name.encode(), encode(payload))


def usage_of(source: tuple[Usage, ...] | Receipt) -> tuple[CallUsage, ...]:
    return _usage.decode(source.usage if isinstance(source, Receipt) else encode(source))


def frames_of(event: RunEvent) -> list[bytes]:
    """A turn that answers several messages streams under the id of the first, and ends under each."""
    run, session, kind = event.runs[0], event.session, event.kind

    def step(stream: Literal["lifecycle", "assistant", "thinking", "tool"], data: AgentEventData) -> bytes:
        return unnumbered(AGENT_EVENT, AgentEvent(run, session, event.seq, stream, event.ts, data))

    if kind == "text":
        delta = ChatEvent(run, session, event.seq, "delta", _message(event.text, event.ts))
        return [step("assistant", AgentEventData(text=event.text, delta=event.delta)), unnumbered(CHAT_EVENT, delta)]
    if kind == "start":
        return [step("lifecycle", AgentEventData("start"))]
    if kind == "typing":
        return [unnumbered(TYPING_EVENT, TypingEvent(run, session, event.ts, event.phase == "start"))]
    if kind == "reasoning":
        return [step("thinking", AgentEventData(text=event.text, delta=event.delta))]
    if kind == "tool":
        return [step("tool", AgentEventData(event.phase, name=event.tool, tool_call_id=event.call_id))]
    last = _last(run, session, event.seq, event.outcome or "ok", event.text, event.ts, usage_of(event.usage))
    merged = [msgspec.structs.replace(last, run_id=other, merged_into=run, usage=()) for other in event.runs[1:]]
    ended = step("lifecycle", AgentEventData("error" if last.state == "error" else "end"))
    return [ended, *(unnumbered(CHAT_EVENT, each) for each in (last, *merged))]


def last_frame_of(receipt: Receipt) -> bytes:
    """For a run whose end no worker announced."""
    at = receipt.ended_at or receipt.accepted_at
    last = _last(receipt.run, receipt.session, 0, receipt.status, receipt.text, at, usage_of(receipt))
    if receipt.started_at is None and receipt.error:
        last.stop_reason = receipt.error
    return unnumbered(CHAT_EVENT, last)


def _message(text: str, at: int) -> ChatMessage | None:
    return ChatMessage("assistant", [TextContent(text)], at) if text else None


def _last(
    run: str, session: str, seq: int, outcome: str, text: str, at: int, usage: tuple[CallUsage, ...]
) -> ChatEvent:
    if state := _STATES.get(outcome):
        reason = None if outcome == "ok" else outcome
        return ChatEvent(run, session, seq, state, _message(text, at), stop_reason=reason, usage=usage)
    return ChatEvent(run, session, seq, "error", error_message=text, error_kind=outcome, usage=usage)
