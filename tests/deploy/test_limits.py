"""docs/limits.md: its numbers are the code's, and a running fleet takes what fits and refuses the rest as it says."""

import asyncio
import base64
import functools
import itertools
import re
import secrets

import aiohttp
import msgspec
import pytest
import pytest_asyncio
from websockets.asyncio.client import connect

from laneway.config.channel import ChannelSettings
from laneway.config.schema import Config
from laneway.plugins import Plugins
from laneway.testing import SharedFile, TelegramSimulator
from laneway_ingress.gateway import wire
from tests.fleet import REPOSITORY, Fleet, until

MANUAL = (REPOSITORY / "docs/limits.md").read_text()
NOTICES = Config().messages.notices
LIMITS = {"replyChars": 300, "senderPerMinute": 3, "outboxParts": 2, "deadLetters": 2, "stateBytes": 100}
FILE_BYTES = 1 << 10
people = map(str, itertools.count(1))
in_the_fleet = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def small(tmp_path_factory):
    """A fleet with low limits. Only its account `limited` counts a sender's messages."""
    async with (
        TelegramSimulator() as telegram,
        TelegramSimulator() as limited,
        Fleet(tmp_path_factory.mktemp("fleet")) as fleet,
    ):
        fleet.telegram, fleet.limited = telegram, limited
        accounts = {"default": telegram.config(), "limited": limited.config(rateLimit=True)}
        common = {"mediaMaxMb": FILE_BYTES / (1 << 20), "streaming": {"mode": "off"}}
        agents = {"list": [{"id": "main", "handler": "tests.deploy.bot:agent"}]}
        await fleet.start(
            {"limits": LIMITS, "agents": agents, "channels": {"telegram": common | {"accounts": accounts}}}
        )
        yield fleet


async def ask(fleet, text, person=None, **options):
    """What the person, by default a new one, sees afterwards."""
    person = person or next(people)
    assert await fleet.telegram.deliver(fleet.telegram.message(text, sender=person, **options), fleet.url) == 200
    await fleet.idle()
    return fleet.telegram.texts(person)


async def call(fleet, method, to, **params):
    """The status, and the error's message if there is one."""
    address = {"channel": "telegram", "to": to, "accountId": "default", "idempotencyKey": secrets.token_hex()}
    status, body = await fleet.rpc(method, address | {"message": "Hi"} | params)
    return status, body.get("error", {}).get("message", "")


def test_the_manual_has_every_limit_with_its_default():
    defaults = msgspec.to_builtins(Config()) | {"channels": {"<id>": msgspec.to_builtins(ChannelSettings())}}
    rows = re.findall(r"\| ([\d,]+)[^|]* \| `([\w.<>]+)` \|", MANUAL)
    stated = {key: int(number.replace(",", "")) for number, key in rows}
    assert stated == {key: functools.reduce(dict.get, key.split("."), defaults) for key in stated}
    assert {f"limits.{key}" for key in defaults["limits"]} | {"channels.<id>.mediaMaxMb"} <= stated.keys()
    for notice in (NOTICES.message_too_long, NOTICES.too_fast, NOTICES.reply_too_long, NOTICES.timeout):
        assert notice in MANUAL
    plugins = Plugins.load()
    bodies = {name: plugins.channel(name).max_body_bytes / (1 << 20) for name in plugins.channel_ids}
    assert (bodies.pop("whatsapp"), set(bodies.values())) == (3, {1})
    assert "1 MiB; WhatsApp 3 MiB" in MANUAL


