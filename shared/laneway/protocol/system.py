"""Methods about the gateway itself."""

from typing import Annotated

from msgspec import Meta

from laneway.protocol.base import Method, Shape


class HealthParams(Shape):
    probe: bool = False


class ChannelHealth(Shape):
    accounts: list[str]


class HealthResult(Shape):
    """`ok` means that Redis answers this ingress. Otherwise `error` says why not."""

    ok: bool
    ts: int
    duration_ms: int
    channels: dict[str, ChannelHealth]
    channel_order: list[str]
    channel_labels: dict[str, str]
    default_agent_id: str
    agents: list[str]
    error: str | None = None


class SystemEchoParams(Shape):
    text: Annotated[str, Meta(min_length=1)]


class SystemEchoResult(Shape):
    ok: bool
    text: str


HEALTH = Method("health", HealthParams, HealthResult, "read", "Whether this ingress can take messages.")
SYSTEM_ECHO = Method("system.echo", SystemEchoParams, SystemEchoResult, "read", "Returns the text.")
