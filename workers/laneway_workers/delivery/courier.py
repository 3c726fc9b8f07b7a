"""Sends one parcel. It is the `Request` that channels are given: each call is paced, marked, retried and traced."""

import asyncio
import contextlib
import random
from collections.abc import Awaitable, Callable, Generator
from typing import Any

import backoff
from arq import Retry as HandOver

from laneway.channels.base import Call
from laneway.channels.outcomes import Accepted, MarkupRefused, MessageGone, NotNow, OutcomeUnknown, Refused
from laneway.clock import now_ms
from laneway.config.channel import Retry
from laneway.events import SendTrace
from laneway.log import redact
from laneway.outgoing import Delete, Rendered, Text
from laneway.store.jobs import Lease
from laneway.store.outbox import Cooldown, Outbox, Parcel, Progress
from laneway_workers.delivery.line import Line
from laneway_workers.leases import Leases

LONGEST_SLEEP_MS = 5000
"""A longer wait parks the outbox, which frees the worker's slot."""
_KEY_LASTS_MS = 120_000  # Discord remembers a nonce for "a few minutes"


class Purged(Exception):
    """A stop took the parcel out of the outbox."""


class Paced(Exception):
    """A rate or a cooldown allows no request for a long while."""

    def __init__(self, wait_ms: int) -> None:
        self.wait_ms = wait_ms


class _Resend(NotNow):
    """The outcome was unknown, and the request may be made again."""


Attempts = Callable[["Courier", Call], Awaitable[Accepted]]


def attempts_for(line: Line) -> Attempts:
    """The account's retry policy. What it gives up on is raised, and parks the outbox."""
    retry, causes = line.account.settings.retry, line.account.plugin.retries

    async def on_backoff(details: Any) -> None:
        courier: Courier = details["args"][0]
        error: NotNow = details["exception"]
        await courier.defer("retry", error, wait_ms=round(details["wait"] * 1000))

    return backoff.on_exception(
        _waits,
        NotNow,
        max_tries=retry.attempts,
        giveup=lambda error: isinstance(error, NotNow) and error.cause not in causes,
        jitter=None,
        on_backoff=on_backoff,
        logger=None,
        retry=retry,
    )(Courier.attempt)


def _waits(retry: Retry) -> Generator[float, Any, None]:
    delays = backoff.expo(factor=retry.min_delay_ms)
    next(delays)  # backoff's generators start with None
    error = yield 0
    for delay in delays:
        own_ms = min(delay * random.uniform(1 - retry.jitter, 1 + retry.jitter), retry.max_delay_ms)
        wait_ms = max(own_ms, error.wait_ms)
        if wait_ms > LONGEST_SLEEP_MS:
            return
        error = yield wait_ms / 1000


