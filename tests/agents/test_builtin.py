import asyncio
import json
from base64 import b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from laneway import File, LanewayError, Message, Reasoning, Usage
from laneway.envelope import RunOptions
from laneway.testing import Script
from tests.agents.scripts import in_order

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
FALLBACK = {"primary": "sim/model", "fallbacks": ["sim/spare"]}


async def test_streams_text_reasoning_and_usage(chat_with, model, api):
    usage = Usage(input=7, output=5, cache_read=300, cache_write=40)
    model.script = in_order(Script("Blue, mostly. 🍋", reasoning="Think of the sky.", usage=usage))
    reply = await (await chat_with(api)).send("What colour?")
    assert reply.text == "Blue, mostly. 🍋"
    assert "".join(event.text for event in reply.events if isinstance(event, Reasoning)) == "Think of the sky."
    assert reply.usage == [Usage("sim", "model", 7, 5, 300, 40)]
    assert reply.checkpoints == []


async def test_usage_that_was_not_reported_is_unknown(chat_with, model, api):
    model.script = in_order(Script("Hi", usage=None))
    assert (await (await chat_with(api)).send("Hi")).usage == [Usage("sim", "model")]


async def test_a_reported_cost_is_kept(chat_with, model):
    model.script = in_order(Script("Hi", usage=Usage(input=1, output=1, cost=0.25)))
    assert (await (await chat_with()).send("Hi")).usage[0].cost == 0.25


async def test_the_prompt_holds_instructions_history_and_date(chat_with, model, api):
    chat = await chat_with(api, systemPrompt="Be kind.")
    await chat.send("one")
    await chat.send(
        "two", body="[Telegram] two", date_section="Friday", options=RunOptions(extra_system_prompt="Rhyme.")
    )
    run = model.runs[1]
    assert (run.system, run.text) == ("Be kind.\n\nRhyme.\n\nFriday", "[Telegram] two")
    assert [m["role"] for m in run.body["messages"]][-3:] == ["user", "assistant", "user"]
    assert run.headers["x-session-id"] == model.runs[0].headers["x-session-id"] == chat.session_id


async def test_anthropic_is_asked_to_cache_the_system_prompt_and_the_conversation(chat_with, model):
    await (await chat_with("anthropic")).send("one")
    body = model.runs[0].body
    assert body["system"][-1]["cache_control"] == body["messages"][-1]["content"][-1]["cache_control"] != {}


async def test_extra_body_adds_and_removes_fields(chat_with, model):
    await (await chat_with(provider={"extraBody": {"temperature": 0.2, "user": None}})).send("one")
    assert model.runs[0].body["temperature"] == 0.2
    assert "user" not in model.runs[0].body


async def test_a_finished_stream_leaves_its_connection_for_the_next(chat_with, model, api):
    model.script = in_order(Script("Some words here", delta_s=0.002))
    chat = await chat_with(api)
    for _ in range(3):
        await chat.send("again")
    assert len({run.connection for run in model.runs}) == 1


@pytest.mark.parametrize("deltas", [0, 2])
async def test_cancelling_hangs_up(chat_with, model, api, deltas):
    model.script = in_order(Script("x" * 100, gate=asyncio.Event(), gate_after=deltas))
    chat = await chat_with(api)
    task = asyncio.create_task(chat.send("go"))
    await model.wait_for(lambda: model.runs and len(chat.last.text) == 8 * deltas)
    task.cancel()
    await model.wait_for(lambda: model.runs[0].hung_up)


async def test_closing_the_generator_hangs_up(chat_with, model, api):
    model.script = in_order(Script("x" * 100, gate=asyncio.Event(), gate_after=1))
    chat = await chat_with(api)
    agent, held = chat.agent, []

    async def first_delta(turn):
        held.append(agent(turn))
        yield await anext(held[0])
        await held[0].aclose()

    await type(chat)(first_delta).send("go")
    await model.wait_for(lambda: model.runs[0].hung_up)


@pytest.mark.parametrize("failure", [{"status": 529}, {"status": 429}, {"error_after": 0}, {"end_after": 0}])
async def test_a_passing_failure_is_retried(chat_with, model, api, failure):
    model.script = in_order(Script("no", **failure), Script("no", **failure), Script("yes"))
    assert (await (await chat_with(api)).send("go")).text == "yes"


