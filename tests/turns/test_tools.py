"""Tool calls are checkpoints."""

import json

import pytest

from laneway.testing import Script
from tests.fleet import until

TOOLS = {"plugins": ["tests.turns.plugin:register"], "agents": {"defaults": {"tools": {"allow": ["charge", "ship"]}}}}


def calls(fleet):
    path = fleet.folder / "calls"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


@pytest.mark.real_redis
async def test_a_crash_between_two_calls_repeats_only_the_one_in_flight(fleet, telegram, model, start, say, shown):
    def script(run):
        if run.tool_results:
            return Script(f"Done in run {run.number}: {run.tool_results[-1]}")
        return Script(f"On it ({run.number}).", tool_calls=[("charge", {}), ("ship", {})])

    model.script = script
    await start(TOOLS)
    await say("order")
    await until(lambda: len(calls(fleet)) == 2)
    fleet.worker.kill()
    (fleet.folder / "go").touch()
    await fleet.add("worker")
    await shown(3), await fleet.idle()

    charge, ship, ship_again = calls(fleet)
    assert (charge[0], ship[0]) == ("charge", "ship") and ship == ship_again and charge[1] != ship[1]
    seen = [bubble.file.name if bubble.file else bubble.text for bubble in telegram.bubbles("1001")]
    assert seen == ["On it (1).", "label.txt", "Done in run 2: shipped, charged=True"]
    (key,) = await fleet.redis.keys("laneway:transcript:*")
    entries = [json.loads(entry) for entry in await fleet.redis.lrange(key, 0, -1)]
    assert [entry["role"] for entry in entries] == ["user", "assistant", "tool", "tool", "assistant"]
    assert await fleet.total("tokens:input:sim/model") == 200
    assert not model.refusals


async def test_a_tools_file_goes_to_its_own_chat(fleet, telegram, model, start, say, shown):
    def script(run):
        return Script("Done.") if run.tool_results or "plain" in run.text else Script(tool_calls=[("ship", {})])

    model.script = script
    await start(TOOLS)
    await say("ship it")
    await until(lambda: calls(fleet))
    await say("plain", "1002"), await shown(chat="1002")
    (fleet.folder / "go").touch()
    await shown(2)
    assert telegram.bubbles("1001")[0].file.data == b"1001"
    assert [bubble.file for bubble in telegram.bubbles("1002")] == [None]
