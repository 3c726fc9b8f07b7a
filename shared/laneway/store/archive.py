"""Transcripts out of Redis and back in, a page at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from laneway.errors import LanewayError
from laneway.store.client import Store
from laneway.store.sessions import Patch

_REFUSALS = {
    b"newer": "A newer Laneway has written this session. Upgrade this one.",
    b"foreign": "Another session has one of its transcripts. Import it under its own key, or delete that session.",
    b"gap": "Earlier messages of this transcript are missing. Import the whole file again.",
}


class Imported(NamedTuple):
    added: int
    present: int
    differing: int
    session_id: str


async def read_page(store: Store, transcript: str, offset: int) -> tuple[list[bytes], int, bytes]:
    """The messages, the length of the whole transcript, and with the first page the agent's state."""
    messages, length, state = await store.run("export_page", {"transcript": transcript, "offset": offset})
    return messages, length, state


async def write_page(
    store: Store,
    key: str,
    *,
    fields: Patch,
    transcripts: Sequence[str],
    transcript: str,
    offset: int,
    state: bytes,
    messages: Sequence[bytes],
) -> Imported:
    """`fields` are those of the session, should it not exist. The last of `transcripts` is then its current one."""
    arguments = {"session": key, "fields": fields, "transcripts": transcripts}
    reply = await store.run("import_page", {**arguments, "transcript": transcript, "offset": offset}, state, *messages)
    if isinstance(reply, bytes):
        raise LanewayError(f"Cannot import {key}. {_REFUSALS[reply]}")
    added, present, differing, session_id = reply
    return Imported(added, present, differing, session_id.decode())
