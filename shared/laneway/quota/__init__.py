"""How much of each provider's allowance is left, as the provider itself reports it."""

from laneway.quota.poll import poll_quotas
from laneway.quota.record import Balance, Quota, Reading, UsageAdapter, Window, describe

__all__ = ["Balance", "Quota", "Reading", "UsageAdapter", "Window", "describe", "poll_quotas"]
