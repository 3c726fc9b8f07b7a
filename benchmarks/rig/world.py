"""The outside world of a gateway, on loopback: a Telegram Bot API and a streaming model."""

import asyncio
import itertools
import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Any

from aiohttp import web

BOT = {"id": 7000001, "is_bot": True, "first_name": "Rig", "username": "rig_bot"}
TOKEN = "7000001:AAHrigrigrigrigrigrigrigrigrigrigri"
SECRET = "rig-webhook-secret"
MARK = re.compile(r"zq\d+qz")  # each inbound message carries one; it survives any markup
TAGS = set("b strong i em u ins s strike del a code pre blockquote span tg-spoiler tg-emoji tg-time".split())

ANSWER = """Here is **what I found** about the _deployment_, with [the guide](https://example.com/a?b=1&c=2).

1. Check that `replicas` is above 1 & below the quota.
2. Compare the load when x < y, then roll out again 🚀.

```python
def ready(pods):
    return all(p.ok for p in pods if p.age > 3)
```

If it still fails, send me the **full log** and I will read it line by line. \
Most failures of this kind come from a probe that starts too early."""


@dataclass
class Script:
    """What the model says in one run, after the marks that it was sent, and how fast."""

    text: str = ANSWER
    first_token_s: float = 0.0
    delta_s: float = 0.0
    delta_chars: int = 12
    echo: bool = True


@dataclass
class Bubble:
    """A message as the person sees it."""

    text: str
    source: str
    at: float
    params: dict[str, Any]


@dataclass
class Run:
    """One request to the model."""

    marks: list[str]
    request: dict[str, Any]
    started: float
    earlier_answers: int
    ended: float | None = None
    finished: bool = False


