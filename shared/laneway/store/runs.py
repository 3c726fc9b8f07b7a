"""What API callers ask of runs and sends: their receipts, an abort, and the transcript."""

import msgspec

from laneway.envelope import Record, digest
from laneway.store.client import Store, text_fields
from laneway.transcript import Message

_PAGE, _HISTORY_BYTES = 50, 8 << 20
_message = msgspec.json.Decoder(Message)


class Receipt(Record, frozen=True):
    run: str
    session: str
    status: str
    accepted_at: int
    started_at: int | None = None
    """Absent if no worker ran it."""
    ended_at: int | None = None
    text: str = ""
    error: str = ""
    usage: str = "[]"
    """A list of `Usage`, as JSON."""
    message_id: str = ""

    @property
    def is_open(self) -> bool:
        return self.status == "accepted"


def run_message_id(run_id: str) -> str:
    """The id of the message, and of the receipt, that a caller's idempotency key stands for."""
    return digest("run", run_id)


async def read_receipt(store: Store, message_id: str) -> Receipt | None:
    fields = await store.call("HGETALL", store.keys.receipt + message_id)
    return msgspec.convert(text_fields(fields), Receipt, strict=False) if fields else None


async def abort(store: Store, session: str, run_id: str | None) -> list[str]:
    """Returns the ids of the runs that it stopped."""
    # A run that came from a channel is known by its message's id.
    only = {run_message_id(run_id): True, run_id: True} if run_id else False
    return [each.decode() for each in await store.run("abort", {"session": session, "only": only})]


async def announce_watch(store: Store, session: str) -> None:
    """Makes the turns that already run in this session, or with `*` in any, publish their events."""
    await store.call("PUBLISH", store.keys.signals, f"watch {session}")


async def read_history(store: Store, session_id: str, limit: int, offset: int) -> tuple[list[Message], bool]:
    """The latest messages, fewer if they are very long, and whether there are earlier ones."""
    key = store.keys.transcript + session_id
    end = await store.call("LLEN", key) - offset  # counted from the front, so that new messages move nothing
    first, room = max(0, end - limit), _HISTORY_BYTES
    messages: list[Message] = []
    while end > first and room > 0 and (page := await store.call("LRANGE", key, max(first, end - _PAGE), end - 1)):
        while page and room > 0:
            room, end = room - len(page[-1]), end - 1
            messages.append(_message.decode(page.pop()))
    return messages[::-1], end > 0
