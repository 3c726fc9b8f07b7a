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
_SPENT = re.compile(r"insufficient_quota|credit_balance_exhausted|spend_limit_reached|credit balance is too low")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) (is )?too long|too many tokens|maximum (prompt|model) length"
    r"|(input|prompt) token count.{0,30}exceeds|reduce the length|model token limit|range of input length"
    r"|prompt exceeds max",
    re.IGNORECASE,
)
_OVER_THE_RATE = "Request too large for"  # OpenAI's 429 for one prompt above a minute's tokens, which no wait cures
_SIGNATURE = re.compile(r"(invalid|corrupted).{0,12}signature", re.IGNORECASE)
_IMAGES = re.compile(r"image|multi-?modal|\bvision", re.IGNORECASE)
_THINKING = re.compile(r"thinking|reasoning|effort", re.IGNORECASE)


class Remedy(Enum):
    NONE = auto()
    RETRY = auto()
    SHORTEN = auto()
    OTHER_THINKING = auto()
    NO_IMAGES = auto()
    NO_REPLAY = auto()


class ModelError(LanewayError):
    """Its text holds the provider's codes but never its prose, which may quote the prompt."""

    def __init__(self, detail: str, remedy: Remedy = Remedy.NONE, wait_s: float = 0) -> None:
        super().__init__(detail)
        self.remedy = remedy
        self.wait_s = wait_s


def _codes(error: Any) -> str:
    fields = [error.get(name) for name in ("type", "code", "param", "status")] if isinstance(error, dict) else []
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


def refused(provider: Endpoint, status: int, headers: httpx.Headers, text: str, *, has_images: bool) -> ModelError:
    """A response other than 200."""
    error = None
    with contextlib.suppress(msgspec.DecodeError):
        document = msgspec.json.decode(text, type=dict[str, Any] | tuple[dict[str, Any]])
        document = document[0] if isinstance(document, tuple) else document  # Gemini puts it in a list
        error = document.get("error", document)
    detail = f"HTTP {status}{_codes(error)}"
    passing = status in (408, 409, 429) or status >= 500 or "openrouter_in_flight_budget" in text
    if _SPENT.search(text) or (status == 402 and not passing):
        return ModelError(f"{detail}: the quota or the balance is spent")
    if status == 413 and has_images:
        return ModelError(f"{detail}: the images are too large", Remedy.NO_IMAGES)
    if status == 413 or (status in (400, 422) and _TOO_LONG.search(text)) or (status == 429 and _OVER_THE_RATE in text):
        return ModelError(f"{detail}: the prompt is too long. Check the model's contextWindow.", Remedy.SHORTEN)
    if status == 400 and _SIGNATURE.search(text):
        return ModelError(f"{detail}: the signature of earlier thinking is refused", Remedy.NO_REPLAY)
    if has_images and status in (400, 404, 422, 500) and _IMAGES.search(text):  # 404: OpenRouter; 500: local servers
        return ModelError(f"{detail}: the images are refused. Check the model's input.", Remedy.NO_IMAGES)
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
