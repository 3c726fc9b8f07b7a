"""Tables, which no chat platform has, laid out as a code block or as bullets."""

from collections.abc import Sequence
from typing import Literal

from laneway.markdown.ir import IR, Span, join
from laneway.markdown.plain import plain_text

Tables = Literal["code", "bullets", "off"]

MAX_COLUMN_WIDTH = 120
"""A wider cell is not matched by padding, nor a wider header repeated: either would cost its width in every row."""


_PADDINGS = {"Right": str.rjust, "Center": str.center}


def _width(text: str) -> int:
    from wcwidth import wcswidth  # its tables are large, and most replies never need them

    width: int = wcswidth(text)
    return width if width >= 0 else len(text)


def as_code(rows: Sequence[Sequence[IR]], alignments: Sequence[str]) -> IR:
    columns = []
    for cells, alignment in zip(zip(*rows, strict=True), alignments, strict=True):
        texts = [plain_text(cell) if cell.spans else cell.text for cell in cells]
        widths = [len(text) if text.isascii() else _width(text) for text in texts]
        full = max(3, min(max(widths), MAX_COLUMN_WIDTH))
        pad = _PADDINGS.get(alignment, str.ljust)
        column = [pad(text, full - width + len(text)) for text, width in zip(texts, widths, strict=True)]
        column.insert(1, "-" * full)
        columns.append(column)
    text = "".join([f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True)]).replace("\t", " ")
    return IR(text, [Span(0, len(text), "code_block")])


def as_bullets(rows: Sequence[Sequence[IR]]) -> IR:
    """Each row is its first cell in bold, then a `• Header: value` line for every other cell that has a value."""
    header, *body = rows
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


def _bold(cell: IR) -> IR:
    return IR(cell.text, [Span(0, len(cell.text), "bold"), *(span for span in cell.spans if span.kind != "bold")])
