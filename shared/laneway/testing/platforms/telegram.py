"""A simulated Bot API with one bot. With `bridge=True` updates wait for `getUpdates`."""

import asyncio
import contextlib
import json
import math
import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from aiohttp import web

from laneway.channels.base import WebhookRequest
from laneway.testing.dialects import Unreadable, read_telegram
from laneway.testing.simulator import Action, ApiCall, Bubble, Fault, SharedFile, Simulator, Update

BOT = {"id": 7000001, "is_bot": True, "first_name": "Laneway", "username": "Laneway_bot"}
GROUP = "-1001000000001"

_UPLOADS = ("sendPhoto", "sendDocument", "sendAnimation", "sendVideo", "sendAudio", "sendVoice")
_ACTIONS: dict[str, Action] = {
    "sendMessage": "send",
    "editMessageText": "edit",
    "deleteMessage": "delete",
    "sendChatAction": "typing",
    **dict.fromkeys(_UPLOADS, "upload"),
}


class _Refusal(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        body = {"ok": False, "error_code": status, "description": description}
        self.response = web.json_response(body | ({"parameters": parameters} if parameters else {}), status=status)


def _bad(words: str, **parameters: int) -> _Refusal:
    return _Refusal(400, f"Bad Request: {words}", **parameters)


def _chat(chat: str) -> dict[str, Any]:
    if not chat.startswith("-"):
        return {"id": int(chat), "type": "private", "first_name": f"User{chat}"}
    return {"id": int(chat), "type": "supergroup" if int(chat) < -(10**12) else "group", "title": "Team"}


def _visible(params: dict[str, Any]) -> str:
    text: str = params.get("text", "")
    if len(text.encode()) > 32768:
        raise _bad("text is too long")
    if params.get("parse_mode") == "HTML":
        try:
            text = read_telegram(text).text
        except Unreadable as error:
            raise _bad(str(error)) from None
    elif "parse_mode" in params:
        raise _bad("unsupported parse_mode")
    if not text.strip():
        raise _bad("message text is empty")
    if len(text) > 4096:
        raise _bad("message is too long")
    return text


class TelegramSimulator(Simulator):
    channel = "telegram"
    features = frozenset(
        {"groups", "threads", "edits", "quotes", "quoted_text", "attachments", "uploads", "echoes", "replay", "markup"}
    )
    token = "7000001:AAsimulated-token-of-the-test-bot_0"
    secret = "simulated-webhook-secret"

    def __init__(self, *, bridge: bool = False, enforce_rates: bool = False) -> None:
        super().__init__(bridge=bridge, enforce_rates=enforce_rates)
        self.webhook: dict[str, Any] = {} if bridge else {"url": "https://bot.example.com/registered-earlier"}
        """What `setWebhook` was given."""
        self.commands: list[dict[str, str]] = []
        self.upgraded: dict[str, str] = {}
        """Groups that became supergroups: old id to new."""
        self.deleted_topics: set[str] = set()
        self.pending: list[dict[str, Any]] = []
        """Updates that no offset has confirmed yet."""
        self.long_polls = 0
        """How many `getUpdates` have had to wait."""
        self._files: dict[str, bytes] = {}
        self._poller = asyncio.Event()
        self._methods: dict[str, Callable[[ApiCall], Any]] = {
            "getMe": lambda call: BOT,
            "getChatMemberCount": lambda call: 3,
            "getWebhookInfo": self._webhook_info,
            "setWebhook": self._set_webhook,
            "deleteWebhook": lambda call: self.webhook.clear(),
            "setMyCommands": self._set_commands,
            "getUpdates": self._get_updates,
            "getFile": self._get_file,
            "sendChatAction": lambda call: self.typing[call.chat].append(call.at),
            "sendMessage": lambda call: self._post(call, _visible(call.params), call.params["text"]),
            "editMessageText": self._edit,
            "deleteMessage": self._delete,
            **dict.fromkeys(_UPLOADS, self._upload),
        }

    def credentials(self) -> dict[str, Any]:
        return {"botToken": self.token} | ({} if self.bridge else {"webhookSecret": self.secret})

    def rates(self, call: ApiCall) -> Iterable[tuple[str, int, float]]:
        if call.action in ("send", "edit", "upload"):
            yield from [("bot", 30, 1), (call.chat, 1, 1)]
            if call.chat.startswith("-"):
                yield call.chat, 20, 60

    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        wait_s = math.ceil(fault.wait_s)
        response = {
            "rate_limit": _Refusal(429, f"Too Many Requests: retry after {wait_s}", retry_after=wait_s),
            "server_error": _Refusal(502, "Bad Gateway"),
            "bad_credentials": _Refusal(401, "Unauthorized"),
            "refused": _Refusal(403, "Forbidden: bot was blocked by the user"),
            "bad_markup": _bad('can\'t parse entities: Unsupported start tag "p" at byte offset 0'),
        }[fault.kind].response
        if fault.kind == "rate_limit":
            response.headers["Retry-After"] = str(wait_s)
        return response

    # Updates.

    def compose(self, update: Update) -> None:
        update.chat = update.chat or (GROUP if update.group else update.sender)
        update.message_id = update.message_id or str(next(self.ids))
        message = self._message(update)
        if update.revision:
            message |= {"date": next(v for v in update.payload.values() if isinstance(v, dict))["date"]}
            message |= {"edit_date": int(time.time())}
        update.payload = {"update_id": next(self.ids), "edited_message" if update.revision else "message": message}

    def _message(self, update: Update) -> dict[str, Any]:
        sender = {"id": int(update.sender), "is_bot": update.from_bot, "first_name": f"User{update.sender}"}
        sender["username"] = f"user{update.sender}"
        base = {"date": int(time.time()), "from": sender, "chat": _chat(update.chat)}
        message = base | {"message_id": int(update.message_id)}
        text = f"@{BOT['username']} {update.text}" if update.mention else update.text
        if text:
            message["caption" if update.attachment else "text"] = text
        if lead := re.match(r"@\w+|/\w+(@\w+)?", text, re.ASCII):
            entity = {"type": "mention" if text[0] == "@" else "bot_command", "offset": 0, "length": lead.end()}
            message["caption_entities" if update.attachment else "entities"] = [entity]
        if update.thread:
            opening = {"message_id": int(update.thread), "forum_topic_created": {"name": "Topic", "icon_color": 0}}
            message |= {"message_thread_id": int(update.thread), "is_topic_message": True}
            message["reply_to_message"] = base | opening
        if isinstance(quoted := update.reply_to, Bubble):
            message["reply_to_message"] = base | {"message_id": int(quoted.id), "from": BOT, "text": quoted.text}
        elif quoted:
            message["reply_to_message"] = {k: v for k, v in self._message(quoted).items() if k != "reply_to_message"}
        if update.album:
            message["media_group_id"] = update.album
        if file := update.attachment:
            stored = self._store(f"file{update.message_id}", file.data)
            if file.mime.startswith("image/"):
                thumbnail = self._store("thumbnail", b"small") | {"width": 90, "height": 60}
                message["photo"] = [thumbnail, stored | {"width": 1280, "height": 853}]
            else:
                message["document"] = stored | {"file_name": file.name, "mime_type": file.mime}
        return message

    def _store(self, file_id: str, data: bytes) -> dict[str, Any]:
        self._files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data)}

    def rich_message(self, *blocks: dict[str, Any], **how: Any) -> Update:
        """Builds a message of Telegram's `RichBlock`s, which has no `text`, without delivering it."""
        update = self.message("rich", **how)
        del update.payload["message"]["text"]
        update.payload["message"]["rich_message"] = {"blocks": blocks}
        return update

    def request_for(self, update: Update) -> WebhookRequest:
        headers = {"content-type": "application/json", "x-telegram-bot-api-secret-token": self.secret}
        return WebhookRequest("POST", headers, "", json.dumps(update.payload).encode())

    async def push(self, update: Update) -> None:
        self.pending.append(update.payload | {"update_id": next(self.ids)})
        self._poller.set()

    # The API.

    def routes(self) -> Iterable[web.RouteDef]:
        return [web.post("/bot{token}/{method}", self._handle), web.get("/file/bot{token}/files/{id}", self._download)]

    async def _handle(self, request: web.Request) -> web.Response:
        method, params = request.match_info["method"], await self.read_params(request)
        call = ApiCall(method, _ACTIONS.get(method, "other"), str(params.get("chat_id", "")), params)
        authentic = request.match_info["token"] == self.token
        displaced = authentic and method == "getUpdates" and await self._wait_for_updates(params)

        def act() -> web.Response:
            try:
                if not authentic:
                    raise _Refusal(401, "Unauthorized")
                if displaced:
                    raise _Refusal(409, "Conflict: terminated by other getUpdates request")
                if method not in self._methods:
                    raise _Refusal(404, "Not Found")
                if (call.chat or call.action != "other") and not re.fullmatch(r"-?\d+", call.chat):
                    raise _bad("chat not found")
                if new := self.upgraded.get(call.chat):
                    raise _bad("group chat was upgraded to a supergroup chat", migrate_to_chat_id=int(new))
                result = self._methods[method](call)
            except _Refusal as refusal:
                return refusal.response
            return web.json_response({"ok": True, "result": True if result is None else result})

        return await self.serve(request, call, act)

    async def _download(self, request: web.Request) -> web.Response:
        data = self._files.get(request.match_info["id"]) if request.match_info["token"] == self.token else None
        return _Refusal(404, "Not Found").response if data is None else web.Response(body=data)

    async def _wait_for_updates(self, params: dict[str, Any]) -> bool:
        """Holds a long poll. Returns whether a later one took its place."""
        self._poller.set()
        self._poller = mine = asyncio.Event()
        self.pending = [update for update in self.pending if update["update_id"] >= int(params.get("offset", 0))]
        if params.get("timeout") and not (self.pending or self.webhook):
            self.long_polls += 1
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(mine.wait(), int(params["timeout"]))
        return self._poller is not mine

    def _get_updates(self, call: ApiCall) -> list[dict[str, Any]]:
        if self.webhook:
            raise _Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        return self.pending[:100]

    def _webhook_info(self, call: ApiCall) -> dict[str, Any]:
        return {"url": self.webhook.get("url", ""), "has_custom_certificate": False, "pending_update_count": 0}

    def _set_webhook(self, call: ApiCall) -> None:
        if not re.fullmatch(r"[\w-]{0,256}", call.params.get("secret_token", ""), re.ASCII):
            raise _bad("secret token contains unallowed characters")
        self.webhook = dict(call.params)

    def _set_commands(self, call: ApiCall) -> None:
        for entry in call.params["commands"]:
            if not (re.fullmatch(r"[a-z0-9_]{1,32}", entry["command"]) and 1 <= len(entry["description"]) <= 256):
                raise _bad("BOT_COMMAND_INVALID")
        self.commands = call.params["commands"]

    def _get_file(self, call: ApiCall) -> dict[str, Any]:
        if (file_id := call.params["file_id"]) not in self._files:
            raise _bad("invalid file_id")
        if len(self._files[file_id]) > 20 << 20:
            raise _bad("file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"files/{file_id}"}

    def _post(self, call: ApiCall, text: str, source: str, file: SharedFile | None = None) -> dict[str, Any]:
        thread, reply = str(call.params.get("message_thread_id", "")), call.params.get("reply_parameters", {})
        if thread in self.deleted_topics:
            raise _bad("message thread not found")
        reply_to = str((json.loads(reply) if isinstance(reply, str) else reply).get("message_id", ""))
        return self._shown(
            call, self.show(call.chat, Bubble(str(next(self.ids)), text, source, thread, reply_to, file))
        )

    def _shown(self, call: ApiCall, bubble: Bubble) -> dict[str, Any]:
        message = {"message_id": int(bubble.id), "date": int(time.time()), "from": BOT, "chat": _chat(call.chat)}
        return message | {"caption" if bubble.file else "text": bubble.text}

    def _upload(self, call: ApiCall) -> dict[str, Any]:
        kind, caption = call.method.removeprefix("send").lower(), call.params.get("caption", "")
        file = call.params.get(kind)
        if not isinstance(file, SharedFile) or not file.data:
            raise _bad("file must be non-empty")
        if len(file.data) > (10 if kind == "photo" else 50) << 20:
            raise _Refusal(413, "Request Entity Too Large")
        if kind == "photo" and not file.data.startswith((b"\x89PNG", b"\xff\xd8", b"RIFF")):
            raise _bad("IMAGE_PROCESS_FAILED")
        if len(caption) > 1024:
            raise _bad("message caption is too long")
        return self._post(call, caption, caption, file)

    def _edit(self, call: ApiCall) -> dict[str, Any]:
        text, bubble = _visible(call.params), self.chats[call.chat].get(str(call.params["message_id"]))
        if bubble is None:
            raise _bad("message to edit not found")
        if (bubble.text, bubble.source) == (text, call.params["text"]):
            raise _bad("message is not modified: specified new message content and reply markup are exactly the same")
        bubble.rewrite(text, call.params["text"])
        return self._shown(call, bubble)

    def _delete(self, call: ApiCall) -> None:
        if not self.chats[call.chat].pop(str(call.params["message_id"]), None):
            raise _bad("message to delete not found")
