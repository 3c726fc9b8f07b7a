"""Every built-in method and event: those declared at the top level of the modules named here."""

import importlib
from typing import Any

from laneway.protocol.base import Event, Method

_MODULES = [
    "system",
    "handshake",
    "runs",
    "sends",
    "operations_fleet",
    "operations_sessions",
    "operations_messages",
    "display",
]

_DECLARED = [value for name in _MODULES for value in vars(importlib.import_module(f"{__package__}.{name}")).values()]
METHODS: dict[str, Method[Any, Any]] = {each.name: each for each in _DECLARED if isinstance(each, Method)}
EVENTS: dict[str, Event[Any]] = {each.name: each for each in _DECLARED if isinstance(each, Event)}
