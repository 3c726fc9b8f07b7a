"""How commands reach a running gateway. Import it inside a command, not at the top of its module."""

import asyncio
from pathlib import Path

import msgspec

from laneway.client import Client
from laneway.protocol.base import Method, P, R
from laneway_cli.options import find_gateway


def open_client(config: Path | None) -> Client:
    """For several calls: `async with open_client(config) as client`."""
    return Client(*find_gateway(config))


def call(config: Path | None, method: Method[P, R], params: P) -> R:
    async def once() -> R:
        async with open_client(config) as client:
            return await client.call(method, params)

    return asyncio.run(once())


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())
