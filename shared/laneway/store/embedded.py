"""A Redis of our own, for `laneway up` and for tests. Both kinds listen on a Unix socket for its owner alone."""

import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import redis

from laneway.errors import StoreUnavailable

INSTALL_HINT = "Install one with `sudo apt install redis-server` or `brew install valkey`"

_LONGEST_SOCKET_PATH = 100  # the limit is 108 bytes on Linux and 104 on macOS

# The shell starts the server again unless it refused to start. When its standard input closes, as it does however
# we die, it ends its process group, and waits for the server to finish writing.
_KEEPER = """
trap exit TERM
exec 3<&0
(read -r _ <&3; kill 0) &
while "$@"; [ $? -ne 1 ]; do sleep 1; done
kill 0
"""


def find_server() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@contextmanager
def private_redis(program: str, folder: Path) -> Iterator[str]:
    """Runs the server with its append-only file in `folder`, and yields its URL once it has loaded the data."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    log = folder / "redis.log"
    with ExitStack() as stack:
        path = folder.absolute() / "redis.sock"
        if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
            path = stack.enter_context(_temporary_socket())
        # The server inherits the lock, so one that is still shutting down is waited for.
        lock = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        options = {"port": "0", "unixsocket": str(path), "unixsocketperm": "600", "save": "", "appendonly": "yes"}
        options |= {"appendfsync": "always", "maxmemory-policy": "noeviction"}
        arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
        keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, "laneway-redis", os.path.abspath(program), *arguments],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=stack.enter_context(log.open("wb")),
            stderr=subprocess.STDOUT,
            pass_fds=[lock],
            start_new_session=True,
        )
        stack.enter_context(keeper)  # on leaving, it closes the pipe and waits
        while not _answers(path):
            if keeper.poll() is not None:
                said = " ".join(log.read_text(errors="replace").splitlines()[-2:])
                raise StoreUnavailable(f"{program} did not start. The end of {log}: {said}")
            time.sleep(0.02)
        yield _url(path)


@contextmanager
def fake_redis() -> Iterator[str]:
    """Serves fakeredis from threads of this process, and yields its URL. Its data ends with it."""
    from fakeredis import TcpFakeServer

    class Server(TcpFakeServer):
        address_family = socket.AF_UNIX  # on TCP it would serve any local user, as it never asks for its password
        request_queue_size = socket.SOMAXCONN

        def get_request(self) -> tuple[socket.socket, Any]:
            connection, _ = self.socket.accept()
            return _Connection(fileno=connection.detach()), ("local", next(self.client_ids))

    with _temporary_socket() as path, Server(str(path)) as server:  # type: ignore[arg-type]
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield _url(path)
        finally:
            server.shutdown()


class _Connection(socket.socket):
    """A client's socket as fakeredis needs it: with addresses like TCP's, and able to take a long reply."""

    def getsockname(self) -> tuple[str, int]:
        return "local", self.fileno()

    getpeername = getsockname

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        # fakeredis makes the socket non-blocking behind Python's back, and would drop the client when it is full.
        self.settimeout(60)
        try:
            super().sendall(data, flags)
        finally:
            self.setblocking(False)


@contextmanager
def _temporary_socket() -> Iterator[Path]:
    short = len(os.fsencode(tempfile.gettempdir())) < _LONGEST_SOCKET_PATH - 30
    with tempfile.TemporaryDirectory(prefix="laneway-", dir=None if short else "/tmp") as folder:
        yield Path(folder, "redis.sock")


def _url(path: Path) -> str:
    return f"unix://{quote(str(path))}"


def _answers(path: Path) -> bool:
    with suppress(redis.RedisError), closing(redis.Redis(unix_socket_path=str(path), socket_timeout=5)) as client:
        return bool(client.ping())
    return False
