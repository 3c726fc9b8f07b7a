"""All five channels through real ingress and worker processes."""

import asyncio
import base64
import json

import aiohttp
import pytest
import pytest_asyncio

from laneway.config.messages import Notices
from laneway.testing import (
    DiscordSimulator,
    Script,
    SharedFile,
    SignalSimulator,
    SlackSimulator,
    TelegramSimulator,
    WhatsAppSimulator,
)
from tests.channels.stage import staged
from tests.fleet import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
every_channel = pytest.mark.parametrize("channel", ["telegram", "discord", "slack", "whatsapp", "signal"])
ILLUSTRATED, BANNED_ROOM = "1500", "700000000000000009"
TAKEOVER_S = 10


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    bridged = (TelegramSimulator, DiscordSimulator, SlackSimulator, SignalSimulator)
    simulators = [*(kind(bridge=True) for kind in bridged), WhatsAppSimulator()]

    def configure():
        closed = {"groups": {BANNED_ROOM: {"enabled": False}}}
        updates = {each.channel: each.message("", sender=ILLUSTRATED) for each in simulators}
        return {
            "channels": {each.channel: each.config(groupPolicy="open", **closed) for each in simulators},
            "commands": {"allowFrom": {"*": ["*"]}},
            "worker": {"leaseMs": 4000},  # the default, for which the time of a takeover is stated
            "agents": {"list": [{"id": "main"}, {"id": "artist", "handler": "tests.channels.agents:illustrate"}]},
            "bindings": [
                {"agentId": "artist", "match": {"channel": channel, "peer": {"kind": "direct", "id": update.sender}}}
                for channel, update in updates.items()
            ],
        }

    async with staged(tmp_path_factory.mktemp("fleet"), simulators, configure) as stage:
        yield stage


@every_channel
async def test_a_direct_message_is_answered_once_and_pings_nobody(stage, channel):
    simulator, cue = stage.simulators[channel], stage.cue("Use **List<int>** & never type @everyone or <!channel>")
    update = await stage.say(simulator, cue)
    await simulator.deliver(update, stage.fleet.url)
    (text,) = await simulator.wait_for(lambda: simulator.texts(update.chat))
    await stage.fleet.idle()
    assert text.replace("\u200b", "") == "Use List<int> & never type @everyone or <!channel>"
    assert (len(stage.runs(cue)), len(simulator.texts(update.chat)), getattr(simulator, "pinged", [])) == (1, 1, [])


@every_channel
async def test_a_group_answers_a_mention_with_the_chatter_as_context(stage, channel):
    simulator, cue = stage.simulators[channel], stage.cue("At noon.")
    await stage.say(simulator, "lunch today?", group=True)
    update = await stage.say(simulator, cue, group=True, mention=True, sender="1777")
    await stage.shows(simulator, update, ["At noon."])
    (run,) = stage.runs(cue)
    assert "lunch today?" in run.text
    assert "User1777" in run.text


@every_channel
async def test_a_long_formatted_reply_arrives_whole_and_in_order(stage, channel):
    prose, code = [f"w{n} 語🍋 a<b" for n in range(500)], [f"print({n})" for n in range(60)]
    markdown = "# Plan\n\n**" + " ".join(prose) + "**\n\n```python\n" + "\n".join(code) + "\n```\n\n~~End~~"
    simulator = stage.simulators[channel]
    update = await stage.say(simulator, stage.cue(markdown))
    await simulator.wait_for(lambda: "End" in "".join(simulator.texts(update.chat)))
    await stage.fleet.idle()
    assert len(simulator.texts(update.chat)) > 1
    assert " ".join(simulator.texts(update.chat)).split() == " ".join(["Plan", *prose, *code, "End"]).split()


@every_channel
async def test_an_image_reaches_the_model_and_another_file_is_described(stage, channel):
    simulator, cue = stage.simulators[channel], stage.cue("Seen.")
    image, report = (
        SharedFile(data=SharedFile.data + channel.encode()),
        SharedFile("q3.pdf", "application/pdf", b"%PDF"),
    )
    for file in (image, report):
        await stage.shows(simulator, await stage.say(simulator, cue, attachment=file), ["Seen."])
    saw, read = stage.runs(cue)
    assert base64.b64encode(image.data).decode() in json.dumps(saw.body)
    assert "q3.pdf" in read.text


