"""Agents that the guarantees' tests run in real workers."""

import asyncio
import contextlib
import os
import time
from pathlib import Path


def note(name, line):
    with Path(name).open("a") as file:
        file.write(f"{line}\n")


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
        case "block":
            time.sleep(2)
        case "boom":
            os._exit(9)
        case "wait":
            while not Path("go").exists():
                await asyncio.sleep(0.02)
    yield f"got {turn.command_body}"
