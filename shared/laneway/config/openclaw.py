"""Keys of OpenClaw's config that Laneway lacks, so that they can be told from typing mistakes.

Both tables go from a pattern for the parent's path to its keys.
"""

from fnmatch import fnmatchcase
from typing import Any

from laneway.config.problems import KeyPath

LACKING = (
    "Laneway does not have this OpenClaw setting. Remove it, or convert the whole file with `laneway init --from FILE`."
)
NO_SUCH_SETTING = "Laneway has no such setting."

# To go on without one of these could change who is let in, what is sent, or where.
_REFUSED = {
    "": "meta wizard env tools skills hooks cron browser ui talk discovery update diagnostics memory canvasHost web "
    "broadcast approvals secrets audio media $include",
    "gateway": "mode controlUi tailscale remote reload tls http nodes customBindHost",
    "gateway.auth": "password allowTailscale trustedProxy",
    "logging": "file consoleLevel consoleStyle redactSensitive redactPatterns",
    "auth": "order cooldowns",
    "auth.profiles.*": "mode email",
    "agents": "entries",
    "agents.*": "sandbox elevatedDefault mediaMaxMb activeHours silentReply",
    "models.providers.*": "auth authHeader",
    "session": "sendPolicy resetByChannel",
    "commands": "text useAccessGroups ownerAllowFrom",
    "channels": "imessage bluebubbles irc line matrix mattermost msteams googlechat feishu",
    "channels.*": "proxy webhookHost webhookPort webhookPath selfChatMode defaultAccount defaultTo dm topics "
    "systemPrompt tools",
}
# These only tune a feature that Laneway lacks, so a pasted section loads with a warning.
_IGNORED = {
    "agents.*": "workspace agentDir models imageModel compaction contextPruning memorySearch skills skipBootstrap "
    "bootstrapMaxChars verboseDefault theme avatar",
    "models.providers.*": "cost compat",
    "messages": "ackReaction ackReactionScope removeAckAfterReply messagePrefix tts responseUsage statusReactions",
    "session": "scope store mainKey agentToAgent threadBindings",
    "commands": "native nativeSkills bash config debug restart ownerDisplay",
    "bindings.*": "comment",
    "channels.*": "actions capabilities commands configWrites customCommands reactionNotifications reactionLevel "
    "ackReaction heartbeat network authDir sendReadReceipts cliPath autoStart skills nativeTransport",
}
_INSTEAD = {
    "workspace": "Laneway reads no workspace. Put the agent's instructions in `systemPrompt`.",
    "models": "/model offers the agents' own models and those under `models.providers`.",
    "cost": "Laneway shows only the cost that a provider reports.",
    "authDir": "Laneway uses WhatsApp's Cloud API, not a linked phone.",
    "autoStart": "Laneway does not start signal-cli. Run `signal-cli daemon --http` yourself.",
    "nativeTransport": "a preview is always a message that is edited.",
}


def is_refused(path: KeyPath) -> bool:
    return _holds(_REFUSED, path)


def why_ignored(path: KeyPath, value: Any, *, is_ours: bool) -> str | None:
    """`is_ours` says that Laneway, or a channel's plugin, has a key of that name in that place."""
    if value == "openai-responses" and _holds({"models.providers.*": "api"}, path):
        return "Laneway uses this provider's chat completions instead."
    key = str(path[-1])
    # With another value, these two are more likely slips for `model` and `dmScope`.
    slip = (key == "models" and not isinstance(value, dict)) or (key == "scope" and value != "per-sender")
    return None if is_ours or slip or not _holds(_IGNORED, path) else _INSTEAD.get(key, NO_SUCH_SETTING)


def _holds(table: dict[str, str], path: KeyPath) -> bool:
    parent = ".".join(map(str, path[:-1]))
    return any(path[-1] in keys.split() and fnmatchcase(parent, pattern) for pattern, keys in table.items())
