"""A turn's reported usage: the counts that it adds to, the footer that shows it, and the daily budgets."""

from collections.abc import Sequence
from datetime import UTC, datetime

from laneway.config.agents import AgentEntry
from laneway.envelope import WEBCHAT, Envelope, digest, join_key
from laneway.errors import LanewayError
from laneway.reply.style import as_text
from laneway.store.client import Store
from laneway.store.usage import read_budget
from laneway.transcript import Usage

_MOST = 10**12


def checked(usage: Usage) -> Usage:
    """A handler's report is not validated when it is made, and a bad one must fail its turn, not the commit."""
    counts = (usage.input, usage.output, usage.cache_read, usage.cache_write)
    whole = all(count is None or (type(count) is int and 0 <= count < _MOST) for count in counts)
    named = (
        isinstance(usage.provider, str)
        and isinstance(usage.model, str)
        and (usage.provider + usage.model).isprintable()
    )
    priced = usage.cost is None or (type(usage.cost) in (int, float) and 0 <= usage.cost < _MOST / 1e6)
    if not (whole and named and priced):
        raise LanewayError("Usage takes a provider and a model as text, tokens as int and a cost as float, from 0 up.")
    return usage


def tally(usage: Sequence[Usage]) -> tuple[dict[str, int], dict[str, int]]:
    """What to add to the session's counts and to the fleet's. What no provider reported stays absent."""
    session: dict[str, int] = {}
    fleet: dict[str, int] = {}
    for each in usage:
        cost = None if each.cost is None else each.cost * 1e6
        counts = (each.input, each.output, each.cache_read, each.cache_write, cost)
        for name, count in zip(("input", "output", "cacheRead", "cacheWrite", "costMicros"), counts, strict=True):
            if count is not None:
                field = f"tokens:{name}:{each.provider or 'unknown'}/{each.model or 'unknown'}"
                session[name] = session.get(name, 0) + round(count)
                fleet[field] = fleet.get(field, 0) + round(count)
    return session, fleet


def footer(mode: str | None, usage: Sequence[Usage]) -> str:
    if mode in (None, "off"):
        return ""
    counts, _ = tally(usage)
    line = f"Usage: {counts.get('input', 'unknown')} in / {counts.get('output', 'unknown')} out"
    if mode == "tokens":
        return line
    extras = [
        f"{counts[key]} {name}"
        for key, name in (("cacheRead", "cache read"), ("cacheWrite", "cache write"))
        if key in counts
    ]
    extras += [f"${counts['costMicros'] / 1e6:.4f}"] if "costMicros" in counts else []
    models = dict.fromkeys(as_text(f"{each.provider}/{each.model}") for each in usage if each.model)
    return " · ".join([line, *extras, *models])


class Allowance:
    """The daily budgets that apply to one turn."""

    def __init__(self, agent: AgentEntry, envelope: Envelope, now_ms: int) -> None:
        self._budget = agent.budget
        self._day = datetime.fromtimestamp(now_ms / 1000, UTC).date().isoformat()
        parent = envelope.parent
        while parent and parent.parent:
            parent = parent.parent
        target = parent.target if parent else envelope.message.target
        # API callers all have one sender id. A backend gives each of its users a session, so that counts as the sender.
        sender = digest(target.chat) if target.channel == WEBCHAT else envelope.message.sender.id
        person = join_key(agent.id, target.channel, sender)
        self._agent, self._sender, self._told = f"agent:{agent.id}", f"sender:{person}", f"told:{person}"
        self.spent = self.was_told = False

    @staticmethod
    def applies(agent: AgentEntry) -> bool:
        return bool(agent.budget.daily_tokens or agent.budget.daily_tokens_per_sender)

    async def look_up(self, store: Store) -> None:
        by_agent, by_sender, told = await read_budget(store, self._day, (self._agent, self._sender, self._told))
        limits = ((by_agent, self._budget.daily_tokens), (by_sender, self._budget.daily_tokens_per_sender))
        self.spent, self.was_told = any(limit and used >= limit for used, limit in limits), bool(told)

    def charge(self, usage: Sequence[Usage], *, told: bool) -> tuple[str, dict[str, int]]:
        tokens = sum(round(each.total) for each in usage)
        return self._day, {self._agent: tokens, self._sender: tokens} | ({self._told: 1} if told else {})
