"""What types alone cannot say: names that must exist, formats, and settings that depend on each other."""

import ipaddress
import re
import zoneinfo
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
import regex

from laneway.config.agents import AgentSettings
from laneway.config.durations import duration_ms
from laneway.config.problems import KeyPath, Problem, nearest, suggest
from laneway.config.schema import Config
from laneway.config.settings import Account, Settings
from laneway.envelope import WEBCHAT
from laneway.errors import ConfigError
from laneway.http import Http

Problems = Iterator[Problem]

_PAIRS = (("min_chars", "max_chars"), ("min_ms", "max_ms"), ("min_delay_ms", "max_delay_ms"))
_HTTP = ("http", "https")


def check_settings(settings: Settings) -> Problems:
    config = settings.config
    yield from _processes(config)
    yield from _agents(settings)
    yield from _messages(config)
    yield from _references(settings)
    yield from _providers(settings)
    for name, server in config.mcp.servers.items():
        if bool(server.command) == bool(server.url):
            yield Problem(("mcp", "servers", name), "give either `command` or `url`.")
        yield from _url(server.url, ("mcp", "servers", name, "url"), _HTTP)


def check_account(account: Account, path: KeyPath) -> Problems:
    keys = account.settings
    if keys.dm_policy == "open" and "*" not in keys.allow_from:
        yield Problem((*path, "dmPolicy"), '"open" lets anyone write. To confirm that, add allowFrom: ["*"].')
    yield from _url(keys.api_root, (*path, "apiRoot"), _HTTP)
    yield from _ranges(keys, path)
    try:
        account.connect(Http())
    except ConfigError as error:
        yield Problem(() if str(error).startswith("channels.") else path, str(error))


def _processes(config: Config) -> Problems:
    yield from _url(config.redis.url, ("redis", "url"), ("redis", "rediss", "unix"))
    sentinel = config.redis.sentinel
    if sentinel and not (sentinel.addresses and all(re.fullmatch(r".+:\d{1,5}", a) for a in sentinel.addresses)):
        yield Problem(("redis", "sentinel", "addresses"), "expected a list of `host:port`.")
    gateway = config.gateway
    yield from _url(gateway.url, ("gateway", "url"), (*_HTTP, "ws", "wss"))
    if gateway.bind not in ("loopback", "lan", "localhost") and not _is_network(gateway.bind, single=True):
        yield Problem(("gateway", "bind"), 'expected "loopback", "lan" or an IP address.')
    for index, proxy in enumerate(gateway.trusted_proxies):
        if not _is_network(proxy):
            yield Problem(("gateway", "trustedProxies", index), "expected an IP address, or a network like 10.0.0.0/8.")
    yield from _duration(config.traces.keep, ("traces", "keep"))


def _providers(settings: Settings) -> Problems:
    for name, provider in settings.catalog.providers.items():
        path = ("models", "providers", name, "baseUrl")
        yield from _url(provider.settings.base_url, path, _HTTP)
        if re.match(r"\w+://[^/]*@", provider.base_url) and "authorization" in provider.headers:
            yield Problem(path, "a user in the address and a key would both need the Authorization header. Keep one.")


def _agents(settings: Settings) -> Problems:
    agents = settings.config.agents
    inherited = list(_agent(agents.defaults, settings))
    yield from (Problem(("agents", "defaults", *path), cause) for path, cause in inherited)
    seen: set[str] = set()
    for index, entry in enumerate(agents.entries):
        own = [problem for problem in _agent(entry, settings) if problem not in inherited]
        own += _patterns(entry.group_chat.mention_patterns or (), ("groupChat", "mentionPatterns"))
        if entry.id.lower() in seen:
            own.append(Problem(("id",), "another agent has this id."))
        if entry.default and entry is not settings.default_agent:
            own.append(Problem(("default",), "only one agent can be the default."))
        if entry.subagents.max_concurrent != agents.defaults.subagents.max_concurrent:
            own.append(
                Problem(("subagents", "maxConcurrent"), "all agents share this lane. Set it in agents.defaults.")
            )
        if entry.handler is not None and not re.fullmatch(r"[\w.]+:[\w.]+", entry.handler):
            own.append(Problem(("handler",), "expected `module:function`, such as `bot:agent` for bot.py."))
        seen.add(entry.id.lower())
        yield from (Problem(("agents", "list", index, *path), cause) for path, cause in own)


def _agent(agent: AgentSettings, settings: Settings) -> Problems:
    yield from _zone(agent.user_timezone, ("userTimezone",))
    yield from _zone(agent.envelope_timezone, ("envelopeTimezone",), ("local", "utc", "user"))
    yield from _ranges(agent, ())
    heartbeat = agent.heartbeat
    yield from _duration(heartbeat.every, ("heartbeat", "every"))
    targets = ["none", *settings.plugins.channel_ids_with_webchat]
    yield from _known(heartbeat.target, targets, ("heartbeat", "target"), "channel")
    if heartbeat.target != "none" and heartbeat.to == "":
        yield Problem(("heartbeat", "to"), "name the chat that gets the heartbeat's messages.")
    if (
        heartbeat.target in settings.plugins.channel_ids
        and (heartbeat.target, heartbeat.account_id) not in settings.accounts
    ):
        yield Problem(("heartbeat", "target"), "that channel has no enabled account by the name in `accountId`.")


