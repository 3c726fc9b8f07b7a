"""What reaches the chat while a turn runs: blocks, previews and typing. The last two give way to replies."""

import secrets

from laneway.channels.base import Call
from laneway.channels.outcomes import MessageGone, NotNow, OutcomeUnknown, SendError
from laneway.envelope import Inbound
from laneway.errors import StoreUnavailable
from laneway.log import describe, get_logger
from laneway.outgoing import Part, Rendered, Text
from laneway.store.jobs import Lease
from laneway.store.outbox import Cooldown
from laneway_workers.delivery.line import Line
from laneway_workers.runtime import Runtime
from laneway_workers.turn.journal import Journal

log = get_logger()

_TIMEOUT_S = 10


class TurnOutlet:
    ended = False
    """The run is over, so typing must not start again."""
    _typed = False
    _previews_failed = False

    def __init__(self, runtime: Runtime, lease: Lease, journal: Journal, line: Line | None, message: Inbound) -> None:
        self._runtime, self._lease, self._journal, self._line, self._message = runtime, lease, journal, line, message
        self.can_edit = line is not None and line.edits is not None

    async def post(self, parts: list[Part], text: str) -> None:
        await self._journal.post(parts, text, [])

    async def preview(self, message_id: str, message: Rendered, reply_to: str) -> str | None:
        line, journal = self._line, self._journal
        assert line is not None and line.edits is not None
        if self._previews_failed or not await self._has_spare(line, preview=True):
            return None
        try:
            if not message_id:
                return await self._create(line, Text(message, reply_to=reply_to))
            await line.edits.edit(self._message.target, message_id, message, self._request)
        except MessageGone:
            await journal.settle_preview(tuple(each for each in journal.previews if each != message_id))
            raise
        except OutcomeUnknown:
            raise
        except SendError as error:
            self._previews_failed = not isinstance(error, NotNow)
            log.debug("a preview failed", error=describe(error))
            return None
        return message_id

    async def show_typing(self) -> None:
        line = self._line
        assert line is not None and line.typing is not None
        # With pacing off, the first call is not worth a trip to Redis: the outbox was empty a moment ago.
        asks, self._typed = self._typed or line.account.settings.rate_limit, True
        async with line.typing_slots:
            if self.ended or (asks and not await self._has_spare(line, preview=False)):
                return
            allowed = not self.ended and self._runtime.leases.is_safe(self._lease)
            if allowed and (call := line.typing.typing(self._message, True)):
                await self._type(line, call)
                log.debug("typing shown", session=self._lease.subject)

    async def clear_typing(self) -> None:
        line = self._line
        if line and line.typing and (call := line.typing.typing(self._message, False)):
            try:
                await self._type(line, call)
            except SendError as error:
                log.debug("typing was not cleared", error=describe(error))

    async def _create(self, line: Line, text: Part) -> str:
        journal = self._journal
        await journal.mark_preview()
        try:
            message_id = await line.channel.send(self._message.target, text, secrets.token_hex(10), self._request)
        except SendError as error:
            await journal.settle_preview(journal.previews, unknown=isinstance(error, OutcomeUnknown))
            raise
        await journal.settle_preview((*journal.previews, message_id))
        return message_id

    async def _request(self, call: Call) -> str:
        line, target = self._line, self._message.target
        assert line is not None
        await self._runtime.leases.confirm(self._lease)
        try:
            accepted = await line.perform_paced(call, _TIMEOUT_S, target, line.pace(target, "edit"))
        except NotNow as error:
            self._share(line.cooldown(target, error.scope, error.wait_ms))
            raise
        self._share(line.cooldown(target, "chat", accepted.cooldown_ms))
        return accepted.value

    async def _type(self, line: Line, call: Call) -> None:
        target = self._message.target
        try:
            await line.perform_paced(call, _TIMEOUT_S, target, line.pace(target, "typing"))
        except NotNow as error:  # platforms limit typing on its own, and the reply must not wait for that
            self._share(line.cooldown(target, "bot" if error.scope == "bot" else "typing", error.wait_ms))
            raise

    def _share(self, cooldown: Cooldown | None) -> None:
        if cooldown:
            self._runtime.errand(self._runtime.outbox.cool_down(cooldown))

    async def _has_spare(self, line: Line, *, preview: bool) -> bool:
        """A new preview is charged as an edit too, which keeps room for the one that will make it final."""
        target = self._message.target
        pace = line.pace(target, "edit" if preview else "typing")
        try:
            return await self._runtime.outbox.has_spare(
                self._lease, conversation=target.conversation, pace=pace, preview=preview
            )
        except StoreUnavailable:
            return False
