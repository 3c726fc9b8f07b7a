"""A message's trace records as a timeline."""

from collections.abc import Iterator, Sequence

from laneway.clock import duration
from laneway.events import SendTrace, TurnTrace
from laneway.protocol.operations_messages import JourneyStep
from laneway.store.traces import Trace

_TEXTS = {
    ("received", "queued"): "Received and queued",
    ("received", "debounced"): "Received, and held for more from its sender",
    ("received", "duplicate"): "Received again, and known as a duplicate",
    ("received", "edited"): "Edited while it waited",
    ("received", "edit_ignored"): "Edited, which starts no run",
    ("received", "pairing"): "Received from a stranger, who is sent a pairing code",
    ("received", "history"): "Kept as group history",
    ("received", "recorded"): "Recorded in the paused session",
    ("received", "notification"): "Accepted for sending",
    ("overflowed", "whole"): "Moved past the queue's cap, with its text whole",
    ("overflowed", "shortened"): "Moved past the queue's cap, and shortened",
    ("takeover", "interrupted"): "Its worker went silent, and another took the turn over",
    ("send", "delivered"): "Delivered",
    ("send", "retry"): "Not accepted, to be tried again",
    ("send", "unknown"): "Sent without a response, so it may arrive twice",
    ("send", "plain"): "Its markup was refused, so it goes as plain text",
    ("send", "paced"): "Held back by a rate limit",
    ("send", "parked"): "Parked",
    ("send", "dead"): "Given up as a dead letter",
    ("send", "purged"): "Taken out of the outbox",
    ("send", "failed"): "The platform reports that it did not arrive",
    ("dead_letter", "retried"): "An operator retried the dead letter",
    ("dead_letter", "dropped"): "An operator dropped the dead letter",
}


def steps_of(message: str, records: Sequence[Trace]) -> list[JourneyStep]:
    return sorted((step for record in records for step in _steps(message, record)), key=lambda step: step.at)


def _steps(message: str, record: Trace) -> Iterator[JourneyStep]:
    data = record.data
    text = _TEXTS.get((record.kind, record.outcome)) or f"{record.kind.capitalize()}: {record.outcome}"
    if isinstance(data, TurnTrace):
        yield from _run_steps(message, data, began=record.at - data.ran_ms)
        text = f"The turn ended after {duration(data.ran_ms)}: {record.outcome}" + f" ({data.error})" * bool(data.error)
    elif isinstance(data, SendTrace):
        facts = [
            data.detail,
            data.message_id and f"message {data.message_id}",
            data.cut and f"cut: {data.cut}",
            data.paced_ms and f"paced for {duration(data.paced_ms)}",
            data.wait_ms and f"waits {duration(data.wait_ms)}",
        ]
        if known := [str(fact) for fact in facts if fact]:
            text += f" ({'; '.join(known)})"
    yield JourneyStep(record.at, record.kind, record.outcome, text)


def _run_steps(message: str, turn: TurnTrace, began: int) -> Iterator[JourneyStep]:
    if message in turn.steered:
        text = f"The turn that it was steered into started on {turn.worker}"
    else:
        others = len(turn.ids) - 1
        text = f"Started on {turn.worker}, queued for {duration(turn.queued_ms)} in lane {turn.lane}"
        text += f", together with {others} more" * bool(others)
    yield JourneyStep(began, "started", turn.lane, text)
    if turn.first_token_ms is not None:
        yield JourneyStep(began + turn.first_token_ms, "first_token", "", "First token")
    for tool in turn.tools:
        yield JourneyStep(began + tool.at_ms, "tool", tool.phase, f"Tool {tool.name}: {tool.phase}")
