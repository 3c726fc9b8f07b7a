"""A Pydantic AI agent. Install `pydantic-ai-slim[openai]`, then run `laneway up pydantic_ai_agent:agent`."""

import os
from collections.abc import AsyncIterator

from pydantic_ai import Agent, AgentRunResultEvent, RunContext
from pydantic_ai.messages import (
    FunctionToolCallEvent,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)

import laneway

KEPT_TURNS = 20

assistant = Agent(
    os.environ.get("MODEL", "openai:gpt-6.1-terra"),
    deps_type=laneway.Turn,
    instructions="You are a concise assistant in a chat.",
    defer_model_check=True,
)


@assistant.tool
def sender_name(context: RunContext[laneway.Turn]) -> str:
    """The name of the person who is writing."""
    return context.deps.sender.name


async def agent(turn: laneway.Turn) -> AsyncIterator[laneway.Event]:
    # Pydantic AI's own messages go in the state, a list for each turn, so that its tool calls are remembered too.
    earlier = turn.state.get("turns", [])
    history = ModelMessagesTypeAdapter.validate_python([message for messages in earlier for message in messages])
    async with assistant.run_stream_events(turn.body, message_history=history, deps=turn) as events:
        async for event in events:
            match event:
                case (
                    PartStartEvent(part=TextPart(content=text))
                    | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                ):
                    yield text
                case FunctionToolCallEvent(part=call):
                    yield laneway.TextEnd()
                    yield laneway.ToolStep(call.tool_name, call.tool_call_id)
                case AgentRunResultEvent(result=result):
                    new = ModelMessagesTypeAdapter.dump_python(result.new_messages(), mode="json")
                    turn.state["turns"] = [*earlier, new][-KEPT_TURNS:]
                    usage = result.usage
                    yield laneway.Usage(
                        provider=result.response.provider_name or "",
                        model=result.response.model_name or "",
                        input=usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
                        output=usage.output_tokens,
                        cache_read=usage.cache_read_tokens,
                        cache_write=usage.cache_write_tokens,
                    )
