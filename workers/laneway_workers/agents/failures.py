"""Why a model call failed, and what may follow."""

import contextlib
import re
import time
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

import httpx
import msgspec

from laneway.errors import LanewayError
from laneway.http import HttpError
from laneway.log import redact
from laneway.models import Endpoint

_CODE = re.compile(r"[\w.\[\]-]{1,64}", re.ASCII)
_SPENT = re.compile(r"insufficient_quota|credit_balance_exhausted|spend_limit_reached")
_TOO_LONG = re.compile(r"context[ _](length|size|window|limit)|prompt is too long|too many tokens", re.IGNORECASE)
_THINKING = re.compile(r"thinking|reasoning|effort", re.IGNORECASE)


class Remedy(Enum):
    NONE = auto()
    RETRY = auto()
    SHORTEN = auto()
    OTHER_THINKING = auto()


class ModelError(LanewayError):
    """Its text holds the provider's codes but never its prose, which may quote the prompt."""

    def __init__(self, detail: str, remedy: Remedy = Remedy.NONE, wait_s: float = 0) -> None:
        super().__init__(detail)
        self.remedy = remedy
        self.wait_s = wait_s


def _codes(error: Any) -> str:
    fields = [error.get(name) for name in ("type", "code", "param")] if isinstance(error, dict) else []
    codes = dict.fromkeys(str(value) for value in fields if value and _CODE.fullmatch(str(value)))
    return redact(f" ({', '.join(codes)})") if codes else ""


def _wait_s(headers: httpx.Headers) -> float:
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with contextlib.suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0


def refused(provider: Endpoint, status: int, headers: httpx.Headers, body: bytes) -> ModelError:
    """A response other than 200."""
    text, error = body.decode(errors="replace"), None
    with contextlib.suppress(msgspec.DecodeError):
        document = msgspec.json.decode(text, type=dict[str, Any])
        error = document.get("error", document)
    detail = f"HTTP {status}{_codes(error)}"
    passing = status in (408, 409, 429) or status >= 500 or "openrouter_in_flight_budget" in text
    if _SPENT.search(text) or (status == 402 and not passing):
        return ModelError(f"{detail}: the quota or the balance is spent")
    if status == 413 or (status in (400, 422) and _TOO_LONG.search(text)):
        return ModelError(f"{detail}: the prompt is too long. Check the model's contextWindow.", Remedy.SHORTEN)
    if status in (400, 422) and _THINKING.search(text):
        return ModelError(detail, Remedy.OTHER_THINKING)
    if headers.get("x-should-retry", "true" if passing else "false") == "true":
        return ModelError(detail, Remedy.RETRY, _wait_s(headers))
    return ModelError(f"{detail} {provider.advice(status)}".strip())


def reported(error: Any) -> ModelError:
    """An error event in a stream that began with 200."""
    text = str(error)
    permanent = _SPENT.search(text) or "invalid_request" in text
    remedy = Remedy.SHORTEN if _TOO_LONG.search(text) else Remedy.NONE if permanent else Remedy.RETRY
    return ModelError(f"an error in the stream{_codes(error)}", remedy)


def broken(provider: Endpoint, error: HttpError) -> ModelError:
    if error.sent and isinstance(error.__context__, httpx.TimeoutException):
        # No retry: the person has waited long enough, and a fallback is the better hope.
        return ModelError(f"silent for {provider.settings.stall_seconds:g} s (stallSeconds)")
    return ModelError(str(error), Remedy.RETRY)
