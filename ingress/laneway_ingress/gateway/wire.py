"""One WebSocket, as an asyncio protocol that uvicorn hands the upgraded connection to.

ASGI would hide how much a client has left unread, and would cost every idle client a task and a queue.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import cast

from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from laneway.protocol import ProtocolError
from laneway.protocol.frames import MAX_BUFFERED_BYTES, MAX_PAYLOAD_BYTES

_FIRST_MESSAGE_BYTES = 64 << 10
_BACKLOG_BYTES, _STALL_S = 1 << 20, 10  # a client that is this far behind, and reads nothing for this long, is closed
_CLOSE_S = 3


class Wire(asyncio.Protocol, ABC):
    def __init__(self) -> None:
        self._socket = ServerProtocol(max_size=MAX_PAYLOAD_BYTES)  # offers no compression
        self._pieces = bytearray()
        self._first_bytes: int | None = 0
        """What has come towards the first message. `None` after it."""
        self._written = 0
        self._stall_check: asyncio.TimerHandle | None = None
        self._abort: asyncio.TimerHandle | None = None

    @abstractmethod
    def on_request(self, request: Request) -> None:
        """Raises `ProtocolError` to refuse the upgrade."""

    @abstractmethod
    def on_message(self, data: bytes) -> None: ...

    @property
    def is_open(self) -> bool:
        return self._socket.state is State.OPEN and not self.transport.is_closing()

    def send(self, messages: Iterable[bytes]) -> None:
        if self.is_open:
            for message in messages:
                self._socket.send_text(message)
            self._flush()

    def close(self, code: int, reason: str) -> None:
        if self.is_open:
            self._socket.send_close(code, reason.encode()[:123].decode(errors="ignore"))
            self._flush()
            self.transport.resume_reading()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(_BACKLOG_BYTES)

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._stall_check, self._abort)):
            timer.cancel()
        self._socket.receive_eof()
        self._socket.parser.close()  # it holds the buffers, in a cycle

    def data_received(self, data: bytes) -> None:
        if self._first_bytes is not None and self._socket.state is not State.CONNECTING:
            self._first_bytes += len(data)
        self._socket.receive_data(data)
        for event in self._socket.events_received():
            if isinstance(event, Request):
                self._upgrade(event)
            elif isinstance(event, Frame) and self.is_open:
                self._on_frame(event)
        if (self._first_bytes or 0) > _FIRST_MESSAGE_BYTES:
            self._socket.fail(CloseCode.MESSAGE_TOO_BIG, "the first frame is too large")
            self._first_bytes = None
        self._flush()

    def pause_writing(self) -> None:
        if self._stall_check is None:
            self._check_progress(-1)

    def _check_progress(self, sent_before: int) -> None:
        self._stall_check, backlog = None, self.transport.get_write_buffer_size()
        sent = self._written - backlog
        if backlog and sent == sent_before:
            self.close(CloseCode.POLICY_VIOLATION, "slow consumer")
        elif backlog:
            self._stall_check = asyncio.get_running_loop().call_later(_STALL_S, self._check_progress, sent)

    def _upgrade(self, request: Request) -> None:
        try:
            self.on_request(request)
            response = self._socket.accept(request)
        except ProtocolError as error:
            response = self._socket.reject(error.status, f"{error}\n")
        self._socket.send_response(response)

    def _on_frame(self, frame: Frame) -> None:
        if frame.opcode is Opcode.BINARY:
            self.close(CloseCode.UNSUPPORTED_DATA, "frames must be text")
        elif frame.opcode is Opcode.TEXT or frame.opcode is Opcode.CONT:
            self._pieces += frame.data
            if frame.fin and (self._first_bytes is None or len(self._pieces) <= _FIRST_MESSAGE_BYTES):
                message, self._pieces, self._first_bytes = bytes(self._pieces), bytearray(), None
                self.on_message(message)

    def _flush(self) -> None:
        chunks = self._socket.data_to_send()
        if not chunks or self.transport.is_closing():
            return
        data = b"".join(chunks)
        self._written += len(data)
        self.transport.write(data)
        if not chunks[-1]:  # only half of the connection is closed: a reset could overtake the close frame
            self.transport.write_eof()
        if self._socket.state is not State.OPEN:
            self._abort = self._abort or asyncio.get_running_loop().call_later(_CLOSE_S, self.transport.abort)
        elif self.transport.get_write_buffer_size() > MAX_BUFFERED_BYTES:
            self.close(CloseCode.POLICY_VIOLATION, "slow consumer")
