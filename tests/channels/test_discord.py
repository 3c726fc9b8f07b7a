"""Discord: settings, messages, REST and slash commands."""

import json
import time

import msgspec
import pytest
from msgspec import structs

from laneway.channels.base import Rejected
from laneway.channels.discord.plugin import plugin
from laneway.channels.discord.settings import DiscordSettings
from laneway.channels.outcomes import NotNow, Refused
from laneway.commands import MENU
from laneway.envelope import Target
from laneway.errors import ConfigError
from laneway.http import Response
from laneway.outgoing import Rendered, Text, Upload
from laneway.testing.bench import Bench
from laneway.testing.conformance import checks
from laneway.testing.platforms.discord import BOT, BOT_ROLE, CHANNEL, GUILD, ROLE, DiscordSimulator

ROOM = Target("discord", "default", CHANNEL, "channel")


@pytest.fixture
async def bench():
    async with Bench(plugin, DiscordSimulator()) as bench:
        yield bench


def settings(**keys):
    return msgspec.convert(keys, DiscordSettings)


@pytest.mark.parametrize("check", checks(plugin, DiscordSimulator), ids=str)
async def test_conformance(check):
    await check()


def test_a_missing_token_names_its_key():
    with pytest.raises(ConfigError, match=r"channels\.discord\.accounts\.work\.token"):
        plugin.create("work", settings(), None)


def test_a_partial_retry_keeps_discords_first_delay():
    retry = settings(retry={"attempts": 5}).retry
    assert (retry.attempts, retry.min_delay_ms) == (5, 500)


@pytest.mark.parametrize(
    ("chat", "parent", "guild", "expected"),
    [
        ("10", "", "1", (True, False, (7,), True)),  # a listed channel, with the server's users
        ("99", "10", "1", (True, False, (7,), True)),  # a thread in it
        ("11", "", "1", (False, True, (7,), True)),  # turned off
        ("12", "", "1", (False, True, (7,), True)),  # not among the server's channels
        ("20", "", "2", (True, True, None, True)),  # a server that lists no channels
        ("30", "", "3", (False, True, None, True)),  # a channel of a server that is turned off
        ("40", "", "4", (True, True, None, False)),  # only under `*`
    ],
)
def test_the_most_particular_guild_entry_decides(chat, parent, guild, expected):
    guilds = {
        "*": {"requireMention": True},
        "1": {"users": [7], "channels": {"10": {"allow": True, "requireMention": False}, "11": {"allow": False}}},
        "2": {},
        "3": {"enabled": False, "channels": {"30": {}}},
    }
    group, listed = settings(guilds=guilds).group(chat, parent, guild)
    assert (group.enabled, group.require_mention, group.allow_from, listed) == expected


def test_listing_servers_shuts_out_the_others_unless_groups_are_open():
    assert not settings(guilds={"1": {}}).group("10", "", "2")[0].enabled
    assert settings(guilds={"1": {}}, groupPolicy="open").group("10", "", "2") == (None, False)
    assert settings().group("10", "", "2") == (None, False)


async def test_the_bots_own_role_is_a_mention(bench):
    texts = [f"<@&{BOT_ROLE}> /status", f"<@&{ROLE}> lunch?"]
    got = await bench.receive(*(bench.simulator.message(text, group=True) for text in texts))
    assert [(message.text, message.mentioned) for message in got] == [("/status", True), (texts[1], False)]
    assert sum(call.method.endswith("/roles") for call in bench.simulator.calls) == 1


async def test_mentions_become_readable(bench):
    update = bench.simulator.message(f"ask <@!42> in <#{CHANNEL}> <:wave:77>, <@{BOT['id']}>", group=True, mention=True)
    update.payload["mentions"].append({"id": "42", "username": "sam"})
    (got,) = await bench.receive(update)
    assert got.text == "ask @sam in #general :wave:, @Laneway"
    assert (got.guild, got.roles, got.chat_title, got.sender.username) == (GUILD, (ROLE,), "general", "user1001")


async def test_a_reply_to_the_bot_is_a_mention_and_its_echo_is_dropped(bench):
    await bench.inbound()
    await bench.send(ROOM, "mine")
    (reply,) = await bench.receive(
        bench.simulator.message("yours", group=True, reply_to=bench.simulator.bubbles(CHANNEL)[0])
    )
    assert (reply.mentioned, reply.quote.text) == (True, "mine")


async def test_a_forward_brings_its_text(bench):
    update = bench.simulator.message("")
    update.payload["message_snapshots"] = [{"message": {"content": "old news"}}]
    assert [message.text for message in await bench.receive(update)] == ["[Forwarded]\nold news"]


async def test_updates_and_notices_that_nobody_wrote_are_ignored(bench):
    simulator = bench.simulator
    unfurled, pinned = (simulator.edit(simulator.message("see"), "see") for _ in range(2))
    unfurled.payload["edited_timestamp"] = None
    pinned.payload["edited_timestamp"] = "2020-01-01T00:00:00.000000+00:00"
    joined, broken = simulator.message("welcome"), simulator.message("broken")
    joined.payload["type"], broken.payload["id"] = 7, "../x"
    assert await bench.receive(unfurled, pinned, joined, broken) == []
    assert [(r.ignored, r.unreadable) for r in bench.host.received[:4]] == [(1, 0), (1, 0), (1, 0), (0, 1)]


