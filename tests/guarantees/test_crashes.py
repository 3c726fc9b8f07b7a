"""An acknowledged message gets its answer, once, whichever process dies, freezes or is told to go."""

import asyncio
import json
import time

import pytest

from laneway.testing import Fault, Script
from tests.fleet import LEASE_MS, until
from tests.guarantees.conftest import MOODY, NOTICES, sends

pytestmark = pytest.mark.real_redis


def held_once(model, gate=None):
    """The first run stops midway until `gate` is set. No two runs say the same."""
    gate = gate or asyncio.Event()
    model.script = lambda run: Script(
        f"Answer number {run.number}.", gate=gate if run.number == 1 else None, gate_after=1
    )
    return gate


async def test_a_message_survives_the_death_of_every_process(fleet, telegram, model, start, say, shown):
    await start(workers=0)
    first = await say("first")
    fleet.ingress.kill()
    fleet.redis_process.kill()

    fleet.ingress.start()
    second = telegram.message("second", sender="1002")

    async def refused():
        return await telegram.deliver(second, fleet.url) == 503

    await until(refused)
    assert (await fleet.ingress.get("/readyz", private=False))[0] == 503
    assert (await fleet.ingress.get("/healthz", private=False))[0] == 200

    fleet.redis_process.start()
    await fleet.add("worker")
    await fleet.ingress.ready()
    assert [await telegram.deliver(update, fleet.url) for update in (first, second)] == [200, 200]
    await shown(), await shown(chat="1002"), await fleet.idle()
    assert sorted(run.text.split()[-1] for run in model.runs) == ["first", "second"]
    assert len(telegram.texts("1001")) == len(telegram.texts("1002")) == 1


async def test_a_silent_redis_gives_503_and_the_redelivery_is_answered_once(fleet, telegram, start, say, shown):
    await start()
    await say("warm up", "1002")
    update = telegram.message("hello")
    fleet.redis_process.freeze()
    assert await telegram.deliver(update, fleet.url) == 503
    fleet.redis_process.thaw()
    await fleet.ingress.ready()
    assert await telegram.deliver(update, fleet.url) == 200
    await shown(), await fleet.idle()
    assert len(telegram.texts("1001")) == 1


async def test_another_worker_finishes_the_turn_and_what_waited_behind_it(fleet, telegram, model, start, say, shown):
    held_once(model)
    await start()
    await say("one")
    await model.wait_for(lambda: model.runs)
    await say("two")
    await fleet.add("worker")
    fleet.worker.kill()
    assert await shown(2) == ["Answer number 2.", "Answer number 3."]
    assert [run.text.split()[-1] for run in model.runs] == ["one", "one", "two"]
    await fleet.idle()
    assert await fleet.total("takeovers") >= 1
    assert await fleet.redis.hget("laneway:lanes", "main") == "0"


@pytest.mark.parametrize(
    ("first", "answer"), [("simple", "simple also / none / none"), ("careful", "careful / step also / none")]
)
async def test_a_message_that_steered_a_turn_reaches_its_rerun_once(fleet, start, say, shown, first, answer):
    agents = {"list": [{"id": "main", "handler": "tests.guarantees.handlers:steered"}]}
    await start({"agents": agents, "messages": {"queue": {"mode": "steer"}}})
    await say(first)
    await until((fleet.folder / "tries").exists)
    await say("also")
    await until((fleet.folder / "steered").exists)
    await fleet.add("worker")
    fleet.worker.kill()
    await shown(), await fleet.idle()
    assert await shown() == [answer]


async def test_a_long_run_keeps_its_lease_also_through_a_redis_restart(fleet, model, start, say, shown):
    gate = held_once(model)
    await start(workers=2)
    await say("one")
    await model.wait_for(lambda: model.runs)
    await asyncio.sleep(2.5 * LEASE_MS / 1000)
    fleet.redis_process.kill()
    await asyncio.sleep(1.2 * LEASE_MS / 1000)
    gate.set()
    await model.wait_for(lambda: model.runs[0].finished)
    fleet.redis_process.start()
    assert await shown() == ["Answer number 1."]
    assert len(model.runs) == 1
    assert all(worker.alive for worker in fleet.workers)


async def test_a_thawed_worker_writes_and_sends_nothing(fleet, telegram, model, start, say, shown):
    gate = held_once(model)
    await start({"agents": {"defaults": {"typingIntervalSeconds": 0.2}}})
    await say("one")
    await model.wait_for(lambda: model.runs)
    fleet.worker.freeze()
    await fleet.add("worker")
    assert await shown() == ["Answer number 2."]
    await fleet.idle()
    calls = len(telegram.calls)
    gate.set()
    fleet.worker.thaw()
    await until(lambda: fleet.worker.metric("laneway_leases_lost_total"))
    assert len(telegram.calls) == calls
    (key,) = await fleet.redis.keys("laneway:transcript:*")
    assert [json.loads(entry)["text"] for entry in await fleet.redis.lrange(key, 0, -1)] == ["one", "Answer number 2."]


