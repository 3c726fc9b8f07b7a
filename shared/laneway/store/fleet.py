"""The state of the whole fleet, read from Redis alone, so that it is right when no worker is alive."""

import asyncio

import msgspec

from laneway.envelope import join_key
from laneway.protocol.operations_fleet import BridgeStatus, FleetStatus, LaneStatus, QueueStatus, WorkerStatus
from laneway.store.client import Store, text_fields
from laneway.store.jobs import QUEUES, WorkerReport

_report = msgspec.json.Decoder(WorkerReport)


async def snapshot(store: Store) -> FleetStatus:
    bridged = store.settings.bridged
    reply, (used, limit) = await asyncio.gather(
        store.run("snapshot", {"queues": QUEUES, "bridges": [join_key(*account) for account in bridged]}),
        store.memory(),
    )
    now, lanes, queues, bridges, workers, counters, parked, dead, sessions = reply
    totals = {field: int(value) for field, value in text_fields(counters).items()}
    reports = {worker: _report.decode(report) for worker, report in sorted(text_fields(workers).items())}
    return FleetStatus(
        ts=now,
        lanes=[
            LaneStatus(name.decode(), size, running, waiting, wait_ms, totals.get(f"turns:{name.decode()}", 0))
            for name, size, running, waiting, wait_ms in sorted(lanes, key=lambda lane: (lane[0] != b"main", lane))
        ],
        queues=[QueueStatus(name, *counts) for name, counts in zip(QUEUES, queues, strict=True)],
        workers=[
            WorkerStatus(worker, r.running, r.slots, r.started_at, r.seen_at, r.version, r.draining)
            for worker, r in reports.items()
            if now - r.seen_at <= store.config.worker.lease_ms  # after that, its jobs are another's
        ],
        bridges=[
            BridgeStatus(*account, state.decode(), owner.decode())
            for account, (state, owner) in zip(bridged, bridges, strict=True)
        ],
        parked_outboxes=parked,
        dead_letters=dead,
        sessions=sessions,
        memory_bytes=used,
        max_memory_bytes=limit,
        totals=totals,
    )
