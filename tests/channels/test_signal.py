"""Signal: mentions, ids, styles, attachments, errors, and a stream that cannot replay."""

import asyncio
import json

import msgspec
import pytest
from msgspec import structs

from laneway.channels.outcomes import CredentialsRefused, NotNow, Refused
from laneway.channels.signal.plugin import plugin
from laneway.errors import LanewayError, StoreUnavailable
from laneway.http import Response
from laneway.outgoing import Upload
from laneway.testing.bench import Bench
from laneway.testing.conformance import checks
from laneway.testing.platforms.signal import UUID, SignalSimulator
from laneway.testing.simulator import SharedFile


@pytest.fixture
async def bench():
    async with Bench(plugin, SignalSimulator()) as bench:
        yield bench


@pytest.mark.parametrize("check", checks(plugin, SignalSimulator), ids=str)
async def test_conformance(check):
    await check()


@pytest.mark.parametrize(
    ("keys", "url"),
    [
        ({}, "http://127.0.0.1:8080"),
        ({"httpHost": "::1", "httpPort": 9}, "http://[::1]:9"),
        ({"httpHost": "::1", "httpUrl": "http://127.0.0.1:7/"}, "http://127.0.0.1:7"),
        ({"httpUrl": "http://127.0.0.1:7", "apiRoot": "http://127.0.0.1:6"}, "http://127.0.0.1:6"),
    ],
)
def test_the_daemons_address(keys, url):
    assert msgspec.convert(keys, plugin.settings).daemon_url == url


def test_allowlists_take_ids_with_a_prefix():
    settings = msgspec.convert({"allowFrom": [f"uuid:{UUID}", "+1555", "*"]}, plugin.settings)
    assert settings.allow_from == (UUID, "+1555", "*")


@pytest.mark.parametrize(
    ("text", "starts", "expected"),
    [
        ("🚲 \ufffc ok", [3], "🚲 @+1777 ok"),
        ("\ufffc🚲\ufffc\ufffc", [4, 0], "@+1777🚲\ufffc@+1777"),
        ("🚲 \ufffc ok", [1, 2, 99, -1], "🚲 \ufffc ok"),
    ],
)
async def test_exactly_the_placeholder_of_a_mention_is_replaced(bench, text, starts, expected):
    update = bench.simulator.message(text, group=True)
    mentions = [{"number": "+1777", "uuid": "other", "start": start, "length": 1} for start in starts]
    update.payload["envelope"]["dataMessage"]["mentions"] = mentions
    (got,) = await bench.receive(update)
    assert (got.text, got.mentioned) == (expected, False)


async def test_a_reply_to_the_bot_is_a_mention(bench):
    target = (await bench.inbound(group=True)).target
    message_id = await bench.send(target, "mine")
    got = await bench.inbound(group=True, reply_to=bench.simulator.bubbles(target.chat)[0])
    assert (got.mentioned, got.quote.message_id, got.chat_title) == (True, message_id, "Team")


async def test_a_person_keeps_one_id_and_chat_when_the_number_is_hidden(bench):
    async with bench.bridged():
        await bench.simulator.deliver(update := bench.simulator.message("shown"))
        bench.simulator.hidden_numbers.add(update.sender)
        await bench.simulator.deliver(bench.simulator.message("hidden"))
        await bench.simulator.wait_for(lambda: len(bench.host.messages) == 2)
    shown, hidden = bench.host.messages
    assert (hidden.sender.id, hidden.target) == (shown.sender.id, shown.target)
    assert (shown.sender.username, hidden.sender.username) == ("+1001", "")


async def test_receipts_reactions_and_other_accounts_are_ignored(bench):
    receipt, reaction, foreign, broken = (bench.simulator.message(text) for text in ("a", "", "c", "d"))
    receipt.payload["envelope"]["receiptMessage"] = receipt.payload["envelope"].pop("dataMessage")
    foreign.payload["account"], broken.payload = "+1999", {"exception": {}}
    assert await bench.receive(receipt, reaction, foreign, broken) == []
    assert [(r.ignored, r.unreadable) for r in bench.host.received[:4]] == [(1, 0), (1, 0), (1, 0), (0, 1)]


