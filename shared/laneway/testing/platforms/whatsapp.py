"""A simulated WhatsApp Cloud API with one business number."""

import hmac
import json
import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from aiohttp import web

from laneway.channels.base import WebhookRequest
from laneway.testing.dialects import read_whatsapp
from laneway.testing.simulator import Action, ApiCall, Bubble, Fault, SharedFile, Simulator, Update

NUMBER, NUMBER_ID, GROUP = "15550000000", "100000000000001", "R3JvdXAx"

_MEDIA_BYTES = {
    r"image/(jpeg|png|webp)": 5 << 20,
    r"video/(mp4|3gpp)|audio/(aac|amr|mpeg|mp4|ogg)": 16 << 20,
    r"text/plain|application/(pdf|msword|vnd\.ms-\w+|vnd\.openxmlformats-officedocument\.[\w.]+)": 100 << 20,
}
_WINDOW_CLOSED = {
    "code": 131047,
    "title": "Re-engagement message",
    "error_data": {"details": "More than 24 hours have passed since the customer last replied to this number."},
}


class _Refusal(Exception):
    def __init__(self, code: int, message: str, status: int = 400) -> None:
        error = {"message": f"(#{code}) {message}", "type": "OAuthException", "code": code, "fbtrace_id": "A1"}
        self.response = web.json_response({"error": error}, status=status)


