"""How commands reach a running gateway. Import it inside a command, not at the top of its module."""

import asyncio
import sys
from pathlib import Path

import msgspec

from laneway.client import Client
from laneway.codec import mend
from laneway.protocol.base import Method, P, R
from laneway.protocol.runs import AgentResult
from laneway.terminal import escape_json, printable
from laneway_cli.options import find_gateway


def open_client(config: Path | None) -> Client:
    """For several calls: `async with open_client(config) as client`."""
    return Client(*find_gateway(config))


def call(config: Path | None, method: Method[P, R], params: P) -> R:
    async def once() -> R:
        async with open_client(config) as client:
            return await client.call(method, params)

    return asyncio.run(once())


def read_text(option: str) -> str:
    return mend(sys.stdin.read() if option == "-" else option)


def why_failed(result: AgentResult) -> str:
    if result.status == "paused":
        return "The session is paused. The message was recorded, and started no run."
    detail = result.error or (result.result.text if result.result and result.status != "aborted" else "")
    where = "\n`laneway trace` and the worker's log give the cause." if result.status == "error" else ""
    return printable(f"The run ended as {result.status}. {detail}".rstrip()) + where


def print_json(value: object) -> None:
    print(escape_json(msgspec.json.format(msgspec.json.encode(value))).decode())


def report(result: object, as_json: bool, words: str) -> None:
    if as_json:
        print_json(result)
    else:
        print(words)
