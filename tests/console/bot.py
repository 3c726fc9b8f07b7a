"""The agent of these tests. It repeats what it hears, and obeys a few words."""

import asyncio
from pathlib import Path

from laneway.agent import ToolStep
from laneway.transcript import Message, ToolCall, Usage


async def agent(turn):
    word, _, rest = turn.command_body.partition(" ")
    if word == "fail":
        raise ValueError(rest)
    if word == "hold":  # until a file of this name exists
        yield "Holding."
        while not Path(rest).exists():
            await asyncio.sleep(0.02)
        yield " Done."
    elif word == "tool":
        call = ToolCall("call-1", "lookup", rest)
        yield ToolStep(call.name, call.id)
        await turn.checkpoint(Message("assistant", "", tool_calls=(call,)), Message("tool", rest, tool_call_id=call.id))
        yield "Looked it up."
    elif word == "spend":
        yield "Spent."
        yield Usage("acme", rest, input=1200, output=34)
    else:
        yield rest if word == "say" else f"re: {turn.command_body}"
