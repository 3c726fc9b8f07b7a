"""An account as a worker uses it: its channel, its rate buckets, and the making of one request."""

import asyncio
import math
import time
from functools import lru_cache
from typing import Literal

from laneway.channels.base import Call, Edits, Media, Rate, Typing
from laneway.channels.common import unanswered
from laneway.channels.outcomes import Accepted, Scope
from laneway.config.settings import Account
from laneway.envelope import Target, join_key
from laneway.http import Http, HttpError
from laneway.outgoing import Delete, Text
from laneway.store.outbox import Cooldown, Outbox, Pace, Parcel
from laneway_workers.metrics import SendCounters

Use = Literal["send", "edit", "typing"]

_MARGIN_MS = 25  # our windows are this much longer than the platform's, for a trip that is quicker than any before
_FEWEST_SECONDS, _MOST_SECONDS = 3, 64
TYPING_AT_ONCE = 128


class Line:
    def __init__(self, account: Account, http: Http, outbox: Outbox) -> None:
        self.account, self._http, self._outbox = account, http, outbox
        self.channel = channel = account.connect(http)
        self.edits = channel if isinstance(channel, Edits) else None
        self.typing = channel if isinstance(channel, Typing) else None
        self.typing_slots = asyncio.Semaphore(TYPING_AT_ONCE)
        """So that a crowd's typing shares a few connections, and does not open one for each run."""
        self.media = channel if isinstance(channel, Media) else None
        self.counters = SendCounters(account.plugin.id)
        self._bot = join_key(account.plugin.id, account.id)
        self._quickest_s: dict[int, float] = {}
        self.pace = lru_cache(maxsize=512)(self._pace)

    def pace_of(self, parcel: Parcel) -> Pace:
        part = parcel.part
        edits = isinstance(part, Delete) or (isinstance(part, Text) and part.replaces)
        return self.pace(parcel.target, "edit" if edits else "send")

    def cooldown(self, target: Target, scope: Scope | Literal["typing"], wait_ms: int) -> Cooldown | None:
        if wait_ms <= 0:
            return None
        self.counters.cooldowns.inc()
        return self._bucket(target, scope), wait_ms

    async def perform_paced(self, call: Call, timeout_s: float, target: Target, pace: Pace) -> Accepted:
        """Makes a request that was charged to `pace`, once. Raises a `SendError`.

        The platform may have counted it at any time until it answered. Of that time, only the quickest recent round
        trip is taken off: the next request needs as long. So a delay costs a little rate rather than a 429.
        """
        began, quickest_s = time.monotonic(), 0.0
        try:
            response = await self._http.request(
                call.method, call.url, headers=call.headers, content=call.content, timeout_s=timeout_s
            )
            if pace.rates:
                quickest_s = self._note_trip(began)
        except HttpError as error:
            raise unanswered(error) from None
        finally:
            if pace.rates:
                self._outbox.restamp(target.conversation, pace, ago_ms=int(quickest_s * 1000))
        return call.classify(response)

    def _note_trip(self, began: float) -> float:
        """Returns the quickest recent trip, or 0. All those of one burst may be slow, so it takes several seconds."""
        now, quickest_s = time.monotonic(), self._quickest_s
        quickest_s[int(now)] = min(now - began, quickest_s.get(int(now), math.inf))
        if len(quickest_s) > _MOST_SECONDS:
            del quickest_s[next(iter(quickest_s))]
        return min(quickest_s.values()) if len(quickest_s) >= _FEWEST_SECONDS else 0

    def _bucket(self, target: Target, scope: Scope | Literal["typing"]) -> str:
        return self._bot if scope == "bot" else f"{self._bot}:{join_key(target.chat)}{':typing' * (scope == 'typing')}"

    def _pace(self, target: Target, use: Use) -> Pace:
        """The chat's buckets come first, so that a chat which must wait takes no place in the bot's line."""
        cooldowns: tuple[str, ...] = (self._bucket(target, "chat"), self._bot)
        published = self.channel.rates(target) if self.account.settings.rate_limit else ()
        rates = [rate for rate in published if use == "edit" or not rate.edits_only]
        if use == "typing":
            cooldowns += (self._bucket(target, "typing"),)
            rates = [rate for rate in rates if rate.scope == "bot"]
        rates.sort(key=lambda rate: rate.scope == "bot")
        return Pace(cooldowns, tuple(self._window(target, rate) for rate in rates), ":typing" * (use == "typing"))

    def _window(self, target: Target, rate: Rate) -> tuple[str, int, int]:
        name = f"{self._bucket(target, rate.scope)}:{rate.per_ms}{':edits' * rate.edits_only}"
        return name, rate.count, rate.per_ms + _MARGIN_MS
