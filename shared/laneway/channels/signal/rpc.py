"""signal-cli's JSON-RPC: its requests, and its errors, which all come as HTTP 200."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from laneway import codec
from laneway.channels.base import Call
from laneway.channels.common import error_for, read_body, seconds_to_ms
from laneway.channels.outcomes import Accepted, CredentialsRefused, NotNow, OutcomeUnknown, Refused, SendError
from laneway.http import JSON, Response

_IO_ERROR, _RATE_LIMIT, _INVALID_PARAMS, _INTERNAL = -3, -5, -32602, -32603
_UNSTATED_WAIT_MS = 60_000
_REFUSALS = {
    "UNREGISTERED_FAILURE": "The recipient is not on Signal.",
    "IDENTITY_FAILURE": "The recipient's safety number changed. Accept it with signal-cli's trust command.",
}


class _Delivery(Struct, rename="camel"):
    type: str
    retry_after_seconds: float | None = None
    token: str | None = None


class _Result(Struct):
    timestamp: int | None = None
    results: tuple[_Delivery, ...] = ()
    data: bytes = b""
    version: str = ""


class _ErrorData(Struct):
    response: _Result | None = None


class _Error(Struct):
    code: int
    message: str | None = None
    data: _ErrorData | None = None


class _Answer(Struct):
    result: _Result | None = None
    error: _Error | None = None


_answer = msgspec.json.Decoder(_Answer)


def status_error(response: Response) -> SendError:
    if response.status == 421:
        return CredentialsRefused("signal-cli refuses this host name. Use the address that it listens on.")
    if response.status == 404:
        return CredentialsRefused("There is no signal-cli daemon at this address (HTTP 404). Check httpUrl.")
    return error_for(response)


def _undelivered(deliveries: Sequence[_Delivery]) -> SendError:
    if limited := [delivery for delivery in deliveries if delivery.type == "RATE_LIMIT_FAILURE"]:
        wait_ms = max(seconds_to_ms(delivery.retry_after_seconds) for delivery in limited) or _UNSTATED_WAIT_MS
        captcha = any(delivery.token for delivery in limited)
        advice = " Solve its CAPTCHA with signal-cli's submitRateLimitChallenge to end the wait." if captcha else ""
        return NotNow(f"Signal limits this account.{advice}", cause="rate_limit", wait_ms=wait_ms, scope="bot")
    if any(delivery.type == "NETWORK_FAILURE" for delivery in deliveries):
        return NotNow("signal-cli cannot reach Signal's servers", cause="server")
    return Refused(_REFUSALS.get(deliveries[0].type, f"signal-cli reports {deliveries[0].type}"))


def _failure(error: _Error) -> SendError:
    words = f"signal-cli error {error.code}: {error.message or ''}"[:300]
    if error.code == _RATE_LIMIT:
        return NotNow(words, cause="rate_limit", wait_ms=_UNSTATED_WAIT_MS, scope="bot")
    if (error.code == _INVALID_PARAMS and "account" in words) or "AuthorizationFailed" in words:
        return CredentialsRefused(f"{words}. Check that account is registered or linked in signal-cli.")
    if error.code in (_IO_ERROR, _INTERNAL) and "AttachmentInvalid" not in words:
        return NotNow(words, cause="server")
    return Refused(words)


def result_of(response: Response) -> _Result:
    """A send that reached anyone is a success: repeating it would show the others a duplicate."""
    if response.status != 200:
        raise status_error(response)
    answer = read_body(_answer, response)
    error = answer.error
    result = error.data and error.data.response if error else answer.result
    if result and result.results:
        if all(delivery.type != "SUCCESS" for delivery in result.results):
            raise _undelivered(result.results)
    elif error:
        raise _failure(error)
    if not result:
        raise OutcomeUnknown("signal-cli's answer has neither a result nor an error")
    return result


def _classify(response: Response) -> Accepted:
    result = result_of(response)
    return Accepted(str(result.timestamp or result.version))


class Rpc:
    def __init__(self, daemon_url: str, number: str) -> None:
        self._url, self._number = f"{daemon_url}/api/v1/rpc", number

    def call(self, method: str, params: dict[str, Any], *, idempotent: bool = True) -> Call:
        """Its value is a message's timestamp, or the daemon's version. A daemon for one account ignores `account`."""
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"account": self._number, **params}}
        return Call(url=self._url, headers=JSON, content=codec.encode(body), classify=_classify, idempotent=idempotent)
