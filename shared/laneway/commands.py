"""The grammar of chat commands. Text that only looks like one, such as a path, is not one."""

import re
from functools import cache
from typing import get_args

from msgspec import Struct

from laneway.config.agents import ReasoningLevel, ThinkingLevel
from laneway.config.durations import duration_ms
from laneway.config.messages import QUEUE_MODE_ALIASES, DropPolicy, QueueMode

MENU = (
    ("help", "List the commands"),
    ("new", "Start a new session"),
    ("reset", "Start a new session"),
    ("stop", "Stop the answer and drop what waits"),
    ("status", "Show the model, the tokens and the queue"),
    ("model", "Show or choose the model"),
    ("think", "Set how hard the model thinks"),
    ("reasoning", "Show or hide the model's reasoning"),
    ("usage", "Show usage, and set the footer under replies"),
    ("queue", "Set what happens to messages during an answer"),
    ("whoami", "Show your id"),
)
PUBLIC = frozenset({"stop", "new", "help", "whoami"})
"""What anyone who may write to the bot may use."""

CHOICES = {
    "think": get_args(ThinkingLevel),
    "reasoning": get_args(ReasoningLevel),
    "usage": ("off", "tokens", "full", "cost"),
}
USAGE = {
    **{name: f"/{name}" for name, _ in MENU},
    **{name: f"/{name} [{'|'.join(choices)}]" for name, choices in CHOICES.items()},
    "queue": f"/queue [{'|'.join(get_args(QueueMode))}|default] [debounce:2s] [cap:20] [drop:old|new|summarize]",
    "model": "/model [name|number|default]",
}
DEFAULT_WORDS = ("default", "reset", "clear")

_ALIASES = {"t": "think", "thinking": "think", "id": "whoami", "commands": "help", "models": "model"}
_NAMES = {name: name for name, _ in MENU if name not in ("new", "reset")} | _ALIASES
_WORD = re.compile(r"(\S+)\s*")
_QUEUE_OPTION = re.compile(r"(debounce|cap|drop)[:=](.*)")
_MISSPELT_OPTION = re.compile(r"[a-z]+[:=]\w+")
_QUEUE_FIELDS = ("queueMode", "queueDebounceMs", "queueCap", "queueDrop")
_MAX_CAP, _MAX_DEBOUNCE_MS = 1000, 86_400_000


class Command(Struct, frozen=True):
    name: str
    """Every trigger of a reset is `new`."""
    arguments: str


def parse_command(text: str, reset_triggers: tuple[str, ...]) -> Command | None:
    if (match := _grammar(reset_triggers).match(text)) is None:
        return None
    name = _NAMES.get(match["word"].lower()) if match["word"] else "new"
    return Command(name, text[match.end() :].rstrip()) if name else None


@cache
def _grammar(reset_triggers: tuple[str, ...]) -> re.Pattern[str]:
    starts = "|".join([*map(re.escape, sorted(reset_triggers, key=len, reverse=True)), r"/(?P<word>[\w-]{1,32})"])
    return re.compile(rf"\s*+(?:{starts})(?:@\w+)?(?::|(?=\s)|\Z)\s*", re.IGNORECASE)


def first_word(text: str) -> tuple[str, str]:
    """The first word in lower case, and what follows it as it was written."""
    match = _WORD.match(text)
    return (match[1].lower(), text[match.end() :]) if match else ("", "")


def parse_queue(arguments: str) -> tuple[dict[str, str], str]:
    """The settings that /queue's words give, by their stored names, and the text after them. Raises `ValueError`."""
    patch: dict[str, str] = {}
    while arguments:
        word, rest = first_word(arguments)
        mode = QUEUE_MODE_ALIASES.get(word, word)
        if word in DEFAULT_WORDS and not patch:
            return dict.fromkeys(_QUEUE_FIELDS, ""), rest
        if option := _QUEUE_OPTION.fullmatch(word):
            patch |= _queue_option(option[1], option[2])
        elif mode in get_args(QueueMode) and "queueMode" not in patch:
            patch["queueMode"] = mode
        elif _MISSPELT_OPTION.fullmatch(word) or (not rest and mode in (*get_args(QueueMode), *DEFAULT_WORDS)):
            raise ValueError(word)  # meant as a setting, so it must not go to the agent as a message
        else:
            break
        arguments = rest
    if not patch:
        raise ValueError("no queue setting")
    return patch, arguments


def _queue_option(name: str, value: str) -> dict[str, str]:
    if name == "debounce" and (wait_ms := duration_ms(value, "ms")) <= _MAX_DEBOUNCE_MS:
        return {"queueDebounceMs": str(wait_ms)}
    if name == "cap" and 1 <= int(value) <= _MAX_CAP:
        return {"queueCap": str(int(value))}
    if name == "drop" and value in get_args(DropPolicy):
        return {"queueDrop": value}
    raise ValueError(name)
