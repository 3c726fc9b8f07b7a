"""Errors that Laneway raises on purpose. Their text names the cause and the fix, and never a secret."""

from collections.abc import Iterable


class LanewayError(Exception):
    """The base of every error that the command line prints without a traceback."""


class ConfigError(LanewayError):
    """A setting, a file or a plugin is wrong, so the program does not start."""


class StoreUnavailable(LanewayError):
    """Redis did not answer, or cannot take writes now. The call may or may not have run."""


class LeaseLost(LanewayError):
    """Another worker owns this job now. Whoever gets this writes and sends nothing more."""


def no_such(noun: str, name: str, choices: Iterable[str]) -> str:
    """The text of an error about a name that is none of the choices."""
    return f"There is no {noun} {name!r}. Choose from: {', '.join(choices) or 'none'}."
