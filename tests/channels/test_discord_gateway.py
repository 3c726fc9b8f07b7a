"""Discord's bridge: sessions, heartbeats and the identify budget."""

import asyncio
import json

import pytest

from laneway.channels.discord.plugin import plugin
from laneway.channels.outcomes import CredentialsRefused, NotNow
from laneway.clock import now_ms
from laneway.testing.bench import Bench
from laneway.testing.platforms.discord import CHANNEL, DiscordSimulator


@pytest.fixture
async def bench():
    async with Bench(plugin, DiscordSimulator()) as bench:
        yield bench


def position(bench):
    return json.loads(bench.host.position)


def backdate(bench, **changes):
    bench.host.position = json.dumps(position(bench) | {"identifiedMs": 0} | changes)


async def test_the_next_owner_resumes_and_finds_a_threads_parent(bench):
    simulator, gateway = bench.simulator, bench.simulator.gateway
    await bench.inbound()
    await simulator.wait_for(lambda: not gateway.connected)
    await simulator.deliver(simulator.message("meanwhile", group=True, thread="71"))
    async with bench.bridged(bench.connect()):
        got = bench.host.messages[-1]
    assert (got.text, got.target.chat, got.parent_chat) == ("meanwhile", "71", CHANNEL)
    assert (gateway.identifies, len(gateway.resumes), gateway.close_codes[0]) == (1, 1, 4000)


async def test_a_message_in_an_unknown_thread_is_read_again_after_an_outage(bench):
    simulator = bench.simulator
    async with bench.bridged() as task:
        simulator.fail("server_error", on="other")
        await simulator.deliver(simulator.message("in a thread", group=True, thread="71"))
        with pytest.raises(NotNow):
            await task
    async with bench.bridged():
        assert [(message.text, message.parent_chat) for message in bench.host.messages] == [("in a thread", CHANNEL)]


async def test_it_beats_while_admission_waits_and_saves_only_afterwards(bench):
    simulator, gateway, admit = bench.simulator, bench.simulator.gateway, bench.host.admit
    gateway.heartbeat_ms, waiting, stored = 1000, asyncio.Event(), asyncio.Event()

    async def slow(*batch):
        waiting.set()
        await stored.wait()
        await admit(*batch)

    bench.host.admit = slow
    async with bench.bridged():
        await simulator.deliver(simulator.message("slow"))
        await waiting.wait()
        beats = len(gateway.heartbeats)
        await simulator.wait_for(lambda: len(gateway.heartbeats) >= beats + 2)
        assert position(bench)["sequence"] < 3
        stored.set()
        await simulator.wait_for(lambda: position(bench)["sequence"] == 3)


async def test_other_events_are_not_saved_one_by_one(bench):
    saves, save = [], bench.host.save

    async def counted(value):
        saves.append(value)
        await save(value)

    async with bench.bridged():
        bench.host.save = counted
        for _ in range(50):
            bench.simulator.gateway.dispatch("TYPING_START", {})
            await asyncio.sleep(0)
        await bench.simulator.deliver(bench.simulator.message("hello"))
        await bench.simulator.wait_for(lambda: position(bench)["sequence"] == 53)
    assert len(saves) <= 2  # the message's, and perhaps a heartbeat's


@pytest.mark.parametrize("ending", [{"op": 7, "d": None}, {"op": 9, "d": True}, 4000, 4008, "silence"])
async def test_the_session_outlives_its_connection(bench, ending):
    gateway = bench.simulator.gateway
    if ending == "silence":
        gateway.heartbeat_ms, gateway.answers_heartbeats = 500, False
    async with bench.bridged() as task:
        if ending != "silence":
            gateway.send(ending)
        await task
    gateway.heartbeat_ms = 41_250
    assert (await bench.inbound("again")).text == "again"
    assert gateway.identifies == 1


@pytest.mark.parametrize("end", [lambda gateway: gateway.end_sessions(), lambda gateway: gateway.send(4009)])
async def test_a_lost_session_keeps_what_was_read_and_starts_anew(bench, end):
    async with bench.bridged() as task:
        for number in range(20):
            await bench.simulator.deliver(bench.simulator.message(str(number)))
        end(bench.simulator.gateway)
        await task
    assert len(bench.host.messages) == 20
    backdate(bench, identifiedMs=now_ms() + 60_000)
    with pytest.raises(NotNow, match="every 5 s"):
        await bench.channel.bridge(bench.host)
    backdate(bench)
    await bench.inbound()
    assert bench.simulator.gateway.identifies == position(bench)["identifies"] == 2


async def test_a_dead_resume_address_is_passed_over(bench):
    await bench.inbound()
    backdate(bench, resumeUrl=position(bench)["resumeUrl"] + "/gone")
    await bench.inbound()
    assert bench.simulator.gateway.identifies == 1


async def test_it_stops_short_of_the_daily_identifies(bench):
    gateway = bench.simulator.gateway
    gateway.identifies_left = 3
    with pytest.raises(NotNow) as by_discord:
        await bench.channel.bridge(bench.host)
    gateway.identifies_left = 1000
    bench.host.position = json.dumps({"identifies": 950, "dayEndsMs": now_ms() + 7_200_000})
    with pytest.raises(NotNow) as by_count:
        await bench.channel.bridge(bench.host)
    assert (gateway.identifies, by_discord.value.wait_ms) == (0, 3_600_000)
    assert by_count.value.wait_ms > 7_000_000
    backdate(bench, dayEndsMs=1)
    await bench.inbound()
    assert position(bench)["identifies"] == 1


async def test_a_missing_intent_names_the_fix(bench):
    bench.simulator.gateway.allows_message_content = False
    with pytest.raises(CredentialsRefused, match="Message Content Intent"):
        await bench.channel.bridge(bench.host)
    backdate(bench)
    async with bench.bridged(bench.connect(messageContentIntent=False)):
        assert bench.simulator.gateway.connected


async def test_a_refused_token_is_not_shown(bench):
    await bench.inbound()
    for _ in ("on resume", "before identify"):
        backdate(bench)
        with pytest.raises(CredentialsRefused, match="refused the bot's token") as raised:
            await bench.connect(token="wrong-token").bridge(bench.host)
        assert "wrong-token" not in str(raised.value)
