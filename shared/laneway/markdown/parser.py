"""Markdown to IR: CommonMark with GFM's tables, strikethrough and task lists, and what chat adds to it."""

import re
from collections.abc import Iterator
from typing import Any

from pyromark import Markdown, Options

from laneway.codec import mend
from laneway.markdown.builder import LINK_SCHEMES, build
from laneway.markdown.ir import BLANK, CODE, IR, LINKS, Span
from laneway.markdown.tables import Tables

_OPTIONS = Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS
_WITH_TABLES, _WITHOUT_TABLES = Markdown(options=_OPTIONS | Options.ENABLE_TABLES), Markdown(options=_OPTIONS)

_GLUE = "\ufdd0"
"""A noncharacter, which the parser takes for a letter. Beside a delimiter it changes what that can open or close."""

_URL = re.compile(r"://[^\s<>]+")
_BEFORE_UNDERSCORES = re.compile(r"(?<=[/=.-])(?=_++[^\W_])")
_CJK = "[\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
_CJK_DELIMITERS = re.compile(rf"[*~](?:(?<={_CJK}.)|(?<=[^*~_\\].)(?=[*~]*+{_CJK}))(?:(?<=\*)\**+|(?<=~)~)(?=[^\s*~_])")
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


def parse(markdown: str, *, spoilers: bool = False, tables: Tables = "code") -> IR:
    try:
        return _parse(clean(markdown), spoilers, tables)
    except UnicodeEncodeError:
        return _parse(clean(mend(markdown)), spoilers, tables)


def _parse(markdown: str, spoilers: bool, tables: Tables) -> IR:
    source = markdown
    has_table = tables != "off" and "|" in source and _DELIMITER_ROW.search(source) is not None
    parser = _WITH_TABLES if has_table and not _drops_cells(source) else _WITHOUT_TABLES
    if "/_" in source:  # `https://example.com/__init__.py` holds no emphasis
        source = _URL.sub(lambda url: _BEFORE_UNDERSCORES.sub(_GLUE, url[0]), source)
    if not source.isascii():
        source = _CJK_DELIMITERS.sub(_glue_cjk, source)
    events = parser.events(source)
    ir = build(map(_unglue, events) if len(source) > len(markdown) else events, tables)
    if "<" in ir.text and _TOKEN.search(ir.text):
        ir = _read_tokens(ir)
    if spoilers and "||" in ir.text and "||" in source:  # `\|\|` alone is no spoiler
        ir = _read_spoilers(ir)
    # A reply such as `##` means nothing as Markdown, but it must not vanish.
    return ir if ir.text.strip(BLANK) else IR(markdown.strip(BLANK))


def _drops_cells(source: str) -> bool:
    """Whether a row has more cells than its header. GFM drops those, so such tables are left as they were written."""
    width = 0
    for line in source.split("\n"):
        if "|" not in line:
            width = width if line.strip(" >") else 0
            continue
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


def _glue_cjk(run: re.Match[str]) -> str:
    """CommonMark wants a space beside `**` that touches punctuation, but Chinese and Japanese have no spaces."""
    before, after = run.string[run.start() - 1], run.string[run.end()]
    if before.isalnum() == after.isalnum() or before.isspace():
        return run[0]
    return run[0] + _GLUE if before.isalnum() else _GLUE + run[0]


def _unglue(event: Any) -> Any:
    if event.__class__ is dict:
        for key, value in event.items():
            event[key] = value.replace(_GLUE, "") if value.__class__ is str else _unglue(value)
    return event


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
