"""Markdown to IR: CommonMark with GFM's tables, strikethrough and task lists, and what chat adds to it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pyromark import Markdown, Options

from laneway.codec import mend
from laneway.markdown.builder import build
from laneway.markdown.ir import BLANK, CODE, IR, LINK_SCHEMES, LINKS, Span
from laneway.markdown.lists import list_events
from laneway.markdown.literals import glue, mask, unglue, unmask
from laneway.markdown.references import keep_definitions, with_targets
from laneway.markdown.tables import Tables

_OPTIONS = Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS
_WITH_TABLES, _WITHOUT_TABLES = Markdown(options=_OPTIONS | Options.ENABLE_TABLES), Markdown(options=_OPTIONS)

_NOTHING = BLANK + "•"
_TOKEN = re.compile(
    r"<(?:(?:@!?|#)(?P<id>[A-Z0-9]{1,32})(?:\|[^<>\n]{0,80})?"
    rf"|(?P<target>{LINK_SCHEMES}[^\s<>|]+)\|(?P<label>[^<>\n]+))>"
)
_SPOILER_MARK = re.compile(r"\|\||\n\n")
_DELIMITER_ROW = re.compile(r"-:?[ \t]*\||\|[ \t]*:?-")


def clean(text: str) -> str:
    """Text as an IR may hold it: with `\\n` for every line end, and without NUL, which renderers use as a seam."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "\ufffd").removeprefix("\ufeff")


def parse(
    markdown: str, *, spoilers: bool = False, tables: Tables = "code", targets: Mapping[str, str] | None = None
) -> IR:
    """`targets` are the `link_targets` of text that came before this."""
    try:
        return _parse(clean(markdown), spoilers, tables, targets)
    except UnicodeEncodeError:
        return _parse(clean(mend(markdown)), spoilers, tables, targets)


def _parse(markdown: str, spoilers: bool, tables: Tables, targets: Mapping[str, str] | None) -> IR:
    source = mask(markdown)
    if "]" in source and "]:" in source:  # the search for one character is far quicker
        source = keep_definitions(source)
    if targets:
        source = with_targets(source, targets)
    masked, source = source, glue(source)
    has_table = tables != "off" and "|" in source and _DELIMITER_ROW.search(source) is not None
    parser = _WITH_TABLES if has_table and not _drops_cells(source) else _WITHOUT_TABLES
    ir = build(
        list_events(parser, source), tables, unmask if masked != markdown else unglue if source != masked else None
    )
    if "<" in ir.text and _TOKEN.search(ir.text):
        ir = _read_tokens(ir)
    if spoilers and "||" in ir.text and "||" in source:  # `\|\|` alone is no spoiler
        ir = _read_spoilers(ir)
    # A reply such as `##` or `-` means nothing as Markdown, but it must not vanish.
    return ir if ir.text.strip(_NOTHING) else IR(markdown.strip(BLANK), [])


def _drops_cells(source: str) -> bool:
    """Whether a row has more cells than its header. GFM drops those, so such tables are left as they were written."""
    width = 0
    for line in source.split("\n"):
        if "|" not in line:
            width = width if line.strip(" >") else 0
        elif not (line[0] == line[-1] == "|" and line.count("|") <= width + 1):  # as most rows are
            row = line.strip(" >").removeprefix("|").removesuffix("|")
            cells = row.count("|") - row.count("\\|") + 1
            if not width and "-" in row and not row.strip("|-: \t"):
                width = cells
            elif cells > width > 0:
                break
    else:
        return False
    # That was a guess from the look of the lines, which may be code. The parser knows.
    data, cell_end = source.encode(), 0
    events: Iterator[Any] = _WITH_TABLES.events_with_range(source)
    for event, place in events:
        if event == {"End": "TableCell"}:
            cell_end = place["end"]
        elif event == {"End": "TableRow"} and data[cell_end : place["end"]].strip(b"| \t\n"):
            return True
    return False


def _read_tokens(ir: IR) -> IR:
    """Finds `<@U1>`, `<#C1|name>` and `<https://target|label>`. Tokens that ping a crowd stay text."""
    taken = ir.within(CODE | LINKS)
    spans, edits = list(ir.spans), []
    for token in _TOKEN.finditer(ir.text):
        if taken(*token.span()):
            continue
        if token["id"]:
            spans.append(Span(*token.span(), "mention", token["id"]))
        else:
            spans.append(Span(*token.span("label"), "link", token["target"]))
            edits += [(token.start(), token.start("label"), ""), (token.end("label"), token.end(), "")]
    ir = IR(ir.text, spans).edit(edits)
    return ir.with_spans(ir.spans)


def _read_spoilers(ir: IR) -> IR:
    """`||hidden||` within one paragraph. Like emphasis it must hug its text, so `a || b || c` stays."""
    text, in_code = ir.text, ir.within(CODE)
    spans, edits = list(ir.spans), []
    start = None
    for mark in _SPOILER_MARK.finditer(text):
        if mark[0] == "\n\n":
            start = None
        elif in_code(*mark.span()):
            continue
        elif start is not None and start < mark.start() and not text[mark.start() - 1].isspace():
            spans.append(Span(start, mark.start(), "spoiler"))
            edits += [(start - 2, start, ""), (*mark.span(), "")]
            start = None
        elif text[mark.end() : mark.end() + 1].strip():
            start = mark.end()
    ir = IR(text, spans).edit(edits)
    return ir.with_spans(ir.spans)
