"""Pub/sub on a connection that mends itself. Messages only hurry what is stored, so losing some is harmless."""

import asyncio
import itertools
from collections.abc import Callable

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoPermissionError

from laneway.log import describe, get_logger
from laneway.store.pipe import FAILURES, follow_master

log = get_logger()

_PING_S = 5.0
_RETRY_S, _REFUSED_RETRY_S = 0.25, 30


class Listener:
    def __init__(self, connect: Callable[[], AbstractConnection]) -> None:
        self._connect = connect
        self._connection: AbstractConnection | None = None
        self._handlers: dict[bytes, Callable[[bytes], None]] = {}
        self._pongs: dict[bytes, asyncio.Future[bool]] = {}
        self._serial = itertools.count()

    async def subscribe(self, channel: str, handler: Callable[[bytes], None]) -> None:
        """Returns once Redis has the subscription, or at once if it is away: `run` then makes it later."""
        self._handlers[channel.encode()] = handler
        await self._confirmed("SUBSCRIBE", channel)

    async def unsubscribe(self, channel: str) -> None:
        if self._handlers.pop(channel.encode(), None):
            await self._confirmed("UNSUBSCRIBE", channel)

    async def run(self) -> None:
        """Delivers messages until it is cancelled. At least one subscription must stand throughout."""
        while True:
            connection, wait_s = self._connect(), _RETRY_S
            keepers: list[asyncio.Task[None]] = []
            try:
                async with asyncio.timeout(_PING_S):
                    await connection.connect()  # type: ignore[no-untyped-call]
                    self._connection = connection
                    await connection.send_command("SUBSCRIBE", *self._handlers)
                keepers += map(asyncio.create_task, (self._keep_alive(connection), follow_master(connection)))
                while True:
                    self._dispatch(await connection.read_response())
            except NoPermissionError as error:
                log.error("Redis refuses pub/sub, so all is slower. Allow `&<redis.prefix>*`", error=describe(error))
                wait_s = _REFUSED_RETRY_S
            except FAILURES:
                pass
            finally:
                self._connection = None
                for keeper in keepers:
                    keeper.cancel()
                for token in self._pongs:
                    self._answer(token, False)
                await connection.disconnect(nowait=True)
            await asyncio.sleep(wait_s)

    def _dispatch(self, message: list[bytes]) -> None:
        if message[0] == b"message":
            if handler := self._handlers.get(message[1]):
                try:
                    handler(message[2])
                except Exception as error:  # such as an event of a newer version, during an upgrade
                    log.warning("a pub/sub message was skipped", error=describe(error))
        elif message[0] == b"pong":
            self._answer(message[1], True)

    def _answer(self, token: bytes, confirmed: bool) -> None:
        if (pong := self._pongs.get(token)) and not pong.done():
            pong.set_result(confirmed)

    async def _keep_alive(self, connection: AbstractConnection) -> None:
        await asyncio.sleep(_PING_S)
        while await self._confirmed():
            await asyncio.sleep(_PING_S)
        await connection.disconnect(nowait=True)

    async def _confirmed(self, *command: str) -> bool:
        connection = self._connection
        if connection is None or not connection.is_connected:
            return False
        token = b"%d" % next(self._serial)
        pong: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._pongs[token] = pong
        try:
            async with asyncio.timeout(_PING_S):
                await connection.send_packed_command(connection.pack_commands(filter(None, [command, ("PING", token)])))
                return await pong
        except FAILURES:
            return False
        finally:
            del self._pongs[token]
