"""Our readers against the official SDKs, on the same bytes in the same pieces."""

import json

import anthropic
import httpx2
import openai
from hypothesis import given, settings
from hypothesis import strategies as st

from laneway import Reasoning, Usage
from laneway.sse import EventSplitter
from laneway.testing import Script
from laneway.testing.model_wire import AnthropicDialect, OpenAiDialect
from laneway_workers.agents.anthropic import AnthropicReader
from laneway_workers.agents.openai import OpenAiReader
from tests.agents.scripts import resolved

MODEL = resolved("openai/model")
REQUEST = {"model": "model", "messages": [{"role": "user", "content": "Hi"}]}
texts = st.text('ab "\\\n\r:é語🍋\u2028', max_size=20)
counts = st.integers(0, 10**6)
scripts = st.builds(
    Script,
    texts,
    reasoning=texts,
    tool_calls=st.lists(st.tuples(st.sampled_from(["a", "b"]), st.dictionaries(texts, texts, max_size=2)), max_size=3),
    delta_chars=st.integers(2, 12),
    usage=st.builds(Usage, input=counts, output=counts, cache_read=counts, cache_write=counts),
)
cases = given(scripts, st.sampled_from([b"\n", b"\r\n"]), st.randoms(use_true_random=True))
quick = settings(derandomize=True, deadline=None, max_examples=40)


def cut(dialect, script, newline, random):
    events = dialect.events(script, REQUEST | {"stream_options": {"include_usage": True}})
    stream = b": keep-alive\n".join(event for event, _ in events).replace(b"\n", newline)
    ends = sorted(random.sample(range(1, len(stream)), random.choice([0, 5, len(stream) // 3])))
    return [stream[start:end] for start, end in zip([0, *ends], [*ends, len(stream)], strict=True)]


def replaying(sdk, pieces):
    response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=iter(pieces))
    client = httpx2.Client(transport=httpx2.MockTransport(lambda request: response))
    return sdk(api_key="key", base_url="http://127.0.0.1", http_client=client, max_retries=0)


def read(reader, pieces):
    splitter = EventSplitter()
    events = [event for piece in pieces for event in reader.feed(splitter.feed(piece))]
    assert reader.finished
    return (
        "".join(event for event in events if isinstance(event, str)),
        "".join(event.text for event in events if isinstance(event, Reasoning)),
    )


@quick
@cases
def test_agrees_with_the_openai_sdk(script, newline, random):
    pieces = cut(OpenAiDialect, script, newline, random)
    with replaying(openai.OpenAI, pieces).chat.completions.stream(**REQUEST) as stream:
        theirs = stream.get_final_completion()
    message, reader = theirs.choices[0].message, OpenAiReader(MODEL, keep=True)
    assert read(reader, pieces) == (message.content or "", getattr(message, "reasoning_content", ""))
    assert [(call.id, call.name, call.arguments) for call in reader.tool_calls()] == [
        (call.id, call.function.name, call.function.arguments) for call in message.tool_calls or ()
    ]
    ours, cache = reader.usage(), theirs.usage.prompt_tokens_details
    assert (ours.total, ours.output, ours.cache_read, ours.cache_write) == (
        theirs.usage.total_tokens,
        theirs.usage.completion_tokens,
        cache.cached_tokens,
        cache.cache_write_tokens,
    )


@quick
@cases
def test_agrees_with_the_anthropic_sdk(script, newline, random):
    pieces = cut(AnthropicDialect, script, newline, random)
    with replaying(anthropic.Anthropic, pieces).messages.stream(**REQUEST, max_tokens=99) as stream:
        theirs = stream.get_final_message()
    reader = AnthropicReader(MODEL, keep=True)
    assert read(reader, pieces) == tuple(
        "".join(getattr(block, kind) for block in theirs.content if block.type == kind) for kind in ("text", "thinking")
    )
    assert [(call.id, call.name, json.loads(call.arguments)) for call in reader.tool_calls()] == [
        (block.id, block.name, block.input) for block in theirs.content if block.type == "tool_use"
    ]
    used = theirs.usage
    cache = (used.cache_read_input_tokens, used.cache_creation_input_tokens)
    assert reader.usage() == Usage("openai", "model", used.input_tokens, used.output_tokens, *cache)
    if script.reasoning:
        assert reader.replay()["content"][0] == theirs.content[0].to_dict()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.lists(st.sampled_from([b"data: a\n\n", b"data: ", b"b", b"\n", b"\r", b"id: 1\n"])).map(b"".join)))
def test_events_are_the_same_however_the_stream_is_cut(reads):
    whole, bytewise = EventSplitter(), EventSplitter()
    assert [event for chunk in reads if chunk for event in whole.feed(chunk)] == [
        event for byte in b"".join(reads) for event in bytewise.feed(bytes([byte]))
    ]


def fed(*chunks):
    reader = OpenAiReader(MODEL, keep=True)
    return reader, reader.feed([json.dumps(chunk).encode() for chunk in chunks])


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def test_the_deltas_of_one_read_are_one_event():
    assert fed(delta(reasoning="h"), delta(reasoning="m"), delta(content="a"), delta(content="b"))[1] == [
        Reasoning("hm"),
        "ab",
    ]


def test_calls_without_an_index_keep_their_signatures():
    signed = {"id": "1", "function": {"name": "a", "arguments": "{}"}, "extra_content": {"google": {"s": "x"}}}
    reader, _ = fed(delta(tool_calls=[signed]), delta(tool_calls=[{"id": "2", "function": {"name": "b"}}]))
    assert [call.name for call in reader.tool_calls()] == ["a", "b"]
    assert reader.replay()["calls"] == [{"extra_content": {"google": {"s": "x"}}}, {}]


def test_running_totals_count_once_and_deepseeks_cache_is_read():
    counts = {"prompt_tokens": 100, "prompt_cache_hit_tokens": 60}
    reader, _ = fed({"usage": counts | {"completion_tokens": 1}}, {"usage": counts | {"completion_tokens": 2}})
    assert reader.usage() == Usage("openai", "model", input=40, output=2, cache_read=60)
