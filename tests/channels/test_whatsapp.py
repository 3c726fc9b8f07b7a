"""WhatsApp: verification, batches, people without numbers, receipts, templates and media."""

import json

import pytest
from msgspec import structs

from laneway.channels.base import Rejected, WebhookRequest
from laneway.channels.outcomes import CredentialsRefused, NotNow, Refused
from laneway.channels.whatsapp.plugin import plugin
from laneway.errors import ConfigError
from laneway.http import Response
from laneway.outgoing import Template, Upload
from laneway.testing.bench import Bench
from laneway.testing.conformance import checks
from laneway.testing.platforms.whatsapp import WhatsAppSimulator


@pytest.fixture
async def bench():
    async with Bench(plugin, WhatsAppSimulator()) as bench:
        yield bench


def message(number=1, **content):
    return {"id": f"wamid.{number}", "from": "1555", "timestamp": str(1_700_000_000 + number)} | content


async def receive(bench, *values):
    return await bench.channel.receive(bench.simulator.sign(json.dumps(bench.simulator.batch(*values)).encode()))


@pytest.mark.parametrize("check", checks(plugin, WhatsAppSimulator), ids=str)
async def test_conformance(check):
    await check()


@pytest.mark.parametrize("key", ["accessToken", "appSecret", "verifyToken", "phoneNumberId"])
async def test_a_missing_credential_names_its_key(bench, key):
    with pytest.raises(ConfigError, match=f"channels.whatsapp.{key} is missing"):
        bench.connect(**{key: None})


async def test_the_challenge_needs_the_verify_token(bench):
    def challenge(token):
        query = f"hub.mode=subscribe&hub.verify_token={token}&hub.challenge=1158"
        return bench.channel.receive(WebhookRequest("GET", {}, query, b""))

    assert (await challenge(bench.simulator.verify_token)).body == b"1158"
    for token in ("", "wrong"):
        with pytest.raises(Rejected):
            await challenge(token)


async def test_the_previous_secret_is_valid_during_a_rotation(bench):
    request = bench.simulator.request_for(bench.simulator.message("hi"))
    assert (await bench.connect(appSecret="new", previousAppSecret=bench.simulator.secret).receive(request)).messages
    with pytest.raises(Rejected):
        await bench.connect(appSecret="new").receive(request)
    with pytest.raises(Rejected):
        await bench.channel.receive(structs.replace(request, body=request.body + b" "))


async def test_a_batch_is_read_in_order_despite_bad_and_foreign_items(bench):
    contacts = [{"wa_id": "1666", "profile": {"name": "B"}}, {"wa_id": "1555", "profile": {"name": "A"}}]
    received = await receive(
        bench,
        {"contacts": contacts, "messages": [message(3, text={"body": "c \ud83c"}), message(4, text=5)]},
        {"metadata": {"phone_number_id": "2"}, "messages": [message(2, text={"body": "another number's"})]},
        {"contacts": contacts, "messages": [message(1, text={"body": "a"}) | {"from": "1666"}]},
        {"messages": [message(5, reaction={"emoji": "👍"})], "statuses": [{"id": "wamid.9", "status": "read"}]},
    )
    assert [(m.sender.name, m.text) for m in received.messages] == [("B", "a"), ("A", "c \ufffd")]
    assert (received.ignored, received.unreadable, received.failures) == (3, 1, [])


async def test_a_person_keeps_one_id_and_chat_when_the_number_is_hidden(bench):
    shown = await bench.inbound()
    bench.simulator.hidden_numbers.add(shown.sender.id)
    hidden = await bench.inbound()
    assert (hidden.sender.id, hidden.target.conversation) == (shown.sender.id, shown.target.conversation)
    assert (shown.sender.username, hidden.sender.username) == ("+1001", "user1001")
    await bench.send(shown.target, "one")
    await bench.send(hidden.target, "two")
    addressed = [(call.params.get("to"), call.params.get("recipient")) for call in bench.simulator.calls]
    assert addressed == [("1001", None), (None, "US.1001")]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"location": {"latitude": 1.5, "longitude": -2, "name": "Pier"}}, "[Location: Pier (1.5, -2.0)]"),
        ({"contacts": [{"name": {"formatted_name": "Ana"}, "phones": [{"phone": "+1 2"}]}]}, "[Contact: Ana, +1 2]"),
        ({"button": {"text": "Yes", "payload": "y"}}, "Yes"),
        ({"interactive": {"list_reply": {"id": "2", "title": "Large"}}}, "Large"),
        ({"interactive": {"nfm_reply": {"response_json": '{"a":1}'}}}, '[Form: {"a":1}]'),
        (
            {"order": {"product_items": [{"product_retailer_id": "TEA", "item_price": 3, "currency": "EUR"}]}},
            "[Order: 1 × TEA at 3.00 EUR]",
        ),
    ],
)
async def test_other_kinds_become_text(bench, content, text):
    assert [got.text for got in (await receive(bench, {"messages": [message(**content)]})).messages] == [text]


async def test_a_closed_window_fails_clearly_and_a_template_gets_through(bench):
    target = (await bench.inbound()).target
    bench.simulator.closed_windows.add(target.chat)
    message_id = await bench.send(target, "too late")
    (failure,) = (await bench.channel.receive(bench.simulator.receipts[0])).failures
    assert (failure.target.conversation, failure.message_id) == (target.conversation, message_id)
    assert "24-hour window a template is needed" in failure.detail
    await bench.send(target, Template("hello_world", "en_US"))
    assert bench.simulator.texts(target.chat) == ["[hello_world]"]
    with pytest.raises(Refused, match="132001"):
        await bench.send(target, Template("unknown", "en_US"))


@pytest.mark.parametrize(
    ("code", "outcome", "facts"),
    [
        (130429, NotNow, {"cause": "rate_limit", "scope": "bot"}),
        (131056, NotNow, {"cause": "rate_limit", "scope": "chat", "wait_ms": 6000}),
        (131016, NotNow, {"cause": "server"}),
        (190, CredentialsRefused, {}),
        (131047, Refused, {}),
    ],
)
async def test_errors_go_by_their_code(bench, code, outcome, facts):
    await bench.send((await bench.inbound()).target, "x")
    with pytest.raises(outcome) as raised:
        bench.calls[0].classify(Response(400, {}, json.dumps({"error": {"code": code}}).encode()))
    assert facts.items() <= vars(raised.value).items()


@pytest.mark.parametrize(
    ("mime", "caption", "requests"),
    [
        ("image/png", "*a*", [("media", None), ("", "image")]),
        ("text/markdown", "", [("media", None), ("", "document")]),
        ("audio/ogg; codecs=opus", "listen", [("media", None), ("caption0", "text"), ("", "audio")]),
        ("image/png", "a" * 1025, [("media", None), ("caption0", "text"), ("", "image")]),
    ],
    ids=["image", "text", "audio", "long caption"],
)
async def test_an_upload_is_prepared_in_steps_and_keeps_its_caption(bench, mime, caption, requests):
    target = (await bench.inbound()).target
    await bench.send(target, Upload("name", mime, b"data", caption))
    kinds = [call.params["type"] if call.method == "messages" else None for call in bench.simulator.calls]
    assert list(zip([call.step for call in bench.calls], kinds, strict=True)) == requests
    assert "".join(bench.simulator.texts(target.chat)) == caption
