"""What one worker process counts. What must survive a worker's death is counted in Redis, and served by ingress."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from laneway.events import Outcome

_SECONDS = (0.01, 0.05, 0.25, 1, 2, 5, 10, 30, 60, 180, 600)

_RUNS = Counter("laneway_runs_total", "Finished turns by outcome.", ["outcome"])
RUNS = {outcome: _RUNS.labels(outcome) for outcome in get_args(Outcome)}
QUEUED_SECONDS = Histogram("laneway_queued_seconds", "How long turns waited to start.", ["lane"], buckets=_SECONDS)
FIRST_TOKEN_SECONDS = Histogram(
    "laneway_first_token_seconds", "From a turn's start to its first text.", buckets=_SECONDS
)
REPLY_SECONDS = Histogram("laneway_reply_seconds", "From a turn being queued to its stored reply.", buckets=_SECONDS)
SLOTS = Gauge("laneway_worker_slots", "The turns that this worker can run at once.")
JOBS = Gauge("laneway_worker_jobs", "The jobs that this worker runs now.", ["queue"])
JOB_ERRORS = Counter("laneway_job_errors_total", "Jobs that raised an unexpected error and were put back.")
LEASES_LOST = Counter("laneway_leases_lost_total", "Jobs that another worker took from this one.")

_SENDS = Counter("laneway_sends_total", "Parts of replies, by how they ended.", ["channel", "outcome"])
_ATTEMPTS = Counter("laneway_send_attempts_total", "Requests made for them.", ["channel"])
_RETRIES = Counter("laneway_send_retries_total", "Requests that must be made again.", ["channel", "cause"])
_COOLDOWNS = Counter("laneway_cooldowns_total", "Waits that a platform asked for.", ["channel"])
_PARKS = Counter("laneway_parks_total", "Times that an outbox was put aside.", ["channel"])


class SendCounters:
    """The counters of one channel, each starting at zero."""

    def __init__(self, channel: str) -> None:
        self.delivered, self.dead = _SENDS.labels(channel, "delivered"), _SENDS.labels(channel, "dead")
        self.attempts, self.cooldowns, self.parks = (c.labels(channel) for c in (_ATTEMPTS, _COOLDOWNS, _PARKS))
        causes = ("rate_limit", "server", "connect", "unknown", "credentials", "markup")
        self.retries = {cause: _RETRIES.labels(channel, cause) for cause in causes}
