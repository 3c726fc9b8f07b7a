"""Telegram's HTML, with a plain form of each chunk for when the markup is refused."""

import re

from laneway.markdown import IR, Dialect, Span, plain_text, utf8_bytes, utf16_units
from laneway.markdown.ir import CODE, LINKS
from laneway.markdown.markup import Tag, escape_angles, weave
from laneway.outgoing import Rendered

MAX_LENGTH = 4096
MAX_ENTITIES = 100
"""Telegram drops further ones without a word."""
MAX_RAW_BYTES = 32768
MAX_ENTITY_BYTES = 9000
"""`ENTITIES_TOO_LONG` comes at about 9,500, link targets included."""
_BYTES_PER_ENTITY = 24

_STYLES = {
    "bold": ("<b>", "</b>"),
    "italic": ("<i>", "</i>"),
    "strikethrough": ("<s>", "</s>"),
    "spoiler": ("<tg-spoiler>", "</tg-spoiler>"),
    "code": ("<code>", "</code>"),
}
# Extensions that are also top-level domains, and far more often a file than a site.
_EXTENSION = re.compile(r"\.(?:md|py|sh|rs|pl|cc|mk|tf|zip)(?![\w/@-]|\.\w)")
_FILE_STEM = re.compile(r"""[(\["'“‘]*+(?!www\.|[\w-]++\.[\w.-]++/)([\w./~-]*\w)""")
_MAX_STEM = 200


def _attribute(value: str) -> str:
    return escape_angles(value).replace('"', "&quot;")


def render(ir: IR) -> Rendered:
    text = ir.text
    tags: list[Tag] = []
    is_plain = True
    for span in ir.spans:
        if span.kind in _STYLES:
            before, after = _STYLES[span.kind]
        elif span.kind == "code_block":
            before = f'<pre><code class="language-{_attribute(span.value)}">' if span.value else "<pre><code>"
            after = "</code></pre>"
        elif span.kind in LINKS:
            before, after, is_plain = f'<a href="{_attribute(span.value)}">', "</a>", False
        elif span.kind == "blockquote":
            before, after, is_plain = "<blockquote>", "</blockquote>", False
        else:
            continue
        tags.append((span.start, span.end, before, after))
    escape = escape_angles if "&" in text or "<" in text or ">" in text else None
    return Rendered(weave(text, tags, escape), (), text if is_plain else plain_text(ir))


def _file_names_as_code(ir: IR) -> IR:
    """Telegram would link `notes.md` to a site in Moldova."""
    if not _EXTENSION.search(ir.text):
        return ir
    text, taken, names = ir.text, ir.within(CODE | LINKS), []
    edges = {edge for span in ir.spans for edge in (span.start, span.end)}
    for extension in _EXTENSION.finditer(text):
        dot, end = extension.span()
        word = text[max(0, dot - _MAX_STEM) : dot + 1].rsplit(maxsplit=1)[-1]
        if stem := _FILE_STEM.fullmatch(text, dot + 1 - len(word), dot):
            start = stem.start(1)
            if not taken(start, end) and edges.isdisjoint(range(start + 1, end)):
                edges.add(end)
                names.append(Span(start, end, "code"))
    return IR(text, sorted([*ir.spans, *names], key=lambda span: (span.start, -span.end))) if names else ir


def _strain(ir: IR, message: Rendered) -> float:
    if max(len(message.text), len(message.plain)) < MAX_LENGTH // 2:
        return 0  # too short to reach any of these limits, whatever it holds
    entity_bytes = utf8_bytes("".join([span.value for span in ir.spans])) + _BYTES_PER_ENTITY * len(ir.spans)
    return max(
        utf16_units(message.plain) / MAX_LENGTH,
        utf8_bytes(message.text) / MAX_RAW_BYTES,
        entity_bytes / MAX_ENTITY_BYTES,
    )


DIALECT = Dialect(
    render=render,
    limit=4000,
    hard_limit=MAX_LENGTH,
    measure=utf16_units,  # the limit is in code points, but clients and entity offsets count these; it is never less
    counts_markup=False,
    strain=_strain,
    prepare=_file_names_as_code,
    max_spans=MAX_ENTITIES,
)
