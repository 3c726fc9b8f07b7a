import os

import pytest

from laneway.store.embedded import find_server
from laneway.testing import ModelSimulator, TelegramSimulator
from tests.fleet import Fleet


def pytest_configure(config):
    config.addinivalue_line("markers", "real_redis: needs redis-server or valkey-server on PATH")
    config.addinivalue_line("markers", "opt_in(variable): left out unless this environment variable is set")


def pytest_collection_modifyitems(config, items):
    unasked = [item for item in items for mark in item.iter_markers("opt_in") if not os.environ.get(mark.args[0])]
    items[:] = [item for item in items if item not in unasked]
    config.hook.pytest_deselected(items=unasked)
    if not find_server():
        for item in items:
            if item.get_closest_marker("real_redis"):
                item.add_marker(pytest.mark.skip(reason="needs redis-server or valkey-server on PATH"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("LANEWAY_TEST_STRICT"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr}"
    if report.failed and (fleet := getattr(item, "funcargs", {}).get("fleet")):
        report.sections.append(("the fleet's logs", fleet.logs[-8000:]))
    return report


@pytest.fixture
async def fleet(tmp_path):
    async with Fleet(tmp_path) as fleet:
        yield fleet


@pytest.fixture
async def telegram():
    async with TelegramSimulator() as simulator:
        yield simulator


@pytest.fixture
async def model():
    async with ModelSimulator() as simulator:
        yield simulator
