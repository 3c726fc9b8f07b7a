"""Which agent answers a message, and in which session."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from laneway.config.agents import AgentEntry
from laneway.config.messages import Match, Reset
from laneway.config.settings import Settings
from laneway.envelope import Inbound, Record, escape_id, join_key
from laneway.prompt import user_zone


class Place(Record, frozen=True):
    """Where a session was last written to."""

    agent: str
    channel: str
    account: str
    chat: str
    kind: str
    thread: str = ""
    title: str = ""


class Address(Record, frozen=True):
    """All that the store needs in order to open a session."""

    key: str
    seed: str
    """Makes the session's id unique, should it need a new one."""
    fields: Place
    reset_before: int | None = None
    """A session last active before this time starts afresh."""
    idle_ms: int | None = None


class Router:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._session = settings.config.session
        self._bindings = settings.config.bindings
        links = [(peer.partition(":"), name) for name, peers in self._session.identity_links.items() for peer in peers]
        self._links = {(channel, peer): name for (channel, _, peer), name in links}

    def agent(self, message: Inbound) -> AgentEntry:
        """The agent of the most specific binding that matches; of equals, the first listed."""
        if not self._bindings:
            return self._settings.default_agent
        ranked = [
            (rank, index)
            for index, binding in enumerate(self._bindings)
            if (rank := _rank(binding.match, message)) is not None
        ]
        if not ranked:
            return self._settings.default_agent
        return self._settings.agents[self._bindings[min(ranked)[1]].agent_id]

    def session_key(self, agent_id: str, message: Inbound) -> str:
        """Ids keep their case and have their colons escaped, so two conversations never share a key by accident."""
        target, scope = message.target, self._session.dm_scope
        if target.kind != "direct":
            account = () if target.account == "default" else (target.account,)
            key = join_key("agent", agent_id, target.channel, *account, target.kind, target.chat)
        elif scope == "main":
            return f"agent:{agent_id}:main"
        else:
            account = (target.account,) if scope == "per-account-channel-peer" else ()
            channel = () if scope == "per-peer" else (target.channel,)
            key = f"{join_key('agent', agent_id, *channel, *account)}:direct:{self._peer(message)}"
        return f"{key}:{message.thread_kind}:{escape_id(target.thread)}" if target.thread else key

    def address(self, agent_id: str, key: str, message: Inbound, seed: str) -> Address:
        target = message.target
        title = (message.chat_title or (message.sender.name if target.kind == "direct" else ""))[:60]
        place = Place(agent_id, target.channel, target.account, target.chat, target.kind, target.thread, title)
        reset = self._reset_policy(message)
        if reset is None:
            return Address(key, seed, place)
        idle_ms = round(reset.idle_minutes * 60_000) if reset.idle_minutes else None
        boundary = self._last_boundary_ms(agent_id, reset.at_hour) if reset.mode == "daily" else None
        return Address(key, seed, place, boundary, idle_ms)

    def _peer(self, message: Inbound) -> str:
        channel, sender = message.target.channel, message.sender
        if self._links:
            for name in verified_names(sender.id, sender.username):
                if linked := self._links.get((channel, name)):
                    return escape_id(linked)
        # The same id on two platforms is two people, and an id that spells a linked name is not that person.
        peer = f"{channel}:{sender.id}" if self._session.dm_scope == "per-peer" else sender.id
        return "%00" * (peer in self._session.identity_links) + escape_id(peer)

    def _reset_policy(self, message: Inbound) -> Reset | None:
        by_type = self._session.reset_by_type
        if not by_type:
            return self._session.reset
        if (message.target.thread or (message.parent_chat and message.guild)) and "thread" in by_type:
            return by_type["thread"]
        own = by_type.get("direct") or by_type.get("dm") if message.target.kind == "direct" else by_type.get("group")
        return own or self._session.reset

    def _last_boundary_ms(self, agent_id: str, hour: int) -> int:
        now = datetime.now(user_zone(self._settings.agents[agent_id]))
        boundary = now.replace(hour=hour, minute=0, second=0, microsecond=0, fold=0)
        return int((boundary - timedelta(days=boundary > now)).timestamp()) * 1000


def verified_names(sender_id: str, username: str) -> Iterator[str]:
    """A handle can pass to someone else, so of usernames only a phone number links identities."""
    yield sender_id
    if username.startswith("+"):
        yield username
        yield username[1:]


def _rank(match: Match, message: Inbound) -> int | None:
    """How specific a binding is, 0 being the most. `None` if it does not match."""
    target = message.target
    if (
        match.channel != target.channel
        or match.account_id not in ("*", target.account)
        or (match.guild_id is not None and str(match.guild_id) != message.guild)
        or (match.team_id is not None and match.team_id != message.team)
        or (match.roles and not {str(role) for role in match.roles}.intersection(message.roles))
    ):
        return None
    if match.peer is not None:
        direct, peer = target.kind == "direct", str(match.peer.id)
        if direct != (match.peer.kind in ("direct", "dm")):
            return None
        if direct:
            return (
                0 if peer in verified_names(message.sender.id, message.sender.username) else 2 if peer == "*" else None
            )
        if not target.thread:
            return {"*": 2, message.parent_chat: 1, target.chat: 0}.get(peer)
        return {
            "*": 2,
            message.parent_chat: 1,
            target.chat: 1,
            f"{target.chat}:{message.thread_kind}:{target.thread}": 0,
        }.get(peer)
    if match.guild_id is not None:
        return 3 if match.roles else 4
    return 5 if match.team_id is not None else 6 if match.account_id != "*" else 7
