import asyncio

import pytest
from aiohttp import web

from laneway.channels.outcomes import NotNow
from laneway.channels.telegram.plugin import plugin
from laneway.envelope import Target
from laneway.testing import ApiCall, Bench, TelegramSimulator

ONE, TWO = (Target("telegram", "default", chat) for chat in "12")


@pytest.fixture
async def bench():
    async with Bench(plugin, TelegramSimulator()) as bench:
        yield bench


async def test_a_planned_fault_meets_only_its_chat_and_only_so_often(bench):
    bench.simulator.fail("server_error", 2, chat="2")
    await bench.send(ONE, "a")
    for _ in range(2):
        with pytest.raises(NotNow):
            await bench.send(TWO, "b")
    await bench.send(TWO, "b")
    assert [call.status for call in bench.simulator.calls] == [200, 502, 502, 200]


@pytest.mark.parametrize("kind", ["hang_after_storing", "slow"])
async def test_a_request_takes_effect_though_its_sender_left(bench, kind):
    bench.simulator.fail(kind, seconds=60)
    sending = asyncio.create_task(bench.send(ONE, "a"))
    await bench.simulator.wait_for(lambda: bench.simulator.calls)
    assert not sending.done()
    sending.cancel()
    assert await bench.simulator.wait_for(lambda: bench.simulator.texts("1")) == ["a"]


async def test_it_refuses_connections_and_comes_back(bench):
    await bench.simulator.stop_listening()
    with pytest.raises(NotNow, match="no connection"):
        await bench.send(ONE, "a")
    assert await bench.simulator.deliver(bench.simulator.message("a"), bench.simulator.url) == 0
    await bench.simulator.listen()
    await bench.send(ONE, "a")
    assert bench.simulator.texts("1") == ["a"]


async def test_rates_are_sliding_windows_that_count_no_refusal():
    simulator = TelegramSimulator(enforce_rates=True)

    async def status(chat, at):
        return (await simulator.serve(None, ApiCall("sendMessage", "send", chat, at=at), web.Response)).status

    assert [await status("1", at) for at in (0.5, 1.2, 1.5)] == [200, 429, 200]
    assert [await status("-5", 10 + 2 * n) for n in range(21)] == [200] * 20 + [429]
    assert [await status(str(chat), 100) for chat in range(31)] == [200] * 30 + [429]
