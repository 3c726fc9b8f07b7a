"""Previews, blocks and typing through real workers."""

import asyncio

import pytest
import pytest_asyncio

from laneway.config.messages import Notices
from laneway.testing import Script, SlackSimulator, TelegramSimulator
from tests.channels.stage import staged
from tests.fleet import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
NOTICES, REPLY_CHARS, TYPING_S = Notices(), 20_000, 0.1


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    telegram, slack = TelegramSimulator(), SlackSimulator()

    def configure():
        accounts = {
            "default": {},
            "short": {"textChunkLimit": 60},
            "blocks": {"blockStreaming": True},
            "whole": {"streaming": {"mode": "off"}},
        }
        agents = {"blockStreamingChunk": {"minChars": 10, "maxChars": 30}, "blockStreamingCoalesce": {"idleMs": 20}}
        return {
            "channels": {"telegram": telegram.config(accounts=accounts, groupPolicy="open"), "slack": slack.config()},
            "agents": {"defaults": agents | {"typingIntervalSeconds": TYPING_S, "tools": {"allow": ["look_up"]}}},
            "plugins": ["tests.channels.agents:register"],
            "messages": {"queue": {"debounceMs": 0}},
            "limits": {"replyChars": REPLY_CHARS},
            "worker": {"leaseMs": 2500},
        }

    async with staged(tmp_path_factory.mktemp("fleet"), [telegram, slack], configure, workers=2) as stage:
        yield stage


@pytest.fixture
def telegram(stage):
    return stage.simulators["telegram"]


def held(first, rest="", **how):
    """The model says `first`, and `rest` once the script's gate is set."""
    return Script(first + rest, delta_chars=1, gate=asyncio.Event(), gate_after=len(first), **how)


async def previewed(stage, simulator, script, *later, **how):
    """Returns the update once its chat shows all that the model has said."""
    update = await stage.say(simulator, stage.cue(script, *later), **how)
    said = script.text[: script.gate_after].replace("*", "").split()
    await simulator.wait_for(lambda: " ".join(simulator.texts(update.chat)).split() == said)
    return update


def calls(simulator, update, action):
    return [call for call in simulator.calls if (call.chat, call.action) == (update.chat, action)]


@pytest.mark.parametrize("channel", ["telegram", "slack"])
@pytest.mark.parametrize("rest", ["", " And more."], ids=["equal", "longer"])
async def test_the_preview_becomes_the_final_text(stage, channel, rest):
    simulator, script = stage.simulators[channel], held("It is **done**.", rest)
    update = await previewed(stage, simulator, script)
    script.gate.set()
    await stage.fleet.idle()
    assert simulator.texts(update.chat) == [f"It is done.{rest}"]
    assert len(calls(simulator, update, "send")) == 1


@pytest.mark.parametrize("rest", ["", " And more."], ids=["equal", "longer"])
async def test_a_deleted_preview_is_sent_anew(stage, telegram, rest):
    script = held("It is done.", rest)
    update = await previewed(stage, telegram, script)
    telegram.delete(update.chat, telegram.bubbles(update.chat)[0].id)
    script.gate.set()
    await stage.fleet.idle()
    assert telegram.texts(update.chat) == [script.text]


async def test_a_preview_rolls_over(stage, telegram):
    paragraphs = [f"This is paragraph {number}, which fills a message." for number in range(3)]
    script = held("\n\n".join(paragraphs[:2]), f"\n\n{paragraphs[2]}")
    update = await previewed(stage, telegram, script, account="short")
    script.gate.set()
    await stage.fleet.idle()
    assert telegram.texts(update.chat) == paragraphs
    assert len(calls(telegram, update, "send")) == 3


async def test_a_follow_up_does_not_overwrite_the_first_answer(stage, telegram):
    first, second = held("The first", " answer."), held("The second", " answer.")
    update = await previewed(stage, telegram, first)
    await stage.say(telegram, stage.cue(second), sender=update.sender)
    first.gate.set()
    await stage.shows(telegram, update, [first.text, "The second"])
    second.gate.set()
    await stage.shows(telegram, update, [first.text, second.text])


