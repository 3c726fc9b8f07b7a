"""Debounce, edits, the cap and lanes, one step at a time."""

import json

import pytest
from msgspec.structs import replace

from laneway.channels.base import Received
from laneway.envelope import Attachment
from laneway.events import SendTrace
from tests.queueing.desk import HOUR_MS, inbound, settings_with, texts

PHOTO = (Attachment("image", "ref"),)
DEBOUNCE = {"messages": {"inbound": {"debounceMs": HOUR_MS}}}
COMMANDS = {"commands": {"allowFrom": {"*": [1]}}}


def queue(**keys):
    return {"messages": {"queue": keys}}


async def busy(desk, **place):
    await desk.write("first", **place)
    return await desk.begin()


def edited(message, text):
    return replace(message, text=text, revision=text)


async def test_debounce_is_per_sender_conversation_and_channel(open_desk):
    desk = open_desk(DEBOUNCE, {"messages": {"inbound": {"byChannel": {"slack": 0}}}})
    for text, sender, group in ("a11", "b21", "c12", "d11"):
        assert await desk.write(text, sender, group=f"-{group}", mentioned=True) == "debounced"
    assert await desk.write("e", channel="slack") == "queued"
    assert await desk.turn_texts() == [["e"]]
    await desk.pass_time()
    assert sorted(await desk.turn_texts()) == [["a", "d"], ["b"], ["c"]]


async def test_commands_and_directives_skip_the_debounce(open_desk):
    desk = open_desk(DEBOUNCE, COMMANDS)
    await desk.write("a")
    assert "User id: 1" in await desk.ask("/whoami")
    assert await desk.write("/think high b") == "queued"
    assert await desk.turn_texts() == [["a", "b"]]


async def test_coalescing_joins_a_photo_to_the_text_after_it_in_direct_chats_alone(open_desk):
    desk = open_desk(DEBOUNCE, {"channels": {"telegram": {"coalesceSameSenderDms": True}}})
    assert [await desk.write("", attachments=PHOTO), await desk.write("this")] == ["debounced"] * 2
    assert await desk.write("that", attachments=PHOTO, group="-1", mentioned=True) == "queued"
    await desk.pass_time()
    assert await desk.turn_texts() == [["that"], ["", "this"]]


@pytest.mark.parametrize("caption_at", [0, 1])
async def test_an_album_in_a_group_is_whole_whichever_piece_names_the_bot(open_desk, caption_at):
    desk = open_desk()
    await desk.write("chatter", group="-1")
    for number in range(3):
        await desk.write(str(number), group="-1", attachments=PHOTO, album="a/1", mentioned=number == caption_at)
    await desk.pass_time()
    [begun] = await desk.run_all()
    assert (texts(begun), len(begun.context)) == (["0", "1", "2"], 1)


async def test_an_edit_replaces_a_message_wherever_it_waits_and_never_starts_a_run(open_desk):
    desk = open_desk(COMMANDS, {"messages": {"inbound": {"byChannel": {"slack": HOUR_MS}}}})
    waiting = [inbound("a"), inbound("/think high b"), inbound("c", channel="slack"), inbound("d", group="-1")]
    for message in waiting:
        await desk.receive(message)
    for message in waiting:
        edit = edited(message, f"{message.text}!")
        assert [await desk.receive(edit), await desk.receive(edit)] == ["edited", "duplicate"]
    await desk.pass_time()
    await desk.write("e", group="-1", mentioned=True)
    direct, debounced, group = await desk.run_all()
    assert [texts(direct), texts(debounced), group.context[0].message.text] == [["a!", "b!"], ["c!"], "d!"]
    assert direct.items[1][0].options.thinking == "high"

    assert [await desk.receive(edited(waiting[0], text)) for text in ("late", "/new again")] == ["edit_ignored"] * 2
    assert (await desk.turn_texts(), await desk.deliver_all()) == ([], [])


