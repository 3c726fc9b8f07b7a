"""An account as a worker uses it: its channel, its rate buckets, and the making of one request."""

from functools import lru_cache

from laneway.channels.base import Call, Edits, Media, Typing
from laneway.channels.outcomes import Accepted, NotNow, OutcomeUnknown, Scope
from laneway.config.settings import Account
from laneway.envelope import Target, join_key
from laneway.http import Http, HttpError
from laneway.store.outbox import Cooldown, Pace
from laneway_workers.metrics import SendCounters

# A platform counts requests as they arrive, and we as they leave. Our windows are this much longer than its.
_MARGIN, _LONGEST_MARGIN_MS = 0.07, 1000


class Line:
    def __init__(self, account: Account, http: Http) -> None:
        self.account, self._http = account, http
        self.channel = channel = account.connect(http)
        self.edits = channel if isinstance(channel, Edits) else None
        self.typing = channel if isinstance(channel, Typing) else None
        self.media = channel if isinstance(channel, Media) else None
        self.counters = SendCounters(account.plugin.id)
        self._bot = join_key(account.plugin.id, account.id)
        self.pace = lru_cache(maxsize=512)(self._pace)

    def cooldown(self, target: Target, scope: Scope, wait_ms: int) -> Cooldown | None:
        if wait_ms <= 0:
            return None
        self.counters.cooldowns.inc()
        return self._bucket(target, scope), wait_ms

    async def perform(self, call: Call, timeout_s: float) -> Accepted:
        """Makes the request once. Raises a `SendError`."""
        try:
            response = await self._http.request(
                call.method, call.url, headers=call.headers, content=call.content, timeout_s=timeout_s
            )
        except HttpError as error:
            raise (OutcomeUnknown(str(error)) if error.sent else NotNow(str(error), cause="connect")) from None
        return call.classify(response)

    def _bucket(self, target: Target, scope: Scope) -> str:
        return self._bot if scope == "bot" else f"{self._bot}:{join_key(target.chat)}"

    def _pace(self, target: Target, scopes: tuple[Scope, ...] = ("chat", "bot")) -> Pace:
        """The chat's buckets come first, so that a chat which must wait takes no place in the bot's line."""
        rates = self.channel.rates(target) if self.account.settings.rate_limit else ()
        return Pace(
            (self._bucket(target, "chat"), self._bot),
            tuple(
                (
                    f"{self._bucket(target, scope)}:{rate.per_ms}",
                    rate.count,
                    rate.per_ms + min(round(rate.per_ms * _MARGIN), _LONGEST_MARGIN_MS),
                )
                for scope in scopes
                for rate in rates
                if rate.scope == scope
            ),
        )