@in_the_fleet
async def test_a_client_that_is_behind_and_reads_nothing_is_closed(monkeypatch):
    monkeypatch.setattr(wire, "_STALL_S", 0.05)
    closes = []

    class Flood(wire.Wire):
        def on_request(self, request):
            pass

        def on_message(self, data):
            self.send([b"a" * (wire.MAX_BUFFERED_BYTES // 2)])

        def close(self, code, reason):
            closes.append((code, reason))
            self.transport.abort()

    async with await asyncio.get_running_loop().create_server(Flood, "127.0.0.1", 0) as server:
        client = await connect(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", proxy=None)
        client.transport.pause_reading()
        await client.send("go")
        await until(lambda: closes)
        client.transport.abort()
    assert closes == [(1008, "slow consumer")]


@in_the_fleet
async def test_a_webhooks_body(small):
    request, url = small.telegram.request_for(small.telegram.message("Hi")), f"{small.url}/webhooks/telegram/default"
    answers = []
    for size in (1 << 20, (1 << 20) + 1):
        async with aiohttp.request("POST", url, data=request.body.ljust(size), headers=request.headers) as response:
            answers.append((response.status, await response.text()))
    assert answers == [(200, ""), (413, "The body is larger than 1048576 bytes.")]
    await small.telegram.wait_for(lambda: small.telegram.texts("1001") == ["done"])


@in_the_fleet
async def test_a_messages_text(small):
    assert await ask(small, "語" * 100_000) == ["done"]
    assert await ask(small, "語" * 100_001) == [NOTICES.message_too_long]
    refusal = 413, "The text is longer than 100000 characters (limits.messageChars)."
    for method in ("agent", "send"):
        assert await call(small, method, next(people), message="x" * 100_001) == refusal


@in_the_fleet
async def test_a_senders_rate(small):
    for _ in range(6):
        assert await small.limited.deliver(small.limited.message("Hi"), small.url, "limited") == 200
    await small.idle()
    assert small.limited.texts("1001").count(NOTICES.too_fast) == 1
    assert await small.ingress.metric("laneway_admissions_total", outcome="rate_limited") == 3
    calls = [await call(small, "agent", "1002", accountId="limited", deliver=True) for _ in range(4)]
    assert calls == [(200, "")] * 4


@in_the_fleet
async def test_an_attachment_that_comes_in(small):
    assert await ask(small, "Look", attachment=SharedFile(data=bytes(FILE_BYTES))) == ["1024 bytes done"]
    assert await ask(small, "Look", attachment=SharedFile(data=bytes(FILE_BYTES + 1))) == [NOTICES.failed]
    assert "The attachment has 1025 bytes, which is over mediaMaxMb." in small.worker.log


@in_the_fleet
async def test_a_file_that_goes_out(small):
    assert await ask(small, f"upload {FILE_BYTES}") == ["", "done"]
    assert await ask(small, f"upload {FILE_BYTES + 1}") == [NOTICES.failed]
    assert re.search("A file of 1025 bytes is over .* `mediaMaxMb` sets that", small.worker.log)


@in_the_fleet
async def test_a_file_that_a_caller_sends(small):
    def file(size):
        return [{"content": base64.b64encode(bytes(size)).decode(), "mimeType": "text/plain", "fileName": "a.txt"}]

    assert await call(small, "send", next(people), attachments=file(FILE_BYTES)) == (200, "")
    status, message = await call(small, "send", next(people), attachments=file(FILE_BYTES + 1))
    assert (status, "mediaMaxMb" in message) == (413, True)


@in_the_fleet
async def test_a_reply(small):
    assert await ask(small, "say 300") == ["x" * 300]
    assert (await ask(small, "say 301"))[-1].endswith(NOTICES.reply_too_long)
    assert "`limits.replyChars` sets that" in small.worker.log


@in_the_fleet
async def test_an_agents_state(small):
    person, room = next(people), LIMITS["stateBytes"] - len('{"kept":""}')
    assert await ask(small, f"keep {room}", person) == ["done"]
    assert (await ask(small, f"keep {room + 1}", person))[-1].endswith(NOTICES.failed)
    assert (await ask(small, "recall", person))[-1] == f"{room} kept done"
    assert "turn.state has 101 bytes, which is over limits.stateBytes" in small.worker.log


@in_the_fleet
async def test_the_oldest_dead_letters_give_way(small):
    chats = [next(people) for _ in range(3)]
    for chat in chats:
        small.telegram.fail("refused", chat=chat)
        await call(small, "send", chat, waitMs=30_000)
    letters = (await small.rpc("deadLetters.list"))[1]["payload"]["letters"]
    assert [letter["chat"] for letter in letters] == [chats[2], chats[1]]
    assert await small.ingress.metric("laneway_fleet_dead_letters_total") == 3


@in_the_fleet
async def test_a_full_outbox_refuses_sends_and_still_takes_a_reply(small):
    chat = next(people)
    await small.idle()
    assert await small.worker.terminate() == 0
    assert [await call(small, "send", chat, message=text) for text in "abc"] == [
        (200, ""),
        (200, ""),
        (503, "This chat has too many unsent messages (limits.outboxParts)."),
    ]
    for text in ("/help", "Hi"):
        assert await small.telegram.deliver(small.telegram.message(text, sender=chat), small.url) == 200
    small.worker.start()
    await until(lambda: len(small.telegram.texts(chat)) == 3)
    assert small.telegram.texts(chat) == ["a", "b", "done"]
