"""Block streaming: growing text is cut into blocks, and small blocks are joined before they are sent."""

import asyncio
from collections.abc import Callable, Iterator

from laneway.config.channel import BlockChunk
from laneway.reply.breaks import HARD, LINE, PARAGRAPH, SENTENCE, Break, Survey
from laneway.reply.style import BlockRule
from laneway.reply.tail import Piece, Tail

_PREFERENCE = {"paragraph": PARAGRAPH, "newline": LINE, "sentence": SENTENCE}
_LOOKAHEAD = 16  # a break is known only once a little of what follows it has come


class Cutter:
    """Cuts at the first preferred break past `minChars`, else at the best one up to `maxChars`, else at the next."""

    def __init__(self, chunk: BlockChunk, reopen: str = "") -> None:
        self.tail = Tail(reopen)
        self._least, self._most = min(chunk.min_chars, chunk.max_chars), chunk.max_chars
        self._preference = _PREFERENCE[chunk.break_preference]
        self._look_at = self._least

    def add(self, text: str) -> Iterator[Piece]:
        """Looks for breaks each time the text has grown by a share, which keeps the work linear."""
        self.tail.add(text)
        size = len(self.tail)
        if size >= self._look_at or (self._least <= size <= self._most and "\n\n" in text):
            return self.pieces()
        return iter(())

    def pieces(self, gap: str = "") -> Iterator[Piece]:
        """`gap` is white space that follows the text, and shows whether its last paragraph is complete."""
        while len(self.tail) >= self._least and (place := self._find(gap)):
            yield self.tail.cut(place)
        size = len(self.tail)
        self._look_at = max(self._least, size + size // 8)

    def _find(self, gap: str) -> Break | None:
        size, reach = len(self.tail), self._most + _LOOKAHEAD
        overdue = size >= reach
        breaks = self._breaks(reach, gap, forced=overdue)
        preferred = next((p for p in breaks if p.kind <= self._preference and self._least <= p.at <= self._most), None)
        if preferred or not overdue:
            return preferred
        # A block of half the size is better than a cut word, or than a block that is too long.
        if early := [place for place in breaks if self._least // 2 <= place.at <= self._most - len(place.close)]:
            return min(early, key=lambda place: (place.kind == HARD, place.at < self._least, place.kind, -place.at))
        while not (late := [place for place in breaks if place.at > self._most]) and reach < size:
            reach *= 4
            breaks = self._breaks(reach, gap, forced=True)
        return min(late, default=None)

    def _breaks(self, reach: int, gap: str, *, forced: bool) -> list[Break]:
        text = self.tail.peek(reach)
        known = text + gap if len(text) == len(self.tail) else text
        found = Survey(known, spaces=forced, hard_at=self._most if forced else 0).breaks
        return [place if place.at <= len(text) else place._replace(at=len(text)) for place in found]


class Blocks:
    """Holds blocks until the model pauses, or until no other could join them, and then gives them to `send`."""

    def __init__(self, rule: BlockRule, send: Callable[[Piece], None], gap: list[str], reopen: str) -> None:
        self._rule, self._send, self._gap = rule, send, gap
        self._cutter = Cutter(rule.chunk, reopen)
        self._held: Piece | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._last_text_at = 0.0

    def add(self, text: str) -> None:
        for piece in self._cutter.add(text):
            self._hold(piece)
        self._last_text_at = self._loop.time()
        if self._timer is None:
            self._timer = self._loop.call_later(self._rule.idle_s, self._check_idle, self._last_text_at)

    def flush(self) -> Piece:
        """Ends a stretch of text: sends all but its last block, and returns that."""
        self.stop()
        for piece in self._cutter.pieces():
            self._hold(piece)
        rest = self._cutter.tail.rest()
        if self._held and not self._fits(rest):
            self._release()
        held, self._held = self._held, None
        return held.join(rest) if held else rest

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _fits(self, piece: Piece) -> bool:
        return self._held is not None and len(self._held.markdown) + len(piece.source) <= self._rule.most

    def _hold(self, piece: Piece) -> None:
        if not self._fits(piece):
            self._release()
        self._held = self._held.join(piece) if self._held else piece
        if len(self._held.source) + self._rule.chunk.min_chars > self._rule.most:
            self._release()

    def _release(self) -> None:
        if self._held:
            self._send(self._held)
            self._held = None

    def _check_idle(self, since: float) -> None:
        self._timer = None
        if self._last_text_at > since:  # one timer for a whole burst of deltas, not one each
            wait_s = self._last_text_at + self._rule.idle_s - self._loop.time()
            self._timer = self._loop.call_later(wait_s, self._check_idle, self._last_text_at)
            return
        if len(self._cutter.tail) <= 4 * self._rule.chunk.max_chars:  # or each pause would read an endless line anew
            for piece in self._cutter.pieces("".join(self._gap[:_LOOKAHEAD])):
                self._hold(piece)
        if self._held and len(self._held.markdown) >= self._rule.least:
            self._release()
