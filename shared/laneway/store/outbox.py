"""A conversation's outbox: parcels in order, sent under a lease, with a mark before each request."""

import asyncio
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from laneway.clock import now_ms
from laneway.codec import encode
from laneway.envelope import Record, Target
from laneway.events import SendTrace
from laneway.outgoing import Part
from laneway.store.client import Store
from laneway.store.jobs import Lease
from laneway.store.keys import FORMAT


class Label(Record, frozen=True):
    """A parcel's header: the line that scripts read."""

    v: int
    id: str
    """The same in every try, and at most 25 characters: platforms take it as an idempotency key."""
    session: str
    run: str
    at: int
    holds: bool = False
    """It is part of a reply. The session's next turn waits for it, and a stop purges it."""
    receipt: str | None = None
    last: bool = False
    """Its delivery closes the receipt."""


class Contents(Record, frozen=True):
    target: Target
    part: Part


class Parcel(Struct, frozen=True):
    label: Label
    target: Target
    part: Part

    def stored(self) -> bytes:
        return b"%b\n%b" % (encode(self.label), encode(Contents(self.target, self.part)))


class Progress(Struct, omit_defaults=True, rename="camel"):
    """How far the first parcel has come. It outlives the worker that wrote it."""

    sending: bool = False
    """The mark. Found by another worker, it means that a request's outcome is unknown."""
    harmless: bool | None = None
    """Whether the marked request can be repeated without showing twice. `None`: it was the parcel's first."""
    unknown: int = 0
    doubted_at: int = 0
    """When an idempotent request first had an unknown outcome. Platforms forget the key after a while."""
    tries: int = 0
    parks: int = 0
    plain: bool = False
    stood: int = 0
    steps: dict[str, str] = {}


class Pace(Struct, frozen=True):
    """The buckets that a request to one chat draws on."""

    cooldowns: tuple[str, ...]
    rates: tuple[tuple[str, int, int], ...]
    tag: str = ""
    """Tells the request from another of its conversation that may be under way."""


class NewerFormat(Exception):
    """A newer Laneway wrote this record, so it is left for a newer worker."""


_label = msgspec.json.Decoder(Label)
_contents = msgspec.json.Decoder(Contents)
_progress = msgspec.json.Decoder(Progress)

Cooldown = tuple[str, int]


def pack(
    parts: Sequence[Part],
    target: Target,
    *,
    session: str,
    run: str,
    key: str = "",
    first: int = 0,
    holds: bool = False,
    receipt: str | None = None,
) -> list[Parcel]:
    """Numbers a run's parts from `first`. Their ids start with `key`, or else with `run`."""
    at, last = now_ms(), first + len(parts) - 1
    return [
        Parcel(
            Label(
                FORMAT, f"{key or run}{number:x}", session, run, at, holds, receipt, bool(receipt) and number == last
            ),
            target,
            part,
        )
        for number, part in enumerate(parts, first)
    ]


def unpack(stored: bytes) -> Parcel:
    head, _, body = stored.partition(b"\n")
    label = _label.decode(head)
    if label.v > FORMAT:
        raise NewerFormat
    contents = _contents.decode(body)
    return Parcel(label, contents.target, contents.part)


class Outbox:
    """The steps of a delivery. Each raises `LeaseLost` once another worker has the outbox."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def open(self, lease: Lease) -> tuple[Parcel, Progress] | None:
        """The first parcel, or `None` if the outbox is empty and its job is removed."""
        return _next(await self._store.run_fenced("open_outbox", {"conversation": lease.subject, "token": lease.token}))

    async def mark(self, lease: Lease, parcel: Parcel, progress: Progress, *, pace: Pace) -> int | Literal["purged"]:
        """Sets the mark and returns 0, or returns the milliseconds to wait."""
        pacing = {"pace": pace, "stood": progress.stood, "yields": parcel.label.receipt is not None}
        marked = encode(msgspec.structs.replace(progress, sending=True, stood=0))
        reply = await self._store.run_fenced("mark_send", _step(lease, parcel) | pacing, marked)
        if reply == b"purged":
            return "purged"
        progress.stood = reply[1] if reply[0] else 0
        return int(reply[0])

    async def defer(
        self,
        lease: Lease,
        parcel: Parcel,
        progress: Progress,
        *,
        outcome: str,
        trace: SendTrace,
        cooldown: Cooldown | None = None,
        park_ms: int | None = None,
        duplicate: bool = False,
    ) -> None:
        progress.tries += 1  # makes this record differ from the last, so that a repeated call counts once
        arguments = _step(lease, parcel) | {
            "session": parcel.label.session,
            "outcome": outcome,
            "trace": encode(trace).decode(),
            "cooldown": cooldown or False,
            "parkMs": False if park_ms is None else park_ms,
            "duplicate": duplicate and parcel.target.channel,
        }
        await self._store.run_fenced("defer_send", arguments, encode(progress))

    async def finish(
        self, lease: Lease, parcel: Parcel, *, trace: SendTrace, was_parked: bool, cooldown: Cooldown | None, dead: bool
    ) -> tuple[Parcel, Progress] | None:
        """Returns what `open` would."""
        arguments = _step(lease, parcel) | {
            "channel": parcel.target.channel,
            "trace": encode(trace).decode(),
            "messageId": trace.message_id,
            "dead": dead and trace.detail,
            "cooldown": cooldown or False,
            "wasParked": was_parked,
        }
        return _next(await self._store.run_fenced("finish_send", arguments))

    async def has_spare(self, turn: Lease, *, conversation: str, pace: Pace, preview: bool) -> bool:
        """Whether a running turn may show typing or a preview now. Raises `StoreUnavailable` rather than wait."""
        arguments = {"session": turn.subject, "token": turn.token, "conversation": conversation, "preview": preview}
        return bool(await self._store.run("spare_send", {**arguments, "pace": pace}) == 1)

    def restamp(self, conversation: str, pace: Pace, *, ago_ms: int) -> None:
        """Says when a charged request counts from, without waiting. If Redis is away, its charge stands."""
        reply = self._store.run("restamp", {"conversation": conversation, "pace": pace, "agoMs": ago_ms})
        asyncio.ensure_future(reply).add_done_callback(asyncio.Future.exception)

    async def cool_down(self, cooldown: Cooldown) -> None:
        await self._store.run("cool_down", {"bucket": cooldown[0], "ms": cooldown[1]})


def _step(lease: Lease, parcel: Parcel) -> dict[str, Any]:
    return {"conversation": lease.subject, "token": lease.token, "parcel": parcel.label.id}


def _next(reply: Any) -> tuple[Parcel, Progress] | None:
    return None if reply == b"done" else (unpack(reply[0]), _progress.decode(reply[1]))
