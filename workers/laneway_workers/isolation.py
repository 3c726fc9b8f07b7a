"""Reruns turns that were interrupted twice in a subprocess, so that one which kills its process harms no other.

Suspects share a subprocess. When it dies they are split among four, and so on, until the culprit dies alone.
"""

import asyncio
import socket
import sys
from functools import partial

from arq import Retry

from laneway.codec import encode
from laneway.config.load import freeze
from laneway.config.settings import Settings
from laneway.log import get_logger
from laneway.store.jobs import Lease

log = get_logger()

_FAN_OUT = 4
_START_S = 60
_SECOND_LOOK_S = 1.0  # if the whole worker is being killed, its child's death says nothing of the turn


class _Cell:
    """One subprocess. It is sent a line for each turn, and answers with a blank line each second, and tokens."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._silence_s = max(agent.timeout_seconds for agent in settings.agents.values()) + 2
        self._turns: dict[str, asyncio.Future[int | None]] = {}
        self._orders: asyncio.Queue[bytes] = asyncio.Queue()
        self.open = True
        self.death = ""
        """Empty if it ended before it ran anything, or because it was told to."""
        self.victims = 0
        self._task = asyncio.create_task(self._live())

    def run(self, lease: Lease) -> asyncio.Future[int | None]:
        """Resolves with `None` when the turn is done, or with its number among those that the process's end cut off."""
        future = self._turns[lease.token] = asyncio.get_running_loop().create_future()
        self._orders.put_nowait(encode((lease.subject, lease.token)) + b"\n")
        return future

    def close(self) -> None:
        """The process hands its turns over and exits."""
        self.open = False
        self._orders.put_nowait(b"")

    async def _live(self) -> None:
        ours, theirs = socket.socketpair()
        try:
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    sys.executable,
                    "-P",
                    "-m",
                    "laneway_workers.isolated",
                    str(theirs.fileno()),
                    pass_fds=[theirs.fileno()],
                    stdin=asyncio.subprocess.DEVNULL,
                )
            await self._converse(process, ours)
        except OSError as error:
            log.error("no subprocess could be started", error=str(error))
        finally:
            ours.close()
            self.open, self.victims = False, len(self._turns)
            for number, future in enumerate(self._turns.values()):
                if not future.done():
                    future.set_result(number)

    async def _converse(self, process: asyncio.subprocess.Process, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=connection)
        writer.write(freeze(self._settings))
        orders, ready, cause = asyncio.create_task(self._pass_orders(writer)), False, ""
        try:
            while line := await asyncio.wait_for(reader.readline(), self._silence_s if ready else _START_S):
                ready = True
                if future := self._turns.pop(line.decode().strip(), None):
                    future.set_result(None)
                    if not self._turns:
                        self.close()
        except TimeoutError:
            cause = "it blocked the event loop"
            process.kill()
        except ConnectionError:
            pass
        finally:
            was_open, self.open = self.open, False
            orders.cancel()
            writer.close()
        status = await process.wait()
        if ready and was_open:
            self.death = cause or (f"signal {-status}" if status < 0 else f"exit status {status}")

    async def _pass_orders(self, writer: asyncio.StreamWriter) -> None:
        while order := await self._orders.get():
            writer.write(order)
        writer.write_eof()


def _close_on_drain(cell: _Cell, lease: Lease) -> None:
    if lease.interruption == "drain":
        cell.close()


class Isolation:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cells: dict[tuple[int, ...], _Cell] = {}

    async def __call__(self, lease: Lease) -> str | None:
        """Returns how the subprocess died, if it did with this turn alone in it."""
        log.warning("a turn was interrupted twice and runs in a subprocess", session=lease.subject)
        path: tuple[int, ...] = ()
        while lease.interruption in (None, "abort"):
            self._cells = {key: cell for key, cell in self._cells.items() if cell.open}
            cell = self._cells[path] = self._cells.get(path) or _Cell(self._settings)
            lease.on_interrupt = partial(_close_on_drain, cell, lease)
            number = await cell.run(lease)
            if number is None:
                return None
            if not cell.death:
                break
            if cell.victims == 1:
                await asyncio.sleep(_SECOND_LOOK_S)
                return cell.death
            path += (number % _FAN_OUT,)
        raise Retry(defer=1)
