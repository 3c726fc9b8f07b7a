"""The `laneway_fleet_*` series. They are read from Redis at each scrape, so every ingress serves the same values."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest

from laneway.envelope import WEBCHAT
from laneway.errors import StoreUnavailable
from laneway.protocol.operations_fleet import FleetStatus, LaneStatus
from laneway.quota import Quota
from laneway.store.client import Store
from laneway.store.fleet import snapshot
from laneway.store.usage import read_quotas

_OTHER = "other"  # stands for every name that the config does not hold: a handler can invent a model
_DROP_REASONS = ("old", "new", "summarize", "interrupt", "stop", "heartbeat")
_BRIDGE_STATES = ("connected", "connecting", "failing", "down")
_TOKEN_KINDS = {"input": "input", "output": "output", "cacheRead": "cache_read", "cacheWrite": "cache_write"}


def _family(name: str, text: str, values: float | Mapping[tuple[str, ...], float], *labels: str) -> Metric:
    """A counter if its name ends in `_total`, else a gauge."""
    name = f"laneway_fleet_{name}"
    family = Metric(name.removesuffix("_total"), text, "counter" if name.endswith("_total") else "gauge")
    for key, value in (values if isinstance(values, Mapping) else {(): values}).items():
        family.add_sample(name, dict(zip(labels, key, strict=True)), value)
    return family


def _fold(totals: Mapping[str, int], prefix: str, known: Iterable[str]) -> dict[tuple[str, ...], float]:
    """The totals under a prefix by the rest of their field, with each known name there from the start."""
    counts: dict[tuple[str, ...], float] = {(name,): 0 for name in (*known, _OTHER)}
    for field, count in totals.items():
        if field.startswith(prefix):
            key = (field[len(prefix) :],)
            counts[key if key in counts else (_OTHER,)] += count
    return counts


@dataclass
class _Families:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class FleetMetrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._channels = sorted({WEBCHAT, *(channel for channel, _ in store.settings.accounts)})
        self._lane_names = list(store.settings.lanes)
        self._models = store.settings.catalog.choices

    async def __call__(self) -> bytes:
        """Without Redis the other series are absent: a zero would be a lie, and would read as a counter's reset."""
        try:
            fleet, quotas = await asyncio.gather(snapshot(self._store), read_quotas(self._store))
        except StoreUnavailable:
            families = []
        else:
            families = [*self._lanes(fleet), *self._state(fleet), *self._totals(fleet), *_quotas(quotas, fleet.ts)]
        up = _family("redis_up", "Whether this ingress could read the fleet's state.", bool(families))
        return generate_latest(_Families([up, *families]))

    def _lanes(self, fleet: FleetStatus) -> Iterator[Metric]:
        groups: dict[tuple[str, ...], list[LaneStatus]] = {(name,): [] for name in (*self._lane_names, _OTHER)}
        for lane in fleet.lanes:
            groups[lane.name if lane.name in self._lane_names else _OTHER,].append(lane)
        for name, text, combine, read in (
            ("size", "The turns that a lane may run at once.", sum, lambda lane: lane.size),
            ("running", "Slots taken: turns that run, or wait only for a worker.", sum, lambda lane: lane.running),
            ("depth", "Sessions that wait for a slot.", sum, lambda lane: lane.waiting),
            ("oldest_wait_seconds", "The longest of their waits.", max, lambda lane: lane.oldest_wait_ms / 1000),
            ("saturation_ratio", "The share of slots taken.", max, lambda lane: lane.running / lane.size),
        ):
            values = {key: combine([0, *map(read, lanes)]) for key, lanes in groups.items()}
            yield _family(f"lane_{name}", text, values, "lane")

    def _state(self, fleet: FleetStatus) -> Iterator[Metric]:
        due: dict[tuple[str, ...], float] = {(queue.name,): queue.due for queue in fleet.queues}
        yield _family("unclaimed_jobs", "Jobs that are due and that no worker holds.", due, "queue")
        waits: dict[tuple[str, ...], float] = {(queue.name,): queue.oldest_wait_ms / 1000 for queue in fleet.queues}
        yield _family("unclaimed_oldest_wait_seconds", "How long the oldest has been due.", waits, "queue")
        taking = [worker for worker in fleet.workers if not worker.draining]
        yield _family("workers", "Live workers that take jobs.", len(taking))
        yield _family("worker_slots", "The turns that they can run at once.", sum(worker.slots for worker in taking))
        yield _family("parked_outboxes", "Conversations whose replies wait for a platform.", fleet.parked_outboxes)
        yield _family("stored_dead_letters", "Dead letters that are neither retried nor dropped.", fleet.dead_letters)
        yield _family("sessions", "Stored sessions.", fleet.sessions)
        states: dict[tuple[str, ...], float] = {
            (bridge.channel, bridge.account, state): bridge.state == state
            for bridge in fleet.bridges
            for state in _BRIDGE_STATES
        }
        yield _family("bridge_state", "1 for the state that a bridge is in.", states, "channel", "account", "state")
        yield _family("redis_used_bytes", "What counts against maxmemory.", fleet.memory_bytes)
        watermark = fleet.max_memory_bytes * self._store.config.redis.memory_watermark
        yield _family("redis_watermark_bytes", "Where ingress refuses new messages. 0 without maxmemory.", watermark)

    def _totals(self, fleet: FleetStatus) -> Iterator[Metric]:
        totals, channels, models = fleet.totals, self._channels, self._models
        for field, text in (
            ("debounce_merges", "Messages that joined a debounced burst."),
            ("overflowed", "Waiting items that `summarize` moved past the cap."),
            ("takeovers", "Jobs that a worker took after another's lease ran out."),
        ):
            yield _family(f"{field}_total", text, totals.get(field, 0))
        for field, text, label, known in (
            ("turns", "Finished turns.", "lane", self._lane_names),
            ("dropped", "Acknowledged messages that were taken out of a queue.", "reason", _DROP_REASONS),
            ("dead_letters", "Turns and sends that were given up.", "channel", channels),
            ("possible_duplicates", "Requests repeated after an unknown outcome.", "channel", channels),
        ):
            yield _family(f"{field}_total", text, _fold(totals, f"{field}:", known), label)
        tokens = {
            (*model, kind): count
            for field, kind in _TOKEN_KINDS.items()
            for model, count in _fold(totals, f"tokens:{field}:", models).items()
        }
        yield _family("tokens_total", "Tokens, as providers reported them.", tokens, "model", "kind")
        cost = {model: micros / 1e6 for model, micros in _fold(totals, "tokens:costMicros:", models).items()}
        yield _family("cost_dollars_total", "Cost in US dollars, where it is known.", cost, "model")


def _quotas(quotas: list[Quota], now_ms: int) -> Iterator[Metric]:
    left: dict[tuple[str, ...], float] = {}
    balances: dict[tuple[str, ...], float] = {}
    for quota in quotas:
        # A reading from response headers stays until the next call, long after its window has started afresh.
        if current := [w.percent_left for w in quota.windows if w.resets_ms is None or w.resets_ms > now_ms]:
            left[quota.provider,] = min(current) / 100
        if quota.balance:
            balances[quota.provider, quota.balance.currency] = quota.balance.amount
    yield _family("quota_left_ratio", "What is left of a provider's tightest window.", left, "provider")
    yield _family("quota_balance", "A provider's prepaid balance.", balances, "provider", "currency")
