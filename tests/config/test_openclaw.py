"""Sections pasted from an OpenClaw config."""

import msgspec
import pytest

from laneway.config.load import freeze, settings_from, thaw
from laneway.config.syntax import parse
from tests.config.support import NOWHERE, TOKEN, telegram

PASTED = """{
  messages: {
    inbound: { debounceMs: 2000, byChannel: { whatsapp: 5000, slack: 1500, discord: 1500 } },
    queue: { mode: "collect", debounceMs: 1000, debounceMsByChannel: { slack: 0 }, cap: 20, drop: "summarize",
             byChannel: { discord: "collect" } },
    groupChat: { historyLimit: 10 }, responsePrefix: "auto", ackReaction: "👀",
  },
  agents: {
    defaults: {
      workspace: "~/.openclaw/workspace", maxConcurrent: 3,
      blockStreamingDefault: "on", blockStreamingBreak: "message_end",
      blockStreamingChunk: { minChars: 200, maxChars: 900, breakPreference: "sentence" },
      blockStreamingCoalesce: { idleMs: 500 }, humanDelay: { mode: "custom", minMs: 250, maxMs: 750 },
      envelopeTimezone: "user", envelopeTimestamp: "on", envelopeElapsed: "off", userTimezone: "America/Chicago",
      timeFormat: "12", typingMode: "thinking", typingIntervalSeconds: 6,
    },
    list: [{
      id: "home", default: true, name: "Home", workspace: "~/home", thinkingDefault: "low", reasoningDefault: "on",
      model: { primary: "own/big", fallbacks: ["own/small"] }, identity: { name: "Max", emoji: "🦞" },
      groupChat: { mentionPatterns: ["@max"] }, humanDelay: { mode: "natural" },
    }],
  },
  models: { mode: "merge", providers: { own: {
    baseUrl: "NOWHERE", apiKey: "unused-key", headers: { "x-team": "a" }, api: "openai-responses",
    models: [{ id: "big", name: "Big", reasoning: true, input: ["text"], contextWindow: 8000, maxTokens: 100,
               cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }],
  } } },
  session: {
    dmScope: "per-peer", identityLinks: { alice: ["telegram:123", "discord:987"] },
    reset: { mode: "daily", atHour: 4, idleMinutes: 60 }, resetByType: { thread: { mode: "idle", idleMinutes: 5 } },
    resetTriggers: ["/new", "/reset"], typingMode: "message", typingIntervalSeconds: 4,
  },
  bindings: [{ agentId: "home", match: { channel: "discord", accountId: "*", guildId: "1", roles: ["2"] } }],
  channels: {
    defaults: { groupPolicy: "allowlist", apiRoot: "NOWHERE" },
    telegram: {
      botToken: "TOKEN", dmPolicy: "allowlist", allowFrom: ["tg:123"], groupAllowFrom: [123], replyToMode: "first",
      groups: { "*": { requireMention: true } }, dmHistoryLimit: 30, dms: { "123": { historyLimit: 5 } },
      retry: { attempts: 3, minDelayMs: 400, maxDelayMs: 30000, jitter: 0.1 }, textChunkLimit: 4000,
      streaming: { mode: "block", chunkMode: "newline", block: { enabled: true, coalesce: { minChars: 100 } },
                   preview: { chunk: { maxChars: 400 } } },
    },
    discord: {
      token: "MTIz.a.b", maxLinesPerMessage: 17, markdown: { tables: "code" },
      dm: { enabled: true, policy: "disabled" },
      guilds: { "1": { requireMention: false, channels: { "5": { allow: true } } } },
      accounts: { work: { markdown: { tables: "off" } } },
    },
    slack: {
      botToken: "xoxb-1", appToken: "xapp-1", channels: { C1: { requireMention: false } }, responsePrefix: "",
      streaming: { mode: "progress", nativeTransport: true },
    },
    signal: { account: "+15551234567", httpHost: "127.0.0.1", httpPort: 9, blockStreaming: true, chunkMode: "length" },
  },
}"""


def test_pasted_sections_load_and_each_key_without_effect_is_named():
    settings = settings_from(parse(PASTED.replace("NOWHERE", NOWHERE).replace("TOKEN", TOKEN)))
    assert [line.partition(": ")[0] for line in thaw(freeze(settings)).ignored] == [
        "messages.ackReaction",
        "agents.defaults.workspace",
        "agents.list[0].workspace",
        "models.providers.own.api",
        "models.providers.own.models[0].cost",
        "channels.slack.streaming.nativeTransport",
    ]
    assert "systemPrompt" in settings.ignored[1]
    work = settings.accounts["discord", "work"].settings
    assert (work.dm_policy, work.markdown.tables, work.history_limit) == ("disabled", "off", 10)


@pytest.mark.parametrize(
    ("path", "default"),
    [
        ("messages.inbound", {"debounceMs": 0}),
        ("messages.queue", {"mode": "collect", "debounceMs": 1000, "cap": 20, "drop": "summarize"}),
        ("messages.groupChat", {"historyLimit": 50}),
        ("agents.defaults", {"blockStreamingDefault": "off", "blockStreamingBreak": "text_end", "timeFormat": "auto"}),
        ("agents.defaults", {"envelopeTimezone": "local", "envelopeTimestamp": "on", "envelopeElapsed": "on"}),
        ("agents.defaults.blockStreamingChunk", {"minChars": 800, "maxChars": 1200, "breakPreference": "paragraph"}),
        ("account", {"dmPolicy": "pairing", "replyToMode": "off", "chunkMode": "length", "dmHistoryLimit": None}),
        ("account.retry", {"attempts": 3, "minDelayMs": 400, "maxDelayMs": 30_000, "jitter": 0.1}),
        ("gateway", {"port": 18789, "bind": "loopback"}),
        ("gateway.auth.rateLimit", {"maxAttempts": 10, "windowMs": 60_000, "lockoutMs": 300_000}),
    ],
)
def test_what_a_pasted_section_leaves_out_has_openclaws_default(path, default):
    settings = settings_from(telegram())
    section = msgspec.to_builtins(settings.config)
    section["account"] = msgspec.to_builtins(settings.accounts["telegram", "default"].settings)
    for key in path.split("."):
        section = section[key]
    assert {key: section[key] for key in default} == default