class Courier:
    def __init__(
        self,
        *,
        outbox: Outbox,
        leases: Leases,
        lease: Lease,
        line: Line,
        attempts: Attempts,
        timeout_s: float,
        parcel: Parcel,
        progress: Progress,
        marked: bool,
    ) -> None:
        """`marked` says that this worker has set the mark for the first request already."""
        self._outbox, self._leases, self._lease = outbox, leases, lease
        self._line, self._attempts, self._timeout_s = line, attempts, timeout_s
        self._parcel, self._progress, self._marked = parcel, progress, marked
        self._paced_ms = 0
        self.cooldown: Cooldown | None = None
        """What the last response said of the chat's budget."""

    async def send(self) -> str:
        """Returns the platform's id of the message."""
        part, progress = self._parcel.part, self._progress
        if part.delay_ms and not (progress.tries or progress.sending):
            await self._wait(part.delay_ms)
        if isinstance(part, Delete):
            with contextlib.suppress(MessageGone):
                if self._line.edits:
                    await self._line.edits.delete(self._parcel.target, part.message_id, self.request)
            return ""
        if not isinstance(part, Text):
            return await self._line.channel.send(self._parcel.target, part, self._parcel.label.id, self.request)
        if not progress.plain:
            try:
                return await self._send_text(part)
            except MarkupRefused as error:
                if part.message.plain in ("", part.message.text):
                    raise
                progress.plain = True
                self._line.counters.retries["markup"].inc()
                await self.defer("plain", error)
        plain = Rendered(part.message.plain, plain=part.message.plain)
        return await self._send_text(Text(plain, part.replaces, reply_to=part.reply_to))

    async def request(self, call: Call) -> str:
        steps = self._progress.steps
        if call.step in steps:
            return steps[call.step]
        accepted = await self._attempts(self, call)
        if call.step:
            steps[call.step] = accepted.value  # stored with the next mark
            self._progress.unknown = self._progress.doubted_at = 0
        self.cooldown = self._line.cooldown(self._parcel.target, "chat", accepted.cooldown_ms)
        return accepted.value

    async def attempt(self, call: Call) -> Accepted:
        progress, harmless = self._progress, call.idempotent
        if progress.sending:
            was_harmless = harmless if progress.harmless is None else progress.harmless
            await self._doubt(OutcomeUnknown("its worker was lost"), was_harmless)
        if (
            progress.doubted_at
            and call.method == "POST"
            and not call.step
            and now_ms() - progress.doubted_at > _KEY_LASTS_MS
        ):
            progress.doubted_at = 0
            await self.defer("unknown", OutcomeUnknown("its idempotency key may have expired"), duplicate=True)
        if progress.unknown > 1:
            raise Refused("Sent twice with no response, so it may have arrived or not.")
        progress.harmless = harmless
        await self._mark()
        self._line.counters.attempts.inc()
        try:
            pace = self._line.pace_of(self._parcel)
            return await self._line.perform_paced(call, self._timeout_s, self._parcel.target, pace)
        except OutcomeUnknown as error:
            self._line.counters.retries["unknown"].inc()
            await self._doubt(error, harmless)
            if progress.unknown > 1:
                raise Refused(f"Sent twice with no response ({error}), so it may have arrived or not.") from None
            raise _Resend(str(error), cause="connect") from None
        except NotNow as error:
            self._line.counters.retries[error.cause].inc()
            raise

    async def defer(
        self, outcome: str, error: Exception | None, *, wait_ms: int = 0, park: bool = False, duplicate: bool = False
    ) -> None:
        """Takes the mark off and traces why."""
        cooldown = (
            self._line.cooldown(self._parcel.target, error.scope, error.wait_ms) if isinstance(error, NotNow) else None
        )
        await self._outbox.defer(
            self._lease,
            self._parcel,
            self._progress,
            outcome=outcome,
            trace=self.trace(detail=str(error or ""), wait_ms=wait_ms),
            cooldown=cooldown,
            park_ms=wait_ms if park else None,
            duplicate=duplicate,
        )

    def trace(self, *, message_id: str = "", detail: str = "", wait_ms: int = 0) -> SendTrace:
        label, part = self._parcel.label, self._parcel.part
        return SendTrace(
            run=label.run,
            parcel=label.id,
            cut=part.message.cut if isinstance(part, Text) else "",
            message_id=message_id,
            detail=redact(detail)[:300] if detail else "",
            wait_ms=wait_ms,
            paced_ms=self._paced_ms,
        )

    async def _send_text(self, text: Text) -> str:
        target, edits = self._parcel.target, self._line.edits
        if text.replaces and edits:
            with contextlib.suppress(MessageGone):
                await edits.edit(target, text.replaces, text.message, self.request)
                return text.replaces
        return await self._line.channel.send(target, text, self._parcel.label.id, self.request)

    async def _doubt(self, error: OutcomeUnknown, harmless: bool) -> None:
        progress = self._progress
        progress.sending = False
        if harmless:
            progress.doubted_at = progress.doubted_at or now_ms()
        else:
            progress.unknown += 1
        await self.defer("unknown", error, duplicate=not harmless)

    async def _mark(self) -> None:
        while not self._marked:
            if self._lease.interruption == "drain":
                await self.defer("handed_over", None)
                raise HandOver
            wait_ms = await self._outbox.mark(
                self._lease, self._parcel, self._progress, pace=self._line.pace_of(self._parcel)
            )
            if wait_ms == "purged":
                raise Purged
            if wait_ms == 0:
                break
            self._paced_ms += wait_ms
            await self._wait(wait_ms)
        self._marked = False
        await self._leases.confirm(self._lease)

    async def _wait(self, wait_ms: int) -> None:
        if wait_ms > LONGEST_SLEEP_MS:
            raise Paced(wait_ms)
        await asyncio.sleep(wait_ms / 1000)
