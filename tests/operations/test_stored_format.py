"""What an earlier Laneway left in Redis is opened and finished. Never make a dump anew: add one for a new format."""

import json
from pathlib import Path

from laneway.store.keys import FORMAT
from tests.operations.support import Desk


def test_each_format_has_its_dump():
    assert len(list(Path(__file__).parent.glob("format-*.json"))) == FORMAT


async def test_the_work_that_format_1_holds_is_finished(fleet, telegram):
    """A turn with a checkpoint and a message behind it, a parked reply, and a dead letter."""
    await fleet.start_redis()
    for command in json.loads(Path(__file__).with_name("format-1.json").read_text()):
        await fleet.redis.execute_command(*command)
    agents = {"list": [{"id": "main", "handler": "tests.operations.bot:agent"}]}
    await fleet.start({"agents": agents, "channels": {"telegram": telegram.config()}})
    desk = Desk(fleet, telegram)
    assert (await desk.rpc("deadLetters.retry", all=True))["done"] == 1
    await fleet.idle()

    resumed, recalled = telegram.texts("1001")
    assert resumed.startswith("resumed after receipt 1698")
    assert recalled.startswith("history ['my word is walnut', 're: my word is walnut', 'charge and hold'")
    assert "state {'1001': ['my word is walnut', 'charge and hold'," in recalled
    assert (telegram.texts("1002"), telegram.texts("1003")) == (["re: parked"], ["re: dead"])
    status = (await desk.rpc("status"))["fleet"]
    assert (status["lanes"][0]["running"], status["lanes"][0]["turns"], status["parkedOutboxes"]) == (0, 5, 0)
    assert [entry["phase"] for entry in (await desk.rpc("sessions.list"))["sessions"]] == ["idle"] * 3
