"""The agent and the plugin of the fleets in these tests."""

import asyncio
from pathlib import Path

from laneway.agent import Reasoning, ToolStep
from laneway.protocol import Empty, Method, ProtocolError, Shape
from laneway.transcript import Usage


async def agent(turn):
    word, _, rest = turn.command_body.partition(" ")
    if word == "fail":
        raise RuntimeError("an internal detail")
    if word == "pause":
        turn.pause()
    if word == "hold":  # until a file of this name exists
        yield "Holding."
        while not Path(rest).exists():
            await asyncio.sleep(0.02)
        yield " Done."
    elif word == "steps":
        yield Reasoning("Hmm.")
        yield ToolStep("clock", "c1")
        yield ToolStep("clock", "c1", "end")
        yield Usage("acme", "small", input=7, output=2)
        yield "Noon."
    elif turn.attachments:
        [file] = turn.attachments
        yield f"{file.kind} {file.name} {(await turn.read(file)).decode()}"
    else:
        yield f"You said: {turn.command_body}"


class Who(Shape):
    caller_name: str


async def whoami(call, _params):
    return Who(call.caller)


async def broken(_call, _params):
    return Who(7)


async def refusing(_call, _params):
    raise ProtocolError("Not today.", "UNAVAILABLE", retry_after_ms=1500)


def plugin(plugins):
    plugins.register_method(Method("test.whoami", Empty, Who, "send", "The token's name."), whoami)
    plugins.register_method(Method("test.broken", Empty, Who, "read", "Breaks its own contract."), broken)
    plugins.register_method(Method("test.refusing", Empty, Who, "read", "Refuses."), refusing)
