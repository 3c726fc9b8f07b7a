"""Checks of what runs: the gateway, Redis, and the fleet as Redis knows it."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from laneway import __version__
from laneway.client import Client
from laneway.clock import duration, now_ms
from laneway.config.settings import Settings
from laneway.errors import LanewayError, StoreUnavailable
from laneway.protocol import Empty, ProtocolError
from laneway.protocol.operations_fleet import STATUS, FleetStatus
from laneway.store.client import Store
from laneway.store.fleet import snapshot
from laneway.store.health import Server, examine_server
from laneway.store.keys import FORMAT
from laneway_cli.checkup.finding import Finding, fault, ok, warning
from laneway_cli.options import find_gateway
from laneway_cli.redis_version import OLDEST_REDIS
from laneway_cli.tables import counted

_SLOW_MS = 2000
_SKEW_MS = 60_000
_NEARLY = 0.85  # of the watermark


async def check_running(settings: Settings, config: Path | None) -> list[Finding]:
    (gateway, reported), (redis, stored) = await asyncio.gather(_gateway(config), _redis(settings))
    fleet = stored or reported
    return [gateway, *redis, *(_fleet(settings, fleet) if fleet else ())]


async def _gateway(config: Path | None) -> tuple[Finding, FleetStatus | None]:
    try:
        url, token = find_gateway(config)
        async with Client(url, token, timeout_s=10) as client:
            status = await client.call(STATUS, Empty())
    except LanewayError as error:
        fix = "Start it with `laneway up` or `laneway ingress`, or set gateway.url to where it runs."
        if isinstance(error, ProtocolError) and error.status in (401, 403, 429):
            fix = "Set LANEWAY_TOKEN to one of the gateway's tokens."
        return fault("gateway", str(error), fix), None
    return ok("gateway", f"Laneway {status.runtime_version} answers at {url}"), status.fleet


async def _redis(settings: Settings) -> tuple[list[Finding], FleetStatus | None]:
    if not settings.config.redis.url:
        fix = "Start `laneway up`, which brings its own, or set redis.url."
        return [warning("redis", "not checked, since none is named and no `laneway up` runs here", fix)], None
    store = None
    try:
        store = Store(settings)
        server = await examine_server(store)
        findings = list(_server(server))
        return findings, None if server.cluster or () < server.version < OLDEST_REDIS else await snapshot(store)
    except LanewayError as error:
        down = isinstance(error, StoreUnavailable)
        return [
            fault("redis", str(error), "Start Redis, or correct redis.url." if down else "Correct the config.")
        ], None
    finally:
        if store:
            await store.close()


def _server(server: Server) -> Iterator[Finding]:
    version = ".".join(map(str, server.version))
    if not server.version:
        yield warning("redis", "it does not describe itself, like the try-out store", "Use a real Redis for real work.")
        return
    if server.version < OLDEST_REDIS:
        yield fault("redis", f"version {version} is too old", "Upgrade to Redis 7 or later, or to Valkey.")
    elif server.cluster or server.replica:
        kind = "in cluster mode" if server.cluster else "a replica"
        yield fault("redis", f"this server is {kind}", "Point redis.url at a single master, or use redis.sentinel.")
    else:
        yield ok("redis", f"version {version} answers")

    if server.write_failed:
        yield fault("persistence", "Redis could not write to its disk", "Free the disk, and see Redis's log.")
    elif not server.append_only:
        text = "the append-only file is off, so a crash of Redis loses acknowledged messages"
        yield warning("persistence", text, "Set `appendonly yes` and `appendfsync always` in Redis.")
    elif server.fsync not in ("always", None):
        text = f"appendfsync is {server.fsync}, so a power cut can lose the latest messages"
        yield warning("persistence", text, "Set `appendfsync always` in Redis.")
    else:
        yield ok("persistence", f"append-only file, appendfsync {server.fsync or 'not disclosed'}")

    if server.eviction == "noeviction":
        yield ok("eviction", "noeviction")
    else:
        text = f"the policy is {server.eviction}, so a full Redis deletes Laneway's keys"
        yield fault("eviction", text, "Set `maxmemory-policy noeviction` in Redis.")

    if server.newest_format > FORMAT:
        text = f"a session has format {server.newest_format}, and this Laneway knows {FORMAT}"
        yield fault("stored format", text, "Upgrade this Laneway to the fleet's version.")
    else:
        yield ok("stored format", f"none of the latest sessions is newer than format {FORMAT}")


def _memory(settings: Settings, fleet: FleetStatus) -> Finding:
    used, limit = fleet.memory_bytes, fleet.max_memory_bytes
    text = f"{used / 1e6:,.1f} MB " + (f"of {limit / 1e6:,.0f} MB" if limit else "used, with no maxmemory")
    watermark = limit * settings.config.redis.memory_watermark
    fix = "Raise Redis's maxmemory, or set session.maintenance.pruneAfter."
    if limit and used >= watermark:
        return fault("memory", f"{text}: above redis.memoryWatermark, so new messages are refused", fix)
    return (
        warning("memory", f"{text}: nearly full", fix) if limit and used > _NEARLY * watermark else ok("memory", text)
    )


def _fleet(settings: Settings, fleet: FleetStatus) -> Iterator[Finding]:
    yield _memory(settings, fleet)
    if abs(skew_ms := fleet.ts - now_ms()) > _SKEW_MS:
        yield warning("clock", f"this host and Redis are {duration(abs(skew_ms))} apart", "Run NTP on both.")
    if not fleet.workers:
        due = counted(sum(queue.due for queue in fleet.queues), "job")
        yield fault("workers", f"none is alive, with {due} due", "Start one with `laneway worker`.")
    elif (late_ms := max(queue.oldest_wait_ms for queue in fleet.queues)) > _SLOW_MS:
        text = f"a job has waited {duration(late_ms)} for a worker"
        yield warning("workers", text, "Start more workers, or raise worker.maxJobs.")
    elif others := {worker.version for worker in fleet.workers} - {__version__}:
        text = f"some run {', '.join(sorted(others))}, and this is {__version__}"
        yield warning("workers", text, "Finish the upgrade, so that all run one version.")
    else:
        yield ok("workers", f"{len(fleet.workers)} alive")

    crowded = [lane for lane in fleet.lanes if lane.waiting]
    for lane in crowded:
        text = f"{lane.name} is at its cap, with {lane.running} running and {lane.waiting} waiting"
        setting = settings.lane_setting(lane.name) if lane.running >= lane.size else "agents.defaults.maxConcurrent"
        yield warning("lanes", f"{text} for up to {duration(lane.oldest_wait_ms)}", f"Raise {setting}.")
    if not crowded:
        yield ok("lanes", "no session waits for a slot")

    for bridge in fleet.bridges:
        check, text = f"{bridge.channel}:{bridge.account}", f"its bridge is {bridge.state}"
        fix = "Start an ingress with this account." if bridge.state == "down" else "See the ingress's log."
        report = warning if bridge.state == "connecting" else fault
        yield ok(check, text) if bridge.state == "connected" else report(check, text, fix)
    if fleet.parked_outboxes:
        text = f"replies are parked in {counted(fleet.parked_outboxes, 'conversation')}"
        yield warning("outboxes", text, "`laneway trace` says why. They go out once the platform takes them.")
    if fleet.dead_letters:
        yield warning("dead letters", f"{fleet.dead_letters:,} kept", "See `laneway dead-letters list`.")
