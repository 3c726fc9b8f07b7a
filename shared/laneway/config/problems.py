"""What is wrong with a config. A problem names a key and a cause, and never a value, which might be a secret."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from laneway.errors import ConfigError
from laneway.log import redact

KeyPath = tuple[str | int, ...]

_MOST_SHOWN = 20


class Problem(NamedTuple):
    path: KeyPath
    cause: str

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.cause}" if self.path else self.cause


def dotted(path: KeyPath) -> str:
    """Such as `agents.list[0].model` or `channels.telegram.groups["*"]`."""
    steps = (
        f".{step}"
        if isinstance(step, str) and re.fullmatch(r"[\w$-]+", step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    )
    return "".join(steps).removeprefix(".")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that a misspelt word most likely means, whatever its case and separators."""

    def plain(text: str) -> str:
        return re.sub(r"[\s_-]", "", text[:100]).lower()

    by_plain = {plain(choice): choice for choice in choices}
    return next((by_plain[match] for match in get_close_matches(plain(word), by_plain, n=1, cutoff=0.7)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice, or else with all of them."""
    choices = list(choices)
    match = nearest(word, choices)
    return f'Did you mean "{match}"?' if match else f"Choose from: {', '.join(choices)}."


def refuse(problems: Iterable[Problem]) -> None:
    """Raises one `ConfigError` with a line for each problem, if there are any."""
    lines = list(dict.fromkeys(map(str, problems)))
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"and {len(lines) - _MOST_SHOWN} more"]
    if lines:
        raise ConfigError(redact("\n".join(lines)))
