"""What travels: JSON text frames on the WebSocket, and the body of an HTTP answer."""

from msgspec import UNSET, Raw, UnsetType

from laneway.protocol.base import ErrorShape, Name, Shape

VERSION = 3
MAX_PAYLOAD_BYTES = 25 << 20
MAX_BUFFERED_BYTES = 50 << 20
TICK_INTERVAL_MS = 30_000


class RequestFrame(Shape, tag="req"):
    id: Name
    method: Name
    params: Raw | UnsetType = UNSET


class ResponseFrame(Shape, tag="res"):
    id: str
    ok: bool
    payload: Raw | UnsetType = UNSET
    error: ErrorShape | None = None


class EventFrame(Shape, tag="event"):
    """`seq` counts the events of one connection from 1, after `hello-ok`."""

    event: str
    payload: Raw
    seq: int | None = None


class RpcResponse(Shape):
    """The answer to `POST /rpc/<method>`."""

    ok: bool
    payload: Raw | UnsetType = UNSET
    error: ErrorShape | None = None
