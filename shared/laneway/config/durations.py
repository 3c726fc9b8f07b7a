"""Durations as people write them: `500ms`, `2s`, `30m`, `1.5h`, `7d`."""

import re

_UNITS_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d)?")


def duration_ms(text: str, default_unit: str | None = None) -> int:
    """Raises `ValueError` for anything else, and for a bare number other than 0 unless it has a default unit."""
    match = _DURATION.fullmatch(text.strip().lower())
    if match and (unit := match[2] or default_unit or ("ms" if float(match[1]) == 0 else None)):
        return round(float(match[1]) * _UNITS_MS[unit])
    raise ValueError("expected a duration such as 500ms, 30s, 10m, 2h or 7d")
