"""Redis's room: its memory limit, retention, and sharing it with another fleet."""

import asyncio
import json

import pytest

from laneway.testing import Script, TelegramSimulator
from tests.chaos.census import census, leftovers
from tests.fleet import Fleet, until
from tests.queueing.desk import Desk
from tests.redis_setups.support import converse

pytestmark = pytest.mark.real_redis

MB = 1 << 20


async def test_a_full_redis_takes_no_new_messages_while_workers_finish_and_take_over(fleet, telegram, model):
    gate = asyncio.Event()
    model.script = lambda run: Script("Done.", gate=gate)
    await fleet.start(model.config(), {"channels": {"telegram": telegram.config()}})
    people = [str(number) for number in range(1001, 1009)]  # half of them wait for the lane
    taken = [telegram.message("hello", sender=person) for person in people]
    assert [await telegram.deliver(update, fleet.url) for update in taken] == [200] * len(people)
    await model.wait_for(lambda: len(model.runs) >= 4)

    async def redelivery_gets(status):
        return await telegram.deliver(taken[0], fleet.url) == status

    async def all_sent():
        return not await fleet.redis.exists("laneway:queue:turn", "laneway:queue:delivery")

    await fleet.redis.setrange("ballast", 46 * MB, "x")
    await fleet.redis.config_set("maxmemory", int((await fleet.redis.info("memory"))["used_memory"] / 0.93))
    await until(lambda: redelivery_gets(503))
    refused = telegram.message("later", sender="2001")
    assert await telegram.deliver(refused, fleet.url) == 503
    assert "redis.memoryWatermark" in fleet.ingress.log

    await fleet.redis.config_set("maxmemory", 40 * MB)  # now Redis itself refuses writes
    fleet.worker.kill()
    await fleet.add("worker")
    gate.set()
    await until(all_sent)
    assert [telegram.texts(person) for person in people] == [["Done."]] * len(people)
    assert await fleet.total("takeovers") >= 4
    assert (await fleet.rpc("status"))[0] == 200

    await fleet.redis.delete("ballast")
    await until(lambda: redelivery_gets(200))
    assert await telegram.deliver(refused, fleet.url) == 200
    assert await telegram.wait_for(lambda: telegram.texts("2001")) == ["Done."]
    await fleet.idle()
    assert await leftovers(fleet.redis) == [] and "Traceback" not in fleet.logs


async def test_two_fleets_share_a_redis_and_each_has_its_own_retention(fleet, telegram, model, tmp_path):
    (tmp_path / "other").mkdir()
    gate = asyncio.Event()
    model.script = lambda run: Script(run.text.split()[-1].upper(), gate=gate if "wait" in run.text else None)
    await fleet.start_redis()
    redis = fleet.redis

    async def transcripts(prefix):
        keys = await redis.keys(f"{prefix}transcript:*")
        return sorted([[json.loads(entry)["text"] for entry in await redis.lrange(key, 0, -1)] for key in keys])

    async with Fleet(tmp_path / "other") as other, TelegramSimulator() as other_telegram:
        other.redis_url = fleet.redis_url
        retention = {"session": {"maintenance": {"pruneAfter": "1s"}}}
        cap = {"session": {"maintenance": {"maxMessages": 4}}, "redis": {"prefix": "other:"}}
        await asyncio.gather(
            fleet.start(model.config(), retention, {"channels": {"telegram": telegram.config()}}),
            other.start(model.config(), cap, {"channels": {"telegram": other_telegram.config()}}),
        )
        # The same person and the same message ids, in both.
        for ours, theirs in [("a", "x"), ("b", "y"), ("c", "z")]:
            assert await converse(fleet, telegram, ours) == ours.upper()
            assert await converse(other, other_telegram, theirs) == theirs.upper()
        assert await telegram.deliver(telegram.message("wait", sender="1002"), fleet.url) == 200
        assert await converse(fleet, telegram, "d", sender="1003") == "D"

        async def only_the_running_one_is_left():
            return [key[-4:] for key in await redis.zrange("laneway:sessions", 0, -1)] == ["1002"]

        await until(only_the_running_one_is_left, 60)
        classes = await census(redis)
        assert classes["session"].keys == 1 and "transcript" not in classes
        gate.set()
        assert await telegram.wait_for(lambda: telegram.texts("1002")) == ["WAIT"]

        assert await transcripts("other:") == [["y", "Y", "z", "Z"]]
        assert (telegram.texts("1001"), other_telegram.texts("1001")) == (["A", "B", "C"], ["X", "Y", "Z"])
        prefixes = {key.removeprefix("arq:job:").partition(":")[0] for key in await redis.keys()}
        assert prefixes == {"laneway", "other"}


async def test_retention_takes_the_old_transcripts_of_a_session_that_stays_active(servers):
    server = await servers.start()
    desk = Desk(server.url, {"session": {"maintenance": {"pruneAfter": "30d"}}})
    await desk.write("hello")
    await desk.run_all()
    (session,) = await server.redis.zrange("laneway:sessions", 0, -1)
    # An id starts with the time of the reset that ended the transcript before it.
    now_s = (await server.redis.time())[0]
    past = [f"{now_s - days * 86400}-a" for days in (90, 60, 40, 20)]
    await server.redis.rpush(f"laneway:past:{session}", *past)
    for each in past:
        await server.redis.rpush(f"laneway:transcript:{each}", "{}")
        await server.redis.set(f"laneway:state:{each}", "{}")

    await desk.write("still here")
    await desk.close()

    assert await server.redis.lrange(f"laneway:past:{session}", 0, -1) == past[2:]
    left = [await server.redis.exists(f"laneway:transcript:{each}", f"laneway:state:{each}") for each in past]
    assert left == [0, 0, 2, 2]
