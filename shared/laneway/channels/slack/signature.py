"""Slack's signature on a webhook request."""

import re
from collections.abc import Iterable

from laneway.channels.base import Rejected, WebhookRequest
from laneway.channels.common import hmac_sha256, matches_any

_WINDOW_S = 300


def verify(request: WebhookRequest, secrets: Iterable[str | None], now_s: float) -> None:
    timestamp = request.headers.get("x-slack-request-timestamp", "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(now_s - int(timestamp)) > _WINDOW_S:
        raise Rejected("the timestamp is missing or more than five minutes off")
    signed = b"v0:%s:%s" % (timestamp.encode(), request.body)
    expected = [f"v0={hmac_sha256(secret, signed)}" for secret in secrets if secret]
    if not matches_any(request.headers.get("x-slack-signature", ""), expected):
        raise Rejected("the signature is missing or wrong")
