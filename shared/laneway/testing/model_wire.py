"""The simulated model's two dialects: what each API refuses, and the events in which it answers."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from laneway.envelope import digest
from laneway.transcript import Usage

Json = dict[str, Any]
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(kw_only=True)
class Script:
    """How the model answers one request. A delta is a piece of the reasoning, the text or a call's arguments."""

    text: str = field(default="", kw_only=False)
    reasoning: str = ""
    tool_calls: Sequence[tuple[str, Json | str]] = ()
    """Each a name and its arguments. Arguments given as text are sent as they are."""
    first_token_s: float = 0
    delta_s: float = 0
    delta_chars: int = 8
    usage: Usage | None = Usage(input=100, output=20)  # noqa: RUF009
    out_of_tokens: bool = False
    status: int = 200
    """Anything else is an HTTP error."""
    error_code: str = "server_error"
    error_message: str = "The simulated model failed."
    headers: Mapping[str, str] = field(default_factory=dict)
    error_after: int | None = None
    """An error event follows this many deltas."""
    end_after: int | None = None
    """The stream ends after this many deltas, with no finish reason."""
    gate: asyncio.Event | None = None
    """The stream is held after `gate_after` deltas until this is set."""
    gate_after: int = 0

    def pieces(self, text: str | Json) -> list[str]:
        text = text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)
        return [text[start : start + self.delta_chars] for start in range(0, len(text), self.delta_chars)]


def text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "\n\n".join(block["text"] for block in content if block["type"] == "text")
    return content or ""


class Refusal(Exception):
    """The real API would answer 400."""


def _require(condition: object, message: str) -> None:
    if not condition:
        raise Refusal(message)


def _signature(body: Json, messages: list[Json]) -> str:
    """Thinking is bound to all that came before it, cache markers aside."""
    before = json.dumps([body.get("system"), body.get("tools"), messages])
    return digest(before.replace(', "cache_control": {"type": "ephemeral"}', ""))


class OpenAiDialect:
    @staticmethod
    def check(body: Json) -> None:
        _require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        _require(body.get("tools") != [], "tools must not be empty")
        _require("tool_choice" not in body or body.get("tools"), "tool_choice needs tools")
        for tool in body.get("tools", ()):
            _require(_NAME.fullmatch(tool["function"]["name"]), "a tool's name is not valid")
            _require(tool["function"]["parameters"].get("type") == "object", "parameters must be an object")
        unanswered: list[str] = []
        for message in body["messages"]:
            _require(message["role"] in ("system", "developer", "user", "assistant", "tool"), "unknown role")
            _require(message.get("content") is not None or message.get("tool_calls"), "content is required")
            if message["role"] == "tool":
                _require(message["tool_call_id"] in unanswered, "a tool message must answer a preceding tool call")
                unanswered.remove(message["tool_call_id"])
            else:
                _require(not unanswered, "each tool call must be followed by its tool message")
                unanswered = [call["id"] for call in message.get("tool_calls", ())]
        _require(not unanswered, "each tool call must be followed by its tool message")

    @staticmethod
    def error(code: str, message: str) -> Json:
        return {"error": {"message": message, "type": code, "param": None, "code": code}}

    @staticmethod
    def frame(event: Json) -> bytes:
        return f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")

    @staticmethod
    def whole(script: Script, body: Json) -> Json:
        choice = {"index": 0, "message": {"role": "assistant", "content": script.text}, "finish_reason": "stop"}
        return {"id": "chatcmpl-1", "object": "chat.completion", "model": body["model"], "choices": [choice]}

    @classmethod
    def events(cls, script: Script, body: Json) -> Iterator[tuple[bytes, bool]]:
        """Each event, and whether it is a delta."""
        head = {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": body["model"],
        }

        def chunk(finish_reason: str | None = None, **delta: Any) -> bytes:
            return cls.frame(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

        yield chunk(role="assistant", content=""), False
        yield from ((chunk(reasoning_content=piece), True) for piece in script.pieces(script.reasoning))
        yield from ((chunk(content=piece), True) for piece in script.pieces(script.text))
        for index, (name, arguments) in enumerate(script.tool_calls):
            call = {"index": index, "id": f"call_{uuid4().hex[:24]}", "type": "function"}
            yield chunk(tool_calls=[call | {"function": {"name": name, "arguments": ""}}]), False
            for piece in script.pieces(arguments):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]), True
        yield chunk("length" if script.out_of_tokens else "tool_calls" if script.tool_calls else "stop"), False
        if (usage := script.usage) and body.get("stream_options", {}).get("include_usage"):
            output = usage.output or 0
            counts = {
                "prompt_tokens": usage.total - output,
                "completion_tokens": output,
                "total_tokens": usage.total,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "cost": usage.cost,
            }
            yield cls.frame(head | {"choices": [], "usage": counts}), False
        yield b"data: [DONE]\n\n", False


