import pytest

from laneway.config.load import settings_from
from tests.config.support import OTHER_TOKEN, TOKEN, telegram


def test_an_account_builds_on_its_channel_and_the_defaults():
    data = telegram(retry={"attempts": 5}, allowFrom=[1], accounts={"shop": {"retry": {"jitter": 0}, "allowFrom": [2]}})
    data["channels"]["defaults"] = {"groupPolicy": "open", "retry": {"attempts": 9, "maxDelayMs": 999}}
    shop = settings_from(data).accounts["telegram", "shop"].settings
    assert (shop.retry.attempts, shop.retry.jitter, shop.retry.max_delay_ms) == (5, 0, 999)
    assert (shop.group_policy, shop.allow_from, shop.bot_token) == ("open", (2,), TOKEN)


def test_a_partial_object_keeps_the_defaults_of_its_place():
    keys = {"token": "MTIz.a.b", "retry": {"attempts": 5}, "streaming": {"preview": {"chunk": {"minChars": 50}}}}
    discord = settings_from({"channels": {"discord": keys}}).accounts["discord", "default"].settings
    assert (discord.retry.min_delay_ms, discord.streaming.preview.chunk.max_chars) == (500, 800)


@pytest.mark.parametrize(
    ("keys", "accounts"),
    [
        ({}, ["default"]),
        ({"accounts": {"b": {"botToken": OTHER_TOKEN}}}, ["default", "b"]),
        ({"accounts": {"b": {}}}, ["b"]),
        ({"accounts": {"b": {"botToken": OTHER_TOKEN, "enabled": False}}}, ["default"]),
        ({"enabled": False, "accounts": {"b": {"enabled": True}}}, []),
    ],
)
def test_which_accounts_exist(keys, accounts):
    assert [account for _, account in settings_from(telegram(**keys)).accounts] == accounts


@pytest.mark.parametrize(
    ("shared", "own", "limit"),
    [({}, {}, 20), ({"historyLimit": 0}, {}, 0), ({"historyLimit": 0}, {"historyLimit": 7}, 7)],
)
def test_a_written_history_limit_beats_discords_default(shared, own, limit):
    data = {"messages": {"groupChat": shared}, "channels": {"discord": {"token": "MTIz.a.b", **own}}}
    assert settings_from(data).accounts["discord", "default"].settings.history_limit == limit


def test_an_agent_builds_on_the_defaults():
    defaults = {"maxConcurrent": 7, "tools": {"allow": ["a"], "maxSteps": 3}, "model": {"primary": "openai/a"}}
    entries = [{"id": "one"}, {"id": "two", "default": True, "tools": {"allow": []}, "model": "openai/b"}]
    settings = settings_from({"agents": {"defaults": defaults, "list": entries}})
    one, two = settings.agents.values()
    assert (one.tools.allow, one.model.primary) == (("a",), "openai/a")
    assert (two.tools.allow, two.tools.max_steps, two.model) == ((), 3, "openai/b")
    assert settings.default_agent is two


@pytest.mark.parametrize(
    ("written", "mode"),
    [(True, "partial"), (False, "off"), ("block", "block"), ({"mode": "off", "nativeTransport": True}, "off")],
)
def test_short_forms_of_streaming(written, mode):
    assert settings_from(telegram(streaming=written)).accounts["telegram", "default"].settings.streaming.mode == mode


def test_aliases_and_numbers_without_quotes():
    queue = {"mode": "steer+backlog", "byChannel": {"webchat": "abort"}}
    config = settings_from({"messages": {"queue": queue}, "agents": {"defaults": {"timeFormat": 24}}}).config
    assert (config.messages.queue.mode, config.messages.queue.by_channel) == ("steer-backlog", {"webchat": "interrupt"})
    assert config.agents.entries[0].time_format == "24"