async def test_three_attempts_are_the_most(chat_with, model):
    model.script = in_order(Script(status=503))
    with pytest.raises(LanewayError, match="sim/model: HTTP 503"):
        await (await chat_with()).send("go")
    assert len(model.runs) == 3


@pytest.mark.parametrize("headers", [{"retry-after": "0.3"}, {"retry-after-ms": "300", "retry-after": "0"}])
async def test_the_servers_wait_is_not_shortened(chat_with, model, headers):
    model.script = in_order(Script(status=429, headers=headers), Script("yes"))
    await (await chat_with()).send("go")
    assert model.runs[1].started - model.runs[0].started >= 0.3


@pytest.mark.parametrize(
    "failure",
    [
        Script(status=429, error_code="insufficient_quota"),
        Script(status=429, error_code="organization_spend_limit_reached"),
        Script(status=429, headers={"retry-after": "3600"}),
        Script(status=500, headers={"x-should-retry": "false"}),
        Script(status=402),
        Script(status=404),
    ],
)
async def test_a_lasting_failure_goes_straight_to_the_fallback(chat_with, model, failure):
    model.script = in_order(failure, Script("spare"))
    reply = await (await chat_with(model=FALLBACK)).send("go")
    assert [run.body["model"] for run in model.runs] == ["model", "spare"]
    assert (reply.text, reply.usage[0].model) == ("spare", "spare")


@pytest.mark.parametrize(("failure", "why"), [("error_after", "an error in the stream"), ("end_after", "ended before")])
async def test_a_break_after_text_fails_without_a_second_answer(chat_with, model, api, failure, why):
    model.script = in_order(Script("abcdefgh" * 5, **{failure: 2}))
    chat = await chat_with(api, model=FALLBACK)
    with pytest.raises(LanewayError, match=why):
        await chat.send("go")
    assert (chat.last.text, len(model.runs)) == ("abcdefgh" * 2, 1)
    assert [usage.input for usage in chat.last.usage] == ([100] if api == "anthropic" else [])


async def test_an_attempt_that_fails_before_any_text_counts_what_was_reported(chat_with, model):
    chat = await chat_with("anthropic")
    model.script = in_order(Script(tool_calls=[("f", {"a": "b" * 40})], error_after=1), Script("yes"))
    reply = await chat.send("go")
    assert (reply.text, [(usage.input, usage.output) for usage in reply.usage]) == ("yes", [(100, 1), (100, 20)])


async def test_a_stalled_stream_fails(chat_with, model, api):
    model.script = in_order(Script("never", gate=asyncio.Event()))
    with pytest.raises(LanewayError, match=r"silent for 0\.2 s"):
        await (await chat_with(api, provider={"stallSeconds": 0.2})).send("go")
    await model.wait_for(lambda: [run.hung_up for run in model.runs] == [True])


async def test_errors_name_the_fix_and_quote_nothing(chat_with, model, api):
    with pytest.raises(LanewayError, match=r"HTTP 401 .*models\.providers\.sim\.apiKey") as refused:
        await (await chat_with(api, provider={"apiKey": "sk-wrong-key"})).send("go")
    assert "sk-wrong-key" not in str(refused.value)
    model.script = lambda run: Script(status=400, error_code="bad_input", error_message=f"cannot take {run.text}")
    with pytest.raises(LanewayError, match=r"^sim/model: HTTP 400 \(bad_input\)$"):
        await (await chat_with(api)).send("my word is walnut")


async def test_the_sessions_model_replaces_the_primary(chat_with, model):
    model.script = in_order(Script(status=404), Script("ok"))
    await (await chat_with(model=FALLBACK)).send("go", options=RunOptions(model="sim/vendor/other"))
    assert [run.body["model"] for run in model.runs] == ["vendor/other", "spare"]