def _messages(config: Config) -> Problems:
    yield from _patterns(config.messages.group_chat.mention_patterns, ("messages", "groupChat", "mentionPatterns"))
    if "{code}" not in config.messages.notices.pairing:
        yield Problem(("messages", "notices", "pairing"), "this must hold {code}, where the pairing code goes.")
    session = config.session
    resets = [(("reset",), session.reset), *((("resetByType", kind), r) for kind, r in session.reset_by_type.items())]
    for path, reset in resets:
        if reset and reset.mode == "idle" and reset.idle_minutes is None:
            yield Problem(("session", *path, "idleMinutes"), 'mode "idle" needs this key.')
    yield from _duration(session.maintenance.prune_after, ("session", "maintenance", "pruneAfter"))


def _references(settings: Settings) -> Problems:
    config, channels = settings.config, settings.plugins.channel_ids_with_webchat
    by_channel: dict[KeyPath, Mapping[str, Any]] = {
        ("messages", "inbound", "byChannel"): config.messages.inbound.by_channel,
        ("messages", "queue", "byChannel"): config.messages.queue.by_channel,
        ("messages", "queue", "debounceMsByChannel"): config.messages.queue.debounce_ms_by_channel,
    }
    for path, values in by_channel.items():
        for name in values:
            yield from _known(name, channels, (*path, name), "channel")
    for name in config.commands.allow_from or ():
        yield from _known(name, [*channels, "*"], ("commands", "allowFrom", name), "channel")
    for person, links in config.session.identity_links.items():
        for index, link in enumerate(links):
            if link.partition(":")[0] not in channels or not link.partition(":")[2]:
                yield Problem(("session", "identityLinks", person, index), "expected `channel:id`, like telegram:123.")
    for index, binding in enumerate(config.bindings):
        match = binding.match
        yield from _known(binding.agent_id, settings.agents, ("bindings", index, "agentId"), "agent")
        yield from _known(match.channel, channels, ("bindings", index, "match", "channel"), "channel")
        if match.channel == WEBCHAT:
            yield Problem(("bindings", index, "match", "channel"), "a webchat caller names its agent by itself.")
        elif match.channel in config.channels:
            named = config.channels[match.channel].get("accounts") or ["default"]
            accounts = {*named, "*", *(account for channel, account in settings.accounts if channel == match.channel)}
            yield from _known(match.account_id, sorted(accounts), ("bindings", index, "match", "accountId"), "account")


def _known(name: str, names: Iterable[str], path: KeyPath, noun: str) -> Problems:
    if name not in names:
        yield Problem(path, f"there is no such {noun}. {suggest(name, names)}")


def _zone(name: str | None, path: KeyPath, words: tuple[str, ...] = ()) -> Problems:
    if name is None or name in words:
        return
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        match = nearest(name, [*sorted(zoneinfo.available_timezones()), *words])
        hint = f'Did you mean "{match}"?' if match else 'Use an IANA name, such as "Europe/Paris".'
        yield Problem(path, f"there is no such time zone. {hint}")


def _duration(text: str | None, path: KeyPath) -> Problems:
    try:
        duration_ms("0" if text is None else text)
    except ValueError as error:
        yield Problem(path, f"{error}.")


def _patterns(patterns: Iterable[str], path: KeyPath) -> Problems:
    for index, pattern in enumerate(patterns):
        try:
            regex.compile(pattern)
        except regex.error as error:
            yield Problem((*path, index), f"not a valid regular expression: {error}.")


def _url(url: str | None, path: KeyPath, schemes: tuple[str, ...]) -> Problems:
    if url and not re.match(rf"({'|'.join(schemes)})://\S", url):
        yield Problem(path, f"expected an address that starts with {' or '.join(f'{name}://' for name in schemes)}.")
    elif url and not _splits(url):
        yield Problem(path, "its host or port is not valid. In a password, write / as %2F, ? as %3F and # as %23.")


def _splits(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.port != 0 and bool(parts.hostname or parts.scheme not in _HTTP)
    except ValueError:
        return False


def _is_network(text: str, *, single: bool = False) -> bool:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return False
    return not (single and "/" in text)


def _ranges(section: msgspec.Struct, path: KeyPath) -> Problems:
    """Every minimum in a section and below it must not pass its maximum."""
    keys = dict(zip(section.__struct_fields__, section.__struct_encode_fields__, strict=True))
    for low, high in _PAIRS:
        least, most = getattr(section, low, None), getattr(section, high, None)
        if least is not None and most is not None and least > most:
            yield Problem((*path, keys[low]), f"{least} is more than {keys[high]}, which is {most}. Set both.")
    for name, key in keys.items():
        if isinstance(inner := getattr(section, name), msgspec.Struct):
            yield from _ranges(inner, (*path, key))