async def test_stop_takes_the_preview_back(stage, telegram):
    update = await previewed(stage, telegram, held("Once upon", " a time"))
    await stage.say(telegram, "/stop", sender=update.sender)
    await stage.shows(telegram, update, [NOTICES.stopped])
    await until(lambda: stage.runs(update.text)[0].hung_up)


async def test_stop_takes_back_a_preview_that_is_still_on_its_way(stage, telegram):
    person = stage.person()
    telegram.fail("slow", chat=person, seconds=3)
    update = await stage.say(telegram, stage.cue(held("Once upon", " a time")), sender=person)
    (slow,) = await telegram.wait_for(lambda: calls(telegram, update, "send"))
    await stage.say(telegram, "/stop", sender=person)
    await stage.fleet.idle()
    await stage.shows(telegram, update, [NOTICES.stopped])
    assert slow.status == 200


async def test_a_failed_run_leaves_its_notice_and_no_preview(stage, telegram):
    script = held("Half of", " it", error_after=8)
    update = await previewed(stage, telegram, script)
    script.gate.set()
    await stage.shows(telegram, update, [NOTICES.failed])


async def test_past_the_reply_limit_the_run_ends_with_a_notice(stage, telegram):
    update = await stage.say(telegram, stage.cue(Script("word " * REPLY_CHARS, delta_chars=1000)))
    await stage.fleet.idle()
    *texts, notice = telegram.texts(update.chat)
    assert (" ".join(texts).split(), notice) == (["word"] * (REPLY_CHARS // 5), NOTICES.reply_too_long)


@pytest.mark.parametrize("account", ["default", "blocks"])
async def test_a_hanging_platform_does_not_hold_up_the_models_stream(stage, telegram, account):
    person, rest = stage.person(), " one more.\n\n" + "More of it.\n\n" * 5
    script = held("The first block.\n\nAnd", rest, tool_calls=[("look_up", {})])
    answer = asyncio.Event()
    telegram.fail("slow", chat=person, seconds=60, until=answer)
    update = await stage.say(telegram, stage.cue(script, "End."), sender=person, account=account)
    await telegram.wait_for(lambda: calls(telegram, update, "send"))
    script.gate.set()
    await until(lambda: len(stage.runs(update.text)) == 2)  # the call at the stream's end has been read
    assert telegram.texts(update.chat) == []
    answer.set()
    await stage.fleet.idle()
    assert " ".join(telegram.texts(update.chat)).split() == [*script.text.split(), "End."]


async def test_a_429_in_one_topic_holds_both_and_loses_no_final_text(stage, telegram):
    scripts = [held(f"Topic {name}", " goes on, and on, and on.", delta_s=0.05) for name in "AB"]
    room = {"group": True, "mention": True, "chat": "-1001000000777"}
    for thread, script in enumerate(scripts, 1):
        update = await stage.say(telegram, stage.cue(script), thread=str(thread), **room)
    await until(lambda: sorted(telegram.texts(update.chat)) == ["Topic A", "Topic B"])
    telegram.fail("rate_limit", on="edit", chat=update.chat, wait_s=3)
    scripts[0].gate.set()
    await until(lambda: stage.fleet.redis.keys(f"laneway:cooldown:*{update.chat}"))
    scripts[1].gate.set()
    await stage.fleet.idle()
    refused, *later = calls(telegram, update, "edit")[-3:]
    assert refused.status == 429
    assert all(call.at >= refused.at + 3 for call in later)
    shown = {bubble.thread: bubble.text for bubble in telegram.bubbles(update.chat)}
    assert (shown, len(telegram.texts(update.chat))) == ({"1": scripts[0].text, "2": scripts[1].text}, 2)


async def test_typing_ends_with_the_run_however_that_ends(stage, telegram):
    async def run(ending, script):
        update = await stage.say(telegram, stage.cue(script), account="whole")
        await telegram.wait_for(lambda: len(telegram.typing[update.chat]) >= 2)
        if ending == "hanging send":
            telegram.fail("slow", chat=update.chat, seconds=15 * TYPING_S)
        if ending == "stop":
            await stage.say(telegram, "/stop", sender=update.sender, account="whole")
        else:
            script.gate.set()

        async def ended():
            return any(trace["session"].endswith(update.chat) for trace in await stage.fleet.traces("turn"))

        await until(ended)
        before = len(telegram.typing[update.chat])
        await asyncio.sleep(10 * TYPING_S)
        return len(telegram.typing[update.chat]) - before

    scripts = {"success": held("", "Done."), "silence": held("", "NO_REPLY"), "error": held("", "Half", error_after=2)}
    scripts |= {"stop": held("", "Never."), "hanging send": held("", "Done.")}
    late = await asyncio.gather(*(run(ending, script) for ending, script in scripts.items()))
    assert max(late) <= 1  # one that had set out before the end
    await stage.fleet.idle()


@pytest.mark.parametrize("fault", ["rate_limit", "hang_after_storing"])
async def test_failed_typing_does_not_delay_the_reply(stage, telegram, fault):
    person, script = stage.person(), held("", "Done.", delta_s=0.05)
    telegram.fail(fault, on="typing", chat=person, wait_s=600)
    update = await stage.say(telegram, stage.cue(script), sender=person, account="whole")
    await telegram.wait_for(lambda: calls(telegram, update, "typing"))
    script.gate.set()
    await stage.shows(telegram, update, ["Done."])


async def test_a_session_overrides_typing(stage, telegram):
    update = await stage.say(telegram, "hi", account="whole")
    await stage.fleet.idle()
    key = f"agent:main:telegram:whole:direct:{update.sender}"

    async def typing_calls(text, **patch):
        assert (await stage.fleet.rpc("sessions.patch", {"key": key} | patch))[0] == 200
        before, cue = len(calls(telegram, update, "typing")), stage.cue(Script(text, first_token_s=5 * TYPING_S))
        await stage.say(telegram, cue, sender=update.sender, account="whole")
        await stage.fleet.idle()
        return len(calls(telegram, update, "typing")) - before

    assert await typing_calls("Done.", typingMode="never") == 0
    assert await typing_calls("NO_REPLY", typingMode="message") == 0
    assert await typing_calls("Done.", typingMode="instant", typingIntervalSeconds=60) == 1


@pytest.mark.real_redis
async def test_after_a_kill_blocks_are_continued_and_the_preview_is_reused(stage, telegram):
    fleet = stage.fleet
    await fleet.idle()
    blocks = held("The first block.\n\nThe second block.\n\nThe thi", "rd block.")
    in_blocks = await stage.say(telegram, stage.cue(blocks, "Another ending."), account="blocks")
    await stage.shows(telegram, in_blocks, ["The first block.", "The second block."])
    in_preview = await previewed(stage, telegram, held("One way to", " say it."), "Quite another way.")

    async def recorded():
        journal = await fleet.redis.hvals(f"laneway:journal:agent:main:telegram:default:direct:{in_preview.sender}")
        return '"previews"' in "".join(journal) and not await fleet.redis.keys("laneway:outbox:*")

    await until(recorded)
    for worker in fleet.workers:
        worker.kill()
    await fleet.add("worker")
    await fleet.idle()
    assert telegram.texts(in_blocks.chat) == ["The first block.", "The second block.", "Another ending."]
    said = [each["content"] for each in stage.runs(in_blocks.text)[1].body["messages"] if each["role"] == "assistant"]
    assert " ".join(said).split() == "The first block. The second block.".split()
    assert telegram.texts(in_preview.chat) == ["Quite another way."]
    assert len(calls(telegram, in_preview, "send")) == 1
