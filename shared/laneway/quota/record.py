"""What a provider says of its quota, in one form whichever way it counts."""

from typing import Any, Protocol

from msgspec import Struct

from laneway.clock import duration, now_ms
from laneway.http import Http
from laneway.models import Endpoint

STALE_MS = 300_000
"""Polls come every minute. An older quota is that of an idle or a removed provider, and may have been refilled."""


class Window(Struct, frozen=True, rename="camel"):
    """One allowance, such as that for five hours."""

    label: str
    percent_left: float
    resets_ms: int | None = None
    counts: tuple[float, float] | None = None
    """What is left and the total, in the provider's unit, where it gives more than a percent."""

    @classmethod
    def of(cls, label: str, left: float, total: float | None = None, resets_ms: int | None = None) -> "Window":
        """Without a total, `left` is a percent. An overdrawn or empty allowance has 0% left."""
        percent = left if total is None else 100 * left / total if total > 0 else 0
        counts = None if total is None else (float(left), float(total))
        return cls(label, min(100.0, max(0.0, round(float(percent), 2))), resets_ms, counts)

    def __str__(self) -> str:
        counts = " of ".join(f"{count:,.2f}".removesuffix(".00") for count in self.counts or ())
        return f"{self.label} {self.percent_left:.0f}% left" + (f" ({counts})" if counts else "")


class Balance(Struct, frozen=True):
    amount: float
    currency: str


class Reading(Struct, frozen=True):
    """What an adapter found."""

    raw: dict[str, Any]
    """The provider's own fields."""
    windows: tuple[Window, ...] = ()
    balance: Balance | None = None


class Quota(Struct, frozen=True, rename="camel"):
    provider: str
    display_name: str = ""
    windows: tuple[Window, ...] = ()
    percent_left: float | None = None
    """That of the tightest window. `None` where the provider names no limit."""
    balance: Balance | None = None
    raw: dict[str, Any] = {}
    updated_ms: int = 0
    error: str | None = None

    @classmethod
    def of(cls, provider: Endpoint, reading: Reading, error: str | None = None) -> "Quota":
        left = min((window.percent_left for window in reading.windows), default=None)
        return cls(
            provider.name, provider.display_name, reading.windows, left, reading.balance, reading.raw, now_ms(), error
        )


class UsageAdapter(Protocol):
    async def __call__(self, provider: Endpoint, http: Http, /) -> Reading:
        """Asks with `provider.key`, at an address made from `provider.base_url`. Raises `LanewayError` if refused."""


def describe(quota: Quota) -> str:
    """Such as `5h 75% left (150 of 200), week 90% left` or `12.50 USD left, 3 h ago`."""
    if quota.error:
        return f"unknown ({quota.error})"
    parts = list(map(str, quota.windows))
    if quota.balance:
        parts.append(f"{quota.balance.amount:.2f} {quota.balance.currency} left")
    age_ms = now_ms() - quota.updated_ms
    return (", ".join(parts) or "no limit reported") + (f", {duration(age_ms)} ago" if age_ms > STALE_MS else "")
