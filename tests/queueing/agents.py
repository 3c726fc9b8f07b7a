"""Handlers and a tool that the tests steer through files in the fleet's folder."""

import asyncio
from pathlib import Path

from laneway.prompt import default_format


async def _gate(name):
    Path(f"{name}.reached").touch()
    while not Path(f"{name}.open").exists():
        await asyncio.sleep(0.02)


async def wait(name: str) -> str:
    """Waits at a gate."""
    await _gate(name)
    return "done"


async def gated(turn):
    """`hold NAME` waits at a gate, then looks for steering. `late NAME` looks first."""
    verb, _, name = turn.command_body.partition(" ")
    steered = await turn.steering() if verb == "late" else []
    if verb in ("hold", "late"):
        await _gate(name)
    if verb == "hold":
        steered = await turn.steering()
    yield " + ".join([*turn.command_body.split("\n"), *(message.text for message in steered)])
    if turn.attachments:
        yield f" ({len(turn.attachments)} files)"


async def recall(turn):
    yield " | ".join([*(message.text for message in turn.history if message.role == "user"), turn.body])


def envelope(header, text, message):
    return f"{header.channel}: {text}" if message.source.account == "recall" else default_format(header, text, message)


def register(plugins):
    plugins.register_tool(wait)
    plugins.register_envelope_format(envelope)
