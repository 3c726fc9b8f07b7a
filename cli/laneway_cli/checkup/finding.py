"""What a check says."""

from typing import Literal

from msgspec import Struct

from laneway.log import redact


class Finding(Struct, frozen=True):
    level: Literal["ok", "warning", "fault"]
    check: str
    text: str
    fix: str = ""


def ok(check: str, text: str) -> Finding:
    return Finding("ok", check, redact(text))


def warning(check: str, text: str, fix: str) -> Finding:
    return Finding("warning", check, redact(text), fix)


def fault(check: str, text: str, fix: str) -> Finding:
    return Finding("fault", check, redact(text), fix)
