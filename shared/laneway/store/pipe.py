"""One Redis connection for a whole process. The calls of one pass of the event loop go as one pipeline."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from typing import Any, cast

from hiredis import pack_command
from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection, SSLConnection, parse_url
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool, SentinelManagedConnection

from laneway.config.schema import Redis
from laneway.errors import ConfigError, StoreUnavailable
from laneway.log import redact
from laneway.store.scripts import Script

Argument = str | bytes | int | float
# uvloop raises RuntimeError on a write to a connection that was reset while it was idle.
FAILURES = (exceptions.RedisError, OSError, TimeoutError, RuntimeError)

_TICK_S = 0.25
_FOLLOW_S = 1.0
_BARE_PASSWORD = re.compile(r"rediss?://[^@/?#:]*:[^@]*[/?#][^@=]*=*@")
_PASSING = ("BUSY", "MASTERDOWN", "MISCONF", "NOREPLICAS", "UNBLOCKED")


def connector(settings: Redis) -> Callable[[], AbstractConnection]:
    """Makes connections to the server, or to whichever one the sentinels name as master."""
    if settings.url is None:
        raise ConfigError('redis.url is not set. Add `redis: {url: "redis://127.0.0.1:6379"}`, or use `laneway up`.')
    if _BARE_PASSWORD.match(settings.url):  # the parser's own error would quote its start
        raise ConfigError("redis.url: percent-encode each /, ? and # in its password.")
    try:
        options: dict[str, Any] = dict(parse_url(settings.url))
        if secure := options.get("connection_class") is SSLConnection:
            options.setdefault("ssl_check_hostname", True)
        if settings.sentinel is None:
            pool = ConnectionPool(**options)
        else:
            options = {k: v for k, v in options.items() if k not in ("host", "port", "connection_class")}
            tls = {"ssl": secure} | {k: v for k, v in options.items() if k.startswith("ssl_")}
            addresses = [address.rpartition(":") for address in settings.sentinel.addresses]
            sentinels = Sentinel(  # type: ignore[no-untyped-call]
                [(host, int(port)) for host, _, port in addresses],
                sentinel_kwargs={"password": settings.sentinel.password, "socket_timeout": 0.4} | tls,
            )
            pool = SentinelConnectionPool(settings.sentinel.master, sentinels, ssl=secure, **options)  # type: ignore[no-untyped-call]
        pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, exceptions.RedisError) as error:
        raise ConfigError(f"redis.url or redis.sentinel: {redact(str(error))}") from None
    return cast(Callable[[], AbstractConnection], pool.make_connection)


async def follow_master(connection: AbstractConnection) -> None:
    """Closes the connection once the sentinels name another master. Returns at once if there are no sentinels.

    A deposed master that still runs goes on taking writes, which are lost, until the sentinels get round to it.
    """
    while isinstance(connection, SentinelManagedConnection) and connection.is_connected:
        await asyncio.sleep(_FOLLOW_S)
        with contextlib.suppress(*FAILURES):
            if await connection.connection_pool.get_master_address() != (connection.host, connection.port):
                await connection.disconnect(nowait=True)


class Pipe:
    def __init__(self, connect: Callable[[], AbstractConnection], patience_s: float) -> None:
        self._connect = connect
        self._patience_ticks = round(patience_s / _TICK_S)
        self._connection: AbstractConnection | None = None
        self._loaded: set[bytes] = set()
        self._queue: list[tuple[bytes, Script | None, asyncio.Future[Any]]] = []
        self._task: asyncio.Task[None] | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._follower: asyncio.Task[None] | None = None
        self._silent_ticks = 0
        self.breaks = 0
        """How many connections were given up. Calls between which it stays the same went to the same server."""

    def call(self, *arguments: Argument, script: Script | None = None) -> asyncio.Future[Any]:
        """Queues a command. The future fails with `StoreUnavailable` if Redis is away or silent."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._queue.append((pack_command(arguments), script, future))  # type: ignore[arg-type]
        if self._task is None:
            self._silent_ticks = 0  # not in the task: cancelled before its first step, it would never clean up
            self._task = loop.create_task(self._pump())
            if self._watchdog is None:
                self._watchdog = loop.call_later(_TICK_S, self._watch)
        return future

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])
        await self._disconnect()

    def _watch(self) -> None:
        # Silence is counted in ticks, not in time, so that a stall of our own is not blamed on Redis.
        self._watchdog = None
        if self._task is not None:
            self._silent_ticks += 1
            if self._silent_ticks >= self._patience_ticks:
                self._task.cancel()
            self._watchdog = asyncio.get_running_loop().call_later(_TICK_S, self._watch)

    async def _pump(self) -> None:
        batch: list[tuple[bytes, Script | None, asyncio.Future[Any]]] = []
        try:
            while self._queue:
                batch, self._queue = self._queue, []
                await self._exchange(batch)
        except (*FAILURES, asyncio.CancelledError) as error:
            detail = f"Redis is unavailable: {redact(str(error)) or 'it did not answer in time'}"
            await self._disconnect()
            for _, _, future in (*batch, *self._queue):
                if not future.done():
                    future.set_exception(StoreUnavailable(detail))
            self._queue = []
        finally:
            self._task = None

    async def _exchange(self, batch: list[tuple[bytes, Script | None, asyncio.Future[Any]]]) -> None:
        if self._connection is None or not self._connection.is_connected:
            await self._disconnect()
            self._connection = self._connect()
            await self._connection.connect()  # type: ignore[no-untyped-call]
            self._follower = asyncio.create_task(follow_master(self._connection))
        connection = self._connection
        for _, script, _ in batch:
            if script is not None and script.sha not in self._loaded:
                await connection.send_command("SCRIPT", "LOAD", script.source)
                await connection.read_response()
                self._loaded.add(script.sha)
        await connection.send_packed_command(b"".join([command for command, _, _ in batch]), check_health=False)
        for _, _, future in batch:
            try:
                reply = await connection.read_response()
            except (exceptions.NoScriptError, exceptions.ReadOnlyError):
                raise  # a new connection loads the scripts again, and finds the new master
            except exceptions.ResponseError as error:
                passing = isinstance(error, exceptions.OutOfMemoryError) or str(error).startswith(_PASSING)
                if not future.done():
                    future.set_exception(StoreUnavailable(f"Redis takes no writes: {error}") if passing else error)
            else:
                if not future.done():
                    future.set_result(reply)
            self._silent_ticks = 0

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        self._loaded.clear()
        if self._follower is not None:
            self._follower.cancel()
        if connection is not None:
            self.breaks += 1
            await connection.disconnect(nowait=True)
