"""People's names, which Slack leaves out of most events."""

import asyncio
import time

from laneway.channels.common import call_once
from laneway.channels.outcomes import Accepted, SendError
from laneway.channels.slack.api import Api, read
from laneway.channels.slack.events import Person
from laneway.http import Http, Response
from laneway.log import describe, get_logger

log = get_logger()

_TIMEOUT_S = 0.7  # an event must be acknowledged within 3 s
_KEEP_S, _REST_S = 3600, 300
_MOST = 10_000


class Names:
    """Asks once an hour for each person. A message never fails for want of a name."""

    def __init__(self, api: Api, http: Http) -> None:
        self._api, self._http = api, http
        self._known: dict[str, asyncio.Task[str]] = {}
        self._forget_at = self._rest_until = 0.0

    async def of(self, user: str) -> str:
        now = time.monotonic()
        if now > self._forget_at or len(self._known) > _MOST:
            self._known, self._forget_at = {}, now + _KEEP_S
        if user not in self._known:
            if now < self._rest_until:
                return ""
            self._known[user] = asyncio.create_task(self._ask(user))
        return await asyncio.shield(self._known[user])  # one look-up for a burst, whose order it keeps

    async def _ask(self, user: str) -> str:
        call = self._api.call("users.info", {"user": user}, _name)
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                return await call_once(self._http, call)
        except (SendError, TimeoutError) as error:
            if not (isinstance(error, SendError) and error.code == "user_not_found"):
                self._known.pop(user, None)
                self._rest_until = time.monotonic() + _REST_S
                log.info("Slack's names are not looked up for a while", error=describe(error))
            return ""


def _name(response: Response) -> Accepted:
    person = read(response).user
    return Accepted(person.profile.name if isinstance(person, Person) and person.profile else "")
