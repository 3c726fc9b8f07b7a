"""Who may write to an account, who may give it commands, and what counts as a mention."""

from collections.abc import Iterable
from functools import lru_cache

import regex

from laneway.config.agents import AgentEntry
from laneway.config.base import Id
from laneway.config.settings import Account, Settings
from laneway.envelope import Inbound, Sender
from laneway.log import get_logger

log = get_logger()

_MENTION_SEARCH_CHARS, _MENTION_SEARCH_S = 4096, 0.1  # bound what a costly pattern can do
_OTHER_PREFIXES = {"telegram": ("tg:",), "signal": ("uuid:",)}


class Allowlist:
    def __init__(self, entries: Iterable[Id], channel: str) -> None:
        prefixes = (f"{channel}:", "user:", *_OTHER_PREFIXES.get(channel, ()))
        names = {str(entry).strip() for entry in entries}
        names = {name.partition(":")[2] if name.lower().startswith(prefixes) else name for name in names}
        self.everyone = "*" in names
        self._ids = names - {"*"}
        self._handles = {name.lower() for name in self._ids}

    def names(self, sender: Sender) -> bool:
        """Whether the sender has an entry of their own."""
        if sender.id in self._ids:
            return True
        if sender.username.startswith("+"):
            return sender.username in self._ids or sender.username[1:] in self._ids
        handle = sender.username.lower()
        # Anyone can take a handle that spells someone else's id, so an entry that could be an id needs its `@`.
        unlike_an_id = sender.id.lstrip("-").isdigit() and not handle.isdigit()
        return bool(handle) and (f"@{handle}" in self._handles or (unlike_an_id and handle in self._handles))

    def admits(self, sender: Sender) -> bool:
        return self.everyone or self.names(sender)


_allowlist = lru_cache(maxsize=1024)(Allowlist)


class Access:
    def __init__(self, settings: Settings, account: Account) -> None:
        self._account, self._channel = account.settings, account.plugin.id
        self._direct = Allowlist(account.settings.allow_from, self._channel)
        commands = settings.config.commands.allow_from
        listed = None if commands is None else commands.get(self._channel, commands.get("*", ()))
        self._commanders = None if listed is None else Allowlist(listed, self._channel)
        shared = settings.config.messages.group_chat.mention_patterns
        self._mentions = {agent.id: _mention_patterns(agent, shared) for agent in settings.agents.values()}

    def refusal(self, message: Inbound) -> str | None:
        """Why the message is turned away, if it is. A `stranger` may yet be paired."""
        if message.sender.is_bot:
            return "bot"
        if message.target.kind != "direct":
            return self._group_refusal(message)
        policy = self._account.dm_policy
        if policy == "disabled":
            return "direct_chats_disabled"
        if self._direct.admits(message.sender):
            return None
        return "stranger" if policy == "pairing" else "not_in_allowlist"

    def may_command(self, message: Inbound) -> bool | None:
        """Whether the sender may use every command. `None` means: if they are paired."""
        if self._commanders is not None:
            return self._commanders.admits(message.sender)
        in_group = message.target.kind != "direct" and self._group_senders(message)
        if self._direct.names(message.sender) or (in_group and in_group.names(message.sender)):
            return True
        return None if self._account.dm_policy == "pairing" else False

    def addresses(self, agent: AgentEntry, message: Inbound) -> bool:
        """Whether a group message names the bot."""
        text = message.text[:_MENTION_SEARCH_CHARS]
        try:
            return message.mentioned or any(p.search(text, timeout=_MENTION_SEARCH_S) for p in self._mentions[agent.id])
        except TimeoutError:
            log.warning("a pattern in mentionPatterns took too long, so it counts as no mention", agent=agent.id)
            return False

    def needs_mention(self, message: Inbound) -> bool:
        entry, _ = self._account.group(message.target.chat, message.parent_chat, message.guild)
        return entry is None or entry.require_mention is not False

    def _group_refusal(self, message: Inbound) -> str | None:
        policy = self._account.group_policy or "allowlist"
        entry, listed = self._account.group(message.target.chat, message.parent_chat, message.guild)
        if policy == "disabled" or (entry and not entry.enabled):
            return "groups_disabled"
        if policy == "allowlist" and entry is None and self._account.groups:
            return "group_not_listed"
        if senders := self._group_senders(message):
            return None if senders.admits(message.sender) else "not_in_group_allowlist"
        if policy == "open" or listed or self._direct.names(message.sender):
            return None
        # Open direct chats do not open groups: that takes an entry for them as well.
        return None if entry and self._direct.everyone else "group_not_listed"

    def _group_senders(self, message: Inbound) -> Allowlist | None:
        entry, _ = self._account.group(message.target.chat, message.parent_chat, message.guild)
        if entry and entry.allow_from is not None:
            return _allowlist(entry.allow_from, self._channel)
        shared = self._account.group_allow_from
        return None if shared is None or self._account.group_policy == "open" else _allowlist(shared, self._channel)


def _mention_patterns(agent: AgentEntry, shared: tuple[str, ...]) -> list[regex.Pattern[str]]:
    own = agent.group_chat.mention_patterns
    patterns = shared if own is None else own
    if not patterns and own is None and agent.identity.name:
        patterns = (rf"(?<!\w){regex.escape(agent.identity.name)}(?!\w)",)
    return [regex.compile(pattern, regex.IGNORECASE) for pattern in patterns]
