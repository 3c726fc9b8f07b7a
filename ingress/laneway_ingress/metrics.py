"""What one ingress process counts."""

from prometheus_client import Counter, Histogram

OUTCOMES = (
    *("queued", "debounced", "duplicate", "history", "edited", "edit_ignored", "command", "recorded", "notification"),
    *("refused", "pairing", "dropped", "too_long", "rate_limited", "outbox_full"),
    *("ignored", "unreadable", "failure", "unavailable"),
)
_FOLDED = {"too_fast": "rate_limited", "pairing_pending": "refused", "pairing_full": "refused"}

_ADMISSIONS = Counter("laneway_admissions_total", "Incoming updates by what became of them.", ["channel", "outcome"])
WEBHOOKS = Counter("laneway_webhook_requests_total", "Webhook requests by status.", ["channel", "status"])
WEBHOOK_STATUSES = (200, 401, 413, 503)
ACK_SECONDS = Histogram(
    "laneway_ack_seconds", "From a webhook request to its 200.", buckets=(0.002, 0.005, 0.02, 0.1, 0.5, 1, 2)
)


class Admissions:
    """The counters of one channel, each starting at zero."""

    def __init__(self, channel: str) -> None:
        self._counters = {outcome: _ADMISSIONS.labels(channel, outcome) for outcome in OUTCOMES}
        self._counters |= {outcome: self._counters[label] for outcome, label in _FOLDED.items()}

    def count(self, outcome: str, times: int = 1) -> None:
        """What follows a colon, as in `refused:stranger`, is for traces alone."""
        self._counters[outcome.partition(":")[0]].inc(times)
