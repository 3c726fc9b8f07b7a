"""What follows each outcome of a request to the platform."""

import asyncio
import itertools
import json

from laneway.testing import Script
from laneway_workers.delivery.line import TYPING_AT_ONCE
from tests.fleet import until
from tests.guarantees.conftest import sends


def gaps(calls):
    return [later.at - earlier.at for earlier, later in itertools.pairwise(calls)]


async def test_each_outcome_of_a_request(fleet, telegram, model, start, say, shown):
    model.script = lambda run: Script(f"**Answer** to [{run.text.split()[-1]}](https://example.com/x)")
    faults = {
        "1": ("server_error", 2),
        "2": ("server_error", 4),
        "3": ("rate_limit", 1),
        "4": ("bad_credentials", 1),
        "5": ("bad_markup", 1),
        "6": ("refused", 1),
        "7": ("hang_after_storing", 1),
        "8": ("reset_after_storing", 2),
    }
    for chat, (kind, times) in faults.items():
        telegram.fail(kind, times, chat=chat, wait_s=2)
    await start(
        {
            "worker": {"sendTimeoutSeconds": 3},
            "logging": {"level": "debug"},
            "messages": {"queue": {"mode": "followup"}},
        }
    )
    for text in ("first", "second"):
        await asyncio.gather(*(say(text, chat) for chat in faults))
    await asyncio.gather(*(until(lambda chat=chat: "Answer to second" in telegram.texts(chat)) for chat in faults))
    await fleet.idle()

    both = ["Answer to first", "Answer to second"]
    assert [telegram.texts(chat) for chat in "1234"] == [both] * 4
    first_wait, second_wait, _ = gaps(sends(telegram, "1"))
    assert first_wait >= 0.36 and second_wait >= 0.72
    assert gaps(sends(telegram, "3"))[0] >= 2
    assert telegram.texts("5") == ["Answer to first (https://example.com/x)", both[1]]
    assert "parse_mode" not in sends(telegram, "5")[1].params
    assert telegram.texts("6") == both[1:]
    assert telegram.texts("7") == telegram.texts("8") == [both[0], *both]
    assert await fleet.total("possible_duplicates:telegram") == 3

    letters = [fields for _, fields in await fleet.redis.xrange("laneway:dead")]
    assert sorted(letter["conversation"] for letter in letters) == ["telegram:default:6:", "telegram:default:8:"]
    traces = await fleet.traces("send")
    assert sorted(each["session"][-1] for each in traces if each["outcome"] == "parked") == ["2", "4"]
    assert await fleet.worker.metric("laneway_send_retries_total", cause="credentials") == 1
    assert len(model.runs) == 2 * len(faults)
    assert not await fleet.redis.exists("laneway:marks", "laneway:parked")

    secret = telegram.config()["botToken"].partition(":")[2]
    assert secret not in fleet.logs + json.dumps([letters, traces]) + (await fleet.worker.get("/metrics"))[1]


async def test_a_refused_connection_is_an_ordinary_retry(fleet, telegram, start, say, shown):
    await start({"logging": {"level": "debug"}})
    await telegram.stop_listening()
    await say("hello")
    await until(lambda: fleet.worker.metric("laneway_send_retries_total", cause="connect"))
    await telegram.listen()
    await shown(), await fleet.idle()
    assert (len(telegram.texts("1001")), await fleet.total("possible_duplicates:telegram")) == (1, 0)
    assert telegram.config()["botToken"].partition(":")[2] not in fleet.logs


async def test_a_long_wait_frees_the_slot_and_keeps_the_order(fleet, telegram, model, start, say, shown):
    telegram.fail("rate_limit", chat="1001", wait_s=90)
    await start({"worker": {"maxJobs": 1}, "agents": {"defaults": {"maxConcurrent": 1}}})
    await say("one")
    await until(lambda: fleet.redis.exists("laneway:parked"))
    await say("two"), await say("three")
    await say("other", "1002")
    await shown(chat="1002")

    job, cooldown = "laneway:delivery:telegram:default:1001:", "laneway:cooldown:telegram:default:1001"
    seconds, _ = await fleet.redis.time()
    assert await fleet.redis.zscore("laneway:queue:delivery", job) / 1000 - seconds > 60
    assert await fleet.redis.ttl(cooldown) > 60
    assert (len(sends(telegram)), len(model.runs)) == (1, 2)

    await fleet.redis.delete(cooldown)
    await fleet.redis.zadd("laneway:queue:delivery", {job: 0})
    first, second = await shown(2)
    assert "one" in first and "two" in second and "three" in second


async def test_a_reply_that_fails_for_a_day_is_a_dead_letter(fleet, telegram, start, say, shown):
    telegram.fail("rate_limit", wait_s=90)
    telegram.fail("bad_credentials")
    await start()
    await say("one")
    await until(lambda: fleet.redis.exists("laneway:parked"))
    await say("two")
    outbox = "laneway:outbox:telegram:default:1001:"
    label, contents = (await fleet.redis.lindex(outbox, 0)).split("\n")
    await fleet.redis.lset(outbox, 0, f"{json.dumps(json.loads(label) | {'at': 1})}\n{contents}")
    await fleet.redis.delete("laneway:cooldown:telegram:default:1001")
    await fleet.redis.zadd("laneway:queue:delivery", {"laneway:delivery:telegram:default:1001:": 0})
    assert "two" in (await shown())[0]
    assert "24 h" in (await fleet.redis.xrange("laneway:dead"))[0][1]["detail"]


async def test_a_crowds_typing_holds_few_connections_and_no_reply(fleet, telegram, model, start, say):
    people, answer, typed = [str(2000 + n) for n in range(TYPING_AT_ONCE + 20)], asyncio.Event(), asyncio.Event()
    model.script = lambda run: Script("Hello.", gate=answer)
    telegram.fail("slow", on="typing", times=1000, seconds=60, until=typed)
    await start({"agents": {"defaults": {"maxConcurrent": 1000}}})
    await asyncio.gather(*(say("hi", person) for person in people))

    def typing():
        return [call for call in telegram.calls if call.action == "typing"]

    await until(lambda: len(model.runs) == len(people) and len(typing()) >= TYPING_AT_ONCE)
    answer.set()
    await telegram.wait_for(lambda: all(telegram.texts(person) == ["Hello."] for person in people), 60)
    typed.set()
    await fleet.idle()
    assert len(typing()) == TYPING_AT_ONCE  # those that waited for a turn were not sent after their reply


async def test_an_unanswered_edit_that_lands_late_cannot_cut_the_answer(fleet, telegram, model, start, say):
    gate, late, serve = asyncio.Event(), [], telegram.serve
    answer = "One more word. " * 30 + "The end."
    model.script = lambda run: Script(answer, delta_s=0.05, gate=gate, gate_after=5)

    async def keep_back(request, call, act):
        if call.action == "send":
            gate.set()
        elif call.action == "edit":
            late.append(act)
        return await serve(request, call, act)

    telegram.serve = keep_back
    telegram.fail("reset_before_storing", on="edit")
    await start({"channels": {"telegram": {"streaming": {"mode": "partial"}}}})
    await say("hi")
    await fleet.idle()
    late[0]()
    assert telegram.texts("1001") == [answer]
