"""Times are UTC epoch milliseconds everywhere, and are formatted only when shown."""

import time
from datetime import UTC, datetime


def now_ms() -> int:
    """The host's clock, for labels. Leases, order and waits use the clock of Redis."""
    return time.time_ns() // 1_000_000


def iso_utc(timestamp_ms: int) -> str:
    """`2026-03-01T23:30:00.000Z`."""
    return datetime.fromtimestamp(timestamp_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
