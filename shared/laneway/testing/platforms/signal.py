"""A simulated `signal-cli daemon --http --receive-mode=on-connection` with one account."""

import asyncio
import base64
import json
import math
import re
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote_plus

from aiohttp import web

from laneway.testing.simulator import Action, ApiCall, Bubble, Fault, SharedFile, Simulator, Update

NUMBER, UUID = "+15550000000", "00000000-0000-0000-0000-00000000b07b"
GROUP = "Z3JvdXAvb25lK2dyb3VwL29uZStncm91cC9vbmUrMDE="

_DATA_URI = re.compile(r"data:([^;,]+/[^;,]+);filename=([^;,]+);base64,(.+)")
_STYLE = re.compile(r"(\d+):(\d+):(?:BOLD|ITALIC|SPOILER|STRIKETHROUGH|MONOSPACE)")
_ACTIONS: dict[str, Action] = {"send": "send", "sendTyping": "typing"}


class _Refusal(Exception):
    def __init__(self, code: int, message: str, **delivery: Any) -> None:
        data = {"response": {"timestamp": 1, "results": [delivery]}} if delivery else None
        error = {"code": code, "message": message, "data": data}
        self.response = web.json_response({"jsonrpc": "2.0", "error": error, "id": 1})


def _number(person: str) -> str:
    return f"+{uuid.UUID(person).int}"


