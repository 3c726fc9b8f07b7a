import os
from pathlib import Path

import pytest

from laneway.config.load import freeze, load_settings, settings_from, thaw
from laneway.errors import ConfigError
from laneway.log import redact
from tests.config.support import OTHER_TOKEN, TOKEN, refusal, telegram

CONFIG = """\
// Café's bot
{
  $schema: "./config.schema.json",
  agents: { defaults: { systemPrompt: 'Réponds « bref », \\
s\\'il te plaît. // {a: 1, a: 2}', userTimezone: "Asia/Tokyo" } }, /* agents: {} */
  "messages": { inbound: { debounceMs: 500, }, },
}
"""


def file_refusal(content):
    Path("laneway.json5").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ConfigError) as caught:
        load_settings()
    assert str(caught.value).startswith("laneway.json5: ")
    return str(caught.value)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_config_loads_however_it_was_saved(tmp_path, encoding, newline):
    file = tmp_path / "Mes bots é" / "my config.json5"
    file.parent.mkdir()
    file.write_text(CONFIG, encoding, newline=newline)
    settings = load_settings(file)
    assert settings.default_agent.system_prompt == "Réponds « bref », s'il te plaît. // {a: 1, a: 2}"
    assert settings.config.messages.inbound.debounce_ms == 500
    assert settings.folder == file.parent


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CONFIG.encode("utf-16"), "Save it as UTF-8"),
        (CONFIG.encode("cp1252"), "Save it as UTF-8"),
        ("", "holds no JSON5"),
        ("[]", "a config is one object"),
        ("{\n  a: 1\n  b: 2\n}", "line 3, column 3: not valid JSON5: expected comma or }"),
        ("{a: “x”}", "curly quote"),
        ("{gateway: {port: ${PORT}}}", "need quotes"),
        ("{agents: {list: [{id: 'a'}, {id: 'b',\n 'id': 'c'}]}}", "line 2, column 6: agents.list[1].id: this key is"),
        ("{channels: {signal: {allowFrom: [+15551230000]}}}", "channels.signal.allowFrom[0]: a number loses its plus"),
        (r"{messages: {groupChat: {mentionPatterns: ['\bbot\b']}}}", "mentionPatterns[0]: a backslash would be lost"),
        ("{a:" * 5000, "nested too deeply"),
        (" " * (5 << 20), "larger than 4 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_would_be_misread_is_refused(content, expected):
    assert expected in file_refusal(content)


def test_search_order():
    assert load_settings().config.gateway.port == 18789
    for port, name in enumerate(["laneway.json", "laneway.json5", "named.json5", "given.json5"]):
        Path(name).write_text(f"{{gateway: {{port: {port}}}}}")
        if name == "named.json5":
            os.environ["LANEWAY_CONFIG"] = name
        assert load_settings(Path(name) if name == "given.json5" else None).config.gateway.port == port


def test_a_named_file_that_is_missing_never_means_the_defaults():
    os.environ["LANEWAY_CONFIG"] = "gone.json5"
    with pytest.raises(ConfigError, match=r"gone\.json5: cannot read the file: No such file"):
        load_settings()


def test_variables_fill_text_numbers_and_booleans():
    os.environ.update(PORT="8080", OFF="false", WHO="${PORT}", SHARE="0.5", ID="007")
    settings = settings_from(
        telegram(rateLimit="${OFF}", allowFrom=["${ID}"])
        | {"gateway": {"port": "${PORT}"}, "redis": {"memoryWatermark": "${SHARE}"}}
        | {"agents": {"defaults": {"systemPrompt": "I am ${WHO}, not $${WHO}, for $5"}}}
    )
    account = settings.accounts["telegram", "default"].settings
    assert (account.rate_limit, account.allow_from) == (False, ("007",))
    assert (settings.config.gateway.port, settings.config.redis.memory_watermark) == (8080, 0.5)
    assert settings.default_agent.system_prompt == "I am ${PORT}, not ${WHO}, for $5"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("${BOT_TOKEN}", "the environment variable BOT_TOKEN is not set"),
        ("${bot_token}", "a variable is written ${NAME}"),
        ("${BOT_TOKEN:-abc}", "a variable is written ${NAME}"),
        ({"source": "file", "id": "nowhere"}, "cannot read the file"),
        ({"source": "exec", "id": "vault"}, "a secret is text"),
    ],
)
def test_a_secret_that_cannot_be_had(value, expected):
    assert refusal(telegram(botToken=value)).startswith(f"channels.telegram.botToken: {expected}")


