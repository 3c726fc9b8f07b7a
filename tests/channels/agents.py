"""A handler and a tool that the fleets of these tests load."""

from laneway.agent import File
from laneway.testing.simulator import SharedFile


def look_up() -> str:
    return "Found."


def register(plugins):
    plugins.register_tool(look_up)


async def illustrate(turn):
    yield "Before."
    yield File("chart.png", SharedFile.data)
    yield "After."
    for attachment in turn.attachments:
        yield f" You sent {len(await turn.read(attachment))} bytes."
