"""The examples of the pages on agents, tools, usage and the protocol, as they stand there."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestServer

from laneway.testing import ModelSimulator, Script, TelegramSimulator
from tests.fleet import REPOSITORY, TOKEN, Fleet, until

pytestmark = pytest.mark.asyncio(loop_scope="module")

PAGES = "\n".join((REPOSITORY / f"docs/{page}.md").read_text() for page in ("agents", "tools", "usage", "protocol"))
SHOP = """
async def owns(sender, order):
    return (sender, order) == ("1002", 17)

class payments:
    async def refund(order, idempotency_key):
        return b"%d" % order
"""
HASTE = "\nimport laneway_workers.periodic\nlaneway_workers.periodic._QUOTA_MS = 1000\n"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES, re.S | re.M)


def example(words, language="python"):
    (found,) = [block for block in blocks(language) if words in block]
    return found


def module(code):
    made = ModuleType("example")
    exec(code, vars(made))
    return made


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(tmp_path_factory):
    """A fleet of two workers with the pages' plugins and handlers."""
    folder, polls = tmp_path_factory.mktemp("manual"), []
    for name, code in {
        "shop": example("# shop.py") + SHOP,
        "research": example("# research.py"),
        "greeter": example("class GreetParams"),
        "acme": example("register_usage_adapter") + HASTE,
    }.items():
        (folder / f"{name}.py").write_text(code)

    async def credits(request):
        polls.append((asyncio.get_running_loop().time(), request.headers["authorization"]))
        return web.json_response({"total": 200, "used": 50})

    def script(run):
        if order := re.search(r"refund (\d+)", run.text):
            return Script(tool_calls=[("refund", {"order": int(order[1])})])
        return Script("".join(run.tool_results) or "Hello.")

    app = web.Application()
    app.router.add_get("/credits", credits)
    async with (
        TestServer(app) as acme,
        TelegramSimulator() as telegram,
        ModelSimulator(script) as model,
        Fleet(folder) as fleet,
    ):
        agents = [{"id": "main", "tools": {"allow": ["refund"]}}, {"id": "research", "handler": "research:agent"}]
        config = {
            "plugins": ["shop:register", "greeter:plugin", "acme:register"],
            "models": {"providers": {"acme": {"baseUrl": str(acme.make_url("")), "apiKey": "acme-key"}}},
            "channels": {"telegram": telegram.config(streaming={"mode": "off"})},
            "agents": {"list": agents},
            "bindings": [
                {"agentId": "research", "match": {"channel": "telegram", "peer": {"kind": "direct", "id": 7}}}
            ],
            "logging": {"level": "debug"},
        }
        await fleet.start(model.config(), config, workers=2)
        yield SimpleNamespace(fleet=fleet, telegram=telegram, polls=polls)


async def shell(fleet, script):
    script = script.replace("http://127.0.0.1:18789", fleet.url).replace("curl ", "curl --noproxy '*' -s ")
    env = fleet.env | {"LANEWAY_TOKEN": TOKEN, "LANEWAY_URL": fleet.url}
    return await asyncio.to_thread(subprocess.check_output, script, shell=True, text=True, env=env, cwd=fleet.folder)


async def say(running, text, sender, replies):
    await running.telegram.deliver(running.telegram.message(text, sender=sender), running.fleet.url)
    await running.telegram.wait_for(lambda: len(running.telegram.bubbles(sender)) >= replies, 60)
    return [bubble.file.name if bubble.file else bubble.text for bubble in running.telegram.bubbles(sender)]


@pytest.mark.parametrize("name", ["test_it_counts", "test_it_asks_the_model"])
async def test_the_pages_own_tests_pass(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "bot", module(example('turn.state["count"] =')))
    await getattr(module(example(name)), name)()


async def test_the_tool_refunds_only_the_senders_order(running):
    assert await say(running, "refund 17", "1002", 2) == ["receipt.pdf", "Refunded."]
    assert await say(running, "refund 17", "1003", 1) == ["That order is someone else's."]


async def test_the_sub_agent_reports_back(running):
    assert await say(running, "tides", "7", 2) == ["I'll look into it.", "Three papers mention tides."]


async def test_curl_sends_and_looks_up(running):
    assert '"status":"delivered"' in await shell(running.fleet, example("/rpc/send.status", "sh"))
    assert running.telegram.texts("1001") == ["Your order shipped."]


async def test_the_python_client(running):
    code = example("client.wait(").replace("http://127.0.0.1:18789", running.fleet.url)
    body = "".join(f"    {line}\n" for line in [*code.splitlines(), "return result"])
    assert (await module(f"async def main(token):\n{body}").main(TOKEN)).result.text == "Hello."


async def test_the_new_method_is_checked_answered_and_logged(running):
    fleet = running.fleet
    assert await fleet.rpc("greet", {"firstName": "Zelda"}) == (200, {"ok": True, "payload": {"text": "Hello, Zelda"}})
    assert (await fleet.rpc("greet", {"Zelda": 1}))[0] == 400
    answered, refused = [line for line in fleet.ingress.log.splitlines() if "greet" in line]
    assert "was answered" in answered and "was refused" in refused and "Zelda" not in fleet.ingress.log


async def test_the_adapter_is_polled_once_in_the_fleet_and_shown_everywhere(running):
    fleet, polls, line = running.fleet, running.polls, "acme: month 75% left (150 of 200)"
    await until(lambda: len(polls) >= 5)
    assert {key for _, key in polls} == {"Bearer acme-key"}
    for command in ("/status", "/usage"):
        _, answer = await fleet.rpc("agent", {"message": command, "idempotencyKey": command})
        assert line in answer["payload"]["result"]["text"].replace("\\", "")
    assert (await fleet.rpc("usage.status"))[1]["payload"]["providers"][0]["raw"] == {"total": 200, "used": 50}
    assert await fleet.ingress.metric("laneway_fleet_quota_left_ratio", provider="acme") == 0.75
    plugin = example("--xbar", "sh").replace("/path/to/laneway.json5", str(fleet.config_path))
    menu = await shell(fleet, plugin.replace("/path/to/laneway", str(Path(sys.executable).with_name("laneway"))))
    assert menu.splitlines()[:3] == ["Laneway 75%", "---", line]
    assert len(polls) <= polls[-1][0] - polls[0][0] + 3  # one a second, not one for each worker
