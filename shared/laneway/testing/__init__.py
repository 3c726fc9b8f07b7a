"""Simulated platforms and models, and the conformance suite, for Laneway's tests and for plugin authors'.

Each name is imported when it is first used.
"""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "AgentChat": "agent",
    "AgentReply": "agent",
    "ApiCall": "simulator",
    "Bench": "bench",
    "Bubble": "simulator",
    "DiscordSimulator": "platforms.discord",
    "Fault": "simulator",
    "ModelRun": "model",
    "ModelSimulator": "model",
    "Script": "model",
    "SharedFile": "simulator",
    "SignalSimulator": "platforms.signal",
    "Simulator": "simulator",
    "SlackSimulator": "platforms.slack",
    "TelegramSimulator": "platforms.telegram",
    "Update": "simulator",
    "WhatsAppSimulator": "platforms.whatsapp",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
