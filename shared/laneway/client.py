"""A typed client of the gateway protocol.

async with Client("http://127.0.0.1:18789", token) as client:
    health = await client.call(HEALTH, HealthParams())
"""

from typing import Self

import httpx
import msgspec

from laneway.codec import encode
from laneway.protocol.base import Method, P, ProtocolError, R
from laneway.protocol.frames import RpcResponse


class Client:
    """Calls methods over HTTP. Every failure is a `ProtocolError`."""

    def __init__(self, url: str, token: str, *, timeout_s: float | None = 60) -> None:
        self._url = url.rstrip("/")
        self._http = httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=timeout_s, trust_env=False)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def call(self, method: Method[P, R], params: P) -> R:
        try:
            response = await self._http.post(f"{self._url}/rpc/{method.name}", content=encode(params))
            answer = msgspec.json.decode(response.content, type=RpcResponse)
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            raise ProtocolError(f"No gateway answers at {self._url}: {error}", "UNAVAILABLE") from None
        if answer.error:
            raise ProtocolError.from_shape(answer.error, response.status_code)
        return method.result_decoder.decode(answer.payload)
