import asyncio
import json
import threading
from typing import Annotated, Literal

import msgspec
import pytest

from laneway import File, LanewayError, TextEnd, ToolStep
from laneway.errors import ConfigError, StoreUnavailable
from laneway.testing import AgentChat, Script
from laneway.tools import ToolContext, ToolError, function_tool
from tests.agents.scripts import calling, in_order, result, using


def add(a: int, b: int = 1) -> dict:
    """Adds two numbers."""
    return {"sum": a + b}


class Place(msgspec.Struct):
    city: str


async def test_the_schema_comes_from_the_signature():
    def weather(
        context: ToolContext, place: Place, days: Annotated[int, msgspec.Meta(ge=1)] = 1, unit: Literal["c", "f"] = "c"
    ):
        """The forecast."""
        return place, days, context

    tool = function_tool(weather, "weather")
    assert (tool.description, tool.schema["type"], tool.schema["required"]) == ("The forecast.", "object", ["place"])
    assert list(tool.schema["properties"]) == ["place", "days", "unit"]
    assert tool.schema["properties"]["days"] == {"type": "integer", "minimum": 1, "default": 1}
    assert tool.schema["$defs"]["Place"]["required"] == ["city"]
    assert await tool.call({"place": {"city": "Oslo"}}, "context") == (Place("Oslo"), 1, "context")


async def test_mistakes_in_tools_stop_the_start(chat_with):
    def untyped(city): ...

    with pytest.raises(ConfigError, match="untyped: the parameter 'city' must have a type"):
        await chat_with(functions=[untyped])
    with pytest.raises(ConfigError, match=r"agents.list\[0\].tools.allow: there is no tool 'ad'.* add"):
        await chat_with(functions=[add], tools={"allow": ["ad"]})


async def test_a_step_is_checkpointed_and_its_thinking_sent_back(chat_with, model, api):
    model.script = using(("add", {"a": 2, "b": 3}), ("add", {"a": 9}), text="Let me see.", reasoning="Sums.")
    chat = await chat_with(api, functions=[add])
    reply = await chat.send("add")
    assert reply.text == 'Let me see.\n\n{"sum":5} | {"sum":10}'
    assert [(m.role, m.text) for m in reply.checkpoints] == [
        ("assistant", "Let me see."),
        ("tool", '{"sum":5}'),
        ("tool", '{"sum":10}'),
    ]
    steps = [getattr(e, "phase", "text end") for e in reply.events if isinstance(e, TextEnd | ToolStep)]
    assert steps == ["text end", "start", "end", "start", "end"]
    assert len(reply.usage) == 2
    assert "Sums." in json.dumps(model.runs[1].body)
    await chat.send("again")
    assert model.refusals == []


async def test_another_model_does_not_get_the_thinking(chat_with, model, api):
    model.script = in_order(Script(reasoning="Sums.", tool_calls=[("add", {"a": 1})]), Script(status=404), Script("2"))
    chat = await chat_with(api, functions=[add], model={"primary": "sim/model", "fallbacks": ["sim/spare"]})
    await chat.send("add")
    assert model.runs[2].tool_results == ['{"sum":2}']
    assert "Sums." not in json.dumps(model.runs[2].body)


@pytest.mark.parametrize("policy", [{"allow": []}, {"allow": ["*"], "deny": ["add", "sessions_*"]}])
async def test_a_tool_that_is_not_allowed_is_neither_offered_nor_run(chat_with, model, policy):
    model.script = using(("add", {"a": 1}))
    reply = await (await chat_with(functions=[add], tools=policy)).send("add")
    assert "tools" not in model.runs[0].body
    assert reply.checkpoints == []


