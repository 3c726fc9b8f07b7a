import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from laneway.testing import DiscordSimulator, TelegramSimulator
from tests.console.support import CHROMIUM, LAUNCH, READ, SEND, Stage, sign_in
from tests.deploy.nginx import PROGRAM, Nginx
from tests.fleet import Fleet

CONFIG = {
    "gateway": {"auth": {"tokens": [{"token": READ, "scope": "read"}, {"token": SEND, "scope": "send"}]}},
    "agents": {
        "list": [
            {"id": "main", "handler": "tests.console.bot:agent"},
            {"id": "parrot", "name": "Parrot", "identity": {"emoji": "🦜"}},
        ]
    },
    "messages": {"queue": {"debounceMs": 0}},
    "lanes": {"main": {"maxConcurrent": 1}},
    "logging": {"level": "debug"},
}

expect.set_options(timeout=30_000)


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def browser():
    if not (CHROMIUM and PROGRAM):
        pytest.skip("needs chromium and nginx on PATH")
    async with async_playwright() as playwright, await playwright.chromium.launch(**LAUNCH) as browser:
        yield browser


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def shared_stage(browser, tmp_path_factory):
    async with (
        TelegramSimulator() as telegram,
        DiscordSimulator() as discord,
        Fleet(tmp_path_factory.mktemp("fleet")) as fleet,
    ):
        channels = {
            "telegram": telegram.config(dmPolicy="pairing", allowFrom=["1001", "1002", "1003"]),
            "discord": discord.config(name="Community"),
        }
        await fleet.start(CONFIG, {"channels": channels}, ingresses=2)
        nginx = Nginx(fleet.folder, [ingress.port for ingress in fleet.ingresses])
        try:
            yield Stage(fleet, await nginx.ready(), telegram)
        finally:
            nginx.kill()


@pytest_asyncio.fixture(loop_scope="session")
async def stage(shared_stage):
    await shared_stage.clear()
    yield shared_stage
    assert "a gateway method failed" not in shared_stage.fleet.logs


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def context(browser):
    async with await browser.new_context(locale="en-GB", timezone_id="Asia/Tokyo") as context:
        yield context


@pytest_asyncio.fixture(loop_scope="session")
async def tab(context, stage):
    """A blank tab. A script's error or a breach of the policy fails the test, unless it empties `tab.problems`."""
    async with await context.new_page() as tab:
        tab.problems = []
        tab.on("pageerror", lambda error: tab.problems.append(error.stack))
        tab.on("console", lambda line: line.type == "error" and tab.problems.append(line.text))
        yield tab
    assert [problem for problem in tab.problems if not problem.startswith("WebSocket connection")] == []


@pytest_asyncio.fixture(loop_scope="session")
async def page(tab, stage):
    """The console, signed in with the admin's token."""
    await sign_in(tab, stage.url)
    return tab
