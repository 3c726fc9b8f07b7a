"""Servers that differ from OpenAI's. The errors have the shapes that those servers' users report."""

import json

import pytest

from laneway import File, LanewayError, Reasoning
from laneway.config.load import settings_from
from laneway.models import Catalog
from laneway.testing import Script
from tests.agents.scripts import in_order, using
from tests.agents.test_builtin import PNG
from tests.agents.test_readers import delta, fed


def error(message):
    return {"error": {"message": message, "type": "invalid_request_error"}}


def google(message):
    return [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]


def forbidden(field):
    return {"object": "error", "message": {"detail": [{"type": "extra_forbidden", "loc": ["body", field]}]}}


FIELDS = {
    "user": (422, forbidden("user")),
    "stream_options": (400, google('Invalid JSON payload received. Unknown name "stream_options": Cannot find field.')),
    "max_tokens": (400, error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")),
}


@pytest.mark.parametrize("fields", [["user"], ["stream_options"], ["max_tokens"], list(FIELDS)], ids="+".join)
async def test_a_field_is_refused_only_once(chat_with, model, fields):
    model.quirk = lambda body: next((FIELDS[field] for field in fields if field in body), None)
    chat = await chat_with(provider={"models": [{"id": "model", "maxTokens": 500}]})
    assert [(await chat.send(text)).text for text in "ab"] == ["Answer 1 to: a", "Answer 2 to: b"]
    assert len(model.refusals) == len(fields)
    body = model.runs[1].body
    assert FIELDS.keys() - body.keys() == set(fields)
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 500


async def test_a_refusal_that_quotes_the_prompt_teaches_nothing(chat_with, model):
    chat = await chat_with()
    model.script = lambda run: Script(status=400, error_message=run.text) if "unknown" in run.text else Script("ok")
    with pytest.raises(LanewayError, match="HTTP 400"):
        await chat.send("unknown stream_options")
    assert (await chat.send("hello")).usage[0].input == 100


async def test_reasoning_comes_back_on_every_answer_where_that_is_demanded(chat_with, model):
    def look() -> str:
        return "found"

    def demand(body):
        if not all(message.get("reasoning_content") for message in body["messages"] if message["role"] == "assistant"):
            return 400, error("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return None

    model.quirk, model.script = demand, using(("look", {}), reasoning="Let me look.")
    chat = await chat_with(functions=[look], thinkingDefault="high")
    assert [(await chat.send(text)).text for text in "ab"] == ["found", "found"]
    body = model.runs[-1].body
    assert (body["reasoning_effort"], body["messages"][-2]["reasoning_content"]) == ("high", "Let me look.")


@pytest.mark.parametrize(
    "refusal",
    [
        (400, google("The input token count (9000) exceeds the maximum number of tokens allowed (8000).")),
        (400, {"error": "This model's maximum prompt length is 8000 but the request contains 9000 tokens."}),
        (400, error("Please reduce the length of the messages or completion.")),
        (400, error("Input is too long for requested model.")),
        (400, error("Your request exceeded model token limit: 8000")),
        (400, error("the request exceeds the available context size, try increasing it")),
        (429, error("Request too large for model on tokens per min (TPM): Limit 8000, Requested 9000.")),
    ],
)
async def test_a_long_session_goes_on_however_the_server_words_its_limit(chat_with, model, refusal):
    model.script = in_order(Script("ok"))
    model.quirk = lambda body: refusal if len(json.dumps(body)) > 3000 else None
    chat = await chat_with()
    assert [(await chat.send("word " * 200)).text for _ in range(4)] == ["ok"] * 4
    assert model.refusals


@pytest.mark.parametrize(
    "refusal",
    [
        (400, error("Failed to deserialize the JSON body: unknown variant `image_url`, expected `text`")),
        (404, error("No endpoints found that support image input")),
        (500, error("image input is not supported")),
        (413, error("Request exceeds the maximum size")),
    ],
)
async def test_a_refused_image_is_only_named(chat_with, model, api, refusal):
    model.quirk = lambda body: refusal if "base64" in json.dumps(body) else None
    reply = await (await chat_with(api)).send("", files=[File("a.png", PNG)])
    assert (reply.text, len(model.refusals)) == ("Answer 1 to: [Attached image: a.png, image/png]", 1)


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (google("Please pass a valid API key"), r"HTTP 400 \(400, INVALID_ARGUMENT\)"),
        (error("Your credit balance is too low to access the API."), "the balance is spent"),
    ],
)
async def test_refusals_name_their_cause(chat_with, model, refusal, words):
    model.quirk = lambda body: (400, refusal)
    with pytest.raises(LanewayError, match=words):
        await (await chat_with()).send("go")


@pytest.mark.parametrize(("result", "refusals"), [("short", 0), ("long " * 500, 1)], ids=["stays", "moves"])
async def test_signed_thinking_is_left_out_once_the_window_moves(chat_with, model, result, refusals):
    def look() -> str:
        return result

    chat = await chat_with("anthropic", functions=[look], contextTokens=2000)
    model.script = in_order(Script("ok"))
    for _ in range(4):
        await chat.send("word " * 200)
    model.script = using(("look", {}), reasoning="Let me look.")
    assert (await chat.send("go")).text.strip() == result.strip()
    assert (len(model.refusals), "Let me look." in json.dumps(model.runs[-1].body)) == (refusals, not refusals)


def test_content_in_parts():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    chunks = delta(content=[thought]), delta(content=[{"type": "text", "text": "Yes"}]), delta(content=".")
    assert fed(*chunks)[1] == [Reasoning("Hm."), "Yes."]


def test_signed_reasoning_goes_back_whole():
    head, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "x", "index": 0}
    pieces = [{"text": "Let", "signature": ""}, {"text": " me."}, {"signature": "s"}, {"text": "So.", "signature": "t"}]
    reader, _ = fed(*(delta(reasoning_details=[head | piece]) for piece in pieces), delta(reasoning_details=[sealed]))
    assert reader.replay()["message"]["reasoning_details"] == [
        head | {"text": "Let me.", "signature": "s"},
        head | {"text": "So.", "signature": "t"},
        sealed,
    ]


def test_arguments_as_an_object():
    reader, _ = fed(delta(tool_calls=[{"function": {"name": "look", "arguments": {"at": "it"}}}]))
    assert [call.arguments for call in reader.tool_calls()] == ['{"at":"it"}']


def test_an_azure_deployment():
    root = "https://shop.openai.azure.com/openai/deployments/chat"
    config = {"models": {"providers": {"azure": {"baseUrl": f"{root}/?api-version=2024-10-21"}}}}
    model = Catalog(settings_from(config).config).resolve("azure/chat")
    assert model.provider.url == f"{root}/chat/completions?api-version=2024-10-21"
    assert model.max_tokens_field == "max_completion_tokens"