async def test_failures_go_to_the_model_without_internals(chat_with, model, api):
    release = threading.Event()

    def crash() -> str:
        raise ValueError("password hunter2")

    async def leave() -> str:
        raise SystemExit

    async def refuse() -> str:
        raise ToolError("No such order.")

    def hang() -> None:
        release.wait()

    calls = [("crash", ""), ("leave", {}), ("refuse", {}), ("sessions_spawn", {"task": "x"}), ("add", "{oops")]
    model.script = using(*calls, ("add", {"a": "many"}))
    reply = await (await chat_with(api, functions=[add, crash, leave, refuse])).send("go")
    expected = ["failed with ValueError.", "SystemExit", "No such order.", "no such tool", "not a JSON object", "$.a"]
    for message, text in zip(reply.checkpoints[1:], expected, strict=True):
        assert message.is_error and text in message.text
    assert "hunter2" not in reply.text

    model.script = using(("hang", {}))
    reply = await (await chat_with(api, functions=[hang], tools={"timeoutSeconds": 0.05})).send("go")
    release.set()
    assert "no result in 0.05 s" in reply.text


async def test_a_store_that_is_away_is_no_result(chat_with, model):
    async def delegate() -> str:
        raise StoreUnavailable

    model.script = using(("delegate", {}))
    with pytest.raises(StoreUnavailable):
        await (await chat_with(functions=[delegate])).send("go")


async def test_a_rerun_whose_tools_are_gone_still_has_their_results(chat_with, model, api):
    model.script = using()
    assert (await (await chat_with(api)).send("go", resumed=[calling("a", text="Wait."), result("a")])).text == "found"


async def test_the_last_step_must_answer(chat_with, model, api):
    model.script = in_order(Script(tool_calls=[("add", {"a": 1})]))
    with pytest.raises(LanewayError, match="maxSteps"):
        await (await chat_with(api, functions=[add], tools={"maxSteps": 3})).send("go")
    assert ["tool_choice" in run.body for run in model.runs] == [False, False, True]


async def test_a_call_that_was_cut_off_is_not_run(chat_with, model, api):
    model.script = using(("add", ""), out_of_tokens=True)
    chat = await chat_with(api, functions=[add])
    with pytest.raises(LanewayError, match="maxTokens"):
        await chat.send("go")
    assert chat.last.checkpoints == []


async def test_a_rerun_runs_only_the_unfinished_call_with_the_same_key(chat_with, model, api):
    ran, crashed = [], asyncio.Event()

    async def charge(context: ToolContext, order: int) -> str:
        ran.append((order, context.idempotency_key))
        if order == 2 and not crashed.is_set():
            await crashed.wait()
        return f"charged {order}"

    model.script = using(("charge", {"order": 1}), ("charge", {"order": 2}))
    chat = await chat_with(api, functions=[charge])
    first_try = asyncio.create_task(chat.send("pay", id="turn"))
    await model.wait_for(lambda: len(ran) == 2)
    first_try.cancel()
    crashed.set()
    reply = await chat.send("pay", id="turn", resumed=chat.last.checkpoints)
    assert reply.text == "charged 1 | charged 2"
    assert len(model.runs) == 2
    assert ran[2:] == [ran[1]]
    assert ran[0][1] != ran[1][1]


async def test_steering_enters_between_steps(chat_with, model, api):
    async def look() -> str:
        chat.steer("make it blue")
        return "seen"

    model.script = using(("look", {}))
    chat = await chat_with(api, functions=[look])
    await chat.send("paint")
    assert (model.runs[1].tool_results, model.runs[1].text) == (["seen"], "make it blue")


async def test_a_file_goes_to_the_chat_of_its_own_run(chat_with, model):
    a_waits, b_is_done = asyncio.Event(), asyncio.Event()

    async def export(context: ToolContext) -> None:
        if context.turn.command_body == "a":
            a_waits.set()
            await b_is_done.wait()
        context.send(File(f"{context.turn.command_body}.txt", b"data"))

    model.script = using(("export", {}))
    chat_a = await chat_with(functions=[export])
    run_a = asyncio.create_task(chat_a.send("a"))
    await a_waits.wait()
    reply_b = await AgentChat(chat_a.agent).send("b")
    b_is_done.set()
    assert [[file.name for file in reply.files] for reply in (await run_a, reply_b)] == [["a.txt"], ["b.txt"]]


async def test_the_sub_agent_tool_spawns(chat_with, model):
    model.script = using(("sessions_spawn", {"task": "Read the logs"}))
    reply = await (await chat_with(tools={"allow": ["sessions_spawn"]})).send("go")
    assert reply.spawned == ["Read the logs"]
    assert "subagent:1" in reply.text