async def test_nobody_is_pinged_in_a_send_or_an_edit(bench):
    loud = Rendered("@everyone <@&5> <@6>")
    message_id = await bench.send(ROOM, Text(loud))
    await bench.channel.edit(ROOM, message_id, loud, bench.request)
    assert (bench.simulator.texts(CHANNEL), bench.simulator.pinged) == ([loud.text], [])
    await bench.request(structs.replace(bench.calls[-1], content=json.dumps({"content": loud.text}).encode()))
    assert bench.simulator.pinged == ["@everyone", "<@&5>", "<@6>"]


async def test_a_spent_bucket_gives_a_cooldown():
    cooldowns = []

    async def request(call):
        response = await bench.http.request(call.method, call.url, headers=call.headers, content=call.content)
        accepted = call.classify(response)
        cooldowns.append(accepted.cooldown_ms)
        return accepted.value

    async with Bench(plugin, DiscordSimulator(enforce_rates=True)) as bench:
        while not any(cooldowns):
            await bench.channel.send(ROOM, Text(Rendered("x")), str(len(cooldowns)), request)
    assert len(cooldowns) >= 5
    assert cooldowns[-1] <= 5000


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        (b'{"retry_after": 64.57, "global": false}', {}, (64_570, "chat")),
        (b'{"retry_after": 0.5, "global": true}', {}, (500, "bot")),
        (b"error code: 1015", {"retry-after": "3600"}, (3_600_000, "bot")),
    ],
)
async def test_a_rate_limit_has_its_wait_and_scope(bench, body, headers, expected):
    await bench.send(ROOM, "x")
    with pytest.raises(NotNow) as raised:
        bench.calls[0].classify(Response(429, headers, body))
    assert (raised.value.wait_ms, raised.value.scope) == pytest.approx(expected, abs=1)


async def test_a_chat_id_cannot_choose_the_url(bench):
    with pytest.raises(Refused, match="not a Discord id"):
        await bench.send(structs.replace(ROOM, chat="1/../../guilds/2"), "x")
    assert bench.simulator.requests == 0


async def test_a_long_caption_arrives_whole_and_as_text(bench):
    words = ["*star*"] * 500
    await bench.send(ROOM, Upload("a.txt", "text/plain", b"a", " ".join(words)))
    bubbles = bench.simulator.bubbles(CHANNEL)
    assert " ".join(bubble.text for bubble in bubbles).split() == words
    assert [bool(bubble.file) for bubble in bubbles] == [not call.step for call in bench.calls] == [False, False, True]


async def test_registering_commands_keeps_those_of_others_and_writes_once(bench):
    theirs = {"id": "5", "type": 1, "name": "roll", "description": "Dice"}
    bench.simulator.commands = [theirs]
    await bench.channel.set_up()
    await bench.channel.set_up()
    assert bench.simulator.commands[0] == theirs
    assert [command["name"] for command in bench.simulator.commands[1:]] == [name for name, _ in MENU]
    assert sum(call.method.startswith("PUT") for call in bench.simulator.calls) == 1


async def test_a_commands_first_answer_replaces_thinking_and_the_rest_follow(bench):
    simulator = bench.simulator
    (got,) = await bench.receive(simulator.command("/model fast", group=True), simulator.command("/roll"))
    ours, theirs = simulator.invocations.values()
    assert (got.text, got.mentioned, ours.thinking, theirs.deferred) == ("/model fast", True, True, False)
    first = await bench.send(got.target, "one")
    await bench.connect().send(got.target, Text(Rendered("two")), "key", bench.request)
    assert (simulator.texts(CHANNEL), ours.original) == (["one", "two"], first)


async def test_an_expired_token_falls_back_to_a_message(bench):
    (got,) = await bench.receive(bench.simulator.command("/status"))
    (invocation,) = bench.simulator.invocations.values()
    invocation.expired = True
    await bench.send(got.target, "refused token")
    await bench.send(structs.replace(got.target, handle="1/2/old"), "old token")
    assert bench.simulator.texts(got.target.chat) == ["refused token", "old token"]
    assert [call.method for call in bench.calls] == ["GET", "POST", "POST"]


async def test_an_answer_waits_for_the_webhooks_deferral(bench, monkeypatch):
    received = await bench.channel.receive(bench.simulator.request_for(bench.simulator.command("/status")))
    (got,) = received.messages
    assert (json.loads(received.body), got.text) == ({"type": 5}, "/status")
    monkeypatch.setattr("laneway.channels.discord.interactions.now_ms", lambda: got.timestamp_ms + 100)
    with pytest.raises(NotNow):
        await bench.send(got.target, "early")
    monkeypatch.setattr("laneway.channels.discord.interactions.now_ms", lambda: got.timestamp_ms + 4000)
    await bench.send(got.target, "never deferred")
    assert bench.simulator.texts(got.target.chat) == ["never deferred"]


async def test_the_webhook_checks_signature_and_time(bench):
    ping = bench.simulator.sign(b'{"type": 1}')
    assert json.loads((await bench.channel.receive(ping)).body) == {"type": 1}
    for request in (
        structs.replace(ping, body=b'{"type": 2}'),
        structs.replace(ping, headers={}),
        structs.replace(ping, headers=dict.fromkeys(ping.headers, "é\udcff")),
        DiscordSimulator().sign(ping.body),
        bench.simulator.sign(ping.body, time.time() - 600),
    ):
        with pytest.raises(Rejected) as raised:
            await bench.channel.receive(request)
        assert raised.value.status == 401
    assert (await bench.channel.receive(bench.simulator.sign(b"[]"))).unreadable == 1
    assert not bench.connect(publicKey=None).serves_webhook
