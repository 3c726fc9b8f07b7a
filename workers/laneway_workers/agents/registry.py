"""Makes each configured agent, and starts and stops what they need."""

import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack

from laneway.agent import Agent, Event, Turn
from laneway.config.settings import Settings
from laneway.errors import ConfigError, LanewayError
from laneway.handlers import Handler, start_handlers
from laneway.http import Http
from laneway.log import describe
from laneway.plugins import resolve
from laneway.quota import Quota
from laneway_workers.agents.builtin import ModelAgent
from laneway_workers.agents.calls import ModelClient
from laneway_workers.agents.toolbox import ToolSources
from laneway_workers.agents.window import with_attachments


async def echo(turn: Turn) -> AsyncIterator[Event]:
    yield with_attachments(turn.command_body, turn.attachments)


def _load_handler(name: str, key: str) -> Handler:
    try:
        function = resolve(name, key)
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{key}: importing {name!r} raised {describe(error)}") from error
    if not callable(function):
        raise ConfigError(f"{key}: {name!r} is not a function. Name one as module:function.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)  # a decorator may pass further arguments
    except TypeError:
        raise ConfigError(f"{key}: {name!r} must take one argument, the turn.") from None
    except ValueError:
        pass  # it does not tell its signature
    return Handler(function, sys.modules.get(name.partition(":")[0]))


class Agents:
    def __init__(self, settings: Settings, http: Http, on_quota: Callable[[Quota], None]) -> None:
        """Raises `ConfigError` for a handler or a tool that cannot be loaded."""
        catalog, client = settings.catalog, ModelClient(http, on_quota)
        self._tools = ToolSources(settings)
        self._started = AsyncExitStack()
        self._agents: dict[str, Agent] = {}
        for index, entry in enumerate(settings.config.agents.entries):
            key = f"agents.list[{index}]"
            if entry.handler:
                self._agents[entry.id] = _load_handler(entry.handler, f"{key}.handler")
            elif entry.model:
                self._agents[entry.id] = ModelAgent(entry, catalog, client, self._tools.toolbox(entry.tools, key))
            else:
                self._agents[entry.id] = echo

    async def start(self) -> None:
        """Raises `LanewayError` if a start-up hook fails. MCP servers connect in the background."""
        async with AsyncExitStack() as stack:
            await start_handlers([agent for agent in self._agents.values() if isinstance(agent, Handler)], stack)
            for server in self._tools.servers.values():
                await stack.enter_async_context(server)
            self._started = stack.pop_all()

    async def stop(self) -> None:
        await self._started.aclose()

    def get(self, agent_id: str) -> Agent:
        if agent_id not in self._agents:
            raise LanewayError(f"There is no agent {agent_id!r} in agents.list. It has: {', '.join(self._agents)}.")
        return self._agents[agent_id]
