"""The Web API: its addresses, and what its answers mean. Most failures come inside an HTTP 200."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct

from laneway import codec
from laneway.channels.base import Call
from laneway.channels.common import error_for, read_body, seconds_to_ms
from laneway.channels.outcomes import Accepted, CredentialsRefused, MessageGone, NotNow, OutcomeUnknown, Refused
from laneway.channels.slack.events import Event, Person
from laneway.http import Response

_CREDENTIALS = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_GONE = {"message_not_found", "cant_update_message", "cant_delete_message", "edit_window_closed"}
_HINTS = {
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "The bot can write only where it is a member.",
    "missing_scope": "Add the scope and reinstall the app.",
    "not_allowed_token_type": "botToken starts with xoxb-, and appToken with xapp-.",
    **dict.fromkeys(_CREDENTIALS, "Check botToken and appToken."),
}


class Answer(Struct, gc=False):
    ok: bool
    error: str = ""
    needed: str = ""
    ts: str = ""
    url: str = ""
    upload_url: str = ""
    file_id: str = ""
    user_id: str = ""
    user: str | Person = ""
    team: str = ""
    messages: tuple[Event, ...] = ()


_answer = msgspec.json.Decoder(Answer)


def read(response: Response) -> Answer:
    """Raises a `SendError` for anything but success.

    A limit holds for one method, so it is reported for the chat: too many edits must not stop every reply.
    """
    answer = read_body(_answer, response)
    if response.status != 200:
        raise error_for(response, answer.error)
    if answer.ok:
        return answer
    error = answer.error
    detail = f"{error}{f' ({answer.needed})' if answer.needed else ''}. {_HINTS.get(error, '')}".strip()
    if error in ("ratelimited", "rate_limited"):
        raise NotNow(detail, cause="rate_limit", wait_ms=seconds_to_ms(response.headers.get("retry-after")))
    if error in ("service_unavailable", "request_timeout"):
        raise NotNow(detail, cause="server")
    if error in ("fatal_error", "internal_error"):
        raise OutcomeUnknown(detail)
    if error in _CREDENTIALS:
        raise CredentialsRefused(detail)
    raise (MessageGone if error in _GONE else Refused)(detail, code=error)


def _message_id(response: Response) -> Accepted:
    return Accepted(read(response).ts)


class Api:
    def __init__(self, root: str, token: str) -> None:
        root = root.rstrip("/")
        self._root = f"{root}/" if urlsplit(root).path else f"{root}/api/"
        self.authorization = {"authorization": f"Bearer {token}"}
        self._json = self.authorization | {"content-type": "application/json; charset=utf-8"}
        self._form = self.authorization | {"content-type": "application/x-www-form-urlencoded"}

    def call(
        self,
        method: str,
        params: dict[str, Any],
        classify: Callable[[Response], Accepted] = _message_id,
        *,
        idempotent: bool = True,
        step: str = "",
    ) -> Call:
        as_form = method.startswith(("files.", "users.", "conversations."))  # these take no JSON
        return Call(
            url=self._root + method,
            classify=classify,
            content=urlencode(params).encode() if as_form else codec.encode(params),
            headers=self._form if as_form else self._json,
            idempotent=idempotent,
            step=step,
        )