@every_channel
async def test_text_file_and_text_keep_their_order_when_the_first_is_slow(stage, channel):
    simulator = stage.simulators[channel]
    simulator.fail("slow", seconds=0.3)
    report = SharedFile("q3.pdf", "application/pdf", b"%PDF")
    update = await stage.say(simulator, "draw", sender=ILLUSTRATED, attachment=report)
    await stage.shows(simulator, update, ["Before.", "", "After. You sent 4 bytes."])
    assert simulator.bubbles(update.chat)[1].file.data == SharedFile.data


async def test_discord_slash_commands_never_stay_on_thinking(stage):
    discord = stage.simulators["discord"]

    async def invoke(text, **how):
        update = discord.command(text, **{"sender": stage.person()} | how)
        await discord.deliver(update)
        invocation = discord.invocations[update.payload["token"]]
        await discord.wait_for(lambda: invocation.original or invocation.dismissed)
        return update

    answer, gate = stage.cue("Thought."), asyncio.Event()
    answered = await invoke(f"/think low {answer}")
    acknowledged = await invoke(f"/new {stage.cue('NO_REPLY')}")
    refused = await invoke("/help", group=True, chat=BANNED_ROOM)
    await stage.say(discord, running := stage.cue(Script("Never.", gate=gate)), sender=(busy := stage.person()))
    await until(lambda: stage.runs(running))
    await invoke("/think low dropped", sender=busy)
    stopped = await invoke("/stop", sender=busy)
    await stage.fleet.idle()
    shown = [discord.texts(update.chat) for update in (answered, acknowledged, refused, stopped)]
    assert shown == [[answer, "Thought."], [Notices().reset], [], ["dropped", Notices().stopped]]
    assert {"new", "stop"} <= {command["name"] for command in discord.commands}


async def test_outside_whatsapps_window_text_is_a_dead_letter_and_a_template_arrives(stage):
    whatsapp, fleet, chat = stage.simulators["whatsapp"], stage.fleet, "US.4242"
    whatsapp.closed_windows.add(chat)
    status, _ = await fleet.rpc("send", {"idempotencyKey": "late", "channel": "whatsapp", "to": chat, "message": "Hi"})
    assert status == 200
    (receipt,) = await whatsapp.wait_for(lambda: whatsapp.receipts)
    for _ in range(2):
        url = f"{fleet.url}/webhooks/whatsapp/default"
        async with aiohttp.request("POST", url, data=receipt.body, headers=receipt.headers) as response:
            assert response.status == 200
    ((_, letter),) = await fleet.redis.xrange("laneway:dead")
    assert "24 hours" in letter["detail"]
    assert chat in letter["conversation"]

    template = '{"name": "hello_world", "language": "en_US"}'
    status, _, errors = await fleet.cli("send", "--channel", "whatsapp", "--to", chat, "--template", template)
    assert (status, errors, whatsapp.texts(chat)) == (0, "", ["[hello_world]"])
    cue = stage.cue("Welcome back.")
    await stage.shows(whatsapp, await stage.say(whatsapp, cue, sender=chat), ["[hello_world]", "Welcome back."])
    assert "hello_world" in json.dumps(stage.runs(cue)[0].body)


@pytest.mark.real_redis
async def test_bridges_outlive_their_owner_and_a_restart_of_redis(stage):
    fleet, simulators, person = stage.fleet, stage.simulators.values(), stage.person()
    signal, discord = stage.simulators["signal"], stage.simulators["discord"]

    async def write(text, among=simulators):
        return [(each, await stage.say(each, stage.cue(text), sender=person)) for each in among]

    async def expect(updates, texts, timeout=30):
        await asyncio.gather(*(stage.shows(each, update, texts, timeout) for each, update in updates))

    heir = await fleet.add("ingress")
    await expect(await write("One."), ["One."])
    assert "holds the bridge" not in heir.log
    fleet.ingress.kill()
    await until(lambda: not signal.listeners or "holds the bridge" in heir.log)  # signal-cli replays nothing
    await expect(await write("Two."), ["One.", "Two."], TAKEOVER_S)

    await fleet.idle()
    fleet.redis_process.kill()
    during = await write("Three.", [each for each in simulators if each.bridge])
    await until(lambda: heir.log.count("the bridge broke off") >= 3)  # Signal's holds on to what it has read
    fleet.redis_process.start()
    await expect(during, ["One.", "Two.", "Three."])
    assert (discord.gateway.identifies, len(signal.listeners)) == (1, 1)
