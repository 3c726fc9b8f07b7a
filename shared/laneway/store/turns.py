"""The steps of a turn. Each checks the lease's token, and raises `LeaseLost` once another worker has the session."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from laneway.codec import encode
from laneway.envelope import Envelope, Record
from laneway.events import Outcome, TurnTrace
from laneway.routing import Address
from laneway.store.client import Store
from laneway.store.inbox import item_head
from laneway.store.jobs import Lease
from laneway.store.outbox import NewerFormat, Pace, Parcel
from laneway.store.sessions import SessionInfo
from laneway.transcript import Message, Usage


class Step(Record, frozen=True, kw_only=True):
    """A checkpoint. Each holds only what is new since the one before."""

    messages: tuple[Message, ...] = ()
    items: int = 0
    """How many items the turn had taken in when it stored these messages."""
    said: str = ""
    """Visible text up to these messages."""
    usage: tuple[Usage, ...] = ()
    delivered: str = ""
    """Visible text that went into the outbox."""
    parcels: int = 0
    files: tuple[str, ...] = ()
    previews: tuple[str, ...] | None = None
    """All the previews that stand, if that changed."""
    preview_sending: bool = False
    """The mark before a preview is created."""
    state: bytes | None = None
    """The agent's state, if these messages found it changed."""


class _Start(Record, frozen=True):
    session: SessionInfo
    now: int
    watched: bool
    lane_depth: int | None = None


class Begun(Struct, frozen=True):
    session: SessionInfo
    now_ms: int
    watched: bool
    lane_depth: int | None
    """Set if the session had to wait for its lane."""
    items: list[list[Envelope]]
    history: list[Message]
    steps: dict[int, Step]
    context: list[Envelope]
    state: bytes


class Result(Struct, kw_only=True):
    """All that a turn leaves behind."""

    outcome: Outcome
    trace: TurnTrace
    conversation: str
    messages: Sequence[Message]
    parcels: Sequence[Parcel] = ()
    state: bytes = b""
    """Empty if it did not change."""
    usage: Mapping[str, int] = {}
    """Added to the session's counts."""
    totals: Mapping[str, int] = {}
    """Added to the fleet's."""
    budget: tuple[str, Mapping[str, int]] | None = None
    """A UTC day, and what to add to it."""
    receipts: Sequence[str] = ()
    receipt: Mapping[str, str | int] = {}
    pause: bool = False
    announce: tuple[Envelope, str] | None = None
    """A sub-agent's result for its parent, with the parent's lane."""


_start = msgspec.json.Decoder(_Start, strict=False)
_envelope = msgspec.json.Decoder(Envelope)
_history = msgspec.json.Decoder(list[Message])
_step = msgspec.json.Decoder(Step)


def envelopes_of(item: bytes) -> list[Envelope]:
    return [_envelope.decode(line) for line in item.split(b"\n")[1:]]


class Turns:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def begin(self, lease: Lease) -> Begun | None:
        """`None` if nothing waits any more; the job is then removed."""
        reply = await self._store.run_fenced("begin_turn", _held(lease))
        if reply == b"empty":
            return None
        if reply == b"newer":
            raise NewerFormat
        head, items, history, journal, context, state = reply
        start = _start.decode(head)
        return Begun(
            start.session,
            start.now,
            start.watched,
            start.lane_depth,
            [envelopes_of(item) for item in items],
            _history.decode(b"[%b]" % b",".join(history[::-1])),
            {int(journal[at]): _step.decode(journal[at + 1]) for at in range(0, len(journal), 2)},
            [_envelope.decode(envelope) for envelope in context],
            state,
        )

    async def checkpoint(
        self,
        lease: Lease,
        *,
        index: int,
        step: Step,
        conversation: str,
        parcels: Sequence[Parcel] = (),
        duplicate: str = "",
    ) -> bool:
        """False if the turn was aborted, and its parcels were refused. `duplicate` is a channel to count one for."""
        arguments = _held(lease) | {"index": index, "conversation": conversation, "duplicate": duplicate or False}
        reply = await self._store.run_fenced("checkpoint", arguments, encode(step), *[p.stored() for p in parcels])
        return bool(reply == b"ok")

    async def take_steering(self, lease: Lease, *, known: int) -> list[list[Envelope]]:
        return [
            envelopes_of(item)
            for item in await self._store.run_fenced("take_steering", _held(lease) | {"known": known})
        ]

    async def spawn(self, lease: Lease, *, address: Address, envelope: Envelope, most: int) -> str:
        arguments = _held(lease) | {"address": address, "head": item_head(envelope, "subagent"), "most": most}
        return str((await self._store.run_fenced("spawn", arguments, encode(envelope))).decode())

    async def commit(
        self, lease: Lease, result: Result, *, send_token: str, pace: Pace | None
    ) -> Literal["done", "send", "marked", "aborted"]:
        """With `send` the outbox is leased to `send_token`. Given a `pace`, its first parcel may also be `marked`."""
        announce, parcels = result.announce, result.parcels
        arguments = {
            "session": lease.subject,
            "token": lease.token,
            "outcome": result.outcome,
            "knowsAbort": result.outcome == "aborted",
            "messages": len(result.messages),
            "holds": bool(parcels) and parcels[0].label.holds,
            "conversation": result.conversation,
            "sendToken": send_token,
            "pace": pace or False,
            "trace": encode(result.trace).decode(),
            "usage": result.usage,
            "totals": result.totals,
            "budget": {"day": result.budget[0], "add": result.budget[1]} if result.budget else False,
            "receipts": result.receipts,
            "receipt": result.receipt,
            "pause": result.pause,
            "dead": result.outcome == "crashed" and result.trace.error,
            "announce": item_head(*announce) if announce else False,
        }
        reply: bytes = await self._store.run_fenced(
            "commit_turn",
            arguments,
            result.state,
            encode(announce[0]) if announce else b"",
            *[message.stored() for message in result.messages],
            *[parcel.stored() for parcel in parcels],
        )
        return _COMMITTED[reply]


_COMMITTED: dict[bytes, Literal["done", "send", "marked", "aborted"]] = {
    b"done": "done",
    b"send": "send",
    b"marked": "marked",
    b"aborted": "aborted",
}


def _held(lease: Lease) -> dict[str, Any]:
    return {"session": lease.subject, "token": lease.token}
