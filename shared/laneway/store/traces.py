"""Finds records in the stream of traces. It has no index, so every search is a scan in short pages."""

import contextlib
from collections.abc import AsyncGenerator, Collection

import msgspec
from msgspec import Struct

from laneway.codec import encode
from laneway.envelope import Record
from laneway.events import ArrivalTrace, SendTrace, TurnTrace
from laneway.store.client import Store

ECHOES = frozenset({"duplicate", "edited", "edit_ignored"})
"""Outcomes of a message that had come before."""


class Mention(Record, frozen=True):
    """The data of `dropped`, `overflowed`, `takeover` and `dead_letter` records: what they are about."""

    ids: tuple[str, ...] = ()
    run: str = ""
    parcel: str = ""


Data = ArrivalTrace | TurnTrace | SendTrace | Mention


class Trace(Struct, frozen=True):
    id: str
    kind: str
    session: str
    outcome: str
    data: Data

    @property
    def at(self) -> int:
        return int(self.id.partition("-")[0])

    @property
    def ids(self) -> tuple[str, ...]:
        """The messages that it names."""
        data = self.data
        if isinstance(data, TurnTrace):
            return data.ids + data.steered
        return (data.id,) if isinstance(data, ArrivalTrace) else data.ids if isinstance(data, Mention) else ()

    @property
    def run(self) -> str:
        return "" if isinstance(self.data, ArrivalTrace) else self.data.run


_TYPES: dict[bytes, type[Data]] = {b"received": ArrivalTrace, b"turn": TurnTrace, b"send": SendTrace}


def quoted(value: str) -> str:
    """The needle that finds a whole string in JSON."""
    return encode(value).decode()


async def scan(
    store: Store,
    needles: Collection[str],
    *,
    sessions: Collection[str] = (),
    in_keys: Collection[str] = (),
    newest: str = "+",
    oldest: str = "-",
    fold: bool = False,
) -> AsyncGenerator[Trace]:
    """The records of these sessions, and those with a needle in their data or their session's key, newest first."""
    arguments = {"needles": list(needles), "sessions": dict.fromkeys(sessions, True), "oldest": oldest, "fold": fold}
    while newest:
        last, *found = await store.run("scan_traces", {**arguments, "inKeys": list(in_keys), "newest": newest})
        newest = f"({last.decode()}" if last else ""
        for record, kind, session, outcome, data in found:
            decoded = msgspec.json.decode(data, type=_TYPES.get(kind, Mention))
            yield Trace(record.decode(), kind.decode(), session.decode(), outcome.decode(), decoded)


async def find_arrivals(store: Store, query: str, limit: int) -> list[Trace]:
    """The `received` records of the latest messages that the query names, newest first."""
    channel, _, rest = query.partition(":")
    channel, value = (
        (channel, rest) if rest and channel in store.settings.plugins.channel_ids_with_webchat else ("", query)
    )
    handle = value.removeprefix("@").lower()
    needles = {quoted(value), quoted(handle)} if query else {'{"id":'}
    found: dict[str, Trace] = {}
    records = scan(store, needles, sessions=[query], fold=handle != handle.upper())
    async with contextlib.aclosing(records):
        async for record in records:
            data = record.data
            if isinstance(data, SendTrace) and data.message_id == value != "":  # the id of a message that we sent
                record = await _arrival_of(store, record) or record
                named = True
            elif isinstance(data, ArrivalTrace):
                own = (data.id, data.sender, data.chat, data.thread, data.message_id, data.channel, data.account)
                named = not query or record.session == query or value in own or handle == data.username.lower() != ""
            if isinstance(arrival := record.data, ArrivalTrace) and named and channel in ("", arrival.channel):
                found[arrival.id] = record
                begun = record.outcome not in ECHOES
                if (begun and arrival.id == value) or sum(
                    each.outcome not in ECHOES for each in found.values()
                ) >= limit:
                    break
    return list(found.values())[:limit]


async def _arrival_of(store: Store, send: Trace) -> Trace | None:
    records = scan(store, [f'{{"id":{quoted(send.run)}'], newest=send.id)
    async with contextlib.aclosing(records):
        async for record in records:
            if record.outcome not in ECHOES:
                return record
    return None


async def read_journeys(store: Store, arrivals: Collection[Trace]) -> list[list[Trace]]:
    """For each arrival, all the records about its message and about the runs that answered it, oldest first."""
    if not arrivals:
        return []
    oldest = str(min(arrival.at for arrival in arrivals))
    ids = {arrival.ids[0] for arrival in arrivals}
    records = [record async for record in scan(store, [quoted(each) for each in ids], oldest=oldest)]
    # A run has the id of its first message, which need not be one of these.
    if runs := {record.run for record in records} - ids - {""}:
        records = [record async for record in scan(store, [quoted(each) for each in ids | runs], oldest=oldest)]
    records.reverse()
    journeys = []
    for arrival in arrivals:
        message = arrival.ids[0]
        runs = {message} | {record.run for record in records if message in record.ids} - {""}
        journeys.append(
            [record for record in records if message in record.ids or (record.run in runs and not record.ids)]
        )
    return journeys
