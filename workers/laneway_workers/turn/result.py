"""From how a turn ended to all that is stored: transcript, notice, parcels, receipts and a sub-agent's report."""

from msgspec.structs import replace

from laneway.clock import now_ms
from laneway.codec import encode
from laneway.config.messages import Notices
from laneway.envelope import Envelope, Inbound, digest
from laneway.events import Outcome, TurnTrace
from laneway.outgoing import Delete, Part
from laneway.reply import notice_parts
from laneway.store.turns import Begun, Result
from laneway.transcript import Message
from laneway_workers.delivery.line import Line
from laneway_workers.runtime import Runtime
from laneway_workers.turn.journal import Journal
from laneway_workers.turn.run import Ending
from laneway_workers.turn.spending import Allowance, tally

_NOTICES = {
    "error": "failed",
    "empty": "empty",
    "timeout": "timeout",
    "too_long": "reply_too_long",
    "crashed": "crashed",
    "budget": "budget",
}
_STATUS = {"ok": "ok", "silent": "ok", "timeout": "timeout", "aborted": "aborted", "paused": "paused"}
_STOPPED = "(stopped before an answer)"


def notice_for(outcome: Outcome, notices: Notices) -> str:
    return getattr(notices, _NOTICES[outcome]) if outcome in _NOTICES else ""


def build_result(
    runtime: Runtime,
    begun: Begun,
    journal: Journal,
    ending: Ending,
    *,
    inputs: list[Message],
    line: Line | None,
    allowance: Allowance | None,
    ran_ms: int,
) -> Result:
    session, outcome = begun.session, ending.outcome
    envelopes = journal.envelopes()
    last = envelopes[len(inputs) - 1]
    notice = notice_for(outcome, runtime.config.messages.notices)
    unasked = last.kind == "heartbeat" and outcome != "ok"
    quiet = unasked or (outcome == "budget" and allowance is not None and allowance.was_told)

    parts: list[Part] = list(ending.parts)
    if outcome == "aborted":
        parts = [Delete(preview) for preview in journal.previews]
    elif notice and not quiet:
        parts += notice_parts(runtime.style(last.agent, line), notice)
    messages = [] if unasked else _transcript(runtime, inputs, journal, ending, "" if quiet else notice, session.turn)
    usage, totals = tally(journal.usage)
    queued_ms = begun.now_ms - session.queued_at
    result = Result(
        outcome=outcome,
        trace=TurnTrace(
            run=session.turn,
            ids=tuple([envelope.id for envelope in envelopes[: len(inputs)]]),
            steered=tuple([envelope.id for envelope in envelopes[len(inputs) :]]),
            worker=runtime.name,
            lane=session.lane,
            queued_ms=queued_ms,
            ran_ms=ran_ms,
            first_token_ms=ending.first_token_ms,
            tools=tuple(ending.tools),
            error=ending.error,
        ),
        conversation=last.message.target.conversation,
        messages=messages,
        parcels=journal.pack(parts, holds=outcome != "aborted"),
        state=ending.state,
        usage=usage,
        totals=totals,
        budget=allowance.charge(journal.usage, told=outcome == "budget" and not quiet) if allowance else None,
        pause=ending.pause,
    )
    if receipts := [envelope.id for envelope in envelopes if envelope.receipt]:
        result.receipts = receipts
        result.receipt = {
            "status": _STATUS.get(outcome, "error"),
            "text": shown_text(ending, notice),
            "startedAt": begun.now_ms,
        }
        result.receipt |= {"error": notice} if notice else {}
        result.receipt |= {"usage": encode(journal.usage).decode()} if journal.usage else {}
    if last.parent:
        result.announce = _announce(runtime, last, session.turn, ending)
    return result


def shown_text(ending: Ending, notice: str) -> str:
    """What a client that gets no parcels is shown."""
    return f"{ending.text}\n\n{notice}" if ending.outcome == "too_long" else notice or ending.text


def _transcript(
    runtime: Runtime, inputs: list[Message], journal: Journal, ending: Ending, notice: str, run: str
) -> list[Message]:
    """Every turn ends with an assistant's message. Without one, the next turn would answer this one's input again."""
    steps, text = list(journal.messages), ending.text[len(journal.said) :]
    while steps and steps[-1].partial:
        text = steps.pop().text + text
    if ending.outcome == "paused" or (ending.outcome == "budget" and not notice):
        return [*inputs, *steps]
    stand_in = (
        runtime.config.messages.silent_token
        if ending.outcome == "silent"
        else _STOPPED
        if ending.outcome == "aborted"
        else ""
    )
    text = "\n\n".join(filter(None, (text.strip(), notice))) or stand_in or "(sent a file)" * (not steps)
    skipped = sum(len(step.usage) for step in steps)
    answer = Message(
        role="assistant",
        text=text,
        timestamp_ms=now_ms(),
        run=run,
        usage=tuple(journal.usage[skipped:]),
        partial=ending.outcome not in ("ok", "silent"),
    )
    return [*inputs, *steps, answer]


def _announce(runtime: Runtime, envelope: Envelope, run: str, ending: Ending) -> tuple[Envelope, str]:
    parent = envelope.parent
    assert parent is not None
    name = " ".join(parent.label.split()) or envelope.session
    head = (
        f"[Sub-agent {name} finished]"
        if ending.outcome in ("ok", "silent")
        else f"[Sub-agent {name} ended early: {ending.outcome}]"
    )
    report = digest(run, "announce")
    text = f"{head}\n{ending.text}"[: runtime.config.limits.message_chars]
    inbound = Inbound(parent.target, report, parent.sender, text, now_ms())
    announce = replace(
        envelope,
        id=report,
        session=parent.session,
        agent=parent.agent,
        message=inbound,
        kind="announce",
        parent=parent.parent,
    )
    lane = (
        "subagent" if parent.parent else runtime.settings.agents.get(parent.agent, runtime.settings.default_agent).lane
    )
    return announce, lane
