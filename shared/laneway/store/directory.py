"""Sessions as operators find and change them."""

import secrets
from typing import Any

from msgspec import Struct

from laneway.store.client import Store
from laneway.store.sessions import Patch, SessionInfo, session_of

Position = tuple[int, str]
"""A place in the list of sessions: the last activity and the key of the one before it."""


class Row(Struct, frozen=True):
    info: SessionInfo
    waiting: int
    messages: int
    past: list[str]


class Page(Struct, frozen=True):
    rows: list[Row]
    total: int
    now_ms: int
    next: Position | None


def _row(reply: Any) -> Row:
    key, fields, waiting, messages, past = reply
    return Row(session_of(key.decode(), fields), waiting, messages, [each.decode() for each in past])


async def read_row(store: Store, key: str) -> Row | None:
    reply = await store.run("read_session", {"session": key})
    return _row(reply) if reply else None


async def list_sessions(
    store: Store,
    *,
    limit: int,
    after: Position | None = None,
    search: str = "",
    agent: str | None = None,
    label: str | None = None,
    active_ms: int | None = None,
) -> Page:
    # Lua folds the case of ASCII alone, so other letters are tried in their usual spellings.
    spellings = {search} if search.isascii() else {search, search.lower(), search.upper(), search.title()}
    filters = {"agent": agent or False, "label": label or False, "activeMs": active_ms or False}
    rows: list[Row] = []
    while True:
        arguments = {"limit": limit - len(rows), "after": after or False, "words": list(spellings - {""}), **filters}
        found, total, now, *last = await store.run("list_sessions", arguments)
        rows += map(_row, found)
        after = (last[0], last[1].decode()) if last else None
        if after is None or len(rows) == limit:
            return Page(rows, total, now, after)


async def change_session(store: Store, key: str, patch: Patch, *, reset: bool = False) -> bool:
    """False if there is no such session."""
    return bool(
        await store.run("change_session", {"session": key, "patch": patch, "seed": reset and secrets.token_hex(10)})
    )


async def delete_session(store: Store, key: str) -> bool:
    return bool(await store.run("delete_session", {"session": key}))
