"""Keeps a person's or a model's text from commanding a terminal, or turning its lines around."""

import re

_BEYOND_C0 = "\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_UNPRINTABLE = re.compile(f"[\x00-\x08\x0b-\x1f{_BEYOND_C0}]")
_SEPARATORS = re.compile("[\u2028\u2029]")
_RAW_IN_JSON = re.compile(f"[{_BEYOND_C0}\u2028\u2029]")


def printable(text: str) -> str:
    """Without control characters, but for tabs and newlines."""
    return _UNPRINTABLE.sub("", _SEPARATORS.sub("\n", text))


def escape_json(encoded: bytes) -> bytes:
    """The same JSON, with escapes also for the control characters that JSON lets stand."""
    return _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()
