import asyncio
import json
import runpy
import socket
from pathlib import Path

import pyjson5
import pytest
import uvicorn

from laneway.config.load import settings_from
from laneway.testing import AgentChat
from laneway_workers.agents import Agents
from tests.agents.scripts import using

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


async def test_the_plain_handler():
    chat = AgentChat(example("plain_handler")["agent"])
    await chat.send("add milk")
    assert (await chat.send("add rye bread")).text == "Added **rye bread**. That makes 2."
    assert (await chat.send("export")).files[0].data == b"milk\nrye bread"


@pytest.mark.parametrize(
    ("name", "model_name", "call", "result"),
    [
        ("pydantic_ai_agent", "openai-chat:model", ("sender_name", {}), "Tester"),
        ("langgraph_agent", "model", ("count_letters", {"word": "walnut"}), "6"),
    ],
)
async def test_a_frameworks_agent_streams_calls_tools_and_remembers(model, monkeypatch, name, model_name, call, result):
    for variable in ("OPENAI_API_BASE", "LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("MODEL", model_name)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", model.key)
    model.script = using(call, text="Let me look it up.")
    chat = AgentChat(example(name)["agent"])
    reply = await chat.send("my first question")
    assert reply.text == f"Let me look it up.\n\n{result}"
    assert sum(usage.total for usage in reply.usage) == 240
    await chat.send("my second question")
    assert "my first question" in json.dumps(model.runs[-1].body)


async def test_the_agent_behind_a_url_is_told_the_session(http):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(example("http_agent")["app"], log_config=None, lifespan="off"))
        serving = asyncio.create_task(server.serve([listener]))
        config = (EXAMPLES / "http_agent.json5").read_text().replace("8000", str(listener.getsockname()[1]))
        agent = Agents(settings_from(pyjson5.loads(config)), http, print).get("main")
        one, other = AgentChat(agent), AgentChat(agent)
        try:
            replies = [(await chat.send("hello")).text for chat in (one, other, one)]
        finally:
            server.should_exit = True
            await serving
    assert replies == [f"This is turn {number} of our session." for number in (1, 1, 2)]
