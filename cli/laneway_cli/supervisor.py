"""The child processes of `laneway up`. Each holds a pipe from us, and exits when that closes."""

import os
import select
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from laneway.log import get_logger

_LONGEST_PAUSE_S = 30

log = get_logger()


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


class Child:
    """Ingress or the worker, started at once."""

    def __init__(self, role: str, host: str, port: int, metrics_port: int, frozen: bytes) -> None:
        self.role, self._host, self._port, self._wanted_metrics_port = role, host, port, metrics_port
        self._pause_s = 0.0
        self.start(frozen)

    def start(self, frozen: bytes) -> None:
        self._frozen, self._started_at = frozen, time.monotonic()
        self._restart_at: float | None = None
        self._loaded, theirs = os.pipe()
        with ExitStack() as stack:
            stack.callback(os.close, theirs)
            descriptors, self.metrics_port = [theirs], 0
            with suppress(OSError):  # the child gets the socket itself, since another `up` may want the same port
                listener = stack.enter_context(listen(self._host, self._wanted_metrics_port))
                descriptors, self.metrics_port = [theirs, listener.fileno()], self._wanted_metrics_port
            self._process = subprocess.Popen(
                # -P keeps the user's files from standing in for modules that we import.
                [sys.executable, "-P", "-m", "laneway_cli.child", self.role, self._host]
                + [str(number) for number in (self._port, *descriptors)],
                stdin=subprocess.PIPE,
                bufsize=0,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C reaches us alone, and we stop things in order
            )
        with suppress(BrokenPipeError), open(self._process.stdin.fileno(), "wb", closefd=False) as pipe:  # type: ignore[union-attr]
            pipe.write(frozen)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def loaded(self) -> bool:
        """Whether it has imported its code, the user's handlers included."""
        poll = select.poll()
        poll.register(self._loaded, select.POLLIN)
        return any(events & select.POLLIN for _, events in poll.poll(0))

    def keep_alive(self) -> None:
        """Starts it again if it died: at once after a long life, and after longer and longer pauses otherwise."""
        now = time.monotonic()
        if self.alive:
            return
        if self._restart_at is None:
            brief = now - self._started_at < _LONGEST_PAUSE_S
            self._pause_s = min(2 * self._pause_s or 0.25, _LONGEST_PAUSE_S) if brief else 0
            self._restart_at = now + self._pause_s
            log.warning(f"{self.role} exited", status=self._process.returncode, restart_in_s=self._pause_s)
        if now >= self._restart_at:
            self.kill()
            self.start(self._frozen)

    def drain(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        """Ends it if it still runs, and frees what `start` took."""
        with self._process:
            self._process.kill()
        os.close(self._loaded)
