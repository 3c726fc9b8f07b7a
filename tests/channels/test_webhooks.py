"""What a real ingress makes of bad requests to each webhook, and of a secret in rotation."""

import asyncio
import json
import time

import aiohttp
import pytest
import pytest_asyncio
from msgspec.structs import replace

from laneway.channels.base import WebhookRequest
from laneway.testing import DiscordSimulator, SlackSimulator, TelegramSimulator, WhatsAppSimulator
from tests.channels.stage import staged

pytestmark = pytest.mark.asyncio(loop_scope="module")
every_webhook = pytest.mark.parametrize("channel", ["telegram", "discord", "slack", "whatsapp"])
PREVIOUS = {"telegram": "previousWebhookSecret", "slack": "previousSigningSecret", "whatsapp": "previousAppSecret"}
OLD_SECRET = "the-secret-before-the-rotation"
DEEP = b"[" * 200_000
MALFORMED = [
    *(b"", b"{", b"null", b"[]", b"{}", b'"text"', b"\xff\xfe\x00", b"1" * 5000, DEEP),
    b'{"unknown":%b}' % DEEP,
    b'{"unknown":"\\ud83c","entry":7,"message":7,"type":[],"event":7}',
    b'{"type":"event_callback","event":{"type":"message","ts":"x","channel":[]}}',
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    simulators = [TelegramSimulator(), DiscordSimulator(bridge=False), SlackSimulator(), WhatsAppSimulator()]

    def configure():
        channels = {each.channel: each.config(groupPolicy="open") for each in simulators}
        for channel, key in PREVIOUS.items():
            channels[channel][key] = OLD_SECRET
        return {"channels": channels}

    async with staged(tmp_path_factory.mktemp("fleet"), simulators, configure, ingresses=2) as stage:
        yield stage


def signed(simulator, body):
    if simulator.channel == "telegram":
        return replace(simulator.request_for(simulator.message("")), body=body)
    return simulator.signed(body) if simulator.channel == "slack" else simulator.sign(body)


def valid_body(simulator):
    update = simulator.command("/help") if simulator.channel == "discord" else simulator.message("hello")
    return json.dumps(update.payload).encode()


async def post(stage, channel, request):
    url = f"{stage.fleet.url}/webhooks/{channel}/default?{request.query}"
    async with aiohttp.request(request.method, url, data=request.body, headers=request.headers) as response:
        return response.status


@pytest.fixture
def stored(stage):
    """What is in Redis, but for what the processes keep up of their own accord."""

    async def read():
        upkeep = ("bridge", "position", "tick", "pulse", "workers", "awake", "leases", "queue", "job")
        keys = {key for key in await stage.fleet.redis.keys() if key.split(":")[1] not in upkeep}
        return keys, await stage.fleet.redis.xlen("laneway:traces")

    return read


@every_webhook
async def test_forged_stale_and_oversized_requests_are_refused(stage, stored, channel):
    simulator, before = stage.simulators[channel], await stored()
    good = signed(simulator, valid_body(simulator))
    proofs = [name for name in good.headers if name != "content-type"]
    forged = [
        replace(good, headers={}),
        *[replace(good, headers=good.headers | {name: value}) for name in proofs for value in ("", "é", "9" * 5000)],
        WebhookRequest("GET", {}, "hub.mode=subscribe&hub.verify_token=%ff&hub.challenge=1", b""),
    ]
    if channel != "telegram":  # its secret does not cover the body
        forged.append(replace(good, body=good.body + b" "))
    if channel == "slack":
        forged += [simulator.signed(good.body, age_s=age_s) for age_s in (400, -400)]
    if channel == "discord":
        forged += [simulator.sign(good.body, time.time() - age_s) for age_s in (400, -400)]
    assert {await post(stage, channel, request) for request in forged} <= {400, 401, 403, 405}

    for framing in (
        b"content-length: 4000000\r\n\r\n",
        b"transfer-encoding: chunked\r\n\r\n400000\r\n" + bytes(3_200_000),
    ):
        reader, writer = await asyncio.open_connection("127.0.0.1", stage.fleet.ingress.port)
        writer.write(f"POST /webhooks/{channel}/default HTTP/1.1\r\nhost: localhost\r\n".encode() + framing)
        assert b" 413 " in await reader.readline()  # although the body is not complete
        writer.close()
    assert await stored() == before
    assert "Traceback" not in stage.fleet.logs


@every_webhook
async def test_authentic_but_malformed_requests_are_counted(stage, stored, channel):
    simulator, ingress, before = stage.simulators[channel], stage.fleet.ingress, await stored()
    statuses = [await post(stage, channel, signed(simulator, body)) for body in MALFORMED]
    assert statuses == [200] * len(MALFORMED), ingress.log
    outcomes = ("unreadable", "ignored")
    counts = [await ingress.metric("laneway_admissions_total", channel=channel, outcome=each) for each in outcomes]
    assert sum(counts) == len(MALFORMED)
    assert await stored() == before
    assert "Traceback" not in stage.fleet.logs


@pytest.mark.parametrize("channel", PREVIOUS)
async def test_the_old_and_the_new_secret_are_valid_together(stage, channel, monkeypatch):
    simulator = stage.simulators[channel]
    for secret in (simulator.secret, OLD_SECRET):
        monkeypatch.setattr(simulator, "secret", secret)
        await stage.shows(simulator, await stage.say(simulator, "hi"), ["Hello."])
    monkeypatch.setattr(simulator, "secret", "neither")
    assert await simulator.deliver(simulator.message("hi"), stage.fleet.url) == 401


async def test_a_discord_command_is_answered_through_the_webhook(stage):
    discord = stage.simulators["discord"]
    update = discord.command("/whoami", sender="1234")
    assert await discord.deliver(update, stage.fleet.url) == 200
    await discord.wait_for(lambda: discord.invocations[update.payload["token"]].original)
    assert "1234" in discord.texts(update.chat)[0]


@pytest.mark.parametrize("order", ["message first", "app_mention first", "together"])
async def test_slacks_twin_events_to_two_ingress_start_one_run(stage, order):
    slack, cue = stage.simulators["slack"], stage.cue("Once.")
    message = slack.message(cue, group=True, chat=stage.person(), mention=True)
    twins = [message, slack.app_mention(message)][:: -1 if order == "app_mention first" else 1]
    posts = [slack.deliver(twin, ingress.url) for twin, ingress in zip(twins, stage.fleet.ingresses, strict=True)]
    assert (await asyncio.gather(*posts) if order == "together" else [await each for each in posts]) == [200, 200]
    await stage.fleet.idle()
    assert (slack.texts(message.chat), len(stage.runs(cue))) == (["Once."], 1)
