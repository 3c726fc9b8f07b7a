"""A simulated Slack workspace with one app. With `bridge=True` events go through Socket Mode."""

import contextlib
import hmac
import html
import json
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from aiohttp import web

from laneway.channels.base import WebhookRequest
from laneway.testing.dialects import Unreadable, read_slack
from laneway.testing.simulator import Action, ApiCall, Bubble, Fault, SharedFile, Simulator, Update

BOT, TEAM, CHANNEL = "U0LANEWAY", "T0TEAM", "C0GENERAL"

_ACTIONS: dict[str, Action] = {
    "chat.postMessage": "send",
    "chat.update": "edit",
    "chat.delete": "delete",
    "assistant.threads.setStatus": "typing",
    "files.completeUploadExternal": "upload",
}
_PER_MINUTE = {"chat.update": 50, "chat.delete": 50, "files.completeUploadExternal": 100}


class _Refusal(Exception):
    """Holds one of Slack's error names."""


def _error(name: str, status: int = 200) -> web.Response:
    return web.json_response({"ok": False, "error": name}, status=status)


def _prefixed(letter: str, name: str) -> str:
    return name if name[0].isalpha() else letter + name.lstrip("-")


def _visible(text: str, markup: bool = True) -> str:
    """Stricter than Slack, which would split a long post, show stray markup, or ping everyone."""
    if not text.strip():
        raise _Refusal("no_text")
    if len(text.encode()) > 4000:
        raise _Refusal("msg_too_long")
    try:
        shown = read_slack(text).text
    except Unreadable as error:
        raise _Refusal(str(error)) from None
    return shown if markup else html.unescape(text)


