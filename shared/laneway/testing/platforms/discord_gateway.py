"""The Gateway of the simulated Discord: sessions that outlive their connections, and replay on resume."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import WSMsgType, web

MESSAGE_CONTENT = 1 << 15

Dispatch = tuple[str, dict[str, Any]]


@dataclass
class Session:
    id: str
    events: list[dict[str, Any]] = field(default_factory=list)
    outbox: asyncio.Queue[dict[str, Any] | int] | None = None
    """The frames for its connection, if it has one. A number closes the connection with that code."""


class Gateway:
    def __init__(self, token: str, greeting: Callable[[str], Iterable[Dispatch]]) -> None:
        self.heartbeat_ms = 41_250
        self.answers_heartbeats = True
        self.allows_message_content = True
        self.identifies_left = 1000
        self.identifies = 0
        self.resumes: list[int] = []
        """The sequence number of each resume."""
        self.heartbeats: list[int | None] = []
        self.close_codes: list[int | None] = []
        """Those that clients closed with."""
        self.sessions: dict[str, Session] = {}
        self._token, self._greeting = token, greeting
        self._early: list[Dispatch] = []
        self._numbers = itertools.count(1)

    @property
    def connected(self) -> bool:
        return any(session.outbox for session in self.sessions.values())

    def dispatch(self, name: str, data: dict[str, Any]) -> None:
        """With no session the event is lost, as on Discord. Only those before the very first one wait for it."""
        if not self.identifies:
            self._early.append((name, data))
        for session in self.sessions.values():
            self._record(session, name, data)

    def send(self, frame: dict[str, Any] | int) -> None:
        """Sends a frame to every connection, or closes each with a code."""
        for session in self.sessions.values():
            if session.outbox:
                session.outbox.put_nowait(frame)

    def end_sessions(self) -> None:
        self.send({"op": 9, "d": False})
        self.sessions.clear()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=4096)
        await socket.prepare(request)
        outbox: asyncio.Queue[dict[str, Any] | int] = asyncio.Queue()
        hello = {"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}}
        outbox.put_nowait(hello if request.query.get("v") == "10" else 4012)
        writer = asyncio.create_task(self._write(socket, outbox))
        code = None
        try:
            while (message := await socket.receive()).type == WSMsgType.TEXT:
                self._act(json.loads(message.data), outbox)
            if message.type == WSMsgType.CLOSING:
                await writer
        finally:
            writer.cancel()
            if not writer.done():
                code = socket.close_code
                self.close_codes.append(code)
            for session in [session for session in self.sessions.values() if session.outbox is outbox]:
                session.outbox = None
                if code in (1000, 1001):
                    del self.sessions[session.id]
        return socket

    async def _write(self, socket: web.WebSocketResponse, outbox: asyncio.Queue[dict[str, Any] | int]) -> None:
        with contextlib.suppress(ConnectionError):
            while not isinstance(frame := await outbox.get(), int):
                await socket.send_json(frame)
            await socket.close(code=frame)

    def _act(self, frame: dict[str, Any], outbox: asyncio.Queue[dict[str, Any] | int]) -> None:
        op, data = frame["op"], frame["d"]
        if op == 1:
            self.heartbeats.append(data)
            if self.answers_heartbeats:
                outbox.put_nowait({"op": 11, "d": None, "s": None, "t": None})
        elif op not in (2, 6):
            outbox.put_nowait(4001)
        elif data["token"] != self._token or (op == 2 and not self.identifies_left):
            outbox.put_nowait(4004)
        elif op == 6:
            self._resume(self.sessions.get(data["session_id"]), data["seq"], outbox)
        elif data["intents"] & MESSAGE_CONTENT and not self.allows_message_content:
            outbox.put_nowait(4014)
        else:
            self.identifies, self.identifies_left = self.identifies + 1, self.identifies_left - 1
            session = Session(f"session{next(self._numbers)}", outbox=outbox)
            self.sessions[session.id] = session
            for name, event in [*self._greeting(session.id), *self._early]:
                self._record(session, name, event)
            self._early.clear()

    def _resume(self, session: Session | None, seq: int, outbox: asyncio.Queue[dict[str, Any] | int]) -> None:
        self.resumes.append(seq)
        if session is None:
            outbox.put_nowait({"op": 9, "d": False})
        elif seq > len(session.events):
            outbox.put_nowait(4007)
        else:
            if session.outbox:
                session.outbox.put_nowait(4000)
            session.outbox = outbox
            for event in session.events[seq:]:
                outbox.put_nowait(event)
            self._record(session, "RESUMED", {})

    def _record(self, session: Session, name: str, data: dict[str, Any]) -> None:
        session.events.append({"op": 0, "t": name, "s": len(session.events) + 1, "d": data})
        if session.outbox:
            session.outbox.put_nowait(session.events[-1])
