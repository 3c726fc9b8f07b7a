import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from laneway.config.load import settings_from
from laneway.errors import ConfigError
from tests.config.support import TOKEN, refusal, telegram


def at(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def binding(agent="main", **match):
    return {"bindings": [{"agentId": agent, "match": {"channel": "telegram", **match}}]}


CASES = [
    (
        at("messages.inbound.debounce_msec", 500),
        'messages.inbound.debounce_msec: unknown key. Did you mean "debounceMs"',
    ),
    (at("agents.model", "a/b"), 'agents.model: unknown key. Did you mean "defaults.model"'),
    (at("agents.defaults.sandbox", {}), "agents.defaults.sandbox: Laneway does not have this OpenClaw setting"),
    (telegram(dm={"policy": "disabled", "groupEnabled": True}), "channels.telegram.dm: Laneway does not have this"),
    (at("agents.defaults.models", "a/b"), 'agents.defaults.models: unknown key. Did you mean "model"'),
    (at("session.scope", "per-peer"), 'session.scope: unknown key. Did you mean "dmScope"'),
    (at("gateway.port", "80"), "gateway.port: expected a whole number, not text. Write it without quotes."),
    (at("agents.list", [{"id": "a", "subagents": {"maxConcurrent": 2}}]), "agents.list[0].subagents.maxConcurrent: "),
    (at("session.resetTriggers", [""]), "session.resetTriggers[0]: "),
    (binding(accountId="shop") | telegram(), "bindings[0].match.accountId: there is no such account"),
    (binding(channel="webchat"), "bindings[0].match.channel: a webchat caller"),
    (at("channels.telgram", {}), 'channels.telgram: there is no such channel. Did you mean "telegram"'),
    (
        at("messages.queue.mode", "colect"),
        'messages.queue.mode: this is not one of the allowed values. Did you mean "c',
    ),
    (at("messages.queue.cap", 0), "messages.queue.cap: this must be at least 1"),
    (at("messages.queue.cap", True), "messages.queue.cap: expected a whole number, not true or false"),
    (at("worker.drainSeconds", float("nan")), "worker.drainSeconds: expected a finite number"),
    (at("lanes.a b", {}), 'lanes["a b"]: this must match'),
    (at("agents.list", [{"id": "a"}, {"name": "b"}]), "agents.list[1].id: this key is required"),
    (at("agents.list", [{"id": "a"}, {"id": "A"}]), "agents.list[1].id: another agent has this id"),
    (at("agents.list", [{"id": "a", "handler": "bot.py"}]), "agents.list[0].handler: expected `module:function`"),
    (at("agents.list", []), "agents.list: this needs at least one agent"),
    (
        at("agents.defaults.userTimezone", "Asia/Tokio"),
        'agents.defaults.userTimezone: there is no such time zone. Did you mean "Asia/Tokyo"',
    ),
    (at("agents.defaults.heartbeat.every", "30"), "agents.defaults.heartbeat.every: expected a duration"),
    (at("agents.defaults.heartbeat", {"target": "slack", "to": 1}), "agents.defaults.heartbeat.target: that channel"),
    (
        at("agents.defaults.blockStreamingChunk.maxChars", 5),
        "agents.defaults.blockStreamingChunk.minChars: 800 is more",
    ),
    (telegram(apiRoot="http://127.0.0.1:80a"), "channels.telegram.apiRoot: its host or port is not valid"),
    (at("redis.url", "redis://:pass/word@127.0.0.1:9"), "redis.url: its host or port is not valid"),
    (at("models.providers.p.baseUrl", "http://[::1"), "models.providers.p.baseUrl: its host or port is not valid"),
    (
        at("models.providers.p", {"baseUrl": "http://me:pw@127.0.0.1:9", "apiKey": TOKEN}),
        "models.providers.p.baseUrl: a user in the address and a key",
    ),
    (at("agents.defaults.model", "nobody/x"), "agents.defaults.model: "),
    (
        at("messages.groupChat.mentionPatterns", ["a", "("]),
        "messages.groupChat.mentionPatterns[1]: not a valid regular",
    ),
    (at("messages.inbound.byChannel.slak", 5), "messages.inbound.byChannel.slak: there is no such channel"),
    (at("messages.notices.pairing", "Ask."), "messages.notices.pairing: this must hold {code}"),
    (at("session.resetByType.group.mode", "idle"), "session.resetByType.group.idleMinutes: "),
    (at("session.identityLinks.al", ["123"]), "session.identityLinks.al[0]: expected `channel:id`"),
    (at("mcp.servers.git", {}), "mcp.servers.git: give either `command` or `url`"),
    (at("redis.url", "localhost:6379"), "redis.url: expected an address that starts with redis://"),
    (at("gateway.bind", "tailnet"), "gateway.bind: "),
    (at("gateway.trustedProxies", ["proxy"]), "gateway.trustedProxies[0]: "),
    (at("plugins", ["no_such_module:f"]), "plugins[0]: cannot load"),
    (binding("mian"), 'bindings[0].agentId: there is no such agent. Did you mean "main"'),
    (binding(accountId="shpo") | telegram(accounts={"shop": {}}), "bindings[0].match.accountId: there is no such"),
    (telegram(dmPolicy="open"), "channels.telegram.dmPolicy: "),
    (telegram(groups={"*": {"requireMention": "no"}}), 'channels.telegram.groups["*"].requireMention: expected true'),
    (telegram(accounts={"a/b": {}}), 'channels.telegram.accounts["a/b"]: an account\'s name'),
    (telegram(accounts={"b": {"alowFrom": []}}), "channels.telegram.accounts.b.alowFrom: unknown key"),
    (at("channels.telegram.accounts.b", {}), "channels.telegram.accounts.b.botToken is missing"),
]


@pytest.mark.parametrize(("data", "expected"), CASES, ids=[expected.split()[0] for _, expected in CASES])
def test_a_refusal_names_the_key_and_the_cause(data, expected):
    message = refusal(data)
    assert message.startswith(expected)
    assert "\n" not in message


def test_all_problems_are_listed_at_once():
    assert len(refusal({"gateway": {"prot": 1, "bind": []}, "channels": {"telegram": {"x": 1}}}).splitlines()) == 3


@pytest.mark.parametrize(
    "path",
    [
        "gateway.port",
        "gateway.bind",
        "redis.url",
        "channels.telegram.token",
        "channels.telegram.dmPolicy",
        "traces.keep",
    ],
)
def test_a_secret_in_the_wrong_place_is_not_printed(path):
    assert "misplaced" not in refusal(at(path, "42:misplaced-secret"))


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "${X}", "\ud83c", TOKEN])
KEYS = st.sampled_from(
    [
        "id",
        "source",
        "list",
        "defaults",
        "accounts",
        "default",
        "streaming",
        "mode",
        "model",
        "url",
        "tokenFile",
        "match",
        "x",
    ]
)
PLACES = (
    "agents agents.list agents.defaults channels channels.telegram bindings redis plugins models.providers.a.extraBody"
)


@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(PLACES.split()),
    st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=5),
)
def test_any_shape_loads_or_is_refused_clearly(place, value):
    with contextlib.suppress(ConfigError):
        assert settings_from(at(place, value)).agents
