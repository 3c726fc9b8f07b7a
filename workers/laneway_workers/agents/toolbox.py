"""The tools that an agent may use, and the running of one call."""

import asyncio
import traceback
from collections.abc import Iterable
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from laneway.clock import now_ms
from laneway.codec import encode, mend
from laneway.config.agents import ToolPolicy
from laneway.config.settings import Settings
from laneway.errors import ConfigError, LanewayError, LeaseLost, StoreUnavailable
from laneway.log import get_logger, redact
from laneway.tools import Tool, ToolContext, ToolError, function_tool
from laneway.transcript import Message, ToolCall
from laneway_workers.agents.window import clip
from laneway_workers.agents.wire import parse_arguments

if TYPE_CHECKING:
    from laneway_workers.agents.mcp import McpConnection

MAX_RESULT_BYTES = 100_000

log = get_logger()


async def sessions_spawn(
    context: ToolContext,
    task: Annotated[str, Meta(min_length=1, description="Everything it needs to know: it cannot see this chat.")],
    label: Annotated[str, Meta(max_length=100, description="A short name for the task.")] = "",
) -> str:
    """Starts a sub-agent on a task in the background. Its result comes later as a message, so do not wait for it."""
    return f"Started as {await context.turn.spawn(task, label=label)}."


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class Toolbox:
    def __init__(self, policy: ToolPolicy, functions: Iterable[Tool], servers: list["McpConnection"]) -> None:
        self._policy, self._servers = policy, servers
        self._functions = self._allowed(functions)

    def _allowed(self, tools: Iterable[Tool]) -> list[Tool]:
        policy = self._policy
        return [tool for tool in tools if _matches(tool.name, policy.allow) and not _matches(tool.name, policy.deny)]

    async def available(self) -> list[Tool]:
        served = [tool for server in self._servers for tool in self._allowed(await server.tools())]
        return list({tool.name: tool for tool in (*self._functions, *served)}.values())

    async def run(self, call: ToolCall, context: ToolContext) -> Message:
        """A failure is a result too, for the model to act on."""
        limit, is_error = asyncio.timeout(self._policy.timeout_seconds), True
        try:
            async with limit:
                result = await self._call(call, context)
            text = result if isinstance(result, str) else "" if result is None else encode(result).decode()
            is_error = False
        except (LeaseLost, StoreUnavailable):  # from the turn's methods: the worker's concern, and not a result
            raise
        except LanewayError as error:
            text = str(error)
        except Exception as error:
            # The error's own text may hold a secret or the arguments, so neither the model nor the log gets it.
            kind, frame = type(error).__name__, traceback.extract_tb(error.__traceback__)[-1]
            text = f"The tool failed with {kind}."
            if limit.expired():
                text = f"The tool gave no result in {self._policy.timeout_seconds:g} s. Its outcome is unknown."
            where = f"{frame.filename}:{frame.lineno}"
            log.warning("a tool failed", turn=context.turn.id, tool=call.name, error=kind, where=where)
        text = clip(redact(mend(text)), MAX_RESULT_BYTES) if text.strip() else "[No output]"
        return Message("tool", text, now_ms(), tool_call_id=call.id, is_error=is_error)

    async def _call(self, call: ToolCall, context: ToolContext) -> object:
        tools = {tool.name: tool for tool in await self.available()}
        if call.name not in tools:
            raise ToolError(f"There is no such tool. Choose from: {', '.join(tools)}.")
        arguments = parse_arguments(call.arguments)
        if arguments is None:
            raise ToolError("The arguments are not a JSON object.")
        return await tools[call.name].call(arguments, context)


class ToolSources:
    """The registered functions, and those MCP servers that some agent may use."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._functions = [
            tool if isinstance(tool, Tool) else function_tool(tool, name)
            for name, tool in {"sessions_spawn": sessions_spawn, **settings.plugins.tools}.items()
        ]
        self.servers: dict[str, McpConnection] = {}

    def toolbox(self, policy: ToolPolicy, key: str) -> Toolbox | None:
        """Raises `ConfigError` for an entry of `allow` that can match nothing."""
        configured, needed = self._settings.config.mcp.servers, []
        for pattern in policy.allow:
            servers = [name for name in configured if _can_reach(pattern, name)]
            if not servers and not any(fnmatchcase(tool.name, pattern) for tool in self._functions):
                choices = [*(tool.name for tool in self._functions), *(f"{name}__*" for name in configured)]
                raise ConfigError(
                    f"{key}.tools.allow: there is no tool {pattern!r}. Choose from: {', '.join(choices)}."
                )
            needed += servers
        if not policy.allow:
            return None
        return Toolbox(policy, self._functions, [self._server(name) for name in dict.fromkeys(needed)])

    def _server(self, name: str) -> "McpConnection":
        if name not in self.servers:
            if not find_spec("mcp"):
                raise ConfigError(f"mcp.servers.{name}: MCP needs its extra. Install laneway[mcp].")
            from laneway_workers.agents.mcp import McpConnection

            self.servers[name] = McpConnection(name, self._settings.config.mcp.servers[name], self._settings.folder)
        return self.servers[name]


def _can_reach(pattern: str, server: str) -> bool:
    """Whether the pattern may match tools of this server, whose names are unknown until it is connected."""
    head, separator, _ = pattern.partition("__")
    return pattern.startswith(f"{server}__") or (bool(separator or "*" in head) and fnmatchcase(server, head))
