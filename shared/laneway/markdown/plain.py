"""What stands in for links and quotes where there is no markup for them."""

import re
from collections.abc import Callable, Iterator

from laneway.markdown.ir import IR, LINKS, Edit, Span, splice
from laneway.outgoing import Rendered

_LINE = re.compile(r"^.*$", re.MULTILINE)
_CODE_BLOCK = frozenset({"code_block"})
_PREFIX = re.compile(r"(?:https?://|mailto:|tel:)?(?:www\.)?", re.IGNORECASE)


def _address(url: str) -> str:
    return _PREFIX.sub("", url, count=1).rstrip("/")


def _target(text: str, link: Span) -> Edit:
    """Puts the target after the label, unless the label already says it."""
    label = text[link.start : link.end]
    said = label.rstrip("/") in link.value and _address(label) == _address(link.value)
    return link.end, link.end, "" if said else f" ({link.value})"


def spell_out_links(ir: IR, which: Callable[[Span], bool] = lambda link: True) -> IR:
    """Turns links into `label (target)`. Done before chunking, this lets a target be cut like other text."""
    links = dict.fromkeys(span for span in ir.spans if span.kind in LINKS and which(span))
    if not links:
        return ir
    return IR(ir.text, [span for span in ir.spans if span not in links]).edit([_target(ir.text, s) for s in links])


def quoted_lines(ir: IR) -> Iterator[tuple[int, int]]:
    """The lines that a `>` belongs before. Code has none, so that it can be copied."""
    quotes = [span for span in ir.spans if span.kind == "blockquote"]
    if quotes:
        in_code = ir.within(_CODE_BLOCK)
        for quote in quotes:
            for line in _LINE.finditer(ir.text, quote.start, quote.end):
                if line.start() < quote.end and not in_code(line.start(), line.end() + 1):
                    yield line.span()


def quote_marks(ir: IR) -> list[Edit]:
    return [(start, start, "> ") for start, _ in quoted_lines(ir)]


def plain_text(ir: IR) -> str:
    """The text without markup, with link targets and quote marks."""
    edits, quoted = [], False
    for span in ir.spans:
        if span.kind in LINKS:
            edits.append(_target(ir.text, span))
        elif span.kind == "blockquote":
            quoted = True
    if quoted:
        edits = sorted(edits + quote_marks(ir))
    return splice(ir.text, edits) if edits else ir.text


def render_plain(ir: IR) -> Rendered:
    return Rendered(plain_text(ir))
