"""What renderers that write markup into the text have in common."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from laneway.markdown.ir import BLANK, IR, Span
from laneway.markdown.plain import quoted_lines
from laneway.outgoing import Rendered

Tag = tuple[int, int, str, str | None]
"""Start, end, and the markup before and after. With None for the latter, the former replaces the text."""

SEAM = "\0"
"""Stands for markup in the text that an escape function is given. It must be left in place."""
ZERO_WIDTH_SPACE = "\u200b"

_MARKS = "*_~|`"
_INKED_LINE = re.compile(r"\S(?:.*\S)?")


def weave(text: str, tags: Iterable[Tag], escape: Callable[[str], str] | None) -> str:
    """Writes tags, nested and ordered like spans, into the text. All the text is escaped in one call."""
    parts: list[str] = []  # text and markup by turns
    outer: Any = None  # the `stop`, `closing` and `outer` of the tag around the innermost one
    at, stop, closing = 0, len(text) + 1, ""  # where the innermost open tag ends, and with what
    for start, end, before, after in (*tags, (len(text), 0, "", None)):
        while stop <= start:
            parts.append(text[at:stop])
            parts.append(closing)
            at = stop
            stop, closing, outer = outer
        parts.append(text[at:start])
        parts.append(before)
        if after is None:
            at = end
        else:
            outer = stop, closing, outer
            at, stop, closing = start, end, after
    if escape and (escaped := escape(joined := SEAM.join(parts[::2]))) != joined:
        parts[::2] = escaped.split(SEAM)
    return "".join(parts)


def escape_angles(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def fence(code: str, language: str = "") -> str:
    """No platform knows longer fences, so three backticks in the code are parted by an invisible character."""
    code = re.sub(r"`{3,}", lambda run: ZERO_WIDTH_SPACE.join(run[0]), code.removesuffix("\n"))
    return f"```{language}\n{code}\n```"


@dataclass(frozen=True, kw_only=True)
class Markers:
    """A renderer for dialects that resemble Markdown, where a style is a marker on both sides of its text."""

    styles: Mapping[str, str]
    """The marker for each kind of span."""
    special: Callable[[Span, str], tuple[str, str | None] | None]
    """The markup for a span of another kind, given its text, as in a `Tag`. None shows it as ordinary text."""
    escape: Callable[[str, set[str]], str]
    """Is given the text outside code, and the marker characters that occur in the rest of the chunk."""
    is_boundary: Callable[[str], object] = lambda character: True
    """Whether a marker works beside this character. If not, a zero-width space goes between them."""

    def __call__(self, ir: IR) -> Rendered:
        text = ir.text
        tags: list[Tag] = [(start, start, "> ", None) for start in quoted_lines(ir)]
        used: set[str] = set()
        starts: set[int] = set()
        ends: set[int] = set()
        for start, end, before, after, hugs in self._markup(ir):
            used.update([mark for mark in _MARKS if mark in before or (after and mark in after)])
            if hugs:
                if start not in starts and start and (start in ends or not self.is_boundary(text[start - 1])):
                    before = ZERO_WIDTH_SPACE + before
                if end not in ends and end < len(text) and not self.is_boundary(text[end]):
                    before, after = (
                        (before + ZERO_WIDTH_SPACE, None) if after is None else (before, after + ZERO_WIDTH_SPACE)
                    )
                starts.add(start)
                ends.add(end)
            tags.append((start, end, before, after))
        tags.sort(key=lambda tag: tag[0])
        return Rendered(weave(text, tags, lambda joined: self.escape(joined, used)))

    def _markup(self, ir: IR) -> list[tuple[int, int, str, str | None, bool]]:
        """Tags, and whether each is a marker. A marker must touch its text, and does not reach past a line."""
        text = ir.text
        spans = []
        for span in ir.spans:
            if span.kind == "code_block":
                if text[span.start : span.end].strip(BLANK):
                    spans.append(span)
            elif span.kind != "blockquote":
                lines = _INKED_LINE.finditer(text, span.start, span.end)
                spans += [Span(*line.span(), span.kind, span.value) for line in lines]
        spans.sort(key=lambda span: span.start)
        found: list[tuple[int, int, str, str | None, bool]] = []
        styling: list[int] = []  # the styles around the present span, as indices into `found`
        dropped: set[int] = set()
        replaced = 0
        for span in spans:
            if span.start < replaced:
                continue
            styling = [index for index in styling if found[index][1] > span.start]
            if marker := self.styles.get(span.kind):
                styling.append(len(found))
                found.append((span.start, span.end, marker, marker, True))
            elif markup := self.special(span, text[span.start : span.end]):
                before, after = markup
                if span.kind == "code_block" and span.end < len(text):
                    before += "\n"
                if after is None:
                    replaced = span.end
                    # Code cannot be escaped, and a marker in it would end the style around it.
                    dropped.update(index for index in styling if span.kind == "code" and found[index][2] in before)
                found.append((span.start, span.end, before, after, span.kind == "code"))
        return [tag for index, tag in enumerate(found) if index not in dropped]