class SlackSimulator(Simulator):
    """Ids given as bare numbers are restated in Slack's form: sender `1001` is `U1001`, and writes in `D1001`."""

    channel = "slack"
    features = frozenset({"groups", "threads", "edits", "attachments", "uploads", "echoes", "replay"})
    token, app_token, secret = "xoxb-simulated-bot-token", "xapp-simulated-app-token", "simulated-signing-secret"

    def __init__(self, *, bridge: bool = False, enforce_rates: bool = False) -> None:
        super().__init__(bridge=bridge, enforce_rates=enforce_rates)
        self.statuses: dict[tuple[str, str], str] = {}
        """The status that shows now, by channel and thread."""
        self.unacknowledged: dict[str, dict[str, Any]] = {}
        """Socket Mode's frames by envelope id. Each new connection gets them again."""
        self.sockets: list[web.WebSocketResponse] = []
        self.slots: dict[str, SharedFile] = {}
        """Uploads that are under way, by file id."""
        self._epoch = int(time.time())
        self._files: dict[str, bytes] = {}
        self._written: dict[tuple[str, str], dict[str, Any]] = {}
        self._methods: dict[str, Callable[[ApiCall], dict[str, Any]]] = {
            "auth.test": lambda call: {"user_id": BOT, "user": "laneway", "team": "Team", "team_id": TEAM},
            "apps.connections.open": lambda call: {"url": f"ws://127.0.0.1:{self.port}/link?ticket=simulated"},
            "users.info": lambda call: {"user": {"profile": {"real_name": f"User{call.params['user'][1:]}"}}},
            "conversations.replies": self._replies,
            "chat.postMessage": self._post_message,
            "chat.update": self._update,
            "chat.delete": self._delete,
            "assistant.threads.setStatus": self._set_status,
            "files.getUploadURLExternal": self._open_slot,
            "files.completeUploadExternal": self._share,
        }

    def credentials(self) -> dict[str, Any]:
        inbound = {"appToken": self.app_token} if self.bridge else {"signingSecret": self.secret}
        return {"botToken": self.token} | inbound

    def rates(self, call: ApiCall) -> Iterable[tuple[str, int, float]]:
        if call.action == "send":
            yield call.chat, 1, 1
        elif call.method in _PER_MINUTE:
            yield call.method, _PER_MINUTE[call.method], 60

    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        if fault.kind == "rate_limit":
            response = _error("ratelimited", 429)
            response.headers["Retry-After"] = str(math.ceil(fault.wait_s))
            return response
        names = {"server_error": "service_unavailable", "bad_credentials": "invalid_auth", "refused": "is_archived"}
        return _error(names.get(fault.kind, "invalid_blocks"))

    # Events.

    def _ts(self, number: int) -> str:
        return f"{self._epoch + number // 10**6}.{number % 10**6:06}"

    def compose(self, update: Update) -> None:
        update.sender = _prefixed("U", update.sender)
        chat = update.chat or (CHANNEL if update.group else update.sender[1:])
        update.chat = _prefixed("C" if update.group else "D", chat)
        update.message_id = update.message_id or self._ts(next(self.ids))
        if update.thread.isdecimal():
            update.thread = self._ts(int(update.thread) - 10**9)
        text = (f"<@{BOT}> " if update.mention else "") + html.escape(update.text, quote=False)
        event: dict[str, Any] = {"type": "message", "user": update.sender, "text": text, "ts": update.message_id}
        if isinstance(parent := update.reply_to, Bubble):
            update.thread, event["parent_user_id"] = parent.thread or parent.id, BOT
        elif parent:
            update.thread, event["parent_user_id"] = parent.thread or parent.message_id, parent.sender
        if update.thread:
            event["thread_ts"] = update.thread
        if update.from_bot:
            event["bot_id"] = "B0OTHER"
        if file := update.attachment:
            file_id = f"F{next(self.ids)}"
            self._files[file_id] = file.data
            described = {"id": file_id, "name": file.name, "mimetype": file.mime, "size": len(file.data)}
            event["subtype"] = "file_share"
            event["files"] = [described | {"url_private_download": f"{self.url}/files-pri/{file_id}"}]
        self._written[update.chat, update.message_id] = event
        if update.revision:
            now, before = self._ts(next(self.ids)), update.payload["event"]
            event = {"message": event | {"edited": {"user": update.sender, "ts": now}}, "type": "message", "ts": now}
            event |= {"subtype": "message_changed", "previous_message": before.get("message", before)}
        place = {"channel": update.chat, "channel_type": "im" if update.chat[0] == "D" else "channel"}
        update.payload = self._callback(event | place)

    def _callback(self, event: dict[str, Any]) -> dict[str, Any]:
        about = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self.ids)}"}
        return about | {"authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True}], "event": event}

    def app_mention(self, update: Update) -> Update:
        """The second event that Slack sends for a message which mentions the bot."""
        event = update.payload["event"].get("message", update.payload["event"])
        event = {key: value for key, value in event.items() if key not in ("channel_type", "subtype")}
        return replace(update, payload=self._callback(event | {"type": "app_mention", "channel": update.chat}))

    def slash(self, text: str, *, command: str = "/laneway", sender: str = "1001", group: bool = False) -> Update:
        update = self.message(text, sender=sender, group=group)
        fields = {"command": command, "text": text, "channel_id": update.chat, "user_id": update.sender}
        update.payload = fields | {"user_name": f"user{sender}", "team_id": TEAM, "trigger_id": update.message_id}
        return update

    def request_for(self, update: Update) -> WebhookRequest:
        if isinstance(update.payload, dict) and "command" in update.payload:
            return self.signed(urlencode(update.payload).encode(), content_type="application/x-www-form-urlencoded")
        return self.signed(json.dumps(update.payload).encode())

    def signed(self, body: bytes, *, content_type: str = "application/json", age_s: float = 0) -> WebhookRequest:
        timestamp = str(int(time.time() - age_s))
        digest = hmac.new(self.secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256").hexdigest()
        headers = {"x-slack-request-timestamp": timestamp, "x-slack-signature": f"v0={digest}"}
        return WebhookRequest("POST", headers | {"content-type": content_type}, "", body)

    async def push(self, update: Update) -> None:
        kind, envelope = "slash_commands" if "command" in update.payload else "events_api", f"envelope-{next(self.ids)}"
        frame = self.unacknowledged[envelope] = {"type": kind, "envelope_id": envelope, "payload": update.payload}
        await self.send_frame(frame)

    async def send_frame(self, frame: dict[str, Any]) -> None:
        """Sends on the newest Socket Mode connection, if there is one."""
        with contextlib.suppress(IndexError, ConnectionError):
            await self.sockets[-1].send_json(frame)

    async def _link(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        waiting = [frame | {"retry_attempt": 1} for frame in self.unacknowledged.values()]
        self.sockets.append(socket)
        try:
            for frame in [{"type": "hello", "num_connections": len(self.sockets)}, *waiting]:
                await socket.send_json(frame)
            async for message in socket:
                if message.type == web.WSMsgType.TEXT:
                    self.unacknowledged.pop(message.json()["envelope_id"], None)
        except ConnectionError:
            pass
        finally:
            self.sockets.remove(socket)
        return socket

    # The API.

    def routes(self) -> Iterable[web.RouteDef]:
        return [
            web.route("*", "/api/{method}", self._handle),
            web.post("/upload/{id}", self._take_bytes),
            web.get("/files-pri/{id}", self._download),
            web.get("/link", self._link),
        ]

    async def _handle(self, request: web.Request) -> web.Response:
        method, params = request.match_info["method"], await self.read_params(request)
        call = ApiCall(
            method, _ACTIONS.get(method, "other"), params.get("channel", params.get("channel_id", "")), params
        )
        token = self.app_token if method == "apps.connections.open" else self.token

        def act() -> web.Response:
            try:
                if method not in self._methods:
                    raise _Refusal("unknown_method")
                if request.headers.get("authorization") != f"Bearer {token}":
                    raise _Refusal("invalid_auth")
                if call.action != "other" and not call.chat.startswith(("C", "D", "G")):
                    raise _Refusal("channel_not_found")
                if (
                    method in ("files.getUploadURLExternal", "users.info", "conversations.replies")
                    and request.content_type == "application/json"
                ):
                    raise _Refusal("invalid_arguments")
                return web.json_response({"ok": True} | self._methods[method](call))
            except _Refusal as refusal:
                return _error(str(refusal))

        return await self.serve(request, call, act)

    async def _download(self, request: web.Request) -> web.Response:
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
        data = self._files.get(request.match_info["id"])
        return web.Response(status=404) if data is None else web.Response(body=data)

    async def _take_bytes(self, request: web.Request) -> web.Response:
        file_id, data = request.match_info["id"], await request.read()

        def act() -> web.Response:
            if file_id not in self.slots:
                return web.Response(status=404)
            self.slots[file_id] = replace(self.slots[file_id], data=data)
            return web.Response(text=f"OK - {len(data)}")

        return await self.serve(request, ApiCall("upload"), act)

    def _replies(self, call: ApiCall) -> dict[str, Any]:
        """Only the thread's first message."""
        ts = call.params["ts"]
        if bubble := self.chats[call.chat].get(ts):
            return {"messages": [{"type": "message", "user": BOT, "bot_id": "B0OWN", "text": bubble.source, "ts": ts}]}
        if (call.chat, ts) not in self._written:
            raise _Refusal("thread_not_found")
        return {"messages": [self._written[call.chat, ts]]}

    def _post_message(self, call: ApiCall) -> dict[str, Any]:
        source = call.params.get("text", "")
        return self._post(call, _visible(source, call.params.get("mrkdwn", True)), source)

    def _post(self, call: ApiCall, text: str, source: str, file: SharedFile | None = None) -> dict[str, Any]:
        thread = call.params.get("thread_ts", "")
        self.statuses.pop((call.chat, thread), None)
        bubble = self.show(call.chat, Bubble(self._ts(next(self.ids)), text, source, thread, file=file))
        return {"channel": call.chat, "ts": bubble.id}

    def _update(self, call: ApiCall) -> dict[str, Any]:
        text, bubble = _visible(call.params["text"]), self.chats[call.chat].get(call.params["ts"])
        if bubble is None:
            raise _Refusal("message_not_found")
        bubble.rewrite(text, call.params["text"])
        return {"channel": call.chat, "ts": bubble.id}

    def _delete(self, call: ApiCall) -> dict[str, Any]:
        if not self.chats[call.chat].pop(call.params["ts"], None):
            raise _Refusal("message_not_found")
        return {"channel": call.chat, "ts": call.params["ts"]}

    def _set_status(self, call: ApiCall) -> dict[str, Any]:
        if not (thread := call.params.get("thread_ts")):
            raise _Refusal("invalid_thread_ts")
        if status := call.params["status"]:
            self.statuses[call.chat, thread] = status
            self.typing[call.chat].append(call.at)
        else:
            self.statuses.pop((call.chat, thread), None)
        return {}

    def _open_slot(self, call: ApiCall) -> dict[str, Any]:
        if not (call.params.get("filename") and int(call.params.get("length", 0))):
            raise _Refusal("invalid_arguments")
        file_id = f"F{next(self.ids)}"
        self.slots[file_id] = SharedFile(call.params["filename"], "application/octet-stream", b"")
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _share(self, call: ApiCall) -> dict[str, Any]:
        files = json.loads(call.params["files"])
        file = self.slots.pop(files[0]["id"], None)
        if file is None or not file.data:
            raise _Refusal("file_not_found")
        comment = call.params.get("initial_comment", "")
        self._post(call, comment and _visible(comment), comment, file)
        return {"files": files}
