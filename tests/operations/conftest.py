import pytest_asyncio

from laneway.testing import TelegramSimulator
from tests.fleet import Fleet
from tests.operations.support import Desk


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_desk(request, tmp_path_factory):
    """One fleet for a module, whose `configure(telegram)` gives its config."""
    async with Fleet(tmp_path_factory.mktemp("fleet")) as fleet, TelegramSimulator() as telegram:
        agents = {"list": [{"id": "main", "handler": "tests.operations.bot:agent"}]}
        base = {"agents": agents, "messages": {"queue": {"debounceMs": 0}}}
        await fleet.start(base, request.module.configure(telegram))
        yield Desk(fleet, telegram)


@pytest_asyncio.fixture(loop_scope="module")
async def desk(shared_desk):
    await shared_desk.clear()
    yield shared_desk
    assert "a gateway method failed" not in shared_desk.fleet.logs, shared_desk.fleet.logs[-4000:]
