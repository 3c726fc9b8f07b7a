"""The intermediate representation: the text that people see, and spans that say how parts of it look."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from laneway.markdown.measures import utf16_units

Kind = Literal[
    "bold", "italic", "strikethrough", "spoiler", "blockquote", "code", "code_block", "link", "media", "mention"
]
LINKS = frozenset({"link", "media"})
LINK_SCHEMES = r"(?:https?://|mailto:|tel:)"
"""A pattern for the start of the only targets that become links."""
CODE = frozenset({"code", "code_block"})

BLANK = " \n\t\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u2060\u2800\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x2010))
)
"""White space and what else leaves no mark. Platforms refuse a message of nothing but these."""

Edit = tuple[int, int, str]
"""Start, end, and the text to put in that place."""


class Span(Struct, gc=False):
    """`IR.text[start:end]`. Offsets index the Python string; `IR.utf16_spans` converts them."""

    start: int
    end: int
    kind: Kind
    value: str = ""
    """The target of a link or of media, a code block's language, or the id that is mentioned."""


class IR(Struct, frozen=True):
    text: str
    spans: Sequence[Span] = ()
    """None is empty, none crosses another, and they are sorted by start, the outer one first."""

    def edit(self, edits: Sequence[Edit]) -> "IR":
        """Applies sorted edits that do not overlap. Text inserted at a span's edge stays outside the span."""
        if not edits:
            return self
        starts, ends, shifts = [start for start, _, _ in edits], [end for _, end, _ in edits], [0]
        for start, end, new in edits:
            shifts.append(shifts[-1] + len(new) - (end - start))
        spans = []
        for span in self.spans:
            before, within = bisect_right(ends, span.start), bisect_left(starts, span.end)
            start = min([span.start, *starts[before : before + 1]]) + shifts[before]
            end = (max(span.end, ends[within - 1]) if within else span.end) + shifts[within]
            if start < end:
                spans.append(Span(start, end, span.kind, span.value))
        return IR(splice(self.text, edits), spans)

    def with_spans(self, spans: Iterable[Span]) -> "IR":
        """The same text with these spans, given in any order. One that crosses another's end is split there."""
        size = len(self.text)
        waiting = [(max(span.start, 0), -min(span.end, size), order, span) for order, span in enumerate(spans)]
        heapq.heapify(waiting)
        nested: list[Span] = []
        open_ends = [size + 1]
        while waiting:
            start, negative_end, order, span = heapq.heappop(waiting)
            if start >= -negative_end:
                continue
            while open_ends[-1] <= start:
                open_ends.pop()
            end = min(-negative_end, open_ends[-1])
            if end < -negative_end:
                heapq.heappush(waiting, (end, negative_end, order, span))
            open_ends.append(end)
            nested.append(Span(start, end, span.kind, span.value))
        return IR(self.text, nested)

    def within(self, kinds: frozenset[str]) -> Callable[[int, int], bool]:
        """A test of whether a range overlaps a span of these kinds, which must not nest in one another."""
        found = [span for span in self.spans if span.kind in kinds]
        ends = [span.end for span in found]

        def overlaps(start: int, end: int) -> bool:
            index = bisect_right(ends, start)
            return index < len(found) and found[index].start < end

        return overlaps

    def utf16_spans(self) -> Sequence[Span]:
        """The spans with offsets in UTF-16 units."""
        if not self.spans or utf16_units(self.text) == len(self.text):
            return self.spans
        units, at = {0: 0}, 0
        for edge in sorted({edge for span in self.spans for edge in (span.start, span.end)}):
            units[edge] = units[at] + utf16_units(self.text[at:edge])
            at = edge
        return [Span(units[span.start], units[span.end], span.kind, span.value) for span in self.spans]

    def to_json(self) -> dict[str, Any]:
        """The form that leaves the process, with offsets in UTF-16 units."""
        data: dict[str, Any] = {"text": self.text, "styles": [], "links": []}
        for span in self.utf16_spans():
            entry: dict[str, Any] = {"start": span.start, "end": span.end}
            if span.kind in LINKS:
                data.setdefault("links" if span.kind == "link" else "media", []).append(entry | {"href": span.value})
            elif span.kind == "mention":
                data.setdefault("mentions", []).append(entry | {"id": span.value})
            else:
                data["styles"].append(entry | {"style": span.kind} | ({"language": span.value} if span.value else {}))
        return data


def splice(text: str, edits: Iterable[Edit]) -> str:
    parts: list[str] = []
    at = 0
    for start, end, new in edits:
        parts += text[at:start], new
        at = end
    parts.append(text[at:])
    return "".join(parts)


def join(parts: Iterable[IR | str]) -> IR:
    texts: list[str] = []
    spans: list[Span] = []
    at = 0
    for part in parts:
        if isinstance(part, IR):
            spans += [Span(span.start + at, span.end + at, span.kind, span.value) for span in part.spans]
            part = part.text
        texts.append(part)
        at += len(part)
    return IR("".join(texts), spans)
