"""`channels.signal`."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import force_setattr

from laneway.config.base import Id
from laneway.config.channel import ChannelSettings


def _bare(entries: tuple[Id, ...]) -> tuple[Id, ...]:
    return tuple(str(entry).removeprefix("uuid:") for entry in entries)


class SignalSettings(ChannelSettings, frozen=True, kw_only=True):
    account: Annotated[str, Meta(pattern=r"^\+[0-9]+$")] | None = None
    """The bot's number as signal-cli has it, such as `"+15551234567"`."""
    account_uuid: str = ""
    """The bot's own id, to recognise mentions that come without its number."""
    http_url: str = ""
    """The address of `signal-cli daemon --http`. `apiRoot` overrides it."""
    http_host: str = "127.0.0.1"
    """The daemon's host, where there is no `httpUrl`."""
    http_port: Annotated[int, Meta(ge=1, le=65535)] = 8080
    """The daemon's port, where there is no `httpUrl`."""

    def __post_init__(self) -> None:
        # OpenClaw writes ids as `uuid:<id>`.
        force_setattr(self, "allow_from", _bare(self.allow_from))
        if self.group_allow_from:
            force_setattr(self, "group_allow_from", _bare(self.group_allow_from))

    @property
    def daemon_url(self) -> str:
        host = f"[{self.http_host}]" if ":" in self.http_host else self.http_host
        return (self.api_root or self.http_url or f"http://{host}:{self.http_port}").rstrip("/")
