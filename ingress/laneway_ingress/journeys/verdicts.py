"""Why a message did or did not get its reply, and what to do about it."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from laneway.clock import duration
from laneway.envelope import WEBCHAT
from laneway.events import ArrivalTrace, SendTrace, TurnTrace
from laneway.protocol.operations_fleet import FleetStatus
from laneway.protocol.operations_messages import JourneyStatus
from laneway.store.sessions import SessionInfo
from laneway.store.traces import ECHOES, Trace


class Verdict(NamedTuple):
    status: JourneyStatus
    summary: str
    fix: str = ""


class Present(NamedTuple):
    """How things stand now."""

    fleet: FleetStatus
    session: SessionInfo
    pairing_code: str
    lane_setting: str
    """The key to raise when the session's lane is full."""


_RETRY = "Mend the cause, then run `laneway dead-letters retry --all --session {session}`."
_PAUSED = Verdict("ignored", "The session was paused, so it was only recorded.", "`laneway sessions resume {session}`")
_NO_WORKER = Verdict("waiting", "It waits, and no worker is alive.", "Start one with `laneway worker`.")
_CAP = "Raise messages.queue.cap, or set messages.queue.drop to `summarize`."

_ARRIVALS = {
    "refused:bot": Verdict("refused", "The sender is a bot, and bots start no run."),
    "refused:direct_chats_disabled": Verdict("refused", "Direct chats are disabled.", "Change {path}.dmPolicy."),
    "refused:not_in_allowlist": Verdict(
        "refused", "The sender is not in allowFrom.", 'Add "{sender}" to {path}.allowFrom.'
    ),
    "refused:groups_disabled": Verdict(
        "refused", "This group is disabled.", "Change {path}.groupPolicy, or the group's entry in {path}.groups."
    ),
    "refused:group_not_listed": Verdict("refused", "This group is not allowed.", 'Add "{chat}" to {path}.groups.'),
    "refused:not_in_group_allowlist": Verdict(
        "refused",
        "The sender may not start a run in this group.",
        'Add "{sender}" to the group\'s allowFrom or, if it has none, to {path}.groupAllowFrom.',
    ),
    "pairing_full": Verdict(
        "refused",
        "The sender is a stranger and got no pairing code, since three others were pending.",
        'Approve or revoke those (`laneway pairing list`), or add "{sender}" to {path}.allowFrom.',
    ),
    "history": Verdict(
        "ignored",
        "It did not mention the bot, so it was only kept as group history.",
        'Mention the bot, or set requireMention to false for "{chat}" in {path}.groups.',
    ),
    "recorded": _PAUSED,
    "too_long": Verdict("refused", "It was too long, and the sender was told so.", "Raise limits.messageChars."),
    **dict.fromkeys(
        ["too_fast", "rate_limited"],
        Verdict("refused", "The sender wrote too many messages in one minute.", "Raise limits.senderPerMinute."),
    ),
    "duplicate": Verdict("ignored", "It had come before. The trace of that first time is no longer kept."),
    "edited": Verdict("ignored", "It is an edit. The trace of the message itself is no longer kept."),
    "edit_ignored": Verdict("ignored", "It is an edit of an earlier message, and edits start no run."),
}
_DROPS = {
    "new": Verdict("ignored", "It was dropped, since the session's queue was full.", _CAP),
    "old": Verdict("ignored", "It was dropped from the session's full queue, to make room for a later one.", _CAP),
    "summarize": Verdict("ignored", "It was dropped, since too much had overflowed.", "Raise messages.queue.cap."),
    "interrupt": Verdict("ignored", "A later message replaced it.", "Choose another queue mode than `interrupt`."),
    "stop": Verdict("ignored", "It was dropped when the session was stopped."),
}
_TURNS = {
    "silent": Verdict("ignored", "The agent chose to stay silent.", "See what its prompt says of the silent token."),
    "empty": Verdict("failed", "The agent said nothing.", "Check the handler, or the model with `laneway doctor`."),
    "error": Verdict(
        "failed", "The agent failed: {error}", "See the log of worker {worker}, and run `laneway doctor`."
    ),
    "timeout": Verdict("failed", "The run took too long.", "Raise agents.defaults.timeoutSeconds."),
    "too_long": Verdict("failed", "The reply grew too long, and was cut off.", "Raise limits.replyChars."),
    "aborted": Verdict("ignored", "The run was stopped, or interrupted by a later message."),
    "paused": _PAUSED,
    "budget": Verdict("refused", "A daily token budget is spent.", "Raise the agent's budget, or wait for 00:00 UTC."),
    "crashed": Verdict("failed", "The turn killed its process and is a dead letter: {error}", _RETRY),
}


def judge(message: ArrivalTrace, records: Sequence[Trace], present: Present) -> Verdict:
    """`records` are those of the message and its runs, oldest first."""
    account = "" if message.account == "default" else f".accounts.{message.account}"
    facts = {
        "path": f"channels.{message.channel}{account}",
        "channel": message.channel,
        "sender": message.sender,
        "chat": message.chat,
        "session": shlex.quote(present.session.key),
        "code": present.pairing_code,
    }
    status, summary, fix = _template(message, records, present, facts)
    return Verdict(status, summary.format_map(facts), fix.format_map(facts))


