"""Times are UTC epoch milliseconds everywhere, and are formatted only when shown."""

import time
from datetime import UTC, datetime


def now_ms() -> int:
    """The host's clock, for labels. Leases, order and waits use the clock of Redis."""
    return time.time_ns() // 1_000_000


def iso_utc(timestamp_ms: int) -> str:
    """`2026-03-01T23:30:00.000Z`."""
    return datetime.fromtimestamp(timestamp_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def duration(ms: int) -> str:
    """For people: `850 ms`, `2.5 s`, `4 min`, `3 h` or `12 d`."""
    if ms < 1000:
        return f"{ms} ms"
    if ms < 120_000:
        return f"{ms / 1000:.1f} s"
    minutes = ms // 60_000
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h" if minutes < 2880 else f"{minutes // 1440} d"
