"""However an agent fails, its sender gets one short notice, and no other turn is harmed."""

import asyncio

from tests.fleet import until
from tests.guarantees.conftest import MOODY, NOTICES


async def test_each_failure_gives_one_notice_and_the_next_message_runs(fleet, telegram, start, say, shown):
    failed = "That went wrong."
    expected = {"nothing": NOTICES.empty, "hang": NOTICES.timeout, "stubborn": NOTICES.timeout}
    expected |= dict.fromkeys(("raise", "cancel", "exit", "number", "badstate"), failed)
    expected |= dict.fromkeys(("badtext", "badcall", "badcost", "badfile", "badstep"), failed)
    expected["spoil"] = NOTICES.crashed  # it fails outside the agent, when its result is stored
    messages = {"queue": {"mode": "followup"}, "notices": {"failed": failed}}
    await start(MOODY, {"agents": {"defaults": {"timeoutSeconds": 1}}, "messages": messages})

    async def case(chat, word):
        await say(word, chat), await say("hello", chat)
        return await shown(2, chat)

    results = await asyncio.gather(*(case(str(chat), word) for chat, word in enumerate(expected, 1)))
    await fleet.idle()
    assert dict(zip(expected, results, strict=True)) == {
        word: [notice, "got hello"] for word, notice in expected.items()
    }
    assert "ignores its cancellation" in fleet.worker.log
    assert await fleet.worker.metric("laneway_runs_total", outcome="error") == 10
    ((_, letter),) = await fleet.redis.xrange("laneway:dead")
    assert "could not be finished" in letter["detail"] and (fleet.folder / "tries").read_text().count("spoil") == 2
    assert await fleet.worker.terminate() == 0


async def test_a_handler_that_blocks_the_loop_is_named_and_cannot_do_so_for_ever(fleet, start, say, shown):
    await start(MOODY, {"agents": {"defaults": {"timeoutSeconds": 4}}})
    await say("block")
    assert await shown() == ["got block"]
    line = await until(lambda: next((line for line in fleet.worker.log.splitlines() if "is blocked" in line), None))
    assert "moody" in line and "handlers.py" in line

    await say("spin")
    await until(lambda: not fleet.worker.alive, 60)
    assert " in moody" in fleet.worker.log
