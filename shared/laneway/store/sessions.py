"""A session's hash, as Python sees it."""

import asyncio
from collections.abc import Sequence
from typing import Literal

import msgspec

from laneway.config.agents import TypingMode
from laneway.envelope import ChatKind, Envelope, Record, Target
from laneway.store.client import Store, text_fields

Patch = dict[str, str]
"""Settings by their stored names, such as `queueMode`. An empty value removes one."""


class SessionInfo(Record, frozen=True, kw_only=True):
    key: str
    v: int = 0
    id: str = ""
    agent: str = ""
    channel: str = ""
    account: str = ""
    chat: str = ""
    thread: str = ""
    kind: ChatKind = "direct"
    title: str = ""
    parent: str = ""
    parent_run: str = ""
    """The turn that started this sub-agent."""
    created_at: int = 0
    updated_at: int = 0

    # Settings, from commands and the API.
    label: str = ""
    paused: bool = False
    model: str | None = None
    thinking: str | None = None
    reasoning: str | None = None
    usage_footer: str | None = None
    typing_mode: TypingMode | None = None
    typing_interval_seconds: float | None = None
    queue_mode: str | None = None
    queue_debounce_ms: int | None = None
    queue_cap: int | None = None
    queue_drop: str | None = None

    # Reported since the last reset. `None` is unknown.
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cost_micros: int | None = None

    # The state of its turn.
    phase: Literal["idle", "queued", "running", "delivering"] = "idle"
    lane: str = ""
    queued_at: int = 0
    turn: str = ""
    turn_session: str = ""
    turn_items: int = 0
    """How many of the turn's items it began with. Those after them were steered in."""
    turn_overflowed: int = 0
    turn_lost: int = 0
    interrupted: int = 0
    abort: str = ""

    @property
    def target(self) -> Target:
        return Target(self.channel, self.account, self.chat, self.kind, self.thread)


def session_of(key: str, fields: Sequence[bytes]) -> SessionInfo:
    return msgspec.convert(text_fields(fields) | {"key": key}, SessionInfo, strict=False)


async def read_session(store: Store, key: str) -> SessionInfo:
    """A session that does not exist has no `id`."""
    return session_of(key, await store.call("HGETALL", store.keys.session + key))


async def likeliest(store: Store, guesses: Sequence[Envelope]) -> Envelope:
    """A chat's id does not say what kind of chat it is. Returns the guess whose session has this chat, else the first.

    A group's session beats a direct one, which a message sent before the group first spoke has opened by mistake.
    """
    found = await asyncio.gather(*(read_session(store, guess.session) for guess in guesses))
    known = [guess for guess, info in zip(guesses, found, strict=True) if info.chat == guess.message.target.chat]
    return min(known, key=lambda guess: guess.message.target.kind == "direct", default=guesses[0])
