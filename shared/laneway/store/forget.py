"""Deletes all that Redis holds of one person, and nothing of anyone else.

It first learns what is theirs, then deletes in the order in which a message moves: queues, transcripts, outboxes, dead
letters, traces. So whatever a worker moves on meanwhile is met again further down.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable
from urllib.parse import unquote

import msgspec

from laneway.codec import encode
from laneway.envelope import Envelope, digest
from laneway.errors import LanewayError
from laneway.events import ArrivalTrace, SendTrace
from laneway.store import dead_letters, directory, pairing, traces
from laneway.store.client import Store
from laneway.store.keys import FORMAT
from laneway.store.person import Person, is_main
from laneway.transcript import Message

_BATCH = 500
_PAGE = 100

_envelope = msgspec.json.Decoder(Envelope)
_entry = msgspec.json.Decoder(Message)


class Forgetting:
    def __init__(self, store: Store, channel: str, peer: str) -> None:
        self._store, self._keys = store, store.keys
        self.person = Person(channel, peer, store.config.session.identity_links)
        self.removed: Counter[str] = Counter()
        self._read: set[str] = set()
        """The sessions that were read, since they might hold something of theirs."""
        self._heard: set[str] = set()
        """The sessions to which they wrote."""
        self._subagents: dict[str, tuple[str, str]] = {}
        """The parent of each, and the run that started it."""

    async def run(self) -> None:
        began_ms = int((await self._store.call("TIME"))[0]) * 1000
        await self._learn()
        await self._clear_sessions(self._read)
        # A turn that was running may have started a sub-agent before it was stopped, or had one report back.
        active = await self._store.call("ZRANGEBYSCORE", self._keys.sessions, began_ms, "+inf")
        await self._learn_sessions({key.decode() for key in active} - self._read)
        await self._clear_sessions(self._heard)
        await self._clear_outboxes()
        await self._clear_dead_letters()
        await self._clear_keys()
        await self._clear_traces()

    async def _learn(self) -> None:
        person = self.person
        names = await self._scan("session", "pending", "pairing")
        known: set[str] = set()
        while known != (known := person.needles):  # a phone number leads to an id, an id to a chat
            for account in names["pairing"]:
                channel = account.partition(":")[0]
                for sender, request in (await pairing.pending(self._store, account)).items():
                    if (channel, sender) in person.identities:
                        person.direct_chats.add((channel, request.chat))
            async for record in traces.scan(self._store, [traces.quoted(needle) for needle in known]):
                if isinstance(record.data, ArrivalTrace) and person.learn_arrival(record.session, record.data):
                    self._heard.add(record.session)
            await self._learn_sessions((names["session"] | names["pending"]) - self._read)
        if shared := [key for key in self._heard if not person.owns(key)]:
            async for record in traces.scan(self._store, (), sessions=shared):
                if isinstance(sent := record.data, SendTrace) and sent.message_id and sent.run in person.messages:
                    person.quotable.add((person.messages[sent.run], sent.message_id))

    async def _learn_sessions(self, sessions: Iterable[str]) -> None:
        person, left = self.person, list(sessions)
        needles = list(person.key_needles | {traces.quoted(needle)[1:-1] for needle in person.needles})
        while batch := left[-_BATCH:][::-1]:
            sifted = await self._store.run("sift_sessions", {"sessions": batch, "needles": needles})
            del left[-len(sifted) :]
            for key, (may, parent, run) in zip(batch, sifted, strict=False):
                if parent:
                    self._subagents[key] = parent.decode(), run.decode()
                elif may:
                    await self._learn_session(key)
        while started := [key for key, (parent, run) in self._subagents.items() if self._started(key, parent, run)]:
            for key in started:
                person.sessions.add(key)
                person.runs.add(digest(key.rpartition(":")[2], "announce"))
                await self._learn_session(key)

    def _started(self, key: str, parent: str, run: str) -> bool:
        return key not in self.person.sessions and (self.person.owns(parent) or run in self.person.runs)

    async def _learn_session(self, key: str) -> None:
        person = self.person
        self._read.add(key)
        row = await directory.read_row(self._store, key)
        if row and row.info.v > FORMAT:
            raise LanewayError(f"A newer Laneway has written {key}. Use that version to forget someone.")
        writers = {person.learn_envelope(_envelope.decode(line)) for line in await self._queued(key)}
        if row and any(person.learn_envelope(_envelope.decode(line)) for line in await self._queued(key, turn=True)):
            person.runs.add(row.info.turn)
        for transcript in [*row.past, row.info.id] if row else ():
            async for _, page in self._pages(transcript):
                for entry in map(_entry.decode, page):
                    if entry.sender:
                        writers.add(person.learn_entry(entry))
                    elif key in person.sessions:  # a sub-agent reports to its parent after each run
                        person.runs.add(digest(entry.run, "announce"))
        person.runs.discard("")
        if True in writers:
            self._heard.add(key)
        if writers == {True} and row and row.info.kind == "direct" and not is_main(key):
            person.sessions.add(key)

    async def _queued(self, key: str, *, turn: bool = False) -> list[bytes]:
        """The session's envelopes, or those of its turn. They are read in the order in which they move."""
        keys, call = self._keys, self._store.call
        lists = [keys.taken] if turn else [keys.inbox, keys.taken, keys.pending, keys.context]
        buffered = [] if turn else [call("HVALS", keys.buffer + key)]
        found = await asyncio.gather(*buffered, *(call("LRANGE", start + key, 0, -1) for start in lists))
        lines = (line for records in found for record in records for line in record.split(b"\n"))
        return [line for line in lines if b',"message":{' in line]  # which no item's header has

    async def _pages(self, transcript: str) -> AsyncIterator[tuple[int, list[bytes]]]:
        """From the end, so that no entry is skipped when earlier ones are trimmed or later ones removed."""
        key = self._keys.transcript + transcript
        for end in range(await self._store.call("LLEN", key), 0, -_PAGE):
            start = max(0, end - _PAGE)
            yield start, await self._store.call("LRANGE", key, start, end - 1)

    async def _clear_sessions(self, shared: Collection[str]) -> None:
        for key in filter(self.person.owns, self._read):
            self.removed["sessions"] += await directory.delete_session(self._store, key)
        for key in shared:
            if not self.person.owns(key):
                await self._clear_shared(key)

    async def _clear_shared(self, key: str) -> None:
        person, heard = self.person, key in self._heard
        row = await directory.read_row(self._store, key)
        transcripts = [*row.past, row.info.id] if row else []
        chats = {f"{channel}:{chat}": True for channel, chat in person.direct_chats}
        while True:  # until nothing is left: a worker may store a state between its reading and its writing
            edits = [each for line in await self._queued(key) for each in self._envelope_edit(line)]
            for transcript in transcripts if heard else ():
                if stored := await self._store.call("GET", self._keys.state + transcript):
                    state = msgspec.json.decode(stored)
                    edits += () if (clean := person.scrub(state)) == state else (stored, encode(clean))
            arguments = {"session": key, "transcripts": transcripts, "chats": chats}
            self.removed["messages"] += await self._store.run("forget_queued", arguments, *edits)
            if not edits:
                break
        for transcript in transcripts:
            while not await self._clear_transcript(transcript, heard):
                pass

    def _envelope_edit(self, line: bytes) -> tuple[bytes, ...]:
        """The line and what replaces it, or nothing."""
        envelope = _envelope.decode(line)
        self.person.learn_envelope(envelope)
        clean = self.person.envelope_without(envelope)
        return () if clean is envelope else (line, encode(clean) if clean else b"")

    async def _clear_transcript(self, transcript: str, heard: bool) -> bool:
        """False if it was trimmed meanwhile, so that some entries were no longer in their places."""
        whole = True
        async for start, page in self._pages(transcript):
            indexes: list[int] = []
            edits: list[bytes] = []
            for index, stored in enumerate(page, start):
                entry = _entry.decode(stored)
                if (clean := self.person.entry_without(entry, heard=heard)) != entry:
                    indexes.append(index)
                    edits += stored, encode(clean) if clean else b""
            if indexes:
                done = await self._store.run("forget_entries", {"transcript": transcript, "indexes": indexes}, *edits)
                self.removed["messages"] += done
                whole = whole and done == len(indexes)
        return whole

    async def _clear_outboxes(self) -> None:
        person, start = self.person, f"{self._keys.job_id}delivery:"
        # By their jobs, since the job of an empty outbox names the chat too.
        for job in [each async for each in self._cursor("ZSCAN", self._keys.queue + "delivery")][::2]:
            conversation = job.removeprefix(start)
            target = dead_letters.target_of(conversation)
            if (own := person.is_own_chat(target)) or (target.channel, target.chat) in person.chats:
                arguments = {"conversation": conversation, "runs": not own and dict.fromkeys(person.runs, True)}
                self.removed["unsent"] += await self._store.run("forget_parcels", arguments)

    async def _clear_dead_letters(self) -> None:
        person = self.person
        async for letter in dead_letters.newest_first(self._store):
            theirs = person.owns(letter.session) or person.is_own_chat(letter.target)
            if letter.kind == "send":
                theirs = theirs or letter.parcel().label.run in person.runs
            elif letter.kind == "turn" and not theirs:
                rest = [item for item in map(self._item_without, letter.items()) if item]
                theirs = rest != letter.items()
                if theirs and rest:
                    await dead_letters.rebury(self._store, letter, rest)
            if theirs:
                self.removed["deadLetters"] += await self._store.call("XDEL", self._keys.dead, letter.id)

    def _item_without(self, item: bytes) -> bytes:
        head, *lines = item.split(b"\n")
        kept = [new for line in lines if (new := (self._envelope_edit(line) or [line])[-1])]
        return b"\n".join([head, *kept]) if kept else b""

    async def _clear_keys(self) -> None:
        person, keys, call = self.person, self._keys, self._store.call
        names = await self._scan("receipt", "rate", "ticket", "cooldown", "sender", "pairing", "paired", "budget")
        for account in names["pairing"] | names["paired"]:
            for channel, sender in person.identities:
                if channel == account.partition(":")[0]:
                    self.removed["pairings"] += await pairing.revoke(self._store, account, sender)
        doomed = [keys.sender + name for name in names["sender"] if _place(name, 2) in person.identities]
        for kind in ("rate", "ticket", "cooldown"):
            doomed += [getattr(keys, kind) + name for name in names[kind] if _place(name) in person.direct_chats]
        receipts = list(names["receipt"])
        for batch in (receipts[at : at + _BATCH] for at in range(0, len(receipts), _BATCH)):
            sessions = await asyncio.gather(*(call("HGET", keys.receipt + name, "session") for name in batch))
            for name, session in zip(batch, sessions, strict=True):
                if name in person.runs or (session and person.owns(session.decode())):
                    doomed.append(keys.receipt + name)
        for key in doomed:
            self.removed["keys"] += await call("DEL", key)
        for name in names["rate"]:  # a bot's own bucket names the conversations that drew on it
            for request in await call("ZRANGE", keys.rate + name, 0, -1):
                if _place(request.decode()) in person.direct_chats:
                    await call("ZREM", keys.rate + name, request)
        for day in names["budget"]:
            for field in [each async for each in self._cursor("HSCAN", keys.budget + day)][::2]:
                if tuple(map(unquote, field.split(":")[2:])) in person.identities:
                    self.removed["keys"] += await call("HDEL", keys.budget + day, field)

    async def _clear_traces(self) -> None:
        person = self.person
        needles, sessions = [traces.quoted(needle) for needle in person.needles], self._heard | person.sessions
        doomed = [
            record.id
            async for record in traces.scan(self._store, needles, sessions=sessions, in_keys=person.key_needles)
            if person.owns(record.session)
            or (isinstance(record.data, ArrivalTrace) and person.learn_arrival(record.session, record.data))
            or not person.runs.isdisjoint((record.run, *record.ids))
        ]
        for at in range(0, len(doomed), _BATCH):
            self.removed["traces"] += await self._store.call("XDEL", self._keys.traces, *doomed[at : at + _BATCH])

    async def _scan(self, *kinds: str) -> dict[str, set[str]]:
        """For each kind of key, the names under it."""
        prefix = self._store.config.redis.prefix
        names: dict[str, set[str]] = {kind: set() for kind in kinds}
        async for key in self._cursor("SCAN", match=f"{prefix}*"):
            kind, _, name = key.removeprefix(prefix).partition(":")
            if kind in names:
                names[kind].add(name)
        return names

    async def _cursor(self, *command: str, match: str = "*") -> AsyncIterator[str]:
        cursor = b"0"
        while True:
            cursor, found = await self._store.call(*command, cursor, "MATCH", match, "COUNT", 2 * _BATCH)
            for each in found:
                yield each.decode()
            if cursor == b"0":
                return


def _place(name: str, splits: int = -1) -> tuple[str, str] | None:
    """The channel and the id in `channel:account:id...`. With `splits`, the id is the rest, and is not escaped."""
    parts = name.split(":", splits)
    return (parts[0], unquote(parts[2]) if splits < 0 else parts[2]) if len(parts) > 2 else None
