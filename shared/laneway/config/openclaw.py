"""Keys of OpenClaw's config that Laneway lacks, so that an error can tell them from typing mistakes."""

from fnmatch import fnmatchcase

from laneway.config.problems import KeyPath

LACKING = (
    "Laneway does not have this OpenClaw setting. Remove it, or convert the whole file with `laneway init --from FILE`."
)

_KEYS = {
    "": "meta wizard env tools skills hooks cron browser ui talk discovery update diagnostics memory canvasHost web "
    "broadcast approvals secrets audio media $include",
    "gateway": "mode controlUi tailscale remote reload tls http nodes customBindHost",
    "gateway.auth": "password allowTailscale trustedProxy",
    "logging": "file consoleLevel consoleStyle redactSensitive redactPatterns",
    "auth": "order cooldowns",
    "auth.profiles.*": "mode email",
    "agents": "entries",
    "agents.*": "workspace agentDir models imageModel sandbox compaction contextPruning memorySearch skills "
    "skipBootstrap bootstrapMaxChars verboseDefault elevatedDefault mediaMaxMb theme avatar activeHours",
    "models.providers.*": "auth authHeader compat",
    "messages": "ackReaction ackReactionScope removeAckAfterReply messagePrefix tts responseUsage statusReactions",
    "session": "scope store mainKey sendPolicy agentToAgent resetByChannel threadBindings",
    "commands": "native nativeSkills text bash config debug restart useAccessGroups ownerAllowFrom ownerDisplay",
    "channels": "imessage bluebubbles irc line matrix mattermost msteams googlechat feishu",
    "channels.*": "actions capabilities commands configWrites customCommands reactionNotifications reactionLevel "
    "ackReaction heartbeat proxy network webhookHost webhookPort webhookPath authDir selfChatMode sendReadReceipts "
    "cliPath autoStart defaultAccount defaultTo streamMode draftChunk dm topics skills systemPrompt tools",
}


def has_key(path: KeyPath) -> bool:
    parent = ".".join(map(str, path[:-1]))
    return any(fnmatchcase(parent, pattern) and path[-1] in keys.split() for pattern, keys in _KEYS.items())
