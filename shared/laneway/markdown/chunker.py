"""Cuts an IR into chunks that fit once they are rendered. Each chunk costs time in proportion to the limit."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from laneway.markdown.breaks import MIN_FILL, find_break, grapheme_start
from laneway.markdown.ir import BLANK, IR, Span
from laneway.outgoing import Rendered

Weigh = Callable[[IR], tuple[Rendered, float]]
"""Renders a chunk, and gives its load: the share of the tightest limit that it uses. Up to 1 it fits."""

_FULL = 0.9
"""A window that would carry this load is not worth widening."""
_BRIMFUL = 0.97
"""The same where a sentence or a word is cut, which a little more room might avoid."""
_KEPT_WHOLE = frozenset({"code_block", "code", "link", "media", "mention"})
_INK = re.compile(f"[^{BLANK}]")
_GAP = re.compile(r"[ \t\n]*\n|[ \t\u3000]*")


class Chunker:
    def __init__(
        self, ir: IR, weigh: Weigh, *, max_chars: int, max_spans: int | None, max_lines: int | None, paragraphs: bool
    ) -> None:
        """The maxima only narrow the search. With `paragraphs`, every blank line outside code ends a chunk."""
        self._text, self._spans, self._weigh = ir.text, ir.spans, weigh
        self._max_chars, self._max_spans, self._max_lines = max_chars, max_spans, max_lines
        self._paragraphs = paragraphs
        self._starts = [span.start for span in ir.spans]
        self._start = 0
        self._ink = 0  # the first visible character from `_start` on
        self._next = 0  # the first span that starts at or after `_start`
        self._carried: list[Span] = []  # the spans that began earlier and are still open
        self._guess = max_chars  # how much text fits, going by the last chunk

    def __iter__(self) -> Iterator[Rendered]:
        held, held_cut = None, ""
        while ink := _INK.search(self._text, self._start):
            self._ink = ink.start()
            if self._ink - self._start >= self._max_chars:  # no message could hold this much white space and more
                self._move(self._text.rfind("\n", self._ink - self._max_chars // 2, self._ink) + 1 or self._ink)
            end, cut, message = self._fill(styled=True) or self._fill(styled=False) or self._least()
            if self._ink < end:
                if held:
                    yield Rendered(held.text, held.styles, held.plain, held_cut)
                held, held_cut = message, cut
            if not self._code_block_at(end) and (gap := _GAP.match(self._text, end)):
                end = gap.end()
            self._move(end)
        if held:
            yield held

    def _move(self, start: int) -> None:
        self._carried = [span for span in self._spans_until(start) if span.end > start]
        self._start, self._next = start, bisect_left(self._starts, start, self._next)

    def _spans_until(self, end: int) -> list[Span]:
        return [*self._carried, *self._spans[self._next : bisect_left(self._starts, end, self._next)]]

    def _around(self, at: int) -> Span | None:
        """The code, link or mention that holds `text[at]`."""
        for span in reversed(self._spans_until(at + 1)):
            if span.kind in _KEPT_WHOLE:
                return span if span.end > at else None
        return None

    def _code_block_at(self, at: int) -> Span | None:
        span = self._around(at)
        return span if span and span.kind == "code_block" else None

    def _is_bold(self, start: int, end: int) -> bool:
        first = bisect_left(self._starts, start)
        return Span(start, end, "bold") in self._spans[first : first + 1]

    def _ceiling(self) -> int:
        """No chunk from here can reach further than this."""
        text, start = self._text, self._start
        stop = min(len(text), start + self._max_chars)
        if self._max_spans:
            excess = self._next + max(1, self._max_spans - len(self._carried))
            if excess < len(self._starts):
                stop = min(stop, max(self._starts[excess], start + 1))
        if self._max_lines:
            *lines, rest = text[start:stop].split("\n", self._max_lines)
            if len(lines) == self._max_lines:
                stop -= len(rest)
        return stop

    def _fill(self, styled: bool) -> tuple[int, str, Rendered] | None:
        """Searches for the widest window whose best break gives a chunk that fits. The first try is usually it."""
        start, best = self._start, None
        low, high = start, self._ceiling()
        window = high if high == len(self._text) else min(high, start + self._guess)
        tries = 0
        while low < high:
            end, cut = self._break(window)
            message, load = self._weigh(self._slice(end, styled))
            room = int((end - start) / load) if load else self._max_chars
            if load > 1:
                high = end - 1
            else:
                best, low, self._guess = (end, cut, message), window, max(room, 1)
                if load >= _BRIMFUL if cut in ("space", "hard") else window - start >= room * _FULL:
                    break
            tries += 1
            # Load is seldom far from proportional to length. Where it is, halving bounds the search.
            window = min(high, max(low + 1, start + room)) if tries < 4 else (low + high + 1) // 2
        return best

    def _least(self) -> tuple[int, str, Rendered]:
        """One character, for a limit so low that nothing fits."""
        return self._start + 1, "hard", self._weigh(self._slice(self._start + 1, styled=False))[0]

    def _break(self, stop: int) -> tuple[int, str]:
        text, start = self._text, self._start
        if self._paragraphs:
            at = start
            while (at := text.find("\n\n", at + 1, stop + 2)) >= 0:
                block = self._code_block_at(at)
                if not block or block.end == at + 1 <= stop:
                    return at + bool(block), "paragraph"
                at = block.end - 2 if block.end > at + 1 else at
        if stop == len(text):
            return stop, ""
        # In code the white space at a break stays, at the end of the earlier chunk, so it needs room there.
        last = stop - 1 if stop - 1 > start and text[stop].isspace() and self._code_block_at(stop) else stop
        end, cut = find_break(text, start, last)
        if end <= self._ink:  # a chunk of nothing but indentation would be dropped
            return grapheme_start(text, start, stop), "hard"
        floor = max(self._ink + 1, start + (stop - start) * MIN_FILL)
        span = self._around(end)
        if span is None or span.start == end:
            line = text.rfind("\n", start, end) + 1
            leads_in = cut == "paragraph" and line >= floor and (text[end - 1] in ":：" or self._is_bold(line, end))
            return line if leads_in else end, cut  # a heading, or a line with a colon, goes with what follows it
        if span.kind == "code_block" and end < stop and text[end].isspace():
            end += 1
        early = span.start >= floor or (span.kind == "mention" and span.start > self._ink)
        if early and end < span.end and span.end - span.start <= self._max_chars:
            return span.start, "paragraph" if span.kind == "code_block" else "space"
        return end, cut

    def _slice(self, end: int, styled: bool) -> IR:
        start = self._start
        spans = self._spans_until(end) if styled else []
        # White space at the end is dropped, unless it is code.
        kept = next((span.end for span in reversed(spans) if span.kind == "code_block"), start)
        end = max(start + len(self._text[start:end].rstrip(" \t\n")), min(kept, end))
        size = end - start
        return IR(
            self._text[start:end],
            [
                Span(s.start - start if s.start > start else 0, s.end - start if s.end < end else size, s.kind, s.value)
                for s in spans
                if s.start < end and size
            ],
        )
