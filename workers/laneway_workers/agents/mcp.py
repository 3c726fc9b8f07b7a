"""The connection to one MCP server, through the official SDK. Imported only where an agent uses one."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from laneway.codec import encode
from laneway.config.agents import McpServer
from laneway.envelope import digest
from laneway.log import describe, get_logger
from laneway.tools import Tool, ToolContext, ToolError

CONNECT_TIMEOUT_S = 60  # `npx` and `uvx` may first have to download the server
PATIENCE_S = 10  # how long after start-up turns wait for a server's tools
CHECK_INTERVAL_S = 60
FIRST_DELAY_S, LONGEST_DELAY_S = 0.5, 30
IDEMPOTENCY_KEY = "laneway/idempotencyKey"

log = get_logger()


def _tool_name(server: str, tool: str) -> str:
    """MCP allows longer names, and more characters, than the model APIs do."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}__{tool}")
    return name if len(name) <= 64 else f"{name[:55]}_{digest(server, tool)[:8]}"


class McpConnection:
    """One task owns the client, as the SDK demands, and connects again whenever the server goes away."""

    def __init__(self, name: str, settings: McpServer, folder: Path) -> None:
        self._name, self._settings, self._folder = name, settings, folder
        self._client: Client | None = None
        self._tools: list[Tool] = []
        self._tried = asyncio.Event()
        self._suspect = asyncio.Event()

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._keep_connected(), name=f"mcp {self._name}")
        self._patience = asyncio.get_running_loop().call_later(PATIENCE_S, self._tried.set)

    async def __aexit__(self, *_: object) -> None:
        self._patience.cancel()
        self._task.cancel()
        await asyncio.wait([self._task])

    async def tools(self) -> list[Tool]:
        """Those last listed. They stay on offer while the server is away, so that the model can say so."""
        await self._tried.wait()
        return self._tools

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        settings = self._settings
        async with AsyncExitStack() as stack:
            if settings.url:
                timeout = httpx2.Timeout(CONNECT_TIMEOUT_S, read=None)  # each call has the agent's own limit
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=settings.headers, timeout=timeout))
                client = Client(streamable_http_client(settings.url, http_client=http))
            else:
                client = Client(
                    StdioServerParameters(
                        command=settings.command, args=list(settings.args), env=settings.env, cwd=self._folder
                    )
                )
            yield await stack.enter_async_context(client)

    async def _keep_connected(self) -> None:
        delay_s = FIRST_DELAY_S
        while True:
            try:
                async with asyncio.timeout(CONNECT_TIMEOUT_S) as limit, self._connect() as client:
                    limit.reschedule(None)
                    while True:  # listing the tools also shows that the server is still there
                        self._suspect.clear()
                        async with asyncio.timeout(CONNECT_TIMEOUT_S):
                            self._tools = await self._list(client)
                        self._client, delay_s = client, FIRST_DELAY_S
                        self._tried.set()
                        with suppress(TimeoutError):
                            await asyncio.wait_for(self._suspect.wait(), CHECK_INTERVAL_S)
            except Exception as error:
                cause: BaseException = error
                while isinstance(cause, BaseExceptionGroup):
                    cause = cause.exceptions[0]
                log.warning("an MCP server is away", server=self._name, error=describe(cause))
            finally:
                self._client = None
                self._tried.set()
            if self._task.cancelling():  # an error on the way out took the cancellation's place
                return
            await asyncio.sleep(delay_s)
            delay_s = min(delay_s * 2, LONGEST_DELAY_S)

    async def _list(self, client: Client) -> list[Tool]:
        listed: list[types.Tool] = []
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor, cache_mode="bypass")
            listed += page.tools
            if not (cursor := page.next_cursor):
                break
        return [
            Tool(
                _tool_name(self._name, tool.name),
                tool.description or "",
                {"properties": {}} | tool.input_schema,
                partial(self._call, tool.name),
            )
            for tool in listed
        ]

    async def _call(self, tool: str, arguments: dict[str, Any], context: ToolContext) -> str:
        if self._client is None:
            raise ToolError("The tool's server is not reachable at the moment.")
        meta = cast(types.RequestParamsMeta, {IDEMPOTENCY_KEY: context.idempotency_key})
        try:
            result = await self._client.call_tool(tool, arguments, meta=meta)
        except BaseException as error:
            self._suspect.set()
            if isinstance(error, MCPError):
                raise ToolError(f"The tool's server failed: {error}") from None
            raise
        text = "\n".join(_text(block) for block in result.content)
        if not text and result.structured_content is not None:
            text = encode(result.structured_content).decode()
        if result.is_error:
            raise ToolError(text)
        return text


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"[Resource {block.name}: {block.uri}]"
    return f"[Content of the type {block.type}, which cannot be shown]"
