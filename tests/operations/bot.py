"""The agent of these tests. It repeats what it hears, and obeys a few words."""

import asyncio
import os
from pathlib import Path

from laneway.transcript import Usage


async def agent(turn):
    text = turn.command_body
    turn.state.setdefault("heard", {}).setdefault(turn.sender.id, []).append(text)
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
