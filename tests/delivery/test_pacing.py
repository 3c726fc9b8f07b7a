"""Four workers share the rates of one bot, which the simulators enforce."""

import asyncio
import random

import pytest
import pytest_asyncio

from laneway.testing import DiscordSimulator, Fault, Script, SlackSimulator, TelegramSimulator
from tests.channels.stage import staged
from tests.fleet import until

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.real_redis]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    telegram, slack = TelegramSimulator(enforce_rates=True), SlackSimulator(enforce_rates=True)
    discord = DiscordSimulator(enforce_rates=True)

    def configure():
        return {
            "channels": {
                "telegram": telegram.config(chunkMode="newline", groupPolicy="open"),
                "slack": slack.config(),
                "discord": discord.config(),
            },
            "worker": {"leaseMs": 10_000},
        }

    async with staged(tmp_path_factory.mktemp("fleet"), [telegram, slack, discord], configure, workers=4) as stage:
        yield stage


def refused(simulator):
    return [call for call in simulator.calls if call.fault == "rate_limit"]


async def test_no_429_although_requests_take_uneven_times_to_arrive(stage, monkeypatch):
    telegram, cue, chance = stage.simulators["telegram"], stage.cue("One.\n\nTwo."), random.Random(1)
    monkeypatch.setattr(telegram, "travel_s", lambda call: chance.choice([0, 0, 0.2]))
    updates = await asyncio.gather(*(stage.say(telegram, cue) for _ in range(50)))
    await stage.fleet.idle(60)
    assert [telegram.texts(update.chat) for update in updates] == [["One.", "Two."]] * 50
    assert refused(telegram) == []


async def test_no_429_although_a_request_takes_longer_than_the_window_to_arrive(stage, monkeypatch):
    telegram, trips_s = stage.simulators["telegram"], [1.5]
    monkeypatch.setattr(telegram, "travel_s", lambda call: trips_s.pop() if call.action == "send" and trips_s else 0)
    room = {"group": True, "mention": True, "chat": "-1001000000555"}
    for thread in "12":
        await stage.say(telegram, "hi", thread=thread, **room)
    await stage.fleet.idle()
    assert (telegram.texts(room["chat"]), refused(telegram)) == (["Hello."] * 2, [])


async def test_typing_counts_against_discords_rate_for_the_bot(stage):
    discord = stage.simulators["discord"]
    updates = [await stage.say(discord, "hi") for _ in range(70)]
    await discord.wait_for(lambda: all(discord.texts(update.chat) for update in updates))
    assert discord.typing
    assert refused(discord) == []


async def test_a_request_that_ends_after_forget_brings_no_key_back(stage):
    telegram, fleet, person, answer = stage.simulators["telegram"], stage.fleet, stage.person(), asyncio.Event()
    telegram.fail("slow", chat=person, seconds=60, until=answer)
    await stage.say(telegram, "hi", sender=person)
    await telegram.wait_for(lambda: [call for call in telegram.calls if (call.chat, call.action) == (person, "send")])
    assert await fleet.redis.keys(f"laneway:rate:*:{person}:*")
    status, _, errors = await fleet.cli("forget", f"telegram:{person}", "--yes")
    assert status == 0, errors
    answer.set()
    await telegram.wait_for(lambda: telegram.texts(person))
    await stage.shows(telegram, await stage.say(telegram, "hi"), ["Hello."])
    await fleet.idle()
    assert await fleet.redis.keys(f"laneway:rate:*:{person}:*") == []
    assert not [
        each for each in await fleet.redis.zrange("laneway:rate:telegram:default:1000", 0, -1) if f":{person}:" in each
    ]


async def test_typing_previews_and_notifications_give_way_to_replies(stage):
    telegram, fleet = stage.simulators["telegram"], stage.fleet
    script = Script("Slowly written.", delta_chars=2, delta_s=0.05, gate=asyncio.Event())
    updates = await asyncio.gather(*(stage.say(telegram, stage.cue(script)) for _ in range(5)))
    await until(lambda: all(stage.runs(update.text) for update in updates))
    bucket = "laneway:rate:telegram:default:1000"
    seconds, _ = await fleet.redis.time()
    await fleet.redis.zadd(bucket, {f"spent {number}": (seconds + 3) * 1000 for number in range(30)})
    await fleet.redis.persist(bucket)
    before, readers = len(telegram.calls), [stage.person() for _ in range(35)]
    news = {"channel": "telegram", "message": "News."}
    await asyncio.gather(*(fleet.rpc("send", news | {"idempotencyKey": to, "to": to}) for to in readers))
    script.gate.set()
    await fleet.idle(60)
    calls = telegram.calls[before:]
    chats = [call.chat for call in calls if call.action == "send"]
    assert [telegram.texts(update.chat) for update in updates] == [["Slowly written."]] * 5
    assert [telegram.texts(reader) for reader in readers] == [["News."]] * 35
    assert max(chats.index(update.chat) for update in updates) < 30  # although all the news was there first
    assert [call for call in calls if call.action == "edit"] == refused(telegram) == []


async def test_previews_keep_within_slacks_edits_for_the_workspace(stage):
    slack, gate = stage.simulators["slack"], asyncio.Event()
    cue = stage.cue(Script("It is done now.", delta_chars=6, gate=gate, gate_after=1))
    updates = await asyncio.gather(*(stage.say(slack, cue) for _ in range(60)))
    await until(lambda: len(stage.runs(cue)) == 60 and sum(map(len, slack.chats.values())) >= 25)
    await asyncio.sleep(0.5)  # in which the other previews would come
    gate.set()
    await stage.fleet.idle()
    assert [slack.texts(update.chat) for update in updates] == [["It is done now."]] * 60
    assert refused(slack) == []


async def test_a_throttled_chat_or_bot_delays_no_other(stage):
    telegram, slack, throttled = stage.simulators["telegram"], stage.simulators["slack"], stage.person()
    telegram.fault = lambda call: Fault("rate_limit", 600) if (call.chat, call.action) == (throttled, "send") else None
    await stage.say(telegram, "hi", sender=throttled)
    await until(lambda: stage.fleet.redis.exists("laneway:parked"))
    await stage.shows(telegram, await stage.say(telegram, "hi"), ["Hello."])

    await stage.fleet.redis.set("laneway:cooldown:telegram:default", 1, ex=600)
    before = len(telegram.calls)
    waiting = await stage.say(telegram, "hi")
    await stage.shows(slack, await stage.say(slack, "hi"), ["Hello."])
    await until(lambda: stage.fleet.redis.sismember("laneway:parked", f"telegram:default:{waiting.chat}:"))
    assert (telegram.calls[before:], len(refused(telegram))) == ([], 1)