async def test_a_crash_between_chunks_resumes_at_the_next_without_the_model(fleet, telegram, model, start, say, shown):
    model.script = lambda run: Script(
        "\n\n".join(f"Part {part} of run {run.number}. " + "word " * 10 for part in (1, 2, 3))
    )
    telegram.fault = lambda call: (
        Fault("rate_limit", wait_s=2) if call.action == "send" and len(sends(telegram)) == 3 else None
    )
    await start({"channels": {"telegram": {"textChunkLimit": 80}}})
    await say("go")

    async def refusal_is_stored():
        return any(record["outcome"] == "retry" for record in await fleet.traces("send"))

    await until(refusal_is_stored)
    fleet.worker.kill()
    await fleet.add("worker")
    assert [text[:16] for text in await shown(3)] == [f"Part {part} of run 1." for part in (1, 2, 3)]
    await fleet.idle()
    assert (len(model.runs), len(telegram.texts("1001"))) == (1, 3)
    assert await fleet.total("possible_duplicates:telegram") == 0


async def test_a_crash_during_a_request_is_one_counted_resend(fleet, telegram, model, start, say, shown):
    telegram.fail("hang_after_storing")
    await start()
    await say("go")
    await shown()
    fleet.worker.kill()
    await fleet.add("worker")
    first, second = await shown(2)
    await fleet.idle()
    assert first == second
    assert (len(model.runs), await fleet.total("possible_duplicates:telegram")) == (1, 1)


async def test_a_turn_that_kills_its_process_condemns_no_other(fleet, telegram, start, say, shown):
    await start(MOODY)
    neighbours = [str(2000 + number) for number in range(3)]
    for chat in neighbours:
        await say("wait", chat)
    tries = fleet.folder / "tries"
    await until(lambda: tries.exists() and len(tries.read_text().splitlines()) == 3)
    await say("boom")
    await until(lambda: not fleet.worker.alive)
    await say("hello")

    def restarted_until_condemned():
        if not fleet.worker.alive:
            fleet.worker.start()
        return telegram.texts("1001")

    await until(restarted_until_condemned, 90)
    (fleet.folder / "go").touch()
    assert await shown(2) == [NOTICES.crashed, "got hello"]
    assert [await shown(chat=chat) for chat in neighbours] == [["got wait"]] * 3
    await fleet.idle()
    ((_, letter),) = await fleet.redis.xrange("laneway:dead")
    assert letter["kind"] == "turn" and "exit status 9" in letter["detail"] and "boom" in letter["payload"]
    assert len({line.split()[1] for line in tries.read_text().splitlines() if line.startswith("boom")}) == 1


async def test_sigterm_finishes_what_it_can_and_hands_over_the_rest(fleet, telegram, model, start, say, shown):
    gates = {"quick": asyncio.Event(), "slow": asyncio.Event()}
    model.script = lambda run: Script(
        f"Answer {run.number}.", gate=gates[run.text.split()[-1]] if run.number < 3 else None
    )
    telegram.fail("slow", seconds=3)
    await start({"worker": {"drainSeconds": 2, "leaseMs": 600_000}})
    await say("quick")
    await model.wait_for(lambda: model.runs)
    await say("slow", "1002")
    await model.wait_for(lambda: len(model.runs) == 2)
    exiting = asyncio.create_task(fleet.worker.terminate())
    await until(lambda: "draining" in fleet.worker.log)
    assert await fleet.worker.get("/readyz") == (503, "draining")
    gates["quick"].set()
    assert await exiting == 0

    await fleet.add("worker")
    assert (await shown(), await shown(chat="1002")) == (["Answer 1."], ["Answer 3."])
    await fleet.idle()
    assert await fleet.total("takeovers") == await fleet.total("possible_duplicates:telegram") == 0


async def test_sigterm_waits_for_a_preview_in_flight(fleet, telegram, model, start, say, shown):
    model.script = lambda run: Script(f"Answer number {run.number}. " * 9, delta_s=int(run.number == 1))
    telegram.fail("slow", seconds=4)
    await start({"worker": {"drainSeconds": 0}, "channels": {"telegram": {"streaming": {"mode": "partial"}}}})
    await say("hi")
    await telegram.wait_for(lambda: sends(telegram))
    assert await fleet.worker.terminate() == 0

    await fleet.add("worker")
    await fleet.idle()
    assert await fleet.total("possible_duplicates:telegram") == 0
    assert await shown() == [("Answer number 2. " * 9).strip()]


async def test_a_record_of_a_newer_format_is_left_for_a_newer_worker(fleet, model, start, say, shown):
    await start(workers=0)
    await say("from the future")
    (inbox,) = await fleet.redis.keys("laneway:inbox:*")
    item = await fleet.redis.lindex(inbox, 0)
    await fleet.redis.lset(inbox, 0, item.replace('"v":1', '"v":2', 1))
    await fleet.add("worker")
    await say("hello", "1002")
    await shown(chat="1002")
    await until(lambda: "left for a newer worker" in fleet.worker.log)
    assert len(model.runs) == 1 and await fleet.redis.llen(inbox) == 1

    await fleet.redis.lset(inbox, 0, item)
    for job in await fleet.redis.zrange("laneway:queue:turn", 0, -1):
        assert json.loads(await fleet.redis.get(f"arq:job:{job}"))["f"] == "turn"
        await fleet.redis.zadd("laneway:queue:turn", {job: time.time() * 1000})
    assert "from the future" in (await shown())[0]
