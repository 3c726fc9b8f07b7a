"""Pub/sub on a connection that mends itself. Messages only hurry what is stored, so losing some is harmless."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable

from redis.asyncio.connection import AbstractConnection

from laneway.store.pipe import FAILURES

_PING_S = 5.0


class Listener:
    def __init__(self, connect: Callable[[], AbstractConnection]) -> None:
        self._connect = connect
        self._connection: AbstractConnection | None = None
        self._handlers: dict[bytes, Callable[[bytes], None]] = {}
        self._pongs: dict[bytes, asyncio.Future[None]] = {}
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
            connection = self._connect()
            keeper = asyncio.create_task(self._keep_alive(connection))
            try:
                async with asyncio.timeout(_PING_S):
                    await connection.connect()  # type: ignore[no-untyped-call]
                    self._connection = connection
                    await connection.send_command("SUBSCRIBE", *self._handlers)
                while True:
                    self._dispatch(await connection.read_response())
            except FAILURES:
                pass
            finally:
                self._connection = None
                keeper.cancel()
                await connection.disconnect(nowait=True)
            await asyncio.sleep(0.25)

    def _dispatch(self, message: list[bytes]) -> None:
        if message[0] == b"message":
            if handler := self._handlers.get(message[1]):
                handler(message[2])
        elif message[0] == b"pong" and (pong := self._pongs.get(message[1])) and not pong.done():
            pong.set_result(None)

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
        pong = self._pongs[token] = asyncio.get_running_loop().create_future()
        with contextlib.suppress(*FAILURES):
            async with asyncio.timeout(_PING_S):
                await connection.send_packed_command(connection.pack_commands(filter(None, [command, ("PING", token)])))
                await pong
        del self._pongs[token]
        return pong.done() and not pong.cancelled()
