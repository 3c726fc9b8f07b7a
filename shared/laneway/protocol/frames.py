"""What travels: JSON text frames on the WebSocket, and the body of an HTTP answer."""

from msgspec import Raw

from laneway.protocol.base import ErrorShape, Name, Shape

VERSION = 3
MAX_PAYLOAD_BYTES = 25 << 20

_ABSENT = Raw()


class RequestFrame(Shape, tag="req"):
    id: Name
    method: Name
    params: Raw = _ABSENT


class ResponseFrame(Shape, tag="res"):
    id: str
    ok: bool
    payload: Raw = _ABSENT
    error: ErrorShape | None = None


class EventFrame(Shape, tag="event"):
    """`seq` counts the events of one connection from 1, after `hello-ok`."""

    event: str
    payload: Raw
    seq: int | None = None


class RpcResponse(Shape):
    """The answer to `POST /rpc/<method>`."""

    ok: bool
    payload: Raw = _ABSENT
    error: ErrorShape | None = None
