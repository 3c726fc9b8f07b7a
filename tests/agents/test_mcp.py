import asyncio
import re
import sys
from pathlib import Path

import psutil
from aiohttp.test_utils import unused_port

from tests.agents.scripts import using

SERVER = str(Path(__file__).with_name("mcp_server.py"))
CALLS = using(("shop__stock_count", {"item": "pears"}), ("shop__caller", {}), ("shop__refuse", {}))
ANSWER = re.compile(r"3 pears, key [0-9a-f]{20} \| red \| .*Sold out\.")


async def once_connected(chat):
    async with asyncio.timeout(60):
        while not ANSWER.fullmatch((reply := await chat.send("go", history=[])).text):
            await asyncio.sleep(0.1)
    return reply


async def test_a_stdio_server_is_used_and_started_again_when_it_dies(chat_with, model, monkeypatch):
    monkeypatch.setenv("PRIVATE", "not for the server")
    servers = {
        "shop": {"command": sys.executable, "args": [SERVER], "env": {"TEAM": "red"}},
        "unused": {"command": sys.executable, "args": [SERVER]},
    }
    model.script = CALLS
    chat = await chat_with(mcp=servers, tools={"allow": ["shop__*"]})
    reply = await once_connected(chat)
    assert [message.is_error for message in reply.checkpoints[1:]] == [False, False, True]
    assert sum(SERVER in child.cmdline() for child in psutil.Process().children() if child.status() != "zombie") == 1

    model.script = using(("shop__die", {}))
    assert "server failed" in (await chat.send("go")).text
    model.script = CALLS
    await once_connected(chat)


async def test_an_http_server_that_comes_late_is_found(chat_with, model):
    port = unused_port()
    servers = {"shop": {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"x-team": "red"}}}
    chat = await chat_with("anthropic", mcp=servers, tools={"allow": ["shop__*"], "deny": ["shop__die"]})
    assert (await chat.send("hello")).text == "Answer 1 to: hello"
    process = await asyncio.create_subprocess_exec(sys.executable, SERVER, str(port))
    try:
        model.script = CALLS
        await once_connected(chat)
    finally:
        process.kill()
        await process.wait()
    assert [tool["name"] for tool in model.runs[-1].body["tools"]] == [
        "shop__stock_count",
        "shop__caller",
        "shop__refuse",
    ]
    assert "server" in (await chat.send("go")).text


async def test_a_server_that_cannot_start_leaves_the_agent_working(chat_with, tmp_path):
    chat = await chat_with(mcp={"shop": {"command": str(tmp_path / "missing")}}, tools={"allow": ["shop__*"]})
    assert (await chat.send("hello")).text == "Answer 1 to: hello"
