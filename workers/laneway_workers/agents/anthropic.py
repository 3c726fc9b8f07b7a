"""Anthropic's Messages API."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct

from laneway.agent import Event
from laneway.codec import decode
from laneway.models import ResolvedModel
from laneway.transcript import ToolCall, Usage
from laneway_workers.agents.wire import Prompt, Reader, joined, parse_arguments, replay_for

DEFAULT_MAX_TOKENS = 8192
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "adaptive": 8192, "high": 16_384, "xhigh": 24_000}
_ADAPTIVE = re.compile(r"claude-[a-z]+-(4[-.][6-9]|[5-9])")  # older models, and other makers', take a budget
_NOT_IN_IDS = re.compile(r"[^A-Za-z0-9_-]")
_CACHED = {"type": "ephemeral"}


def _thinking(model: ResolvedModel, level: str | None) -> dict[str, Any]:
    """`max_tokens`, which covers the thinking too, and what asks for this level."""
    budget = _BUDGETS.get(level or "", 0)
    max_tokens = model.model.max_tokens or DEFAULT_MAX_TOKENS + budget
    fields: dict[str, Any] = {"max_tokens": max_tokens}
    if level == "off":
        fields["thinking"] = {"type": "disabled"}
    elif level and _ADAPTIVE.search(model.model.id):
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        if level != "adaptive":
            fields["output_config"] = {"effort": "low" if level == "minimal" else level}
    elif level and (budget := min(budget, max_tokens * 3 // 4)) >= _BUDGETS["minimal"]:
        fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
    return fields


def request(model: ResolvedModel, prompt: Prompt) -> dict[str, Any]:
    messages: list[dict[str, Any]] = []
    ids: dict[str, str] = {}  # another provider's ids may repeat, or hold characters that are refused here
    blocks: list[dict[str, Any]]
    for index, message in enumerate(prompt.messages):
        text = message.body or message.text
        if message.role == "tool":
            call_id = ids[message.tool_call_id]
            blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": message.is_error}]
        else:
            blocks = [{"type": "text", "text": text}] if text.strip() else []
        if index == prompt.current:
            blocks[:0] = [
                {"type": "image", "source": {"type": "base64", "media_type": image.mime, "data": image.base64}}
                for image in prompt.images
            ]
        for call in message.tool_calls:
            ids[call.id] = _NOT_IN_IDS.sub("_", f"{call.id}_{index}" if call.id in ids else call.id)
            blocks.append(
                {
                    "type": "tool_use",
                    "id": ids[call.id],
                    "name": call.name,
                    "input": parse_arguments(call.arguments) or {},
                }
            )
        # Thinking must come back untouched within a tool loop. That of earlier turns may be left out.
        if index > prompt.current and (content := replay_for(model, message).get("content")):
            blocks = list(content)
            ids |= {call.id: call.id for call in message.tool_calls}
        role = "assistant" if message.role == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    # The next call reads all of this from the cache, and other sessions read the tools and the system prompt.
    messages[-1]["content"][-1]["cache_control"] = _CACHED
    body = {"model": model.model.id, "messages": messages, "stream": True, **_thinking(model, prompt.thinking)}
    if prompt.system:
        body["system"] = [{"type": "text", "text": prompt.system, "cache_control": _CACHED}]
    if prompt.tools:
        body["tools"] = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in prompt.tools]
        if prompt.must_answer:
            body["tool_choice"] = {"type": "none"}
    return body


class _Counts(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Start(Struct):
    usage: _Counts | None = None


class _Delta(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Event(Struct, gc=False):
    type: str = ""
    index: int = 0
    delta: _Delta | None = None
    content_block: dict[str, Any] | None = None
    message: _Start | None = None
    usage: _Counts | None = None
    error: Any = None


_EVENT = msgspec.json.Decoder(_Event)


class AnthropicReader(Reader):
    __slots__ = ("_blocks", "_counts")

    def __init__(self, model: ResolvedModel, *, keep: bool) -> None:
        super().__init__(model, keep=keep)
        self._counts = _Counts()
        self._blocks: dict[int, tuple[dict[str, Any], list[str]]] = {}  # each as it opened, and its deltas

    def feed(self, events: list[bytes]) -> list[Event]:
        text: list[str] = []
        reasoning: list[str] = []
        for data in filter(None, events):
            event = decode(_EVENT, data, keep_surrogates=True)
            if delta := event.delta:
                if delta.text:
                    text.append(delta.text)
                elif delta.thinking:
                    reasoning.append(delta.thinking)
                elif delta.stop_reason:
                    self.finished = True
                    self.truncated = delta.stop_reason in ("max_tokens", "model_context_window_exceeded")
                if event.type == "content_block_delta" and event.index in self._blocks:
                    block, pieces = self._blocks[event.index]
                    pieces.append(delta.text or delta.thinking or delta.partial_json or "")
                    if delta.signature:
                        block["signature"] = delta.signature
            elif opened := event.content_block:
                if opened.get("text"):
                    text.append(opened["text"])
                if self._keep:
                    self._blocks[event.index] = opened, []
            elif event.type == "error":
                self.error = event.error or event.type
                break
            elif event.type == "message_stop":
                self.finished = self.ended = True
                break
            if counts := event.usage or (event.message and event.message.usage):
                for name in counts.__struct_fields__:  # running totals, each event with some of them
                    if (count := getattr(counts, name)) is not None:
                        setattr(self._counts, name, count)
        return joined(reasoning, text)

    def usage(self) -> Usage:
        return Usage(self._model.provider.name, self._model.model.id, *msgspec.structs.astuple(self._counts))

    def tool_calls(self) -> list[ToolCall]:
        return [
            ToolCall(block.get("id", ""), block.get("name", ""), "".join(pieces) or json.dumps(block.get("input", {})))
            for block, pieces in self._blocks.values()
            if block.get("type") == "tool_use"
        ]

    def replay(self) -> dict[str, Any]:
        if not any(block.get("type") in ("thinking", "redacted_thinking") for block, _ in self._blocks.values()):
            return {}
        content = []
        for block, pieces in self._blocks.values():
            kind, whole = block.get("type"), "".join(pieces)
            if kind in ("text", "thinking"):
                block = block | {kind: block.get(kind, "") + whole}
            elif whole:
                block = block | {"input": parse_arguments(whole) or {}}
            if kind != "text" or block["text"].strip():
                content.append(block)
        return {"content": content}
