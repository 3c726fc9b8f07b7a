"""Signal has no markup: styles travel beside the text, as ranges of UTF-16 units."""

from laneway.markdown import IR, Dialect, spell_out_links, utf8_bytes
from laneway.markdown.plain import quote_marks
from laneway.outgoing import Rendered, StyleRange

_STYLES = {
    "bold": "BOLD",
    "italic": "ITALIC",
    "strikethrough": "STRIKETHROUGH",
    "spoiler": "SPOILER",
    "code": "MONOSPACE",
    "code_block": "MONOSPACE",
}


def render(ir: IR) -> Rendered:
    ir = ir.edit(quote_marks(ir))
    styles = [StyleRange(s.start, s.end - s.start, _STYLES[s.kind]) for s in ir.utf16_spans() if s.kind in _STYLES]
    return Rendered(ir.text, tuple(styles))


DIALECT = Dialect(
    render=render,
    limit=2000,
    hard_limit=2000,  # longer text would go as an attachment
    measure=utf8_bytes,
    prepare=spell_out_links,
    tables="bullets",
    spoilers=True,
)
