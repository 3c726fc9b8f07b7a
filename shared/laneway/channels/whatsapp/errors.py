"""The Graph API's errors, which come in responses and, for messages that it had accepted, in receipts."""

import msgspec
from msgspec import Struct

from laneway.channels.common import error_for, read_body
from laneway.channels.outcomes import CredentialsRefused, NotNow, Refused
from laneway.http import Response
from laneway.log import redact

_BAD_TOKEN = (0, 190)
_NUMBER_THROTTLED = (4, 80007, 130429)
_RECIPIENT_THROTTLED = 131056
_UNAVAILABLE = (2, 131000, 131016, 131057, 133004)
_RECIPIENT_GAP_MS = 6000
_ADVICE = {
    190: "Set accessToken to a system user's token that does not expire.",
    131030: "A test number writes only to the recipients that are listed in the app's API Setup.",
    131047: "The person last wrote more than 24 hours ago. Outside that 24-hour window a template is needed.",
}


class _Details(Struct):
    details: str = ""


class GraphError(Struct):
    code: int
    message: str = ""
    title: str = ""
    error_data: _Details | str | None = None
    is_transient: bool = False

    @property
    def detail(self) -> str:
        details = self.error_data.details if isinstance(self.error_data, _Details) else ""
        words = redact(": ".join(filter(None, [self.message or self.title, details])))[:300]
        return f"{_ADVICE.get(self.code, '')} WhatsApp error {self.code}: {words}".strip()


class _Failure(Struct):
    error: GraphError


_failure = msgspec.json.Decoder(_Failure)


def raise_for_error(response: Response) -> None:
    """Goes by the code, since a throttle or a dead token may come as HTTP 400."""
    if response.status < 300:
        return
    error = read_body(_failure, response).error
    if error.code in _BAD_TOKEN:
        raise CredentialsRefused(error.detail)
    by_status = error_for(response)
    wait_ms = by_status.wait_ms if isinstance(by_status, NotNow) else 0
    if error.code == _RECIPIENT_THROTTLED:
        raise NotNow(error.detail, cause="rate_limit", wait_ms=wait_ms or _RECIPIENT_GAP_MS)
    if error.code in _NUMBER_THROTTLED or response.status == 429:
        raise NotNow(error.detail, cause="rate_limit", wait_ms=wait_ms or 1000, scope="bot")
    if error.code in _UNAVAILABLE or error.is_transient or isinstance(by_status, NotNow):
        raise NotNow(error.detail, cause="server", wait_ms=wait_ms)
    raise CredentialsRefused(error.detail) if response.status == 401 else Refused(error.detail)
