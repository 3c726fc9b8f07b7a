"""What Slack leaves out of events: people's names, and the message that a thread hangs from."""

import asyncio
import time
from typing import Any

from laneway.channels.common import call_once
from laneway.channels.outcomes import Accepted, SendError
from laneway.channels.slack.api import Answer, Api, read
from laneway.channels.slack.events import Event, Person
from laneway.http import Http, Response
from laneway.log import describe, get_logger

log = get_logger()

_TIMEOUT_S = 0.7  # an event must be acknowledged within 3 s, and may need three look-ups
_KEEP_S, _REST_S = 3600, 300
_MOST = 10_000
_NOT_THERE = ("user_not_found", "thread_not_found", "channel_not_found", "not_in_channel")


class Lookups:
    """Asks once an hour for each thing. A message never fails for want of an answer."""

    def __init__(self, api: Api, http: Http) -> None:
        self._api, self._http = api, http
        self._known: dict[tuple[Any, ...], asyncio.Task[Answer | None]] = {}
        self._forget_at = 0.0
        self._rest_until: dict[str, float] = {}

    async def name(self, user: str) -> str:
        answer = await self._look_up("users.info", {"user": user})
        person = answer.user if answer else None
        return person.profile.name if isinstance(person, Person) and person.profile else ""

    async def parent(self, channel: str, thread: str) -> Event | None:
        answer = await self._look_up("conversations.replies", {"channel": channel, "ts": thread, "limit": 1})
        return next((message for message in answer.messages if message.ts == thread), None) if answer else None

    async def _look_up(self, method: str, params: dict[str, Any]) -> Answer | None:
        now, key = time.monotonic(), (method, *params.values())
        if now > self._forget_at or len(self._known) > _MOST:
            self._known, self._forget_at = {}, now + _KEEP_S
        if key not in self._known:
            if now < self._rest_until.get(method, 0):
                return None
            self._known[key] = asyncio.create_task(self._ask(method, params, key))
        return await asyncio.shield(self._known[key])  # one look-up for a burst, whose order it keeps

    async def _ask(self, method: str, params: dict[str, Any], key: tuple[Any, ...]) -> Answer | None:
        answers: list[Answer] = []

        def keep(response: Response) -> Accepted:
            answers.append(read(response))
            return Accepted()

        try:
            async with asyncio.timeout(_TIMEOUT_S):
                await call_once(self._http, self._api.call(method, params, keep))
        except (SendError, TimeoutError) as error:
            if not (isinstance(error, SendError) and error.code in _NOT_THERE):
                self._known.pop(key, None)
                self._rest_until[method] = time.monotonic() + _REST_S
                log.info("a look-up at Slack is left out for a while", method=method, error=describe(error))
            return None
        return answers[0]
