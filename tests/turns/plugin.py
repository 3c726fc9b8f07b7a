"""Tools and handlers that the turn tests run in real workers."""

import asyncio
from pathlib import Path

import laneway
from laneway.tools import ToolContext


def _note(line):
    with Path("calls").open("a") as file:
        file.write(f"{line}\n")


async def charge(context: ToolContext) -> str:
    _note(f"charge {context.idempotency_key}")
    context.turn.state["charged"] = True
    return "charged"


async def ship(context: ToolContext) -> str:
    _note(f"ship {context.idempotency_key}")
    while not Path("go").exists():
        await asyncio.sleep(0.02)
    context.send(laneway.File("label.txt", context.turn.sender.id.encode()))
    return f"shipped, charged={context.turn.state.get('charged')}"


def register(plugins):
    plugins.register_tool(charge)
    plugins.register_tool(ship)


async def clerk(turn):
    word, _, rest = turn.command_body.partition(" ")
    if turn.kind == "announce":
        yield f"heard: {turn.command_body.splitlines()[-1]}"
    elif word == "delegate":
        for task in rest.split(","):
            try:
                await turn.spawn(task, label="helper")
            except laneway.LanewayError as error:
                yield f"{error} "
        yield "started"
    elif word == "forever":
        _note("forever")
        try:
            await asyncio.Event().wait()
        finally:
            _note("cancelled")
    elif word == "human":
        turn.pause()
        yield "a human will answer"
    elif word == "spend":
        yield laneway.Usage("acme", "m1", input=int(rest), output=0, cost=0.25)
        yield "spent"
    else:
        turn.state["count"] = turn.state.get("count", 0) + 1
        yield f"{word} {turn.state['count']} {turn.session_id}"
