"""The built-in agent: ask a model, run the tools that it calls, and ask again."""

from collections.abc import AsyncIterator, Callable, Sequence

from msgspec.structs import replace

from laneway.agent import Event, TextEnd, ToolStep, Turn
from laneway.clock import now_ms
from laneway.codec import encode, mend, mend_json
from laneway.config.agents import AgentEntry
from laneway.envelope import digest
from laneway.errors import LanewayError
from laneway.log import get_logger
from laneway.models import Catalog, ResolvedModel, model_refs
from laneway.tools import Tool, ToolContext
from laneway.transcript import Message, ToolCall, Usage
from laneway_workers.agents.calls import Call, ModelClient
from laneway_workers.agents.failures import ModelError, Remedy
from laneway_workers.agents.images import IMAGE_TOKENS, fetch_images
from laneway_workers.agents.toolbox import Toolbox
from laneway_workers.agents.window import BYTES_PER_TOKEN, byte_size, size, window, with_attachments
from laneway_workers.agents.wire import Image, Prompt, Reader

_ANSWER_TOKENS = 16_384  # kept free in the model's window where `maxTokens` is not set
_MAX_HALVINGS = 5
_CONTINUE = Message(
    "user",
    "[Your answer was cut off. The person already has all of it up to here. "
    "Go on from exactly that point, without repeating anything or mentioning the break.]",
)

log = get_logger()