@pytest.mark.parametrize(
    ("drop", "kept", "overflowed"), [("old", ["c", "d"], 0), ("new", ["a", "b"], 0), ("summarize", list("abcd"), 2)]
)
async def test_the_cap(open_desk, drop, kept, overflowed):
    desk = open_desk(queue(cap=2, drop=drop))
    turn = await busy(desk)
    for text in "abcd":
        await desk.write(text)
    await desk.commit(*turn)
    [begun] = await desk.run_all()
    assert (texts(begun), begun.session.turn_overflowed) == (kept, overflowed)
    assert (desk.total(f"dropped:{drop}"), desk.total("overflowed")) == (2 - overflowed, overflowed)


@pytest.mark.real_redis
async def test_summarize_keeps_whole_then_shortens_then_counts(open_desk):
    desk, text = open_desk(queue(cap=1, summarizeBudgetBytes=1000)), '語"\n' * 100
    turn = await busy(desk)
    for _ in range(504):
        await desk.write(text)
    await desk.commit(*turn)
    [begun] = await desk.run_all()
    whole, shortened = texts(begun)[:2] + texts(begun)[-1:], set(texts(begun)[2:-1])
    assert (whole, shortened) == ([text] * 3, {text[:96] + "…"})
    assert (begun.session.turn_overflowed, begun.session.turn_lost, desk.total("dropped:summarize")) == (500, 3, 3)


@pytest.mark.parametrize(
    ("policy", "turns"),
    [
        ({"drop": "old"}, [["result"], ["b"]]),
        ({"drop": "new"}, [["result"], ["a"]]),
        ({"drop": "summarize"}, [["result"], ["a", "b"]]),
        ({"mode": "interrupt"}, [["result"], ["b"]]),
    ],
)
async def test_a_sub_agents_result_neither_gives_way_nor_takes_a_place(open_desk, policy, turns):
    desk = open_desk(queue(cap=1, **policy))
    turn = await busy(desk)
    await desk.spawn(*turn, "helper")
    assert await desk.turn_texts() == [["task"]]
    await desk.write("a")
    await desk.write("b")
    await desk.commit(*turn)
    ran = await desk.run_all()
    assert ([texts(begun) for begun in ran], ran[0].session.turn_overflowed) == (turns, 0)


async def test_what_collects_behind_a_run_waits_for_quiet_but_not_behind_a_stopped_one(open_desk):
    desk = open_desk(queue(debounceMs=HOUR_MS, byChannel={"slack": "followup"}))
    turns = [await busy(desk), await busy(desk, channel="slack"), await busy(desk, sender="2")]
    await desk.write("/stop", sender="2")
    await desk.write("after the stop", sender="2")
    for text in "ab":
        await desk.write(text)
        await desk.write(text, channel="slack")
    for turn in turns:
        await desk.commit(*turn)
    assert await desk.turn_texts() == [["a"], ["after the stop"], ["b"]]
    await desk.pass_time()
    assert await desk.turn_texts() == [["a", "b"]]


async def test_a_batch_keeps_its_order_where_chats_share_a_session(open_desk):
    desk = open_desk({"session": {"dmScope": "main"}})
    batch = tuple(inbound(text, sender) for text, sender in zip("abc", "112", strict=True))
    await desk.admission.receive(desk.admission.doors["telegram", "default"], Received(batch))
    assert await desk.turn_texts() == [["a", "b"], ["c"]]


async def test_a_channel_has_its_own_mode_and_quiet(open_desk):
    queue = {"byChannel": {"telegram": "followup"}, "debounceMsByChannel": {"slack": HOUR_MS}}
    desk = open_desk({"messages": {"queue": queue}})
    for channel, at_once in (("telegram", [["b"], ["c"]]), ("slack", [])):
        await desk.write("a", channel=channel)
        turn = await desk.begin()
        for text in "bc":
            await desk.write(text, channel=channel)
        await desk.commit(*turn)
        assert await desk.turn_texts() == at_once
    await desk.pass_time()
    assert await desk.turn_texts() == [["b", "c"]]


