"""`POST /rpc/<method>`: the params are the body, and the token is a bearer token."""

import asyncio

from msgspec import Raw
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from laneway.codec import encode
from laneway.protocol import ProtocolError, Shape
from laneway.protocol.frames import MAX_PAYLOAD_BYTES, RpcResponse
from laneway_ingress.gateway.service import Gateway

_BODY_TIMEOUT_S = 60
_PREFLIGHT = {"access-control-allow-headers": "authorization, content-type", "access-control-max-age": "600"}


class _HttpLink:
    watcher = None

    def __init__(self, request: Request) -> None:
        self._request = request

    def acknowledge(self, result: Shape) -> None:
        pass

    async def is_gone(self) -> bool:
        return await self._request.is_disconnected()


async def answer_rpc(gateway: Gateway, request: Request) -> Response:
    status, headers = 200, {"cache-control": "no-store", "x-content-type-options": "nosniff"}
    try:
        gateway.guard.check_origin(request.headers)
        if origin := request.headers.get("origin"):
            headers["access-control-allow-origin"] = origin
        if request.method == "OPTIONS":
            return Response(status_code=204, headers=headers | _PREFLIGHT)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        forwarded_for = ",".join(request.headers.getlist("x-forwarded-for"))
        address = gateway.guard.address(request.client.host if request.client else "", forwarded_for)
        entry = await gateway.guard.authenticate(token.strip() if scheme.lower() == "bearer" else "", address)
        call = gateway.call(entry, _HttpLink(request))
        result = await gateway.dispatcher.run(call, request.path_params["method"], await _read(request))
        answer = RpcResponse(True, Raw(result))
    except ProtocolError as error:
        status, answer = error.status, RpcResponse(False, error=error.shape())
        if status == 401:
            headers["www-authenticate"] = "Bearer"
        if error.retry_after_ms:
            headers["retry-after"] = str(-(-error.retry_after_ms // 1000))
    return Response(encode(answer), status, headers, "application/json")


async def _read(request: Request) -> bytes:
    too_large = ProtocolError(f"The body is larger than {MAX_PAYLOAD_BYTES} bytes.", status=413)
    if int(request.headers.get("content-length", 0)) > MAX_PAYLOAD_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_PAYLOAD_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ProtocolError("The body did not arrive.", status=408) from None
    return bytes(body)
