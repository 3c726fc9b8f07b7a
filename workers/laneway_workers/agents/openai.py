"""OpenAI's chat completions, as OpenAI and the many compatible servers speak them."""

from itertools import groupby
from typing import Any, cast

import msgspec
from msgspec import Struct

from laneway.agent import Event
from laneway.codec import decode, encode
from laneway.models import ResolvedModel
from laneway.transcript import Message, ToolCall, Usage
from laneway_workers.agents.wire import Prompt, Reader, joined, parse_arguments, replay_for


def _tool_calling(model: ResolvedModel, message: Message) -> dict[str, Any]:
    replay = replay_for(model, message)
    extras = replay.get("calls") or [{}] * len(message.tool_calls)
    calls = []
    for call, extra in zip(message.tool_calls, extras, strict=True):
        # Servers that parse the arguments for their template would refuse every later prompt over one bad call.
        function = {"name": call.name, "arguments": call.arguments if parse_arguments(call.arguments) else "{}"}
        calls.append({"id": call.id, "type": "function", "function": function, **extra})
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls, **replay.get("message", {})}


def request(model: ResolvedModel, prompt: Prompt) -> dict[str, Any]:
    messages: list[dict[str, Any]] = []
    for message in prompt.messages:
        if message.tool_calls:
            messages.append(_tool_calling(model, message))
        elif message.role == "tool":
            messages.append({"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text})
        else:
            messages.append({"role": message.role, "content": message.body or message.text})
    if prompt.images:
        current = messages[prompt.current]
        current["content"] = [
            {"type": "text", "text": current["content"]},
            *({"type": "image_url", "image_url": {"url": f"data:{i.mime};base64,{i.base64}"}} for i in prompt.images),
        ]
    if prompt.system:
        messages.insert(0, {"role": "system", "content": prompt.system})
    body: dict[str, Any] = {
        "model": model.model.id,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
        "user": prompt.session_id,
    }
    if model.model.max_tokens:
        body[model.max_tokens_field] = model.model.max_tokens
    if prompt.thinking and prompt.thinking != "adaptive":
        body["reasoning_effort"] = "none" if prompt.thinking == "off" else prompt.thinking
    if prompt.tools:
        body["tools"] = [
            {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.schema}}
            for t in prompt.tools
        ]
        if prompt.must_answer:
            body["tool_choice"] = "none"
    return body


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None
    """Some local servers parse them."""


class _CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Part(Struct):
    """Mistral's reasoning models give their content in parts."""

    text: str = ""
    thinking: "list[_Part] | str" = ""

    @property
    def thought(self) -> str:
        return self.thinking if isinstance(self.thinking, str) else "".join(part.text for part in self.thinking)


class _Delta(Struct, gc=False):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None
    message: _Delta | None = None
    """From a server that does not stream."""


class _CacheCounts(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Counts(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _CacheCounts | None = None
    prompt_cache_hit_tokens: int | None = None
    cost: Any = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Counts | None = None
    error: Any = None


class _Call(Struct):
    index: int | None
    id: str
    arguments: list[str]
    name: str = ""
    extra_content: Any = None


_CHUNK = msgspec.json.Decoder(_Chunk)


def _sort_parts(parts: list[_Part], text: list[str], reasoning: list[str]) -> None:
    text += [part.text for part in parts if part.text]
    reasoning += filter(None, (part.thought for part in parts))


def _whole_details(pieces: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A thought is streamed in pieces, the last with a signature that holds only for the whole text."""
    whole = []
    for (kind, _), group in groupby(pieces, lambda piece: (piece.get("type"), piece.get("index"))):
        if kind not in ("reasoning.text", "reasoning.summary"):
            whole += list(group)
            continue
        key, block, texts = kind.removeprefix("reasoning."), dict[str, Any](), list[str]()
        for piece in group:
            if block.get("signature") and piece.get(key):  # the next thought, under the same index
                whole.append(block | {key: "".join(texts)})
                block, texts = {}, []
            block |= {name: value for name, value in piece.items() if value or name not in block}
            texts.append(piece.get(key) or "")
        whole.append(block | {key: "".join(texts)})
    return whole


class OpenAiReader(Reader):
    __slots__ = ("_calls", "_counts", "_details", "_reasoning_content")

    def __init__(self, model: ResolvedModel, *, keep: bool) -> None:
        super().__init__(model, keep=keep)
        self._counts = _Counts()
        self._calls: list[_Call] = []
        self._reasoning_content: list[str] = []
        self._details: list[dict[str, Any]] = []

    def feed(self, events: list[bytes]) -> list[Event]:
        text: list[str] = []
        reasoning: list[str] = []
        for data in events:
            try:
                chunk = _CHUNK.decode(data)
            except (msgspec.DecodeError, UnicodeDecodeError):
                if data.startswith(b"[DONE]"):
                    self.finished = self.ended = True
                    break
                if not data.strip():
                    continue
                chunk = decode(_CHUNK, data, keep_surrogates=True)
            if chunk.usage:
                self._counts = chunk.usage  # some servers send running totals, so the last one counts
            if chunk.error:
                self.error = chunk.error
                break
            if not chunk.choices:
                continue
            choice = chunk.choices[0]
            if delta := choice.delta or choice.message:
                if piece := delta.content or delta.refusal:
                    if type(piece) is str:
                        text.append(piece)
                    else:
                        _sort_parts(cast(list[_Part], piece), text, reasoning)
                if piece := delta.reasoning_content or delta.reasoning:
                    reasoning.append(piece)
                if self._keep:
                    self._remember(delta)
            if reason := choice.finish_reason:
                if reason == "error":
                    self.error = reason
                    break
                self.finished, self.truncated = True, reason == "length"
        return joined(reasoning, text)

    def _remember(self, delta: _Delta) -> None:
        if delta.reasoning_content is not None:
            self._reasoning_content.append(delta.reasoning_content)
        self._details += delta.reasoning_details or ()
        for part in delta.tool_calls or ():
            call = next((call for call in reversed(self._calls) if part.index in (None, call.index)), None)
            # Gemini leaves out the index or repeats it, so a new id also opens a new call.
            if call is None or (part.id and call.id and part.id != call.id and part.function and part.function.name):
                self._calls.append(call := _Call(part.index, "", []))
            call.id = call.id or part.id or ""
            call.extra_content = part.extra_content or call.extra_content
            if part.function:
                call.name = part.function.name or call.name
                arguments = part.function.arguments or ""
                call.arguments.append(arguments if isinstance(arguments, str) else encode(arguments).decode())

    def usage(self) -> Usage:
        counts = self._counts
        cache = counts.prompt_tokens_details or _CacheCounts()
        read = counts.prompt_cache_hit_tokens if cache.cached_tokens is None else cache.cached_tokens
        fresh = counts.prompt_tokens
        if fresh is not None:
            fresh = max(0, fresh - (read or 0) - (cache.cache_write_tokens or 0))
        return Usage(
            provider=self._model.provider.name,
            model=self._model.model.id,
            input=fresh,
            output=counts.completion_tokens,
            cache_read=read,
            cache_write=cache.cache_write_tokens,
            cost=float(counts.cost) if isinstance(counts.cost, int | float) else None,
        )

    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(call.id, call.name, "".join(call.arguments)) for call in self._calls]

    def replay(self) -> dict[str, Any]:
        message: dict[str, Any] = {}
        if self._reasoning_content:  # DeepSeek refuses tool calls that come back without it
            message["reasoning_content"] = "".join(self._reasoning_content)
        if self._details:  # OpenRouter's signed reasoning
            message["reasoning_details"] = _whole_details(self._details)
        calls = [{"extra_content": call.extra_content} if call.extra_content else {} for call in self._calls]
        return {"message": message, "calls": calls} if message or any(calls) else {}
