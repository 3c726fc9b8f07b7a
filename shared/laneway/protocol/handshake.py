"""What belongs to a WebSocket connection: its first request, what it watches, and the gateway's own events."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from laneway.config.schema import Scope
from laneway.protocol.base import Event, Method, Name, Shape
from laneway.protocol.system import HealthResult

SessionKeys = Annotated[list[Name], Meta(max_length=1000)]


class ClientInfo(Shape):
    id: Name
    version: str
    platform: str
    mode: str
    display_name: str | None = None
    instance_id: str | None = None
    device_family: str | None = None
    model_identifier: str | None = None


class ConnectAuth(Shape):
    """`password` is taken for the token if there is none. The others are not read."""

    token: str | None = None
    password: str | None = None
    device_token: str | None = None
    bootstrap_token: str | None = None


class ConnectParams(Shape):
    """`sessionKeys` is as in `events.watch`. `scopes` can narrow the token's. The fields after it are not read."""

    min_protocol: int
    max_protocol: int
    client: ClientInfo
    auth: ConnectAuth | None = None
    session_keys: SessionKeys | None = None
    role: Literal["operator"] | None = None
    scopes: list[str] | None = None
    caps: list[str] | None = None
    commands: list[str] | None = None
    permissions: dict[str, bool] | None = None
    path_env: str | None = None
    locale: str | None = None
    user_agent: str | None = None
    device: dict[str, Any] | None = None


class ServerInfo(Shape):
    version: str
    conn_id: str


class Features(Shape):
    """`methods` are those that this token may call."""

    methods: list[str]
    events: list[str]


class StateVersion(Shape):
    presence: int
    health: int


class SessionDefaults(Shape):
    default_agent_id: str
    main_key: str
    main_session_key: str


class Snapshot(Shape):
    """No ingress knows the others' clients, so `presence` is empty, and `stateVersion` stays at 0."""

    presence: list[dict[str, Any]]
    health: HealthResult
    state_version: StateVersion
    uptime_ms: int
    session_defaults: SessionDefaults


class Grant(Shape):
    """`scopes` spells the token's `scope` as OpenClaw does."""

    role: Literal["operator"]
    scope: Scope
    scopes: list[str]


class Policy(Shape):
    max_payload: int
    max_buffered_bytes: int
    tick_interval_ms: int


class HelloOk(Shape, tag="hello-ok"):
    protocol: int
    server: ServerInfo
    features: Features
    snapshot: Snapshot
    auth: Grant
    policy: Policy


class EventsWatchParams(Shape):
    """Without `sessionKeys`, all sessions. With an empty list, none."""

    session_keys: SessionKeys | None = None


class EventsWatchResult(Shape):
    """The keys in their full form."""

    session_keys: list[str] | None = None


class ChallengeEvent(Shape):
    nonce: str
    ts: int


class TickEvent(Shape):
    ts: int


class ShutdownEvent(Shape):
    reason: str


CONNECT = Method("connect", ConnectParams, HelloOk, "read", "The first request on a WebSocket.")
EVENTS_WATCH = Method(
    "events.watch", EventsWatchParams, EventsWatchResult, "read", "Chooses whose events this WebSocket gets."
)
CHALLENGE = Event("connect.challenge", ChallengeEvent, "Prompts a client that has not yet sent `connect`.")
TICK = Event("tick", TickEvent, "The gateway is alive.")
SHUTDOWN = Event("shutdown", ShutdownEvent, "This ingress stops. Connect again; runs go on.")
