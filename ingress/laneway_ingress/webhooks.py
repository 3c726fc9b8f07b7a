"""`/webhooks/<channel>/<account>`, as bare ASGI: every message passes here."""

import asyncio
import time

from starlette.types import Receive, Scope, Send

from laneway.channels.base import Rejected, Webhook, WebhookRequest
from laneway.channels.outcomes import NotNow
from laneway.errors import StoreUnavailable
from laneway.log import get_logger
from laneway_ingress.admission import Admission
from laneway_ingress.doors import Door
from laneway_ingress.metrics import ACK_SECONDS, WEBHOOK_STATUSES, WEBHOOKS

log = get_logger()

_BODY_TIMEOUT_S = 30
_WARN_EVERY_S = 10


class WebhookEndpoint:
    def __init__(self, channel: Webhook, door: Door, admission: Admission) -> None:
        assert door.account is not None
        self._channel, self._door, self._admission = channel, door, admission
        self._max_bytes = door.account.plugin.max_body_bytes
        self._counters = {status: WEBHOOKS.labels(door.channel, status) for status in WEBHOOK_STATUSES}
        self._warned_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        status, content_type = 200, "text/plain"
        try:
            headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
            body = await self._read(headers, receive)
            request = WebhookRequest(scope["method"], headers, scope["query_string"].decode("latin-1"), body)
            received = await self._channel.receive(request)
            await self._admission.receive(self._door, received)
            answer, content_type = received.body, received.content_type
            ACK_SECONDS.observe(time.perf_counter() - began)
        except Rejected as rejection:
            status, answer = rejection.status, str(rejection).encode()
        except (StoreUnavailable, NotNow) as error:
            status, answer = 503, b"Not stored. Send it again."
            if began - self._warned_at > _WARN_EVERY_S:
                self._warned_at = began
                log.warning("webhooks are refused for now", channel=self._door.channel, error=str(error))
        (self._counters.get(status) or WEBHOOKS.labels(self._door.channel, status)).inc()
        response = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(answer))]
        if answer:
            response.append((b"x-content-type-options", b"nosniff"))
        await send({"type": "http.response.start", "status": status, "headers": response})
        await send({"type": "http.response.body", "body": answer})

    async def _read(self, headers: dict[str, str], receive: Receive) -> bytes:
        size = int(headers.get("content-length", 0))
        if size <= self._max_bytes:
            event = await receive()
            chunks = [event.get("body", b"")]
            size = len(chunks[0])
            while event.get("more_body") and size <= self._max_bytes:
                try:
                    event = await asyncio.wait_for(receive(), _BODY_TIMEOUT_S)
                except TimeoutError:
                    raise Rejected("The body did not arrive.", 408) from None
                chunks.append(event.get("body", b""))
                size += len(chunks[-1])
            if event["type"] == "http.disconnect":
                raise Rejected("The body is incomplete.", 400)
        if size > self._max_bytes:
            raise Rejected(f"The body is larger than {self._max_bytes} bytes.", 413)
        return b"".join(chunks)