class AnthropicDialect:
    @staticmethod
    def check(body: Json) -> None:
        _require(isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
        if body.get("thinking", {}).get("type") == "enabled":
            _require(1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"], "budget_tokens is out of range")
        for tool in body.get("tools", ()):
            _require(_NAME.fullmatch(tool["name"]), "a tool's name is not valid")
            _require(tool["input_schema"].get("type") == "object", "input_schema must be an object")
        messages = body["messages"]
        _require(messages[0]["role"] == "user", "the first message must be the user's")
        _require(messages[-1]["role"] == "user", "this model does not take a prefill")
        unanswered: list[str] = []
        seen: set[str] = set()
        for index, message in enumerate(messages):
            _require(message["role"] in ("user", "assistant"), "unknown role")
            content = message["content"]
            _require(content, "content must not be empty")
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            _require(sorted(results) == sorted(unanswered), "each tool_use needs its tool_result in the next message")
            _require(all(block["type"] == "tool_result" for block in blocks[: len(results)]), "results come first")
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for block in blocks:
                _require(block["type"] != "text" or block["text"].strip(), "text blocks must not be blank")
                if block["type"] == "thinking":
                    is_bound = block["signature"] == _signature(body, messages[:index])
                    _require(is_bound, "Invalid `signature` in `thinking` block")
                if block["type"] == "tool_use":
                    _require(_NAME.fullmatch(block["id"]) and block["id"] not in seen, "a tool_use id is not valid")
                    _require(isinstance(block["input"], dict), "a tool's input must be an object")
                    seen.add(block["id"])

    @staticmethod
    def error(code: str, message: str) -> Json:
        return {"type": "error", "error": {"type": code, "message": message}}

    @staticmethod
    def frame(event: Json) -> bytes:
        return f"event: {event['type']}\n".encode() + OpenAiDialect.frame(event)

    @staticmethod
    def whole(script: Script, body: Json) -> Json:
        content = [{"type": "text", "text": script.text}]
        return {"type": "message", "role": "assistant", "model": body["model"], "content": content}

    @classmethod
    def events(cls, script: Script, body: Json) -> Iterator[tuple[bytes, bool]]:
        """Each event, and whether it is a delta."""

        def event(kind: str, **fields: Any) -> bytes:
            return cls.frame({"type": kind, **fields})

        first: Json = {}
        last: Json = {}
        if usage := script.usage:
            cache = {"cache_read_input_tokens": usage.cache_read, "cache_creation_input_tokens": usage.cache_write}
            first = {"usage": {"input_tokens": usage.input, "output_tokens": 1, **cache}}
            last = {"usage": {"output_tokens": usage.output}}
        message: Json = (
            cls.whole(script, body) | {"id": f"msg_{uuid4().hex}", "content": [], "stop_reason": None} | first
        )
        yield event("message_start", message=message), False
        yield event("ping"), False
        blocks: list[tuple[Json, str, str, Json | str]] = []
        if script.reasoning:
            thinking = {"type": "thinking", "thinking": "", "signature": ""}
            blocks.append((thinking, "thinking_delta", "thinking", script.reasoning))
        if script.text:
            blocks.append(({"type": "text", "text": ""}, "text_delta", "text", script.text))
        for name, arguments in script.tool_calls:
            call = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:24]}", "name": name, "input": {}}
            blocks.append((call, "input_json_delta", "partial_json", arguments))
        for index, (block, kind, key, content) in enumerate(blocks):
            yield event("content_block_start", index=index, content_block=block), False
            for piece in script.pieces(content):
                yield event("content_block_delta", index=index, delta={"type": kind, key: piece}), True
            if block["type"] == "thinking":
                signed = {"type": "signature_delta", "signature": _signature(body, body["messages"])}
                yield event("content_block_delta", index=index, delta=signed), False
            yield event("content_block_stop", index=index), False
        reason = "max_tokens" if script.out_of_tokens else "tool_use" if script.tool_calls else "end_turn"
        yield event("message_delta", delta={"stop_reason": reason, "stop_sequence": None}, **last), False
        yield event("message_stop"), False