class WhatsAppSimulator(Simulator):
    """A sender given as digits is that phone number, with the user id `US.<digits>`, which is also the chat's id."""

    channel = "whatsapp"
    features = frozenset({"groups", "edits", "quotes", "attachments", "uploads", "no_wait_hint"})
    token, secret, verify_token = "EAAsimulated-access-token", "simulated-app-secret", "simulated-verify-token"

    def __init__(self, *, bridge: bool = False, enforce_rates: bool = False) -> None:
        if bridge:
            raise ValueError("WhatsApp has only a webhook")
        super().__init__(enforce_rates=enforce_rates)
        self.hidden_numbers: set[str] = set()
        """The user ids of people whose messages come without their number."""
        self.closed_windows: set[str] = set()
        """Chats whose person last wrote over 24 hours ago. A send there is accepted, and fails in a receipt."""
        self.templates = {"hello_world"}
        self.receipts: list[WebhookRequest] = []
        """Signed reports of failed sends, for the test to deliver."""
        self._media: dict[str, SharedFile] = {}
        self._chat_of: dict[str, str] = {}

    def credentials(self) -> dict[str, Any]:
        secrets = {"accessToken": self.token, "appSecret": self.secret, "verifyToken": self.verify_token}
        return secrets | {"phoneNumberId": NUMBER_ID}

    def rates(self, call: ApiCall) -> Iterable[tuple[str, int, float]]:
        return [(call.chat, 45, 270), ("bot", 80, 1)] if call.action in ("send", "upload") else []

    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        if fault.kind == "rate_limit":
            return _Refusal(131056, "(Business Account, Consumer Account) pair rate limit hit").response
        if fault.kind == "server_error":
            return _Refusal(131000, "Something went wrong", 500).response
        if fault.kind == "bad_credentials":
            return _Refusal(190, "Error validating access token: Session has expired", 401).response
        return _Refusal(131030, "Recipient phone number not in allowed list").response

    # What people do.

    def compose(self, update: Update) -> None:
        phone = update.sender.removeprefix("US.")
        update.sender = f"US.{phone}"
        update.chat = (update.chat or GROUP) if update.group else update.sender
        own_id = f"wamid.{next(self.ids)}"
        update.message_id = update.message_id or own_id
        self._chat_of[update.message_id] = update.chat
        text = f"@{NUMBER} {update.text}" if update.mention and update.group else update.text
        content: dict[str, Any] = {"type": "text", "text": {"body": text}}
        if file := update.attachment:
            kind = found[0] if (found := re.match("image|audio|video", file.mime)) else "document"
            media = {"id": self._keep(file), "mime_type": file.mime} | ({"caption": text} if text else {})
            content = {"type": kind, kind: media | ({"filename": file.name} if kind == "document" else {})}
        if update.revision:
            content = {"type": "edit", "edit": {"original_message_id": update.message_id, "message": content}}
        message = {"id": own_id, "from_user_id": update.sender, "timestamp": str(int(time.time()))} | content
        contact: dict[str, Any] = {"user_id": update.sender, "profile": {"name": f"User{phone}"}}
        if update.sender in self.hidden_numbers:
            contact["profile"]["username"] = f"user{phone}"
        else:
            message["from"] = contact["wa_id"] = phone
        if update.group:
            message["group_id"] = update.chat
        if isinstance(quoted := update.reply_to, Bubble):
            message["context"] = {"id": quoted.id, "from": NUMBER}
        elif quoted:
            message["context"] = {"id": quoted.message_id, "from": quoted.sender.removeprefix("US.")}
        update.payload = self.batch({"contacts": [contact], "messages": [message]})

    def batch(self, *values: dict[str, Any]) -> dict[str, Any]:
        """A webhook's body with one change for each value."""
        metadata = {"display_phone_number": NUMBER, "phone_number_id": NUMBER_ID}
        common = {"messaging_product": "whatsapp", "metadata": metadata}
        changes = [{"field": "messages", "value": common | value} for value in values]
        return {"object": "whatsapp_business_account", "entry": [{"id": "1", "changes": changes}]}

    def sign(self, body: bytes) -> WebhookRequest:
        signature = f"sha256={hmac.digest(self.secret.encode(), body, 'sha256').hex()}"
        return WebhookRequest("POST", {"content-type": "application/json", "x-hub-signature-256": signature}, "", body)

    def request_for(self, update: Update) -> WebhookRequest:
        return self.sign(json.dumps(update.payload).encode())

    async def deliver(self, update: Update, base_url: str = "", account: str = "default") -> int:
        self.closed_windows.discard(update.chat)
        return await super().deliver(update, base_url, account)

    # The API.

    def routes(self) -> Iterable[web.RouteDef]:
        version = r"/{version:v\d+\.0}"
        yield web.post(f"{version}/{NUMBER_ID}/messages", self._messages)
        yield web.post(f"{version}/{NUMBER_ID}/media", self._upload)
        yield web.get(f"{version}/{{node}}", self._node)
        yield web.get("/whatsapp_business/attachments/", self._download)

    async def _serve(self, request: web.Request, call: ApiCall, act: Callable[[ApiCall], Any]) -> web.Response:
        def checked() -> web.Response:
            try:
                if request.headers.get("Authorization") != f"Bearer {self.token}":
                    raise _Refusal(190, "Invalid OAuth access token", 401)
                if request.method == "POST" and call.params.get("messaging_product") != "whatsapp":
                    raise _Refusal(100, "The parameter messaging_product is required.")
                result = act(call)
            except _Refusal as refusal:
                return refusal.response
            return web.Response(body=result) if isinstance(result, bytes) else web.json_response(result)

        return await self.serve(request, call, checked)

    async def _messages(self, request: web.Request) -> web.Response:
        params = await self.read_params(request)
        if "status" in params:
            chat = self._chat_of.get(params["message_id"], "")
            return await self._serve(request, ApiCall("messages", "typing", chat, params), self._type)
        chat = params.get("to") or params.get("recipient", "")
        if params.get("recipient_type") != "group" and "to" in params:
            chat = f"US.{chat.removeprefix('+')}"
        action: Action = "send" if params.get("type", "text") in ("text", "template") else "upload"
        return await self._serve(request, ApiCall("messages", action, chat, params), self._send)

    async def _upload(self, request: web.Request) -> web.Response:
        def act(call: ApiCall) -> dict[str, str]:
            file: SharedFile = call.params["file"]
            most = next((size for mimes, size in _MEDIA_BYTES.items() if re.fullmatch(mimes, file.mime)), 0)
            if not 0 < len(file.data) <= most:
                raise _Refusal(100, "Param file must be a file of a supported type and size")
            return {"id": self._keep(file)}

        return await self._serve(request, ApiCall("media", params=await self.read_params(request)), act)

    async def _node(self, request: web.Request) -> web.Response:
        def act(call: ApiCall) -> dict[str, Any]:
            if (node := request.match_info["node"]) == NUMBER_ID:
                return {"id": node, "display_phone_number": f"+{NUMBER}", "verified_name": "Laneway"}
            file, url = self._file(node), f"{self.url}/whatsapp_business/attachments/?mid={node}"
            return {"id": node, "url": url, "mime_type": file.mime, "file_size": len(file.data)}

        return await self._serve(request, ApiCall("node"), act)

    async def _download(self, request: web.Request) -> web.Response:
        return await self._serve(request, ApiCall("download"), lambda call: self._file(request.query["mid"]).data)

    def _keep(self, file: SharedFile) -> str:
        self._media[media_id := str(next(self.ids))] = file
        return media_id

    def _file(self, media_id: str) -> SharedFile:
        if media_id not in self._media:
            raise _Refusal(100, "Unsupported get request. The object does not exist.")
        return self._media[media_id]

    def _type(self, call: ApiCall) -> dict[str, bool]:
        if not call.chat or call.params["status"] != "read":
            raise _Refusal(131009, "Parameter value is not valid")
        if "typing_indicator" in call.params:
            self.typing[call.chat].append(call.at)
        return {"success": True}

    def _send(self, call: ApiCall) -> dict[str, Any]:
        params, kind = call.params, call.params.get("type", "text")
        group, content, file = params.get("recipient_type") == "group", params[kind], None
        if not group and not re.fullmatch(r"US\.\d+", call.chat):
            raise _Refusal(131009, "Parameter value is not valid: the recipient is malformed")
        if kind == "template":
            if content["name"] not in self.templates or not content["language"]["code"]:
                raise _Refusal(132001, "Template name does not exist in the translation", 404)
            text = f"[{content['name']}]"
        elif kind == "text":
            text = content["body"]
            if not text.strip() or len(text) > 4096:
                raise _Refusal(100, "Param text['body'] must be 1 to 4096 characters long.")
        else:
            text, file = content.get("caption", ""), self._file(content["id"])
            if len(text) > (0 if kind == "audio" else 1024) or (kind != "document" and "filename" in content):
                raise _Refusal(100, f"Invalid parameter for {kind}")
        message_id = f"wamid.{next(self.ids)}"
        if call.chat in self.closed_windows and kind != "template":
            status = {"id": message_id, "status": "failed", "timestamp": str(int(time.time()))}
            person = {"recipient_id": params["to"]} if "to" in params else {"recipient_user_id": call.chat}
            tag = {key: params[key] for key in ["biz_opaque_callback_data"] if key in params}
            receipt = self.batch({"statuses": [status | person | tag | {"errors": [_WINDOW_CLOSED]}]})
            self.receipts.append(self.sign(json.dumps(receipt).encode()))
        else:
            quoted = params.get("context", {}).get("message_id", "")
            self.show(call.chat, Bubble(message_id, read_whatsapp(text).text, text, reply_to=quoted, file=file))
        given = params.get("to") or params["recipient"]
        contact = {"input": given, "wa_id" if "to" in params else "user_id": given}
        return {"messaging_product": "whatsapp", "contacts": [contact], "messages": [{"id": message_id}]}