def test_secrets_come_from_files_and_variables_and_are_hidden(tmp_path):
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "bot token").write_bytes(b"\xef\xbb\xbf777:from-a-file\r\n")
    (folder / "redis").write_text("redis://me:p%40ss-word@127.0.0.1/0\n")
    os.environ["GATE"] = "gate-from-env"
    data = {
        "channels": {"telegram": {"tokenFile": "bot token"}},
        "redis": {"url": {"source": "file", "id": "redis"}},
        "gateway": {"auth": {"token": {"source": "env", "provider": "default", "id": "GATE"}}},
    }
    settings = settings_from(data, folder)
    assert settings.accounts["telegram", "default"].settings.bot_token == "777:from-a-file"
    assert settings.config.gateway.auth.token == "gate-from-env"
    assert redact("777:from-a-file gate-from-env p@ss-word p%40ss-word") == " ".join(["[secret]"] * 4)


def test_the_env_file_beside_the_config_fills_in_what_is_not_set(tmp_path):
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / ".env").write_bytes(b"\xef\xbb\xbfLANEWAY_TOKEN='a#b c'\r\nexport PORT=1 # mine\r\n")
    (folder / "c.json5").write_text("{gateway: {port: '${PORT}'}}")
    os.environ["PORT"] = "2"
    gateway = load_settings(folder / "c.json5").config.gateway
    assert (gateway.auth.token, gateway.port) == ("a#b c", 2)


def test_an_env_file_expands_variables_as_a_shell_does():
    os.environ["SET"] = "outside"
    Path(".env").write_text("SET=${NEVER}\nA=1\nB=\"${A}${SET}${NEVER:-2}\"\nC='pa${ss}word'\nD=pa$$word\n")
    load_settings()
    assert [os.environ[name] for name in "BCD"] == ["1outside2", "pa${ss}word", "pa$$word"]


@pytest.mark.parametrize(("value", "cause"), [("wal${nut}s", "is not set"), ("“walnut”", "curly quote")])
def test_an_env_value_that_would_be_misread_is_refused_and_nothing_is_set(value, cause):
    Path(".env").write_text(f"A=1\nB={value}\n")
    with pytest.raises(ConfigError, match=f"line 2: .*{cause}") as caught:
        load_settings()
    assert "nut" not in str(caught.value) and "A" not in os.environ


def test_a_password_in_any_address_is_a_secret():
    settings_from(telegram(apiRoot="http://me:proxy-password@127.0.0.1:9"))
    assert redact("http://me:proxy-password@127.0.0.1:9") == "http://me:[secret]@127.0.0.1:9"


def test_a_broken_env_file_names_its_line_and_not_its_content():
    Path(".env").write_text(f"A=1\n\nTELEGRAM_BOT_TOKEN: {TOKEN}\n")
    with pytest.raises(ConfigError, match=r"^\.env: line 3: expected NAME=value\.$"):
        load_settings()


@pytest.mark.parametrize(
    ("variables", "model"),
    [
        ({}, None),
        ({"OPENAI_API_KEY": "k", "LANEWAY_MODEL": "small"}, "openai/small"),
        ({"ANTHROPIC_API_KEY": "k", "LANEWAY_MODEL": "small"}, "anthropic/small"),
        ({"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k", "LANEWAY_MODEL": "claude-x"}, "anthropic/claude-x"),
        ({"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "LANEWAY_MODEL": "org/small"}, "openai/org/small"),
        ({"LANEWAY_MODEL": "openrouter/org/small"}, "openrouter/org/small"),
    ],
)
def test_without_a_file_the_environment_names_channel_and_model(variables, model):
    Path(".env").write_text("".join(f"{k}={v}\n" for k, v in (variables | {"TELEGRAM_BOT_TOKEN": TOKEN}).items()))
    settings = load_settings(from_environment=True)
    assert settings.default_agent.model == model
    assert {key: a.settings.bot_token for key, a in settings.accounts.items()} == {("telegram", "default"): TOKEN}
    assert load_settings().accounts == {}


def test_thawed_settings_equal_the_frozen_ones_and_read_nothing_again(tmp_path):
    os.environ["TELEGRAM_BOT_TOKEN"] = TOKEN
    data = {
        "channels": {"telegram": {"accounts": {"default": {}, "b": {"botToken": OTHER_TOKEN}}}},
        "agents": {"defaults": {"systemPrompt": "two\nlines, $${HOME}", "model": {"primary": "openai/x"}}},
    }
    settings = settings_from(data, tmp_path / "é b")
    line = freeze(settings)
    del os.environ["TELEGRAM_BOT_TOKEN"]
    thawed = thaw(line)
    assert line.count(b"\n") == 1
    assert (thawed.config, thawed.accounts, thawed.folder) == (settings.config, settings.accounts, settings.folder)
    thaw(line.replace(b"second-bot", b"unseen-bot"))
    assert redact("654321:unseen-bot-token") == "[secret]"


def test_a_plugin_beside_the_config_adds_a_channel(tmp_path):
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "pager_plugin.py").write_text(
        "import dataclasses\n"
        "def register(api):\n"
        "    api.register_channel('pager', dataclasses.replace(api.channel('telegram'), id='pager'))\n"
    )
    data = {"plugins": ["pager_plugin:register"], "channels": {"pager": {"botToken": TOKEN}}}
    assert list(settings_from(data, folder).accounts) == [("pager", "default")]