@pytest.mark.parametrize(
    ("api", "name", "level", "expected"),
    [
        ("openai", "any", "high", {"reasoning_effort": "high"}),
        ("openai", "any", "off", {"reasoning_effort": "none"}),
        ("openai", "model", "off", {}),
        ("anthropic", "claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("anthropic", "claude-opus-4-6", "off", {"thinking": {"type": "disabled"}}),
        (
            "anthropic",
            "claude-sonnet-5",
            "minimal",
            {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": "low"}},
        ),
    ],
)
async def test_thinking_levels(chat_with, model, api, name, level, expected):
    await (await chat_with(api, model=f"sim/{name}")).send("go", options=RunOptions(thinking=level))
    body = model.runs[0].body
    assert {key: body[key] for key in ("reasoning_effort", "thinking", "output_config") if key in body} == expected


async def test_a_model_that_cannot_think_still_answers(chat_with, model):
    refusal = Script(status=400, error_message="Unsupported parameter: 'reasoning_effort'")
    model.script = lambda run: refusal if "reasoning_effort" in run.body else Script("ok")
    assert (await (await chat_with(thinkingDefault="high")).send("go")).text == "ok"


async def test_a_model_that_refuses_to_think_with_tools_is_told_not_to(chat_with, model):
    refusal = Script(status=400, error_message="Function tools with reasoning_effort are not supported")
    model.script = lambda run: Script("ok") if run.body.get("reasoning_effort") == "none" else refusal
    assert (await (await chat_with(tools={"allow": ["sessions_spawn"]})).send("go")).text == "ok"


async def test_images_of_this_turn_are_shown_and_the_rest_described(chat_with, model, api):
    chat = await chat_with(api)
    await chat.send("see", files=[File("a.jpg", PNG), File("b.pdf", b"%PDF"), File("c.svg", b"<svg/>")])
    await chat.send("and now?")
    first, second = (json.dumps(run.body) for run in model.runs)
    assert first.count(b64encode(PNG).decode()) == 1
    assert "image/png" in first
    assert b64encode(b"<svg/>").decode() not in first
    assert "[Attached file: b.pdf, application/pdf]" in model.runs[0].text
    assert b64encode(PNG).decode() not in second
    assert "[Attached image: a.jpg, image/jpeg]" in second


async def test_a_text_model_gets_no_image(chat_with, model):
    chat = await chat_with(provider={"models": [{"id": "model", "input": ["text"]}]})
    await chat.send("", files=[File("a.png", PNG)])
    assert model.runs[0].body["messages"][-1]["content"] == "[Attached image: a.png, image/png]"


async def test_a_delivered_beginning_is_continued(chat_with, model, api):
    model.script = in_order(Script("second half"))
    reply = await (await chat_with(api)).send("tell", resumed=[Message("assistant", "first half", partial=True)])
    assert reply.text == "second half"
    assert "first half" in json.dumps(model.runs[0].body["messages"][-2])
    assert "without repeating" in model.runs[0].text


async def test_halves_of_a_surrogate_pair_pass_through(chat_with, model, api):
    model.script = in_order(Script("\ud83c\udf4b", delta_chars=1))
    assert (await (await chat_with(api)).send("go")).text == "\ud83c\udf4b"


async def test_rate_limit_headers_are_reported_now_and_then(chat_with, model, quotas):
    headers = {"x-ratelimit-limit-requests": "200", "x-ratelimit-remaining-requests": "150"}
    model.script = in_order(Script("ok", headers=headers))
    chat = await chat_with()
    for _ in range(20):
        await chat.send("go")
    assert (quotas[0].provider, quotas[0].percent_left) == ("sim", 75)
    assert len(quotas) < 20


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (web.json_response({"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]}), "whole"),
        (web.Response(text="<html>Log in</html>"), "sim/model: the stream ended before the answer did"),
        (web.Response(text="data: <b>\n\n"), "sim/model: the stream is not in the format of openai-completions"),
    ],
)
async def test_servers_that_do_not_stream(chat_with, response, expected):
    async def answer(request):
        return web.Response(body=response.body, content_type=response.content_type)

    app = web.Application()
    app.router.add_post("/chat/completions", answer)
    async with TestServer(app) as server:
        chat = await chat_with(provider={"baseUrl": str(server.make_url(""))})
        try:
            outcome = (await chat.send("go")).text
        except LanewayError as error:
            outcome = str(error)
    assert outcome == expected
