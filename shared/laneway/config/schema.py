"""The whole config, and the sections about the processes themselves."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from laneway.config.agents import Agents, Auth, Mcp, Models, Seconds
from laneway.config.base import Count, Positive, Secret, Section
from laneway.config.messages import Binding, Commands, Messages, Session

Scope = Literal["read", "send", "admin"]


class Sentinel(Section, frozen=True, kw_only=True):
    addresses: tuple[str, ...]
    """The sentinels, each `host:port`."""
    master: str
    """The name under which they watch the master."""
    password: Secret | None = None
    """The sentinels' own password."""


class Redis(Section, frozen=True, kw_only=True):
    url: Secret | None = None
    """`redis://`, `rediss://` or `unix://`, with user, password and `ssl_ca_certs` as redis-py reads them."""
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,64}$")] = "laneway:"
    """Starts every key, so that several fleets can share one Redis."""
    sentinel: Sentinel | None = None
    wait_for_replicas: Count = 0
    """How many replicas must have a message before it is acknowledged."""
    memory_watermark: Annotated[float, Meta(gt=0, le=1)] = 0.9
    """The share of `maxmemory` above which new messages are refused, so that workers have room to finish."""


class Token(Section, frozen=True, kw_only=True):
    token: Secret
    """The secret."""
    scope: Scope = "read"
    """`send` includes `read`, and `admin` includes both."""
    name: str = ""
    """Shown in logs in place of the secret."""


class AuthLimit(Section, frozen=True, kw_only=True):
    max_attempts: Positive = 10
    """Failed tries from one address before it is locked out."""
    window_ms: Positive = 60_000
    """The time in which they count."""
    lockout_ms: Positive = 300_000
    """How long the lockout lasts."""


class GatewayAuth(Section, frozen=True, kw_only=True):
    mode: Literal["token"] = "token"
    """The gateway always needs a token."""
    token: Secret | None = None
    """A token with the `admin` scope. Default: `LANEWAY_TOKEN`."""
    tokens: tuple[Token, ...] = ()
    """Further tokens."""
    rate_limit: AuthLimit = AuthLimit()


class Gateway(Section, frozen=True, kw_only=True):
    port: Annotated[int, Meta(ge=0, le=65535)] = 18789
    """Where ingress listens."""
    bind: str = "loopback"
    """`loopback`, `lan` (all addresses) or an address."""
    url: str | None = None
    """Where the command line finds the gateway. Default: this machine, at `port`."""
    allowed_origins: tuple[str, ...] = ()
    """Web pages, besides the console, that may connect."""
    trusted_proxies: tuple[str, ...] = ()
    """Addresses or networks whose `X-Forwarded-For` is believed."""
    auth: GatewayAuth = GatewayAuth()


class Lane(Section, frozen=True, kw_only=True):
    max_concurrent: Positive = 1
    """Runs at once, across the fleet."""


class Worker(Section, frozen=True, kw_only=True):
    max_jobs: Positive = 5000
    """Turns at once in one worker."""
    lease_ms: Annotated[int, Meta(ge=500, le=600_000)] = 4000
    """How long a silent worker keeps its jobs. Lower is a quicker takeover, and less room for a stall."""
    drain_seconds: Annotated[float, Meta(ge=0, le=3600)] = 20
    """How long runs may go on after SIGTERM before they are handed over. Keep the grace period 15 s above it."""
    send_timeout_seconds: Seconds = 30
    """After this long without a response, the outcome of a send is unknown."""


class Limits(Section, frozen=True, kw_only=True):
    message_chars: Positive = 100_000
    """The longest incoming text."""
    reply_chars: Positive = 1_100_000
    """The longest reply. A run that passes it ends with a notice."""
    sender_per_minute: Positive = 120
    """Messages from one sender. `channels.<id>.rateLimit: false` lifts it."""
    outbox_parts: Positive = 5000
    """Unsent parts in one conversation, past which notifications and command answers are refused."""
    dead_letters: Positive = 10_000
    """The most dead letters kept; the oldest give way."""
    state_bytes: Positive = 1_000_000
    """The largest `turn.state`."""


class Traces(Section, frozen=True, kw_only=True):
    keep: str = "7d"
    """How long traces are kept."""
    max_records: Count = 250_000
    """The most that are kept, at about three a turn. 0 is off."""


class Logging(Section, frozen=True, kw_only=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least level that is written."""
    format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal, else JSON."""
    error_text: bool | None = None
    """Logs the text of handlers' and libraries' exceptions, which may quote a message. Default: on a terminal alone."""


class Config(Section, frozen=True, kw_only=True):
    redis: Redis = Redis()
    gateway: Gateway = Gateway()
    worker: Worker = Worker()
    lanes: dict[Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,32}$")], Lane] = field(default_factory=dict)
    """By name. `main` runs 4 at once, `subagent` 8 and any other 1."""
    limits: Limits = Limits()
    traces: Traces = Traces()
    logging: Logging = Logging()
    plugins: tuple[str, ...] = ()
    """Each a `module:function` that takes the plugin API."""
    agents: Agents = Agents()
    models: Models = Models()
    auth: Auth = Auth()
    mcp: Mcp = Mcp()
    messages: Messages = Messages()
    session: Session = Session()
    commands: Commands = Commands()
    bindings: tuple[Binding, ...] = ()
    """Which agent gets which messages."""
    channels: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By channel, each decoded by its own plugin. `defaults` holds what all channels share."""
