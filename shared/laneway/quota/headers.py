"""OpenAI and Anthropic have no quota endpoint for ordinary keys. Their responses carry rate-limit headers."""

import contextlib
import re
from collections.abc import Mapping
from datetime import datetime

from laneway.clock import now_ms
from laneway.config.durations import duration_ms
from laneway.models import Endpoint
from laneway.quota.record import Quota, Reading, Window

_NAMES = ("x-ratelimit-{field}-{what}", "anthropic-ratelimit-{what}-{field}")
_COUNTED = ("requests", "tokens", "input-tokens", "output-tokens")


def _resets_ms(value: str) -> int | None:
    """Anthropic gives a time, and OpenAI a duration such as `6m0s`."""
    with contextlib.suppress(ValueError):
        if "T" in value:
            return round(datetime.fromisoformat(value).timestamp() * 1000)
        if parts := re.findall(r"[0-9.]+[a-z]+", value):
            return now_ms() + sum(duration_ms(part) for part in parts)
    return None


def quota_from_headers(provider: Endpoint, headers: Mapping[str, str]) -> Quota | None:
    raw = {name: value for name, value in headers.items() if "-ratelimit-" in name}
    windows = []
    for pattern in _NAMES if raw else ():
        for what in _COUNTED:
            left, limit, reset = (
                raw.get(pattern.format(what=what, field=field), "") for field in ("remaining", "limit", "reset")
            )
            with contextlib.suppress(ValueError):
                if int(limit) > 0:
                    windows.append(Window.of(what.replace("-", " "), int(left), int(limit), _resets_ms(reset)))
    return Quota.of(provider, Reading(raw, tuple(windows))) if windows else None
