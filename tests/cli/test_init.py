import json
import re

from laneway.config.syntax import parse
from tests.config.support import TOKEN, laneway

OPENCLAW = """{
  meta: { lastTouchedVersion: "2026.2.1" },
  plugins: { entries: {} },
  agents: {
    defaults: { workspace: "~/w", model: "big", models: { "anthropic/opus": { alias: "big" } }, maxConcurrent: 2 },
    entries: { home: { default: true }, work: { heartbeat: { every: "30m", target: "last" } } },
  },
  models: { providers: { gemini: { baseUrl: "http://127.0.0.1:9", api: "google-generative-ai" } } },
  messages: { $include: "messages.json5" },
  session: { identityLinks: { al: ["telegram:1", "imessage:2"] } },
  channels: {
    telegram: { tokenFile: "token", streamMode: "block", reactionLevel: "ack" },
    discord: { token: "${DISCORD}", dm: { policy: "allowlist", allowFrom: ["7"] }, guilds: { "1": { roles: ["2"] } } },
    whatsapp: { authDir: "~/wa", allowFrom: ["+1555"] },
    imessage: { enabled: true },
  },
  bindings: [
    { agentId: "work", match: { channel: "imessage" } },
    { agentId: "work", match: { channel: "telegram", topic: 5 } },
    { agentId: "work", match: { channel: "discord" } },
  ],
}"""


def test_the_starter_loads_and_is_not_overwritten(tmp_path):
    assert "Start it with: laneway up\n" in laneway("init", cwd=tmp_path).stdout
    file = tmp_path / "laneway.json5"
    file.write_text("{}")
    again = laneway("init", cwd=tmp_path)
    assert (again.returncode, file.read_text()) == (1, "{}")
    assert "--force" in again.stderr


def test_a_variable_in_the_place_of_a_section_is_left_out(tmp_path):
    (tmp_path / "old.json").write_text('{bindings: "${ROUTES}", gateway: {port: "${PORT}"}}')
    answer = json.loads(laneway("init", "--from", "old.json", "--json", cwd=tmp_path).stdout)
    assert [line.partition(":")[0] for line in answer["leftOut"]] == ["bindings"] and "PORT" in answer["toDo"][0]
    assert json.loads((tmp_path / answer["file"]).read_text()) == {"gateway": {"port": "${PORT}"}}


def test_the_starter_takes_over_what_the_env_file_gave(tmp_path):
    (tmp_path / ".env").write_text(f"TELEGRAM_BOT_TOKEN={TOKEN}\nOPENAI_API_KEY=k\nLANEWAY_MODEL=small\n")
    assert "Start it with" in laneway("init", cwd=tmp_path).stdout
    data = parse((tmp_path / "laneway.json5").read_text())
    assert data["channels"] == {"telegram": {"botToken": "${TELEGRAM_BOT_TOKEN}"}}
    assert data["agents"]["defaults"]["model"] == "openai/small"


def test_an_openclaw_config_is_converted(tmp_path):
    old = tmp_path / "old one"
    old.mkdir()
    (old / "openclaw.json").write_text(OPENCLAW)
    (old / "messages.json5").write_text("{ackReaction: 'x', queue: {byChannel: {imessage: 'steer', slack: 'queue'}}}")
    (old / "token").write_text(TOKEN)
    done = laneway("init", "--from", "old one/openclaw.json", cwd=tmp_path, DISCORD="MTIz.a.b")
    assert "Start it with" in done.stdout, done.stdout + done.stderr
    file = tmp_path / "laneway.json5"
    assert file.stat().st_mode & 0o777 == 0o600
    assert json.loads(file.read_text()) == {
        "agents": {
            "defaults": {"model": "anthropic/opus", "maxConcurrent": 2},
            "list": [{"id": "home", "default": True}, {"id": "work"}],
        },
        "models": {"providers": {}},
        "messages": {"queue": {"byChannel": {"slack": "steer"}}},
        "session": {"identityLinks": {"al": ["telegram:1"]}},
        "channels": {
            "telegram": {"botToken": {"source": "file", "id": str(old / "token")}, "streaming": {"mode": "block"}},
            "discord": {
                "token": "${DISCORD}",
                "dmPolicy": "allowlist",
                "allowFrom": ["7"],
                "guilds": {"1": {"enabled": False}},
            },
            "whatsapp": {"allowFrom": ["+1555"], "enabled": False},
        },
        "bindings": [{"agentId": "work", "match": {"channel": "discord"}}],
    }
    assert set(re.findall(r"^  (\S+):", done.stdout, re.M)) >= {
        "meta",
        "plugins",
        "agents.defaults.workspace",
        "agents.list[1].heartbeat",
        "models.providers.gemini",
        "messages.ackReaction",
        "channels.telegram.reactionLevel",
        "channels.whatsapp",
        "channels.imessage",
        "bindings[0]",
        "bindings[1]",
    }


def test_a_conversion_says_what_is_still_missing(tmp_path):
    (tmp_path / "old.json").write_text("{channels: {telegram: {botToken: '${BOT}'}}}")
    done = laneway("init", "--from", "old.json", cwd=tmp_path)
    assert "channels.telegram.botToken: the environment variable BOT is not set" in done.stdout
