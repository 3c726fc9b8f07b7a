from contextlib import AsyncExitStack

import pytest

from laneway.config.load import settings_from
from laneway.http import Http
from laneway.models import KNOWN_PROVIDERS
from laneway.testing import AgentChat
from laneway_workers.agents import Agents, calls


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for known in KNOWN_PROVIDERS.values():
        monkeypatch.delenv(known.key_variable, raising=False)
        if known.url_variable:
            monkeypatch.delenv(known.url_variable, raising=False)
    monkeypatch.setattr(calls, "FIRST_DELAY_S", 0.001)


@pytest.fixture
async def http():
    client = Http()
    yield client
    await client.close()


@pytest.fixture(params=["openai", "anthropic"])
def api(request):
    return request.param


@pytest.fixture
def quotas():
    return []


@pytest.fixture
async def chat_with(model, http, quotas):
    """Makes a chat with the built-in agent on the simulated model. Keywords are those of `agents.defaults`."""
    async with AsyncExitStack() as stack:

        async def make(api="openai", *, functions=(), provider=None, mcp=None, **defaults):
            config = model.config(api) | {"mcp": {"servers": mcp or {}}}
            config["models"]["providers"]["sim"] |= provider or {}
            allow = [function.__name__ for function in functions]
            config["agents"]["defaults"] |= defaults | {"tools": {"allow": allow} | defaults.get("tools", {})}
            settings = settings_from(config)
            for function in functions:
                settings.plugins.register_tool(function)
            agents = Agents(settings, http, quotas.append)
            await agents.start()
            stack.push_async_callback(agents.stop)
            return AgentChat(agents.get("main"))

        yield make
