"""The state folder of `laneway up`, and how other commands find the `up` that is running."""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from laneway.errors import LanewayError

DEFAULT_FOLDER = Path(".laneway")


class Running(msgspec.Struct, frozen=True):
    """`gateway.json`, which exists while `up` runs."""

    url: str
    token: str
    redis: str | None
    """The URL of its private Redis."""
    config: str | None
    cwd: str
    handler: str | None = None
    """The one on its command line."""


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.expanduser(path)).absolute()
        self._lock, self._gateway = self.path / "up.lock", self.path / "gateway.json"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Makes the folder, and keeps any other `up` out of it."""
        with ExitStack() as stack:
            try:
                if not self.path.exists():
                    self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                    (self.path / ".gitignore").write_text("*\n")
                lock = stack.enter_context(self._lock.open("a"))
            except OSError as error:
                raise LanewayError(f"Cannot use {self.path}: {error.strerror}. Pass another --state-dir.") from None
            for _ in range(10):  # `running` holds the lock for a moment too
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
            else:
                raise LanewayError(f"Another `laneway up` uses {self.path}. Stop it, or pass another --state-dir.")
            self._gateway.unlink(missing_ok=True)
            yield

    def token(self) -> str:
        """Made once, so that a browser can remember it."""
        path = self.path / "token"
        if not (path.exists() and path.read_text().strip()):
            write_private(path, secrets.token_hex(24).encode())
        return path.read_text().strip()

    def publish(self, running: Running) -> None:
        write_private(self._gateway, msgspec.json.encode(running))

    @contextmanager
    def listed(self) -> Iterator[None]:
        """Lets commands in other directories find this folder."""
        with ExitStack() as stack:
            stack.callback(self._gateway.unlink, missing_ok=True)
            with suppress(OSError):  # with no home to write to, they need LANEWAY_STATE_DIR
                _links().mkdir(mode=0o700, parents=True, exist_ok=True)
                for old in _links().iterdir():
                    if not StateFolder(old).in_use() or old.readlink() == self.path:
                        old.unlink(missing_ok=True)
                link = _links() / secrets.token_hex(8)
                link.symlink_to(self.path)
                stack.callback(link.unlink, missing_ok=True)
            yield

    def in_use(self) -> bool:
        try:
            with self._lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def running(self) -> Running | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._gateway.read_bytes(), type=Running) if self.in_use() else None
        return None


def find_running(config: Path | None) -> Running | None:
    """The `up` in `LANEWAY_STATE_DIR`, else the one with this config, else the one started here, else the only one."""
    if named := os.environ.get("LANEWAY_STATE_DIR"):
        return StateFolder(Path(named)).running()
    folders = [DEFAULT_FOLDER, *_links().glob("*")]
    found = list(dict.fromkeys(filter(None, (StateFolder(folder).running() for folder in folders))))
    if config:
        found = [up for up in found if up.config == str(config.resolve())]
    here = [up for up in found if up.cwd == os.getcwd()]
    if here or (not config and DEFAULT_FOLDER.exists()):  # a project whose own `up` is down never means another's
        found = here
    if len(found) > 1:
        places = ", ".join(f"{up.url} in {up.cwd}" for up in found)
        raise LanewayError(f"Several gateways are running: {places}. Name one's state folder in LANEWAY_STATE_DIR.")
    return found[0] if found else None


def write_private(path: Path, content: bytes) -> None:
    """Writes all or nothing, for the owner's eyes alone."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    draft.touch(mode=0o600, exist_ok=False)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _links() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "laneway", "running")