class ModelAgent:
    def __init__(self, entry: AgentEntry, catalog: Catalog, client: ModelClient, toolbox: Toolbox | None) -> None:
        self._entry, self._catalog, self._client, self._toolbox = entry, catalog, client, toolbox
        self._models = [catalog.resolve(ref) for ref in dict.fromkeys(model_refs(entry))]

    async def __call__(self, turn: Turn) -> AsyncIterator[Event]:
        toolbox, max_steps = self._toolbox, self._entry.tools.max_steps
        models = self._models_for(turn)
        sees = turn.attachments and any("image" in model.model.input for model in models)
        images = await fetch_images(turn) if sees else ()
        tools = await toolbox.available() if toolbox else ()
        steps = _continued(turn.resumed) if turn.resumed else []
        failures = []
        spent: list[Usage] = []  # since the last checkpoint

        def count(usage: Usage) -> None:
            turn.count(usage)
            spent.append(usage)

        while True:
            step = sum(1 for message in steps if message.tool_calls)
            if toolbox and step:
                for index, tool_call in _unanswered(steps):
                    yield ToolStep(tool_call.name, tool_call.id)
                    context = ToolContext(turn, digest(turn.id, str(step), str(index)))
                    result = await toolbox.run(tool_call, context)
                    for file in () if result.is_error else context.files:
                        yield file
                    await turn.checkpoint(result)
                    steps.append(result)
                    yield ToolStep(tool_call.name, tool_call.id, "error" if result.is_error else "end")
                steps += await turn.steering()

            model, call, has_spoken, is_last = models[0], None, False, step + 1 >= max_steps
            said: list[str] = []
            try:
                call, events = await self._open(model, turn, steps, images, tools, count, must_answer=is_last)
                while events:
                    for event in events:
                        if isinstance(event, str):
                            has_spoken = True
                            if tools:
                                said.append(event)
                        yield event
                    events = await call.read()
            except ModelError as error:
                failures.append(f"{model.ref}: {error}")
                models = models[1:]
                if has_spoken or not models:
                    raise LanewayError("; ".join(failures)) from None
                log.warning("a model failed, so its fallback is asked", turn=turn.id, error=failures[-1])
                continue
            finally:
                if call:
                    await call.close()

            if not tools or not (tool_calls := call.reader.tool_calls()):
                return
            if call.reader.truncated:
                raise LanewayError(f"{model.ref} ran out of tokens while calling a tool. Raise its maxTokens.")
            if is_last:
                raise LanewayError(f"{model.ref} still calls tools after {max_steps} steps (tools.maxSteps).")
            yield TextEnd()
            steps.append(_calling(model, call.reader, "".join(said), _with_ids(tool_calls, turn, step), spent))
            spent.clear()
            await turn.checkpoint(steps[-1])

    def _models_for(self, turn: Turn) -> list[ResolvedModel]:
        chosen = turn.options.model
        if not chosen or chosen == self._models[0].ref:
            return self._models
        return [self._catalog.resolve(chosen), *(model for model in self._models[1:] if model.ref != chosen)]

    async def _open(
        self,
        model: ResolvedModel,
        turn: Turn,
        steps: list[Message],
        images: Sequence[Image],
        tools: Sequence[Tool],
        on_usage: Callable[[Usage], None],
        *,
        must_answer: bool,
    ) -> tuple[Call, list[Event]]:
        """Calls the model, and asks for less where it refuses the prompt's length, its images or the thinking level."""
        entry, spec = self._entry, model.model
        system = "\n\n".join(filter(None, (entry.system_prompt, turn.options.extra_system_prompt, turn.date_section)))
        images = images if "image" in spec.input else ()
        body = with_attachments(turn.body, turn.attachments) if turn.attachments else turn.body
        messages = [Message("user", body if body.strip() else "[An empty message]"), *steps]
        thinking = turn.options.thinking or entry.thinking_default
        if thinking == "off" and not spec.reasoning:
            thinking = None
        # Some models refuse any level, some cannot stop thinking, and some take tools only with thinking off.
        plainer = [level for level in (None, "off") if level != thinking]

        tokens = spec.context_window - min(spec.max_tokens or _ANSWER_TOKENS, spec.context_window // 2)
        tokens = min(tokens, entry.context_tokens or tokens) - IMAGE_TOKENS * len(images)
        room = tokens * BYTES_PER_TOKEN - byte_size(system)
        if tools:
            room -= len(encode([(tool.name, tool.description, tool.schema) for tool in tools]))
        is_cut, halvings = len(turn.history) >= entry.history_messages, 0
        while True:
            shown, current = window(turn.history, messages, room, is_cut=is_cut, with_tools=bool(tools))
            try:
                prompt = Prompt(system, shown, current, images, tools, must_answer, thinking, turn.session_id)
                return await self._client.open(model, prompt, on_usage)
            except ModelError as error:
                if error.remedy is Remedy.OTHER_THINKING and plainer:
                    thinking = plainer.pop(0)
                elif error.remedy is Remedy.NO_IMAGES:
                    images = ()
                elif error.remedy is Remedy.NO_REPLAY and any(message.replay for message in steps):
                    # Thinking is signed with all that came before it, which a window that moves has changed.
                    messages[1:] = steps[:] = [replace(message, replay=None) for message in steps]
                elif error.remedy is Remedy.SHORTEN and halvings < _MAX_HALVINGS:
                    room, halvings = sum(map(size, shown)) // 2, halvings + 1
                else:
                    raise
                log.info("a model refused, so it is asked for less", turn=turn.id, model=model.ref, error=str(error))


def _continued(resumed: list[Message]) -> list[Message]:
    """Follows text that was cut off with a request to go on, since newer models refuse a prefilled answer."""
    steps = []
    for message in resumed:
        steps.append(message)
        if message.role == "assistant" and not message.tool_calls and message.text.strip():
            steps.append(_CONTINUE)
    return steps


def _unanswered(steps: list[Message]) -> list[tuple[int, ToolCall]]:
    """The calls of the last step that have no result yet, each with its place in the step."""
    answered = set()
    for message in reversed(steps):
        if message.role != "tool":
            return [(index, call) for index, call in enumerate(message.tool_calls) if call.id not in answered]
        answered.add(message.tool_call_id)
    return []


def _with_ids(calls: list[ToolCall], turn: Turn, step: int) -> tuple[ToolCall, ...]:
    """Results are matched by id, which some local servers leave out or repeat."""
    by_id: dict[str, ToolCall] = {}
    for index, call in enumerate(calls):
        call_id = call.id if call.id and call.id not in by_id else f"call_{digest(turn.id, str(step), str(index))}"
        by_id[call_id] = ToolCall(call_id, mend(call.name), mend(call.arguments))
    return tuple(by_id.values())


def _calling(
    model: ResolvedModel, reader: Reader, text: str, calls: tuple[ToolCall, ...], usage: list[Usage]
) -> Message:
    replay = reader.replay()
    kept = {model.ref: mend_json(replay)} if replay else None
    return Message("assistant", mend(text), now_ms(), tool_calls=calls, replay=kept, usage=tuple(usage))
