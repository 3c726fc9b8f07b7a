"""A simulated LINE, for the conformance suite and for end-to-end tests."""

import base64
import hmac
import json
import time
import uuid
from collections.abc import Iterable
from typing import Any

from aiohttp import web

from laneway.channels.base import WebhookRequest
from laneway.markdown import utf16_units
from laneway.testing.simulator import ApiCall, Bubble, Fault, Simulator, Update


def error(status: int, message: str) -> web.Response:
    return web.json_response({"message": message}, status=status)


class LineSimulator(Simulator):
    channel = "line"
    features = frozenset({"groups", "no_wait_hint"})
    token, secret = "simulated-access-token", "simulated-channel-secret"

    def __init__(self) -> None:
        super().__init__()
        self.accepted: dict[uuid.UUID, str] = {}

    def credentials(self) -> dict[str, Any]:
        return {"channelAccessToken": self.token, "channelSecret": self.secret}

    def compose(self, update: Update) -> None:
        update.chat = update.chat or ("C1" if update.group else update.sender)
        update.message_id = update.message_id or str(next(self.ids))
        source = {"type": "group", "groupId": update.chat} if update.group else {"type": "user"}
        message: dict[str, Any] = {"type": "text", "id": update.message_id, "text": update.text}
        if update.mention:
            mentionee = {"type": "user", "index": 0, "length": 4, "isSelf": True}
            message |= {"text": f"@Bot {update.text}", "mention": {"mentionees": [mentionee]}}
        event = {"type": "message", "timestamp": int(time.time() * 1000), "message": message}
        update.payload = {"destination": "Ubot", "events": [event | {"source": source | {"userId": update.sender}}]}

    def request_for(self, update: Update) -> WebhookRequest:
        body = json.dumps(update.payload).encode()
        signature = base64.b64encode(hmac.digest(self.secret.encode(), body, "sha256")).decode()
        return WebhookRequest("POST", {"content-type": "application/json", "x-line-signature": signature}, "", body)

    def refusal(self, fault: Fault, call: ApiCall) -> web.Response:
        return error({"rate_limit": 429, "server_error": 500, "bad_credentials": 401}.get(fault.kind, 400), fault.kind)

    def routes(self) -> Iterable[web.RouteDef]:
        return [web.post("/v2/bot/{path:message/push|chat/loading/start}", self.handle)]

    async def handle(self, request: web.Request) -> web.Response:
        params, path = await self.read_params(request), request.match_info["path"]
        sending = path == "message/push"
        call = ApiCall(path, "send" if sending else "typing", params["to" if sending else "chatId"], params)

        def act() -> web.Response:
            if request.headers.get("authorization") != f"Bearer {self.token}":
                return error(401, "Authentication failed")
            if not sending:
                self.typing[call.chat].append(call.at)
                return web.json_response({}, status=202)
            text, key = params["messages"][0]["text"], uuid.UUID(request.headers["x-line-retry-key"])
            if not 0 < utf16_units(text) <= 5000:
                return error(400, "The request body has 1 error(s)")
            repeated = key in self.accepted
            if not repeated:
                self.accepted[key] = self.show(call.chat, Bubble(str(next(self.ids)), text, text)).id
            return web.json_response({"sentMessages": [{"id": self.accepted[key]}]}, status=409 if repeated else 200)

        return await self.serve(request, call, act)
