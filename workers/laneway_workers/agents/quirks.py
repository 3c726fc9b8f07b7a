"""What some OpenAI-compatible servers want otherwise than OpenAI. Only their refusals tell which they are."""

import re
from collections.abc import Callable
from typing import Any

Repair = Callable[[dict[str, Any]], object]
"""Changes the body of a request."""

_UNKNOWN = re.compile(r"extra_forbidden|unknown|unrecognized|unsupported|not (supported|permitted|allowed)", re.I)


def _rename_max_tokens(body: dict[str, Any]) -> None:
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")


def _fill_in_reasoning(body: dict[str, Any]) -> None:
    """A transcript keeps only the reasoning that led to tool calls. Some of DeepSeek's models refuse an empty text."""
    for message in body["messages"]:
        if message["role"] == "assistant" and not message.get("reasoning_content"):
            message["reasoning_content"] = " "


_UNKNOWN_FIELDS: dict[str, Repair] = {
    r"""(["'`]|supplied: )user\b""": lambda body: body.pop("user", None),
    r"stream_options": lambda body: body.pop("stream_options", None),
    r"max_tokens.*max_completion_tokens": _rename_max_tokens,
}
_REASONING_MISSED = re.compile(r"reasoning.content.{0,40}(passed back|is missing)")


def repairs_for(refusal: str) -> frozenset[Repair]:
    """Guesses from the body of a 400 or a 422, which may quote the prompt: keep them only once they have helped."""
    repairs = [_fill_in_reasoning] if _REASONING_MISSED.search(refusal) else []
    fields = _UNKNOWN_FIELDS.items() if _UNKNOWN.search(refusal) else ()
    return frozenset([*repairs, *(repair for name, repair in fields if re.search(name, refusal))])
