"""A simulated Discord with one bot in one server.

Messages always come by the Gateway. Slash commands do too, unless `bridge=False` sends them to the webhook.
"""

import json
import math
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from aiohttp import web
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from laneway.channels.base import WebhookRequest
from laneway.testing.dialects import read_discord
from laneway.testing.platforms.discord_gateway import Dispatch, Gateway
from laneway.testing.simulator import Action, ApiCall, Bubble, Fault, SharedFile, Simulator, Update

BOT = {"id": "900000000000000001", "username": "Laneway", "global_name": None, "bot": True}
GUILD, CHANNEL, ROLE = "800000000000000001", "700000000000000001", "600000000000000001"
BOT_ROLE = "600000000000000002"

_LOADING = 1 << 7
_ROLES = [{"id": ROLE, "tags": {"premium_subscriber": None}}, {"id": BOT_ROLE, "tags": {"bot_id": BOT["id"]}}]
_PINGS = {"everyone": r"@(?:everyone|here)", "roles": r"<@&\d+>", "users": r"<@!?\d+>"}


class _Refusal(Exception):
    def __init__(self, status: int, code: int, message: str) -> None:
        self.response = web.json_response({"code": code, "message": message}, status=status)


@dataclass
class Invocation:
    """A slash command that someone ran."""

    chat: str
    deferred: bool = False
    original: str = ""
    """The id of the message that replaced "thinking"."""
    expired: bool = False
    dismissed: bool = False

    @property
    def thinking(self) -> bool:
        return self.deferred and not (self.original or self.dismissed)


def _visible(content: str) -> str:
    return read_discord(content.replace("@", "@\u200b")).text  # whom it pings is for `allowed_mentions` to say


def _user(sender: str, bot: bool = False) -> dict[str, Any]:
    return {"id": sender, "username": f"user{sender}", "global_name": f"User{sender}"} | ({"bot": True} if bot else {})


