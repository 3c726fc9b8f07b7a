"""Dead letters: what was given up, kept until an operator retries or drops it."""

from collections.abc import AsyncIterator
from typing import Any, Literal
from urllib.parse import unquote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from laneway.clock import now_ms
from laneway.codec import encode
from laneway.envelope import Envelope, Target, digest
from laneway.store.client import Store, text_fields
from laneway.store.outbox import Parcel, unpack
from laneway.store.traces import Mention
from laneway.store.turns import envelopes_of

_PAGE = 10  # a letter may hold a whole file


class Letter(Struct, frozen=True):
    id: str
    kind: Literal["send", "turn", "receipt"]
    conversation: str
    session: str
    detail: str
    payload: str

    @property
    def target(self) -> Target:
        return target_of(self.conversation)

    def parcel(self) -> Parcel:
        """Of a `send`. Raises `NewerFormat`."""
        return unpack(self.payload.encode())

    def items(self) -> list[bytes]:
        """Of a `turn`."""
        return [item.encode() for item in msgspec.json.decode(self.payload, type=list[str])]

    def envelopes(self) -> list[Envelope]:
        return [envelope for item in self.items() for envelope in envelopes_of(item)]


def target_of(conversation: str) -> Target:
    """What the name of an outbox says of its target, which is all but the kind of chat."""
    channel, account, chat, thread = map(unquote, conversation.split(":"))
    return Target(channel, account, chat, thread=thread)


def _letter(entry: Any) -> Letter:
    return msgspec.convert(text_fields(entry[1]) | {"id": entry[0].decode()}, Letter)


async def count(store: Store) -> int:
    return int(await store.call("XLEN", store.keys.dead))


async def read(store: Store, letter_id: str) -> Letter | None:
    found = await store.call("XRANGE", store.keys.dead, letter_id, letter_id)
    return _letter(found[0]) if found else None


async def newest_first(store: Store, before: str | None = None) -> AsyncIterator[Letter]:
    while page := await store.call("XREVRANGE", store.keys.dead, f"({before}" if before else "+", "-", "COUNT", _PAGE):
        for entry in page:
            yield _letter(entry)
        before = page[-1][0].decode()


async def oldest_first(store: Store) -> AsyncIterator[Letter]:
    """Only those that are there now: a retried letter may die again meanwhile."""
    start, last = b"-", await store.call("XREVRANGE", store.keys.dead, "+", "-", "COUNT", 1)
    while last and (page := await store.call("XRANGE", store.keys.dead, start, last[0][0], "COUNT", _PAGE)):
        for entry in page:
            yield _letter(entry)
        start = b"(" + page[-1][0]


async def rebury(store: Store, letter: Letter, items: list[bytes]) -> None:
    """Adds a copy of a `turn` with other items, since an entry of a stream cannot be changed."""
    fields = msgspec.structs.asdict(replace(letter, payload=encode([item.decode() for item in items]).decode()))
    await store.call(
        "XADD", store.keys.dead, "*", *(word for pair in fields.items() if pair[0] != "id" for word in pair)
    )


async def settle(store: Store, letter: Letter, *, retry: bool) -> str:
    """Retries a `send` or a `turn`, or drops any letter. Returns ok, gone, outbox_full or no_session."""
    records, about, receipt = [], Mention(), None
    if letter.kind == "send":
        parcel = letter.parcel()
        label = replace(parcel.label, at=now_ms(), holds=False)
        records, about = [replace(parcel, label=label).stored()], Mention(run=label.run, parcel=label.id)
        receipt = label.receipt if label.last else None
    elif letter.kind == "turn":
        records, about = letter.items(), Mention(tuple(envelope.id for envelope in letter.envelopes()))
    arguments = {
        "id": letter.id,
        "retry": retry,
        "kind": letter.kind,
        "session": letter.session,
        "conversation": letter.conversation,
        "trace": encode(about).decode(),
        # A new run: the old one's id is the idempotency key of the notice that the sender got.
        "run": digest(letter.id, letter.session)[:16],
        "receipt": receipt or False,
    }
    return str((await store.run("revive", arguments, *(records if retry else ()))).decode())
