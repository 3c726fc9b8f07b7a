"""The agent of these tests. It repeats what it hears, and obeys a few words."""

import asyncio
import os
import time
from pathlib import Path

from laneway.transcript import Message, ToolCall, Usage


async def agent(turn):
    text = turn.command_body
    turn.state.setdefault("heard", {}).setdefault(turn.sender.id, []).append(text)
    if text.startswith("charge") and not turn.resumed:
        call = ToolCall("call-1", "charge", "{}")
        result = Message("tool", f"receipt {time.time_ns()}", tool_call_id=call.id)
        await turn.checkpoint(Message("assistant", "", tool_calls=(call,)), result)
    if "hold" in text.split():
        Path("holding").touch()
        while Path("hold").exists():
            await asyncio.sleep(0.02)
    if text == "die" and Path("deadly").exists():
        os._exit(3)
    if text == "fail":
        raise ValueError("no such order")
    if text == "hush":
        yield "NO_REPLY"
    elif turn.resumed:
        yield f"resumed after {turn.resumed[-1].text}"
    elif text.endswith("recall"):
        yield f"history {[message.text for message in turn.history]}, state {turn.state['heard']}"
    elif text.endswith("overhear"):
        yield f"overheard {turn.body}"
    elif "delegate " in text and turn.kind == "message":
        await turn.spawn(text.partition("delegate ")[2], label="errand")
        yield "delegated"
    else:
        yield f"re: {text}"
        yield Usage("acme", "big/v1", input=10, output=5, cost=0.25)
