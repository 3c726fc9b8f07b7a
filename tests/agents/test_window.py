import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from laneway import Message
from laneway.testing import Script
from laneway.testing.model_wire import AnthropicDialect, OpenAiDialect
from laneway_workers.agents import anthropic, openai
from laneway_workers.agents.window import size, window
from laneway_workers.agents.wire import Prompt
from tests.agents.scripts import calling, resolved, result

MODEL = resolved("openai/model")
ids = st.sampled_from(["a", "b", "functions.look:0"])
texts = st.sampled_from(["", " ", "hello", "語" * 300])
messages = st.one_of(
    st.builds(Message, st.sampled_from(["user", "assistant"]), texts),
    st.builds(lambda call_ids, text: calling(*call_ids, text=text), st.lists(ids, min_size=1, unique=True), texts),
    st.builds(result, ids),
)


def conversation(turns):
    return [
        Message(role, f"{role} {number} " + "word " * 20, timestamp_ms=1_700_000_000_000 + 7919 * number)
        for number in range(turns)
        for role in ("user", "assistant")
    ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(messages, max_size=12), st.integers(0, 4000), st.booleans(), st.booleans())
def test_any_history_becomes_a_prompt_that_both_apis_accept(history, room, is_cut, with_tools):
    shown, current = window(history, [Message("user", "now")], room, is_cut=is_cut, with_tools=with_tools)
    assert (current, shown[current].text[-3:]) == (len(shown) - 1, "now")
    prompt = Prompt("", shown, current, (), (), False, None, "s")
    OpenAiDialect.check(openai.request(MODEL, prompt))
    AnthropicDialect.check(anthropic.request(MODEL, prompt))


def test_a_call_is_never_parted_from_its_result():
    history = [Message("user", "u" * 50), calling("a", "b"), result("a"), result("b"), Message("assistant", "done")] * 3
    seen = set()
    for room in range(0, 1000, 7):
        shown, _ = window(history, [Message("user", "now")], room, is_cut=False, with_tools=True)
        results = [message.text for message in shown if message.role == "tool"]
        assert results == ["found"] * sum(len(message.tool_calls) for message in shown)
        seen.add(len(results))
    assert seen == {0, 2, 4, 6}


@pytest.mark.parametrize("letter", "aé語🚲")
def test_a_window_fits_whatever_the_script(letter):
    history = [Message(role, letter * 100) for role in ("user", "assistant") * 10]
    for room in range(500, 9000, 250):
        shown, _ = window(history, [Message("user", "now")], room, is_cut=False, with_tools=False)
        assert sum(size(message) for message in shown if letter * 100 in message.text) <= room


def test_a_notification_that_opens_a_session_is_kept():
    shown, _ = window(
        [Message("assistant", "Shipped!")], [Message("user", "When?")], 999, is_cut=False, with_tools=False
    )
    assert [message.text for message in shown[1:]] == ["Shipped!", "When?"]


def test_the_window_seldom_moves_so_that_the_cache_stays_warm():
    transcript = conversation(400)
    starts = []
    for end in range(200, 800, 2):
        shown, _ = window(transcript[end - 200 : end], [Message("user", "now")], 10**6, is_cut=True, with_tools=False)
        assert len(shown) > 150
        starts.append(shown[0].text)
    assert len(set(starts)) < len(starts) / 6


def test_a_turn_that_is_too_long_by_itself_loses_the_middle_of_its_longest_texts():
    turn = [Message("user", "question"), calling("a"), result("a", "start " + "語" * 50_000 + " end")]
    shown, _ = window(conversation(3), turn, 3000, is_cut=False, with_tools=True)
    assert 2500 < sum(map(size, shown)) <= 3000
    assert shown[0].text == "question"
    assert shown[2].text.startswith("start") and shown[2].text.endswith("end") and "left out" in shown[2].text


async def test_the_token_cap_keeps_the_newest(chat_with, model, api):
    await (await chat_with(api, contextTokens=1000)).send("now", history=conversation(100))
    sent = json.dumps(model.runs[0].body)
    assert "assistant 99 " in sent
    assert 10 < sent.count("word " * 20) < 30


async def test_a_prompt_that_the_server_finds_too_long_is_halved(chat_with, model, api):
    refusal = Script(status=400, error_message="prompt is too long: 9000 tokens > 2048 maximum")
    model.script = lambda run: refusal if len(run.body["messages"]) > 30 else Script(run.text)
    assert (await (await chat_with(api)).send("now", history=conversation(90))).text == "now"