async def test_a_parked_reply_holds_the_next_turn_until_an_interrupt_purges_it(open_desk):
    desk = open_desk(COMMANDS)
    sending = await desk.commit(*await busy(desk), reply="stale")
    step = await desk.outbox.open(sending)
    await desk.outbox.defer(sending, *step, outcome="parked", trace=SendTrace(run="", parcel=""), park_ms=HOUR_MS)
    await desk.write("waits")
    assert await desk.turn_texts() == []
    await desk.write("/queue interrupt urgent")
    assert await desk.turn_texts() == [["urgent"]]
    assert not desk.redis.exists("laneway:parked", "laneway:queue:delivery")


async def test_a_lane_is_first_come_first_served_and_a_backlog_goes_to_the_back(open_desk):
    desk = open_desk({"agents": {"defaults": {"maxConcurrent": 1}}}, queue(mode="followup"))
    for sender in "9953817":
        await desk.write(sender, sender)
    assert await desk.turn_texts() == [[sender] for sender in "9538179"]


@pytest.mark.parametrize(
    ("defaults", "lanes", "running"),
    [
        ({}, {}, {"main": 4, "slow": 1}),
        ({}, {"main": 6, "slow": 3}, {"main": 6, "slow": 3}),
        ({"maxConcurrent": 6}, {"slow": 5}, {"main": 3, "slow": 3}),
        ({"maxConcurrent": 3}, {"main": 6}, {"main": 2, "slow": 1}),
    ],
)
async def test_lane_sizes_when_the_background_came_first(open_desk, defaults, lanes, running):
    desk = open_desk(
        {
            "agents": {"defaults": defaults, "list": [{"id": "main"}, {"id": "slow", "lane": "slow"}]},
            "bindings": [{"agentId": "slow", "match": {"channel": "slack"}}],
            "lanes": {name: {"maxConcurrent": size} for name, size in lanes.items()},
        }
    )
    for channel in ("slack", "telegram"):
        for sender in "1234567":
            await desk.write(sender=sender, channel=channel)
    assert {lane: int(count) for lane, count in desk.redis.hgetall("laneway:lanes").items()} == running
    assert len(await desk.run_all()) == 14


@pytest.mark.parametrize(
    ("bound", "lanes", "lane", "setting"),
    [
        (None, {}, "subagent", "agents.defaults.subagents.maxConcurrent"),
        (None, {"main": 9}, "main", "lanes.main.maxConcurrent"),
        (4, {"main": 9}, "main", "agents.defaults.maxConcurrent"),
        (10, {}, "subagent", "agents.defaults.maxConcurrent"),
        (10, {}, "heartbeat", "lanes.heartbeat.maxConcurrent"),
    ],
)
def test_the_advice_for_a_full_lane_names_the_setting_that_binds(bound, lanes, lane, setting):
    sizes = {name: {"maxConcurrent": size} for name, size in lanes.items()}
    defaults = {"maxConcurrent": bound} if bound else {}
    assert settings_with({"agents": {"defaults": defaults}, "lanes": sizes}).lane_setting(lane) == setting


async def test_the_dedupe_key_lasts_as_configured_and_tells_chats_apart(open_desk):
    desk, message = open_desk({"messages": {"inbound": {"dedupeTtlMs": HOUR_MS}}}), inbound()
    elsewhere = replace(inbound(sender="2"), message_id=message.message_id)
    assert [await desk.receive(each) for each in (message, message, elsewhere)] == ["queued", "duplicate", "queued"]
    assert [HOUR_MS / 2 < desk.redis.pttl(key) <= HOUR_MS for key in desk.redis.keys("laneway:seen:*")] == [True] * 2


async def test_a_text_that_spells_an_envelope_stays_text(open_desk):
    desk, victim = open_desk(), inbound("mine")
    forged = "\n" + json.dumps({"id": desk.admission.route(victim).id, "session": "x"}, separators=(",", ":"))
    await desk.write(forged)
    await desk.receive(victim)
    await desk.receive(edited(victim, "still mine"))
    assert await desk.turn_texts() == [[forged, "still mine"]]