class DiscordSimulator(Simulator):
    channel = "discord"
    features = frozenset(
        {"groups", "threads", "replay", "edits", "quotes", "quoted_text", "attachments", "uploads", "echoes"}
    )
    token = "simulated-discord-bot-token"

    def __init__(self, *, bridge: bool = True, enforce_rates: bool = False) -> None:
        super().__init__(bridge=bridge, enforce_rates=enforce_rates)
        self.gateway = Gateway(self.token, self._greeting)
        self.rooms: dict[str, dict[str, Any]] = {CHANNEL: {"id": CHANNEL, "type": 0, "name": "general"}}
        self.commands: list[dict[str, Any]] = []
        self.invocations: dict[str, Invocation] = {}
        """By token."""
        self.pinged: list[str] = []
        """Every mention that would have notified someone."""
        self._key = Ed25519PrivateKey.generate()
        self._files: dict[str, bytes] = {}
        self._nonces: dict[str, dict[str, Any]] = {}

    def credentials(self) -> dict[str, Any]:
        return {"token": self.token, "publicKey": self._key.public_key().public_bytes_raw().hex()}

    def rates(self, call: ApiCall) -> Iterable[tuple[str, int, float]]:
        if call.action != "other" and "token" not in call.params:
            yield "bot", 50, 1
            if call.action in ("send", "edit", "upload"):
                yield call.chat, 5, 5

    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        if fault.kind == "rate_limit":
            body = {"message": "You are being rate limited.", "retry_after": fault.wait_s, "global": False}
            headers = {"Retry-After": str(math.ceil(fault.wait_s)), "X-RateLimit-Scope": "user"}
            return web.json_response(body, status=429, headers=headers)
        if fault.kind == "server_error":
            return web.Response(status=502, text="<html>Bad gateway</html>", content_type="text/html")
        if fault.kind == "bad_credentials":
            return _Refusal(401, 0, "401: Unauthorized").response
        return _Refusal(403, 50013, "Missing Permissions").response

    # What people do.

    def compose(self, update: Update) -> None:
        """A thread is a chat of its own, which hangs from the chat that was given."""
        update.chat = update.chat or (CHANNEL if update.group else f"5{update.sender}")
        if update.group:
            self.rooms.setdefault(update.chat, {"id": update.chat, "type": 0, "name": f"room{update.chat}"})
        if update.thread:
            self.rooms[update.thread] = {"id": update.thread, "type": 11, "name": "a thread", "parent_id": update.chat}
            update.chat, update.thread = update.thread, ""
        update.message_id = update.message_id or self._snowflake()
        text = f"<@{BOT['id']}> {update.text}" if update.mention else update.text
        message = self._message(update.message_id, update.chat, _user(update.sender, update.from_bot), text)
        message["mentions"] = [BOT] if update.mention else []
        message["mention_roles"] = re.findall(r"<@&(\d+)>", text) if update.group else []
        if update.revision:
            message["edited_timestamp"] = datetime.now(UTC).isoformat()
        if quoted := update.reply_to:
            id_, author = (quoted.id, BOT) if isinstance(quoted, Bubble) else (quoted.message_id, _user(quoted.sender))
            original = self._message(id_, update.chat, author, quoted.text)
            message |= {"type": 19, "message_reference": {"message_id": id_}, "referenced_message": original}
        if file := update.attachment:
            self._files[update.message_id] = file.data
            url = f"{self.url}/attachments/{update.message_id}?ex=1&hm=2"
            facts = {"id": update.message_id, "filename": file.name, "size": len(file.data), "content_type": file.mime}
            message["attachments"] = [facts | {"url": url, "proxy_url": url}]
        update.payload = message

    def command(self, text: str, *, sender: str = "1001", chat: str | None = None, group: bool = False) -> Update:
        """Builds a slash command, such as `/model fast`, without delivering it."""
        update = self.message(text, sender=sender, chat=chat, group=group)
        name, _, arguments = text.removeprefix("/").partition(" ")
        options = {"options": [{"name": "args", "type": 3, "value": arguments}]} if arguments else {}
        member = {"guild_id": GUILD, "member": {"user": _user(sender), "roles": [ROLE]}}
        update.payload = (member if group else {"user": _user(sender)}) | {
            "id": update.message_id,
            "application_id": BOT["id"],
            "type": 2,
            "token": f"interaction-token-{update.message_id}",
            "channel_id": update.chat,
            "channel": self.rooms.get(update.chat, {"id": update.chat, "type": 1}),
            "data": {"id": "1", "name": name, "type": 1} | options,
        }
        self.invocations[update.payload["token"]] = Invocation(update.chat)
        return update

    def sign(self, body: bytes, timestamp: float | None = None) -> WebhookRequest:
        stamp = str(int(timestamp or time.time()))
        signature = self._key.sign(stamp.encode() + body).hex()
        headers = {"content-type": "application/json", "x-signature-timestamp": stamp, "x-signature-ed25519": signature}
        return WebhookRequest("POST", headers, "", body)

    def request_for(self, update: Update) -> WebhookRequest:
        return self.sign(json.dumps(update.payload).encode())

    async def push(self, update: Update) -> None:
        kind = "MESSAGE_UPDATE" if update.revision else "MESSAGE_CREATE"
        self.gateway.dispatch("INTERACTION_CREATE" if "token" in update.payload else kind, update.payload)

    async def deliver(self, update: Update, base_url: str = "", account: str = "default") -> int:
        if self.bridge or "token" not in update.payload:
            await self.push(update)
            return 200
        request, url = self.request_for(update), f"{base_url}/webhooks/discord/{account}"
        async with self._client.post(url, data=request.body, headers=request.headers) as response:
            if response.status == 200 and await response.json() == {"type": 5}:
                self.invocations[update.payload["token"]].deferred = True
            return response.status

    def _snowflake(self) -> str:
        return str((int(time.time() * 1000) - 1_420_070_400_000) << 22 | next(self.ids) % (1 << 22))

    def _message(self, id_: str, chat: str, author: dict[str, Any], content: str) -> dict[str, Any]:
        message = {"id": id_, "channel_id": chat, "type": 0, "author": author, "content": content}
        if room := self.rooms.get(chat):
            message |= {"guild_id": GUILD, "channel_type": room["type"], "member": {"nick": None, "roles": [ROLE]}}
        return message | {"edited_timestamp": None, "mentions": [], "attachments": [], "embeds": []}

    def _greeting(self, session_id: str) -> Iterable[Dispatch]:
        yield "READY", {"session_id": session_id, "resume_gateway_url": f"{self._socket_url}/resume", "user": BOT}
        yield "GUILD_CREATE", {"id": GUILD, "channels": [self.rooms[CHANNEL]], "threads": []}

    @property
    def _socket_url(self) -> str:
        return self.url.replace("http", "ws", 1)

    # The API.

    def routes(self) -> Iterable[web.RouteDef]:
        message, original = "/channels/{chat}/messages/{message}", "/webhooks/{application}/{token}/messages/@original"
        commands = f"/applications/{BOT['id']}/commands"
        api: list[tuple[str, str, Action, Callable[[ApiCall], Any]]] = [
            ("GET", "/users/@me", "other", lambda call: BOT),
            ("GET", "/oauth2/applications/@me", "other", lambda call: {"id": BOT["id"], "name": "Laneway"}),
            ("GET", "/gateway/bot", "other", self._gateway_info),
            ("GET", commands, "other", lambda call: self.commands),
            ("PUT", commands, "other", self._set_commands),
            ("GET", f"/guilds/{GUILD}/roles", "other", lambda call: _ROLES),
            ("GET", "/channels/{chat}", "other", self._room),
            ("POST", "/channels/{chat}/typing", "typing", lambda call: self.typing[call.chat].append(call.at)),
            ("POST", "/channels/{chat}/messages", "send", self._create),
            ("PATCH", message, "edit", self._edit),
            ("DELETE", message, "delete", lambda call: self.delete(call.chat, self._bubble(call).id)),
            ("POST", "/interactions/{id}/{token}/callback", "other", self._defer),
            ("GET", original, "other", lambda call: {"flags": _LOADING if self._invocation(call).thinking else 0}),
            ("PATCH", original, "send", self._answer),
            ("DELETE", original, "delete", self._dismiss),
            ("POST", "/webhooks/{application}/{token}", "send", self._follow_up),
        ]
        for method, path, action, act in api:
            yield web.route(method, f"/api/v10{path}", self._handler(f"{method} {path}", action, act))
        yield web.get("/gateway/", self.gateway.handle)
        yield web.get("/resume/", self.gateway.handle)
        yield web.get("/attachments/{id}", self._download)

    async def _download(self, request: web.Request) -> web.Response:
        data = self._files.get(request.match_info["id"])
        return web.Response(body=data, status=404 if data is None else 200)

    def _handler(
        self, name: str, action: Action, act: Callable[[ApiCall], Any]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            params = {"list": await request.json()} if request.method == "PUT" else await self.read_params(request)
            params |= json.loads(params.pop("payload_json", "{}")) | dict(request.match_info)
            invocation = self.invocations.get(params.get("token", ""))
            chat = invocation.chat if invocation else params.get("chat", "")
            call = ApiCall(name, "upload" if "files[0]" in params else action, chat, params)

            def checked() -> web.Response:
                try:
                    if not request.headers.get("User-Agent", "").startswith("DiscordBot ("):
                        raise _Refusal(403, 40333, "internal network error")
                    if "token" not in params and request.headers.get("Authorization") != f"Bot {self.token}":
                        raise _Refusal(401, 0, "401: Unauthorized")
                    result = act(call)
                except _Refusal as refusal:
                    return refusal.response
                return web.Response(status=204) if result is None else web.json_response(result)

            response = await self.serve(request, call, checked)
            if response.charset:
                response.charset = None  # Discord names none, and its SDKs compare the whole header
            if call.action in ("send", "edit", "upload") and (window := self._windows.get((chat, 5, 5))):
                response.headers["X-RateLimit-Bucket"] = "messages"
                response.headers["X-RateLimit-Limit"] = "5"
                response.headers["X-RateLimit-Remaining"] = str(5 - len(window))
                response.headers["X-RateLimit-Reset-After"] = f"{max(window[0] + 5 - time.monotonic(), 0):.3f}"
            return response

        return handle

    def _gateway_info(self, call: ApiCall) -> dict[str, Any]:
        limit = {"total": 1000, "remaining": self.gateway.identifies_left, "reset_after": 3_600_000}
        return {"url": f"{self._socket_url}/gateway", "shards": 1, "session_start_limit": limit}

    def _set_commands(self, call: ApiCall) -> list[dict[str, Any]]:
        for command in call.params["list"]:
            chat_input = command.get("type", 1) == 1
            if chat_input and not (re.fullmatch(r"[-_a-z0-9]{1,32}", command["name"]) and command["description"]):
                raise _Refusal(400, 50035, "Invalid Form Body")
        self.commands = list(call.params["list"])
        return self.commands

    def _room(self, call: ApiCall) -> dict[str, Any]:
        if call.chat not in self.rooms:
            raise _Refusal(404, 10003, "Unknown Channel")
        return self.rooms[call.chat]

    def _bubble(self, call: ApiCall) -> Bubble:
        if call.params["message"] not in self.chats[call.chat]:
            raise _Refusal(404, 10008, "Unknown Message")
        return self.chats[call.chat][call.params["message"]]

    def _content(self, params: dict[str, Any]) -> str:
        """Checks what a create or an edit holds, and notes whom it pings."""
        content: str = params.get("content", "")
        if len(content) > 2000 or len(str(params.get("nonce", ""))) > 25:
            raise _Refusal(400, 50035, "Invalid Form Body")
        if not content.strip() and "files[0]" not in params:
            raise _Refusal(400, 50006, "Cannot send an empty message")
        for kind in params["allowed_mentions"].get("parse", ()) if "allowed_mentions" in params else _PINGS:
            self.pinged += re.findall(_PINGS[kind], content)
        return content

    def _create(self, call: ApiCall) -> dict[str, Any]:
        params = call.params
        if params.get("enforce_nonce") and params.get("nonce") in self._nonces:
            return self._nonces[params["nonce"]]
        file: SharedFile | None = params.get("files[0]")
        if file and len(file.data) > 10 << 20:
            raise _Refusal(413, 40005, "Request entity too large")
        content, quoted = self._content(params), params.get("message_reference", {}).get("message_id", "")
        bubble = Bubble(self._snowflake(), _visible(content), content, reply_to=quoted, file=file)
        message = self._message(self.show(call.chat, bubble).id, call.chat, BOT, content)
        if "nonce" in params:
            self._nonces[params["nonce"]] = message
        if self.gateway.identifies:
            self.gateway.dispatch("MESSAGE_CREATE", message)
        return message

    def _edit(self, call: ApiCall) -> dict[str, Any]:
        bubble, content = self._bubble(call), self._content(call.params)
        bubble.rewrite(_visible(content), content)
        return self._message(bubble.id, call.chat, BOT, content)

    def _defer(self, call: ApiCall) -> None:
        invocation = self.invocations.get(call.params["token"])
        if invocation is None or invocation.expired:
            raise _Refusal(404, 10062, "Unknown interaction")
        if invocation.deferred:
            raise _Refusal(400, 40060, "Interaction has already been acknowledged.")
        invocation.deferred = call.params["type"] == 5

    def _invocation(self, call: ApiCall) -> Invocation:
        invocation = self.invocations.get(call.params["token"])
        if invocation is None or not invocation.deferred:
            raise _Refusal(404, 10015, "Unknown Webhook")
        if invocation.expired:
            raise _Refusal(401, 50027, "Invalid Webhook Token")
        return invocation

    def _answer(self, call: ApiCall) -> dict[str, Any]:
        invocation = self._invocation(call)
        if invocation.original:
            call.params["message"] = invocation.original
            return self._edit(call)
        message = self._create(call)
        invocation.original = message["id"]
        return message

    def _dismiss(self, call: ApiCall) -> None:
        invocation = self._invocation(call)
        invocation.dismissed = True
        self.chats[call.chat].pop(invocation.original, None)

    def _follow_up(self, call: ApiCall) -> dict[str, Any]:
        self._invocation(call)
        return self._create(call)
