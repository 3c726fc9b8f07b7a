"""Tables, which no chat platform has, laid out as a code block or as bullets."""

import re
from collections.abc import Sequence
from itertools import repeat, zip_longest
from typing import Literal

from laneway.markdown.ir import IR, Span, join
from laneway.markdown.plain import plain_text

Tables = Literal["code", "bullets", "off"]
Cell = IR | str

MAX_COLUMN_WIDTH = 120
"""A wider cell is not matched by padding, nor a wider header repeated: either would cost its width in every row."""

_MAX_CELL_LINES = 12
"""Each costs the width of the whole table."""
_is_simple = re.compile("[ -~\u3001\u3002\u3041-\u3096\u30a0-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff60]*").fullmatch
_PADDINGS = {"Right": str.rjust, "Center": str.center}


def as_code(cells: Sequence[Cell], alignments: Sequence[str]) -> IR:
    """`cells` come row by row. A cell of several lines makes its row that high."""
    count = len(alignments)
    texts = [cell if isinstance(cell, str) else plain_text(cell) for cell in cells]
    head = 1
    if "\n" in "".join(texts):
        rows = [_lines(texts[at : at + count]) for at in range(0, len(texts), count)]
        texts, head = [text for row in rows for text in row], len(rows[0]) // count
    columns = [_column(texts[index::count], alignment, head) for index, alignment in enumerate(alignments)]
    text = " |\n| ".join(map(" | ".join, zip(*columns, strict=True))).replace("\t", " ")
    return IR(f"| {text} |\n", [Span(0, len(text) + 5, "code_block")])


def _lines(row: Sequence[str]) -> list[str]:
    return [
        text.strip().replace("\n", " ")
        for line in zip_longest(*[cell.split("\n", _MAX_CELL_LINES - 1) for cell in row], fillvalue="")
        for text in line
    ]


def _column(texts: list[str], alignment: str, head: int) -> list[str]:
    narrow = "".join(texts).isascii()
    widths = list(map(len if narrow else _width, texts))
    full = max(3, min(max(widths), MAX_COLUMN_WIDTH))
    sizes = repeat(full) if narrow else [full - width + len(text) for text, width in zip(texts, widths, strict=True)]
    column = list(map(_PADDINGS.get(alignment, str.ljust), texts, sizes))
    column.insert(head, "-" * full)
    return column


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    if _is_simple(text):  # most of Chinese, Japanese and Korean, without a call for each character
        return 2 * len(text) - len(text.encode("ascii", "ignore"))
    from wcwidth import wcswidth  # its tables are large, and most replies never need them

    width: int = wcswidth(text)
    return width if width >= 0 else len(text)


def as_bullets(cells: Sequence[Cell], count: int) -> IR:
    """Each row is its first cell in bold, then a `• Header: value` line for every other cell that has a value."""
    filled = [IR(cell) if isinstance(cell, str) else _indented(cell) for cell in cells]
    header, *body = (filled[at : at + count] for at in range(0, len(filled), count))
    # Headers that label nothing would be lost, so they stand once at the top.
    labels = [
        cell if len(cell.text) <= MAX_COLUMN_WIDTH and any(row[index].text for row in body) else IR("")
        for index, cell in enumerate(header)
    ]
    parts: list[IR | str] = []
    for cell, label in zip(header, labels, strict=True):
        if cell.text and not label.text:
            parts += " | " if parts else "", cell
    for row in body:
        gap = "\n\n" if parts else ""
        for index, (label, cell) in enumerate(zip(labels, row, strict=True)):
            if cell.text:
                lead = (label, ": ") if label.text else ()
                parts += (gap, "• ", *lead, cell) if index else (gap, *lead, _bold(cell))
                gap = "\n"
    return join(parts)


def _indented(cell: IR) -> IR:
    return cell.edit([(end.end(), end.end(), "  ") for end in re.finditer("\n", cell.text)])


def _bold(cell: IR) -> IR:
    return IR(cell.text, [Span(0, len(cell.text), "bold"), *(span for span in cell.spans if span.kind != "bold")])