def _template(message: ArrivalTrace, records: Sequence[Trace], present: Present, facts: dict[str, str]) -> Verdict:
    """Text that others wrote goes into `facts`, never into the template."""
    arrivals = [record.outcome for record in records if record.kind == "received"]
    outcome = next((each for each in reversed(arrivals) if each not in ECHOES), arrivals[0] if arrivals else "queued")
    if outcome in ("pairing", "pairing_pending"):
        if not present.pairing_code:
            return Verdict(
                "refused", "The sender was a stranger then, and has no pending code now.", "Let them write again."
            )
        summary = "The sender is a stranger, whose pairing code is pending."
        return Verdict("refused", summary, "`laneway pairing approve {channel} {code}`")
    if outcome in _ARRIVALS:
        return _ARRIVALS[outcome]
    answered = Verdict("answered", "It was delivered." if outcome == "notification" else "It got its reply.")
    if outcome.startswith("command:") or outcome == "notification":
        return _sending(message, records, present, facts) or answered

    # What counts is the last that happened to the message itself.
    last = next((r for r in reversed(records) if r.ids and r.kind in ("turn", "dropped", "dead_letter")), None)
    if last is None or last.outcome == "retried":
        return _waiting(message, present, facts)
    if last.kind == "dropped":
        return _DROPS.get(last.outcome, _DROPS["stop"])
    if not isinstance(last.data, TurnTrace):
        return Verdict("failed", "The turn killed its process, and an operator dropped its dead letter.")
    facts |= {"error": last.data.error, "worker": last.data.worker}
    own = [record for record in records if record.run == last.run]
    return _TURNS.get(last.outcome) or _sending(message, own, present, facts) or answered


def _sending(
    message: ArrivalTrace, records: Sequence[Trace], present: Present, facts: dict[str, str]
) -> Verdict | None:
    """What keeps the reply from the person, if anything does."""
    latest = {
        record.data.parcel: record
        for record in records
        if record.kind in ("send", "dead_letter") and not isinstance(record.data, ArrivalTrace | TurnTrace)
    }
    troubled = next((record for record in latest.values() if record.outcome != "delivered"), None)
    if troubled is None and (latest or message.channel == WEBCHAT):
        return None
    outcome, data = (troubled.outcome, troubled.data) if troubled else ("", None)
    facts["detail"] = data.detail if isinstance(data, SendTrace) else ""
    if outcome == "dead":
        return Verdict("failed", "The reply is a dead letter: {detail}", _RETRY)
    if outcome == "failed":
        return Verdict("failed", "The platform accepted the reply, but could not deliver it: {detail}")
    if outcome in ("dropped", "purged"):
        why = "an operator dropped its dead letter" if outcome == "dropped" else "the session was stopped"
        return Verdict("failed" if outcome == "dropped" else "ignored", f"The reply was not sent whole: {why}.")
    if not present.fleet.workers:
        return _NO_WORKER._replace(summary="The reply is in the outbox, and no worker is alive.")
    if troubled and outcome == "parked" and isinstance(data, SendTrace):
        left = duration(max(0, troubled.at + data.wait_ms - present.fleet.ts))
        fix = "It goes out by itself once the platform takes it. `laneway doctor` checks the credentials."
        return Verdict("waiting", f"The reply is parked, with its next try in {left}: {{detail}}", fix)
    if facts["detail"]:
        return Verdict("waiting", "The reply is being tried again: {detail}")
    return Verdict("waiting", "The reply is in the outbox, behind earlier messages or a rate limit.")


def _waiting(message: ArrivalTrace, present: Present, facts: dict[str, str]) -> Verdict:
    session, fleet = present.session, present.fleet
    if not session.id:
        return Verdict("ignored", "Its session was deleted before it was answered.")
    if not fleet.workers:
        return _NO_WORKER
    if session.phase == "running":
        own = session.turn == message.id
        return Verdict("waiting", "The agent is working on it." if own else "It is in the running turn, or behind it.")
    if session.phase == "delivering":
        return Verdict("waiting", "It waits until the reply before it is delivered.", "`laneway trace {session}`")
    if session.phase == "idle":
        return Verdict("waiting", "It waits a moment for more messages (debounce).")
    facts["lane"] = session.lane
    waited = f"It has waited {duration(fleet.ts - session.queued_at)}"
    if lane := next((lane for lane in fleet.lanes if lane.name == session.lane and lane.waiting), None):
        summary = f"{waited} for lane {{lane}}: {lane.running} of {lane.size} slots taken, {lane.waiting} waiting."
        facts["setting"] = present.lane_setting if lane.running >= lane.size else "agents.defaults.maxConcurrent"
        return Verdict("waiting", summary, "Raise {setting}.")
    return Verdict("waiting", f"{waited} for a worker to take it.", "Start more workers, or raise worker.maxJobs.")