async def test_messages_are_held_while_redis_is_away_even_if_the_stream_breaks(bench):
    simulator, refused, admit = bench.simulator, [], bench.host.admit

    async def refuse(*batch):
        refused.append(batch)
        raise StoreUnavailable("Redis is away")

    bench.host.admit = refuse
    async with bench.bridged() as task:
        for text in "abc":
            await simulator.deliver(simulator.message(text))
        await simulator.wait_for(lambda: len(refused) >= 2)
        await simulator.stop_listening()
        bench.host.admit = admit
        with pytest.raises(NotNow):
            await task
    assert [message.text for message in bench.host.messages] == ["a", "b", "c"]


async def test_a_run_that_is_cut_short_leaves_its_messages_to_the_next(bench):
    bench.host.error = LanewayError("the lease is lost")
    async with bench.bridged() as task:
        await bench.simulator.deliver(bench.simulator.message("kept"))
        await bench.simulator.wait_for(task.done)
    bench.host.error = None
    async with bench.bridged():
        assert [message.text for message in bench.host.messages] == ["kept"]


async def test_what_is_held_is_stored_before_the_bridge_is_given_up(bench):
    tried, admit = asyncio.Event(), bench.host.admit

    async def hang(*batch):
        bench.host.admit = admit
        tried.set()
        await asyncio.Event().wait()

    bench.host.admit = hang
    async with bench.bridged():
        await bench.simulator.deliver(bench.simulator.message("last"))
        await tried.wait()
    assert [message.text for message in bench.host.messages] == ["last"]


async def test_an_unknown_account_does_not_listen_to_the_others(bench):
    with pytest.raises(CredentialsRefused, match="registered or linked"):
        await bench.connect(account="+1999").bridge(bench.host)
    assert bench.host.connections == 0


async def test_styles_travel_in_utf16_units(bench):
    await bench.send((await bench.inbound()).target, "🚲 go **now**")
    assert bench.simulator.calls[-1].params["textStyle"] == ["6:3:BOLD"]


@pytest.mark.parametrize("mime", ["text/plain; charset=utf-8", "/etc/passwd", "", "a/b,c\n"])
async def test_an_attachment_is_never_a_path(bench, mime):
    target = (await bench.inbound()).target
    await bench.send(target, Upload("a;b,c+d\n.txt", mime, b"data"))
    with pytest.raises(Refused):
        await bench.send(target, Upload("/etc/passwd", mime, b""))
    (bubble,) = bench.simulator.bubbles(target.chat)
    assert (bubble.file.name, bubble.file.data, bench.simulator.paths_read) == ("a;b,c+d\n.txt", b"data", [])


async def test_an_attachments_id_is_never_a_path(bench):
    got = await bench.inbound(attachment=SharedFile())
    with pytest.raises(LanewayError):
        await bench.channel.fetch(got.target, structs.replace(got.attachments[0], ref="../data/accounts.json"), 100)
    assert bench.simulator.calls == []


async def test_a_send_is_judged_by_whom_it_reached(bench):
    await bench.send((await bench.inbound()).target, "x")

    def classify(*deliveries):
        body = json.dumps({"result": {"timestamp": 5, "results": deliveries}}).encode()
        return bench.calls[0].classify(Response(200, {}, body))

    assert classify({"type": "NETWORK_FAILURE"}, {"type": "SUCCESS"}).value == "5"
    with pytest.raises(Refused, match="safety number"):
        classify({"type": "IDENTITY_FAILURE"})
    with pytest.raises(NotNow, match="CAPTCHA") as raised:
        classify({"type": "RATE_LIMIT_FAILURE", "token": "challenge", "retryAfterSeconds": 3600})
    assert (raised.value.scope, raised.value.wait_ms) == ("bot", 3_600_000)
