"""A reply's growing text, and the pieces that are cut off its start."""

import io
from typing import NamedTuple

from laneway.reply.breaks import PARAGRAPH, Break


class Piece(NamedTuple):
    """A stretch of a reply's text, with what makes it Markdown that stands alone."""

    source: str
    reopen: str = ""
    close: str = ""

    @property
    def markdown(self) -> str:
        return self.reopen + self.source + self.close

    def join(self, following: "Piece") -> "Piece":
        return Piece(self.source + following.source, self.reopen, following.close)


class Tail:
    """The text after the last cut. A look at its start costs no more than the look is long."""

    def __init__(self, reopen: str = "") -> None:
        self._buffer = io.StringIO(newline="")
        self._start = self._end = 0
        self.reopen = reopen

    def __len__(self) -> int:
        return len(self.reopen) + self._end - self._start

    def add(self, text: str) -> None:
        self._buffer.seek(self._end)
        self._end += self._buffer.write(text)

    def peek(self, size: int) -> str:
        self._buffer.seek(self._start)
        return self.reopen + self._buffer.read(max(size - len(self.reopen), 0))

    def cut(self, place: Break) -> Piece:
        piece = Piece(self.peek(place.at)[len(self.reopen) :], self.reopen, place.close)
        self._start += len(piece.source)
        self.reopen = place.reopen
        return piece

    def rest(self) -> Piece:
        return self.cut(Break(len(self), PARAGRAPH))
