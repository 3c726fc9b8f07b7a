"""Plain text for terminals. Import it inside a command, not at the top of its module."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from laneway.terminal import printable


def one_line(value: object) -> str:
    """So that a name or an excerpt can neither pass for another row nor turn its own around."""
    return " ".join(printable(str(value)).split())


def local_time(timestamp_ms: int) -> str:
    return f"{datetime.fromtimestamp(timestamp_ms / 1000, UTC).astimezone():%Y-%m-%d %H:%M:%S}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # its tables take a tenth of a command's start to load

    return wcswidth(text)


def print_table(rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: str = "") -> None:
    lines = [[one_line(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        print(indent + "  ".join(cells).rstrip())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
