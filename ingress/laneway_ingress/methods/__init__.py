"""The handlers of the built-in gateway methods. Each module is a plugin: it has `register(plugins)`."""

import importlib

from laneway.plugins import Plugins

_MODULES = [
    "system",
    "runs",
    "sends",
    "status",
    "preview",
    "display",
    "sessions",
    "archive",
    "traces",
    "dead_letters",
    "pairing",
    "forget",
]


def register(plugins: Plugins) -> None:
    for name in _MODULES:
        importlib.import_module(f"{__name__}.{name}").register(plugins)