class _Html(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open: list[str] = []
        self.text: list[str] = []

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag not in TAGS:
            raise ValueError(f'Unsupported start tag "{tag}"')
        self.open.append(tag)

    def handle_endtag(self, tag: str) -> None:
        if not self.open or self.open.pop() != tag:
            raise ValueError(f'Unmatched end tag "{tag}"')

    def handle_data(self, data: str) -> None:
        self.text.append(data)


def visible(source: str, parse_mode: str | None) -> str:
    """The text that Telegram would show; ValueError where it would refuse the markup."""
    if parse_mode == "MarkdownV2":
        return re.sub(r"\\(.)", r"\1", source)
    if (parse_mode or "").upper() != "HTML":
        return source
    if re.search(r"<(?![a-zA-Z/])", source):
        raise ValueError('Unsupported start tag ""')
    parser = _Html()
    parser.feed(source)
    parser.close()
    if parser.open:
        raise ValueError(f'Can\'t find end tag corresponding to start tag "{parser.open[-1]}"')
    return "".join(parser.text)


def refusal(code: int, description: str, **parameters: Any) -> web.Response:
    body: dict[str, Any] = {"ok": False, "error_code": code, "description": description}
    if parameters:
        body["parameters"] = parameters
    return web.json_response(body, status=code)


@dataclass
class World:
    script: Callable[[list[str]], Script] = lambda marks: Script()
    fault: Callable[[str, dict[str, Any]], web.Response | None] = lambda method, params: None
    chats: dict[int, dict[int, Bubble]] = field(default_factory=lambda: defaultdict(dict))
    runs: list[Run] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)
    typing: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    keep_requests: bool = True
    prompts_quote_history: bool = False  # then a mark that an earlier run was sent is only a quotation
    url: str = ""
    _ids: Any = field(default_factory=lambda: itertools.count(1))
    _seen: dict[str, asyncio.Future[float]] = field(default_factory=dict)

    async def __aenter__(self) -> "World":
        app = web.Application(client_max_size=64 << 20)
        app.router.add_route("*", "/bot{token}/{method}", self._telegram)
        app.router.add_post("/v1/chat/completions", self._model)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=8192).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self._runner.cleanup()

    def update(self, chat: int, text: str, **message: Any) -> tuple[str, dict[str, Any]]:
        """A new Telegram update for a direct chat, and the mark that it carries."""
        n = next(self._ids)
        mark = f"zq{n}qz"
        sender = {"id": chat, "is_bot": False, "first_name": f"User{chat}"}
        base = {"message_id": n, "date": int(time.time()), "from": sender, "text": text.replace("{}", mark)}
        base["chat"] = {"id": chat, "type": "private", "first_name": sender["first_name"]}
        return mark, {"update_id": n, "message": base | message}

    def shown(self, mark: str) -> asyncio.Future[float]:
        """Resolves with the time at which a reply holding the mark first reached Telegram."""
        if mark not in self._seen:
            self._seen[mark] = asyncio.get_running_loop().create_future()
        return self._seen[mark]

    def texts(self, chat: int) -> list[str]:
        return [bubble.text for bubble in self.chats[chat].values()]

    async def _telegram(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        self.calls[method] += 1
        params: dict[str, Any] = dict(request.query)
        if request.can_read_body:
            params |= await (request.json() if request.content_type == "application/json" else request.post())
        if (response := self.fault(method, params)) is not None:
            return response
        result: Any = True
        if method in ("sendMessage", "sendRichMessage", "editMessageText"):
            return self._write(method, params)
        if method == "getMe":
            result = BOT
        elif method == "getWebhookInfo":
            result = {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
        elif method == "getChat":
            result = {"id": int(params["chat_id"]), "type": "private"}
        elif method == "sendChatAction":
            self.typing[int(params["chat_id"])].append(time.monotonic())
        elif method == "deleteMessage":
            self.chats[int(params["chat_id"])].pop(int(params["message_id"]), None)
        elif method in ("getUpdates", "getMyCommands"):
            await asyncio.sleep(method == "getUpdates")
            result = []
        return web.json_response({"ok": True, "result": result})

    def _write(self, method: str, params: dict[str, Any]) -> web.Response:
        chat, now = int(params["chat_id"]), time.monotonic()
        if rich := params.get("rich_message"):
            source = text = rich.get("markdown") or rich.get("html") or json.dumps(rich, ensure_ascii=False)
            limit = 32768
        else:
            source, limit = params.get("text", ""), 4096
            try:
                text = visible(source, params.get("parse_mode"))
            except ValueError as error:
                self.calls["refused:markup"] += 1
                return refusal(400, f"Bad Request: can't parse entities: {error}")
        if not text.strip():
            self.calls["refused:empty"] += 1
            return refusal(400, "Bad Request: message text is empty")
        if len(text) > limit:
            self.calls["refused:long"] += 1
            return refusal(400, "Bad Request: message is too long")
        message_id = int(params["message_id"]) if method == "editMessageText" else next(self._ids)
        if method == "editMessageText":
            if message_id not in self.chats[chat]:
                return refusal(400, "Bad Request: message to edit not found")
            if self.chats[chat][message_id].source == source:
                return refusal(400, "Bad Request: message is not modified")
        self.chats[chat][message_id] = Bubble(text, source, now, params if self.keep_requests else {})
        for mark in MARK.findall(text):
            if not (future := self.shown(mark)).done():
                future.set_result(now)
        result = {"message_id": message_id, "date": int(time.time()), "from": BOT, "text": text}
        return web.json_response({"ok": True, "result": result | {"chat": {"id": chat, "type": "private"}}})

    async def _model(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        marks: list[str] = []
        for message in reversed(body["messages"]):  # the turn is all that follows the last answer
            if message["role"] == "assistant":
                break
            marks[:0] = MARK.findall(str(message.get("content")))
        marks = list(dict.fromkeys(marks))
        if self.prompts_quote_history:
            marks = [mark for mark in marks if all(mark not in run.marks for run in self.runs)] or marks
        answers = sum(message["role"] == "assistant" for message in body["messages"])
        run = Run(marks, body if self.keep_requests else {}, time.monotonic(), answers)
        self.runs.append(run)
        script = self.script(marks)
        text = f"{' '.join(marks)}\n\n{script.text}" if script.echo else script.text
        usage = {"prompt_tokens": 100, "completion_tokens": len(text) // 4, "total_tokens": 100 + len(text) // 4}
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            await asyncio.sleep(script.first_token_s)
            await response.prepare(request)
            step = script.delta_chars
            events = [_event(json.dumps(text[i : i + step])) for i in range(0, len(text), step)]
            if script.delta_s:
                for event in events:
                    await response.write(event)
                    await asyncio.sleep(script.delta_s)
                events = []
            stop = _HEAD + '"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}\n\n'
            stop += _HEAD + f'"choices":[],"usage":{json.dumps(usage)}}}\n\ndata: [DONE]\n\n'
            await response.write_eof(b"".join(events) + stop.encode())
            run.finished = True
        except ConnectionError:
            pass  # the gateway hung up: an interrupt or a crash
        finally:
            run.ended = time.monotonic()
        return response


_HEAD = 'data: {"id":"c1","object":"chat.completion.chunk","created":1,"model":"rig",'


def _event(content: str) -> bytes:
    return f'{_HEAD}"choices":[{{"index":0,"delta":{{"content":{content}}},"finish_reason":null}}]}}\n\n'.encode()
