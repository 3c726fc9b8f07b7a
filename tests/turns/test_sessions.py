"""What a handler can do with its session: state, sub-agents, a pause, and budgets."""

import asyncio
from uuid import uuid4

from laneway.client import Client
from laneway.config.messages import Notices
from laneway.protocol.runs import AGENT, CHAT_ABORT, AgentParams, ChatAbortParams, ChatEvent
from laneway.testing import Script
from tests.fleet import TOKEN, until

CLERK = {"agents": {"list": [{"id": "main", "handler": "tests.turns.plugin:clerk"}]}}


async def test_state_pause_usage_and_budgets(fleet, telegram, start, say, shown):
    budget = {"agents": {"defaults": {"budget": {"dailyTokensPerSender": 100, "dailyTokens": 300}}}}
    await start(CLERK, budget, {"commands": {"allowFrom": {"*": ["*"]}}})

    async def ask(text, chat):
        before = len(telegram.texts(chat))
        await say(text, chat)
        return (await shown(before + 1, chat))[-1]

    first, second, _, third = [(await ask(text, "1")).split() for text in ("a", "b", "/new", "c")]
    assert [first[1], second[1], third[1]] == ["1", "2", "1"] and first[2] == second[2] != third[2]

    assert await ask("human", "2") == "a human will answer"
    await say("anyone there?", "2")
    await fleet.idle()
    assert len(telegram.texts("2")) == 1
    assert (await fleet.traces("received"))[-1]["outcome"] == "recorded"

    assert "Tokens: unknown" in await ask("/status", "3")
    await ask("/usage full", "3")
    assert await ask("spend 100", "3") == "spent\n\nUsage: 100 in / 0 out · $0.2500 · acme/m1"
    assert "Tokens: 100 in / 0 out, cost $0.2500" in await ask("/status", "3")
    assert await ask("more", "3") == Notices().budget
    await say("more", "3"), await fleet.idle()
    assert telegram.texts("3").count(Notices().budget) == 1 and telegram.texts("3")[-1] == Notices().budget
    assert await ask("spend 200", "4") == "spent"
    assert await ask("hello", "5") == Notices().budget


async def test_sub_agents_report_back_within_their_bounds_and_stop_reaches_them(fleet, telegram, start, say, shown):
    await start(CLERK, {"agents": {"defaults": {"subagents": {"maxChildrenPerAgent": 2}}}})
    await say("delegate apples", "1")
    started, heard = await shown(2, "1")
    assert started == "started" and heard.startswith("heard: apples 1")

    await say("delegate delegate deeper", "2")
    assert "maxSpawnDepth" in (await shown(2, "2"))[1]

    await say("delegate forever 1,forever 2,forever 3", "3")
    assert "maxChildrenPerAgent" in (await shown(1, "3"))[0]
    notes = fleet.folder / "calls"
    await until(lambda: notes.exists() and notes.read_text().count("forever") == 2)
    assert await fleet.redis.hget("laneway:lanes", "subagent") == "2"
    await say("/stop", "3")
    await until(lambda: notes.read_text().count("cancelled") == 2)
    await fleet.idle()
    assert telegram.texts("3")[1:] == [Notices().stopped]
    assert not await fleet.redis.keys("laneway:children:*")


async def test_heartbeats_fire_once_per_fleet_skip_a_busy_session_and_keep_quiet(
    fleet, telegram, model, start, say, shown
):
    gate, news = asyncio.Event(), []

    def script(run):
        return Script("Hello.", gate=gate) if "hi there" in run.text else Script(news.pop() if news else "HEARTBEAT_OK")

    model.script = script
    await start({"agents": {"defaults": {"heartbeat": {"every": "1s", "target": "telegram", "to": 1001}}}}, workers=2)
    await model.wait_for(lambda: len(model.runs) >= 3)
    assert len(model.runs) <= model.runs[-1].started - model.runs[0].started + 2.5
    news.append("The disk is full.")
    assert await shown() == ["The disk is full."]
    assert not telegram.typing["1001"]

    await say("hi there")
    busy = await model.wait_for(lambda: next((run for run in model.runs if "hi there" in run.text), None))
    assert "The disk is full." in str(busy.body) and str(busy.body).count("This is a heartbeat") == 1
    await asyncio.sleep(2.2)
    assert model.runs[-1] is busy and not await fleet.redis.keys("laneway:inbox:*")
    gate.set()
    assert await shown(2) == ["The disk is full.", "Hello."]
    assert await fleet.total("turns:heartbeat") >= 4


async def test_a_groups_heartbeat_runs_in_the_groups_session(fleet, telegram, model, start):
    update = telegram.message("the word is walnut", group=True, mention=True)
    model.script = lambda run: Script("Still walnut." if "walnut" in str(run.body) else "HEARTBEAT_OK")
    heartbeat = {"every": "1s", "target": "telegram", "to": update.chat}
    groups = {"channels": {"telegram": {"groupPolicy": "open"}}}
    await start(groups, {"agents": {"defaults": {"heartbeat": heartbeat}}})
    await model.wait_for(lambda: model.runs)
    await telegram.deliver(update, fleet.url)
    await telegram.wait_for(lambda: len(telegram.texts(update.chat)) >= 2, 60)


async def test_calls_that_are_cut_short_count_and_each_api_session_has_a_budget(fleet, model):
    model.script = lambda run: Script("x" * 80, gate=asyncio.Event() if "hang" in run.text else None, gate_after=2)
    await fleet.start(model.config("anthropic"), {"agents": {"defaults": {"budget": {"dailyTokensPerSender": 200}}}})

    async with Client(fleet.url, TOKEN) as client, client.connect() as connection:

        async def ask(text, session, **options):
            return await client.call(AGENT, AgentParams(text, uuid4().hex, session, **options))

        run = await ask("hang", "ann", wait=False)
        async for event in connection:
            if isinstance(event, ChatEvent):
                break
        await client.call(CHAT_ABORT, ChatAbortParams("ann"))
        stopped, timed_out = await client.wait(run.run_id), await ask("hang", "ann", timeout=3)
        assert [(each.status, each.result.usage[0].input) for each in (stopped, timed_out)] == [
            ("aborted", 100),
            ("timeout", 100),
        ]
        assert await fleet.total("tokens:input:sim/model") == 200
        assert (await ask("more", "ann")).result.text == Notices().budget
        assert (await ask("hello", "bob")).status == "ok"
