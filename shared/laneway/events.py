"""What a worker tells the clients that watch a run, and what a run's trace holds."""

from typing import Literal

from laneway.envelope import Record
from laneway.transcript import Usage

Outcome = Literal["ok", "silent", "empty", "error", "timeout", "too_long", "aborted", "paused", "budget", "crashed"]


class RunEvent(Record, frozen=True, kw_only=True):
    """Published only while someone is subscribed. Each run ends with one `end`, after its result is stored."""

    kind: Literal["start", "text", "reasoning", "tool", "typing", "end"]
    session: str
    runs: tuple[str, ...]
    """For each message of the turn, its caller's id if it came by API, else Laneway's."""
    seq: int
    ts: int
    text: str = ""
    """`text`, `reasoning` and `end`: all of it so far. After a failure, `end` holds the notice."""
    delta: str = ""
    tool: str = ""
    call_id: str = ""
    phase: str = ""
    """`tool`: start, end or error. `typing`: start or stop."""
    outcome: Outcome | None = None
    usage: tuple[Usage, ...] = ()


class ArrivalTrace(Record, frozen=True):
    """The data of a `received` record."""

    id: str
    channel: str
    account: str
    chat: str
    sender: str
    message_id: str
    thread: str = ""
    username: str = ""


class ToolTrace(Record, frozen=True):
    name: str
    phase: str
    at_ms: int
    """Since the turn began."""


class TurnTrace(Record, frozen=True, kw_only=True):
    """The data of a `turn` record, which is written when the turn ends."""

    run: str
    ids: tuple[str, ...]
    worker: str
    lane: str
    queued_ms: int
    ran_ms: int
    first_token_ms: int | None = None
    steered: tuple[str, ...] = ()
    tools: tuple[ToolTrace, ...] = ()
    error: str = ""


class SendTrace(Record, frozen=True, kw_only=True):
    """The data of a `send` record: one for each attempt. `run` is the turn's id, or that of the message answered."""

    run: str
    parcel: str
    cut: str = ""
    message_id: str = ""
    detail: str = ""
    wait_ms: int = 0
    paced_ms: int = 0
