"""Agents that the guarantees' tests run in real workers."""

import asyncio
import contextlib
import os
import re
import time
from decimal import Decimal
from pathlib import Path

from laneway.agent import File, ToolStep
from laneway.transcript import Message, ToolCall, Usage


def note(name, line):
    with Path(name).open("a") as file:
        file.write(f"{line}\n")


async def steered(turn):
    """The first try takes a steering message and hangs. `careful` stores a step before that."""
    if not Path("steered").exists():
        if turn.command_body == "careful":
            await turn.checkpoint(Message("assistant", "step"))
        note("tries", turn.id)
        while not await turn.steering():
            await asyncio.sleep(0.02)
        Path("steered").touch()
        await asyncio.Event().wait()
    given = (turn.command_body.split(), [m.text for m in turn.resumed], [m.text for m in await turn.steering()])
    yield " / ".join(" ".join(each) or "none" for each in given)


async def moody(turn):
    """Does what the first word says."""
    word = turn.command_body.split()[0]
    note("tries", f"{word} {turn.id} {os.getpid()}")
    match word:
        case "nothing":
            return
        case "raise":
            raise RuntimeError("the password is hunter2")
        case "hang":
            await asyncio.Event().wait()
        case "stubborn":
            while True:
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.sleep(3600)
        case "cancel":
            raise asyncio.CancelledError
        case "exit":
            raise SystemExit(3)
        case "number":
            yield 7
        case "badstate":
            turn.state["handle"] = object()
        case "badtext":
            raise FileNotFoundError(os.fsdecode(b"caf\xe9"))
        case "badcall":
            await turn.checkpoint(Message("assistant", "", tool_calls=(ToolCall("1", "add", {"not": "text"}),)))
        case "badcost":
            yield Usage(cost=Decimal("0.01"))
        case "badfile":
            yield File("a.txt", b"a", mime=("text/plain", None))
        case "badstep":
            yield ToolStep("add", phase=object())
        case "spoil":
            await turn.checkpoint(Message("assistant", "", replay=(replay := {"kept": 1})))
            replay["kept"] = object()
        case "block":
            time.sleep(2)
        case "spin":
            re.match(r"(a+)+b", "a" * 100)
        case "boom":
            os._exit(9)
        case "wait":
            while not Path("go").exists():
                await asyncio.sleep(0.02)
    yield f"got {turn.command_body}"
