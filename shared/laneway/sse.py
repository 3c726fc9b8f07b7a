"""Server-sent events, as models and signal-cli stream them."""

from laneway.http import TooLarge

MAX_EVENT_BYTES = 16 << 20


class EventSplitter:
    """Takes a stream's bytes, cut anywhere, and gives the `data` of each complete event."""

    __slots__ = ("_after_cr", "_data", "_open", "_size")

    def __init__(self) -> None:
        self._open: list[bytes] = []  # the pieces of a line that has not ended
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not (self._open or self._data) and chunk[:6] == b"data: " and chunk[-2:] == b"\n\n":
            events = chunk[6:-2].split(b"\n\ndata: ")
            if chunk.count(b"\n") == 2 * len(events) and b"\r" not in chunk:  # the usual read: whole one-line events
                self._after_cr, self._size = False, 0
                return events
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines and self._open:
            lines[0] = b"".join([*self._open, lines[0]])
            self._open.clear()
        if rest:
            self._open.append(rest)
        events, data = [], self._data
        self._size += len(chunk)
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[6:] if line[5:6] == b" " else line[5:])
            elif not line:
                self._size = 0
                if data:
                    events.append(b"\n".join(data))
                    data.clear()
        if self._size > MAX_EVENT_BYTES:
            raise TooLarge(f"an event is larger than {MAX_EVENT_BYTES} bytes", sent=True)
        return events

    def end(self) -> list[bytes]:
        """The last event, where the stream ended without its blank line."""
        return self.feed(b"\n\n\n")
