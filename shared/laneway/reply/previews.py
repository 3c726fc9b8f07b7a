"""Previews: messages that are edited while the reply grows.

They are only a view. The final text is formatted as a whole, as if there had been none, and then takes their place.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from laneway.channels.outcomes import MessageGone, OutcomeUnknown
from laneway.config.channel import BlockChunk
from laneway.log import get_logger
from laneway.markdown import Formatter
from laneway.outgoing import Rendered
from laneway.reply.blocks import Cutter
from laneway.reply.breaks import Survey
from laneway.reply.outlet import Outlet
from laneway.reply.tail import Tail

log = get_logger()

_FIRST_WAIT = 0.25  # of the gap: a reply that is complete by then needs no preview
_WINDOW = 3  # the most that one update reads, in messages


@dataclass(slots=True)
class Slot:
    """A preview that stands in the chat."""

    id: str
    reply_to: str | None = None
    """`None` if an earlier try sent it."""
    shows: Rendered | None = None
    doubted: bool = False
    """An edit went unanswered. It may still land, and would then replace the final text."""


class Pages:
    """Growing Markdown as a row of messages, of which only the last few are ever formatted again."""

    def __init__(self, formatter: Formatter, steps: BlockChunk | None, reopen: str) -> None:
        self._formatter = formatter
        self._tail = Tail(reopen)
        self._steps = steps and Cutter(steps, reopen)
        self._window = _WINDOW * max(formatter.limit, 1000)
        self.full: list[Rendered] = []

    def add(self, text: str) -> None:
        if self._steps:
            text = "".join(piece.source for piece in self._steps.add(text))
        self._tail.add(text)

    def growing(self, dress: Callable[[str], str]) -> list[Rendered]:
        """The messages after the full ones, unless this call has added to those. `dress` is for the first."""

        def format_page(markdown: str) -> list[Rendered]:
            return self._formatter.format(markdown if self.full else dress(markdown))

        text = self._tail.peek(self._window)
        settled = Survey(text).settled()
        messages = format_page(settled) if settled.strip() else []
        if len(messages) < 2:
            return messages
        hard_at = len(messages[0].plain or messages[0].text) if messages[0].cut == "hard" else 0
        if breaks := sorted(Survey(text, spaces=True, hard_at=hard_at).breaks):

            def overflows(index: int) -> bool:
                page = format_page(text[: breaks[index].at] + breaks[index].close)
                return len(page) > 1 or any(len(one.text) > len(messages[0].text) for one in page)

            # The cut that comes closest to the formatter's own, so that the final text moves little.
            place = breaks[max(bisect_left(range(len(breaks)), True, key=overflows) - 1, 0)]
            self.full += format_page(self._tail.cut(place).markdown)
            return []
        return messages


class Previews:
    """Brings the chat up to date with `view`, one request at a time, with a gap between them."""

    def __init__(self, outlet: Outlet, standing: Sequence[str]) -> None:
        self._outlet = outlet
        self.slots = [Slot(message_id) for message_id in standing]
        self.request: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._view: Callable[[int], tuple[list[Rendered], bool, str]] | None = None
        self._gap_s = self._next_at = 0.0
        self._current = 0
        """The slots before this one are full and up to date."""
        self._stale = self._given_up = False

    def show(self, view: Callable[[int], tuple[list[Rendered], bool, str]], gap_s: float) -> None:
        """Says that the view has changed.

        `view(n)` gives the messages from the nth on, whether the nth is full, and whom a new preview quotes.
        """
        self._view, self._gap_s, self._stale = view, gap_s, True
        self._schedule()

    def pause(self) -> None:
        """No request starts until `show` is called again, which begins with the first slot."""
        self._view, self._current = None, 0
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _schedule(self) -> None:
        if self._view and self._stale and not (self._timer or self.request or self._given_up):
            loop = asyncio.get_running_loop()
            wait_s = self._next_at - loop.time() if self._next_at else self._gap_s * _FIRST_WAIT
            self._timer = loop.call_later(wait_s, self._start)

    def _start(self) -> None:
        self._timer = None
        self.request = asyncio.create_task(self._update())

    async def _update(self) -> None:
        try:
            await self._write_next()
        except Exception as error:  # the final text does not depend on a preview
            self._given_up = True
            log.warning("previews given up for this reply", error=error)
        finally:
            self.request = None
        self._schedule()

    async def _write_next(self) -> None:
        if self._view is None:
            return
        first, slots = self._current, self.slots
        messages, full, reply_to = self._view(first)
        changed = [(n, one) for n, one in enumerate(messages, first) if n >= len(slots) or slots[n].shows != one]
        self._stale = full or len(changed) > 1
        if not changed:
            self._current += full
            return
        index, message = changed[0]
        slot = slots[index] if index < len(slots) else Slot("", reply_to)
        slot.shows = None  # a request that fails may have had its effect all the same
        try:
            message_id = await self._outlet.preview(slot.id, message, reply_to)
        except MessageGone:  # whoever deletes a preview does not want the next
            del slots[index : index + 1]
            self._given_up = True
            return
        except OutcomeUnknown:
            slot.doubted = self._given_up = True
            return
        self._next_at = asyncio.get_running_loop().time() + self._gap_s
        if message_id is None:
            self._stale = True
            return
        if not slot.id:
            slots.append(slot)
        slot.id, slot.shows = message_id, message
