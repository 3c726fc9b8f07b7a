"""What stands in for links and quotes where there is no markup for them."""

import re
from collections.abc import Callable

from laneway.markdown.ir import CODE, IR, LINK_SCHEMES, LINKS, Edit, Span, splice
from laneway.outgoing import Rendered

_PREFIX = re.compile(rf"{LINK_SCHEMES}?(?:www\.)?", re.IGNORECASE)


def _address(url: str) -> str:
    return _PREFIX.sub("", url, count=1).rstrip("/")


def _target(text: str, link: Span) -> Edit:
    """Puts the target after the label, unless the label already says it."""
    label = text[link.start : link.end]
    said = label.rstrip("/") in link.value and _address(label) == _address(link.value)
    return link.end, link.end, "" if said else f" ({link.value})"


def spell_out_links(ir: IR, which: Callable[[Span], bool] = lambda link: True) -> IR:
    """Turns links into `label (target)`. Done before chunking, this lets a target be cut like other text."""
    kept, edits = [], []
    for span in ir.spans:
        if span.kind in LINKS and which(span):
            edits.append(_target(ir.text, span))
        else:
            kept.append(span)
    return IR(ir.text, kept).edit(edits)


def quoted_lines(ir: IR) -> list[int]:
    """The start of each line that a `>` belongs before. Code has none, so that it can be copied."""
    starts: list[int] = []
    code: list[Span] = []
    quote_end = 0
    for span in ir.spans:
        if span.kind == "blockquote":
            at, quote_end = span.start, span.end
            while at < quote_end:
                starts.append(at)
                at = ir.text.find("\n", at, quote_end) + 1 or quote_end
        elif span.kind == "code_block" and span.start < quote_end:
            code.append(span)
    if not code:
        return starts
    in_code = IR(ir.text, code).within(CODE)
    return [at for at in starts if not in_code(at, at + 1)]


def quote_marks(ir: IR) -> list[Edit]:
    return [(start, start, "> ") for start in quoted_lines(ir)]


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