class SignalSimulator(Simulator):
    """A sender given as digits has that phone number, and a UUID made from it, which is also the chat's id."""

    channel = "signal"
    features = frozenset({"groups", "edits", "quotes", "quoted_text", "attachments", "uploads"})

    def __init__(self, *, bridge: bool = True, enforce_rates: bool = False) -> None:
        if not bridge:
            raise ValueError("Signal has no webhook")
        super().__init__(bridge=True, enforce_rates=enforce_rates)
        self.hidden_numbers: set[str] = set()
        """The UUIDs of people whose messages come without their number."""
        self.paths_read: list[str] = []
        """Attachments that the daemon would have taken from its own disk."""
        self.listeners: list[asyncio.Queue[bytes]] = []
        self._unheard: list[bytes] = []
        self._files: dict[str, bytes] = {}
        self._methods: dict[str, Callable[[ApiCall], dict[str, Any]]] = {
            "version": lambda call: {"version": "0.14.6"},
            "send": self._send,
            "sendTyping": self._type,
            "getAttachment": self._attachment,
        }

    def credentials(self) -> dict[str, Any]:
        return {"account": NUMBER}

    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        wait_s, failed = math.ceil(fault.wait_s), "Failed to send message"
        return {
            "rate_limit": _Refusal(-5, failed, type="RATE_LIMIT_FAILURE", retryAfterSeconds=wait_s),
            "server_error": _Refusal(-1, failed, type="NETWORK_FAILURE"),
            "bad_credentials": _Refusal(-32602, "Specified account does not exist"),
        }.get(fault.kind, _Refusal(-1, failed, type="UNREGISTERED_FAILURE")).response

    # What people do.

    def compose(self, update: Update) -> None:
        person = update.sender = str(uuid.UUID(int=int(update.sender))) if update.sender.isdecimal() else update.sender
        update.chat = (update.chat or GROUP) if update.group else person
        timestamp = self._timestamp()
        update.message_id = update.message_id or f"{timestamp}:{person}"
        data: dict[str, Any] = {"timestamp": timestamp, "message": update.text or None, "expiresInSeconds": 0}
        if update.mention:
            data["message"] = f"\ufffc {update.text}"
            data["mentions"] = [{"name": NUMBER, "number": NUMBER, "uuid": UUID, "start": 0, "length": 1}]
        if update.group:
            data["groupInfo"] = {"groupId": update.chat, "groupName": "Team", "revision": 1, "type": "DELIVER"}
        if isinstance(quoted := update.reply_to, Bubble):
            data["quote"] = {"id": int(quoted.id), "authorUuid": UUID, "authorNumber": NUMBER, "text": quoted.text}
        elif quoted:
            author = {"authorUuid": quoted.sender, "authorNumber": _number(quoted.sender)}
            data["quote"] = {"id": int(quoted.message_id.partition(":")[0]), "text": quoted.text} | author
        if file := update.attachment:
            self._files[name := f"{timestamp}.bin"] = file.data
            data["attachments"] = [
                {"id": name, "contentType": file.mime, "filename": file.name, "size": len(file.data)}
            ]
        number = None if person in self.hidden_numbers else _number(person)
        envelope: dict[str, Any] = {"source": number or person, "sourceNumber": number, "sourceUuid": person}
        envelope |= {"sourceName": f"User{_number(person)[1:]}", "sourceDevice": 1, "timestamp": timestamp}
        if update.revision:
            original = int(update.message_id.partition(":")[0])
            envelope["editMessage"] = {"targetSentTimestamp": original, "dataMessage": data}
        else:
            envelope["dataMessage"] = data
        update.payload = {"account": NUMBER, "envelope": envelope}

    async def push(self, update: Update) -> None:
        """Every listener gets the event, once. With none, the message waits on Signal's servers."""
        event = f"event:receive\ndata:{json.dumps(update.payload)}\n\n".encode()
        for listener in self.listeners:
            listener.put_nowait(event)
        if not self.listeners:
            self._unheard.append(event)

    def _timestamp(self) -> int:
        return int(time.time() * 1000) + next(self.ids)

    # The API.

    def routes(self) -> Iterable[web.RouteDef]:
        return [web.get("/api/v1/events", self._events), web.post("/api/v1/rpc", self._rpc)]

    async def _events(self, request: web.Request) -> web.StreamResponse:
        if request.query.get("account", NUMBER) != NUMBER:
            return web.Response(status=400)
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        listener: asyncio.Queue[bytes] = asyncio.Queue()
        listener.put_nowait(b":\n" + b"".join(self._unheard))
        self._unheard.clear()
        self.listeners.append(listener)
        try:
            await stream.prepare(request)
            while True:
                try:
                    async with asyncio.timeout(15):
                        event = await listener.get()
                except TimeoutError:
                    event = b":\n"
                await stream.write(event)
        except ConnectionError:
            return stream
        finally:
            self.listeners.remove(listener)

    async def _rpc(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":
            return web.Response(status=415)
        body = await request.json()
        method, params = body["method"], body.get("params", {})
        action = "upload" if "attachments" in params else _ACTIONS.get(method)
        chat = params.get("groupId") or params.get("recipient", [""])[0]
        if re.fullmatch(r"\+\d+", chat):
            chat = str(uuid.UUID(int=int(chat)))
        call = ApiCall(method, action or "other", chat, params)

        def act() -> web.Response:
            try:
                if params.get("account") != NUMBER:
                    raise _Refusal(-32602, "Specified account does not exist")
                if method not in self._methods:
                    raise _Refusal(-32601, "Method not implemented")
                if action and not chat:
                    raise _Refusal(-1, "No recipients given")
                return web.json_response({"jsonrpc": "2.0", "result": self._methods[method](call), "id": body["id"]})
            except _Refusal as refusal:
                return refusal.response

        return await self.serve(request, call, act)

    def _sent(self, call: ApiCall) -> dict[str, Any]:
        return {
            "timestamp": self._timestamp(),
            "results": [{"recipientAddress": {"uuid": call.chat}, "type": "SUCCESS"}],
        }

    def _send(self, call: ApiCall) -> dict[str, Any]:
        params, file = call.params, None
        text = params.get("message", "")
        for style in params.get("textStyle", ()):
            found = _STYLE.fullmatch(style)
            if not found or int(found[1]) + int(found[2]) > len(text.encode("utf-16-le")) // 2:
                raise _Refusal(-1, f"Invalid textStyle syntax ({style}) expected 'start:length:STYLE'")
        for attachment in params.get("attachments", ()):
            if not (found := _DATA_URI.fullmatch(attachment)):
                self.paths_read.append(attachment)
                raise _Refusal(-32603, "Failed to send message: no such file (AttachmentInvalidException)")
            file = SharedFile(unquote_plus(found[2]), found[1], base64.b64decode(found[3]))
        if not text and not file:
            raise _Refusal(-1, "Sending empty message is not allowed")
        if len(text.encode()) > 2000 and not file:
            file = SharedFile("", "text/x-signal-plain", text.encode())
        result = self._sent(call)
        quoted, author = str(params.get("quoteTimestamp", "")), params.get("quoteAuthor", NUMBER)
        reply_to = quoted if author == NUMBER else f"{quoted}:{author}"
        self.show(call.chat, Bubble(str(result["timestamp"]), text, text, reply_to=reply_to, file=file))
        return result

    def _type(self, call: ApiCall) -> dict[str, Any]:
        if not call.params.get("stop"):
            self.typing[call.chat].append(call.at)
        return self._sent(call)

    def _attachment(self, call: ApiCall) -> dict[str, Any]:
        if call.params["id"] not in self._files:
            raise _Refusal(-1, f"Could not find attachment with ID: {call.params['id']}")
        return {"data": base64.b64encode(self._files[call.params["id"]]).decode()}
