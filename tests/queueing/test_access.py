import json

import pytest
from msgspec.structs import replace

from laneway.config.load import settings_from
from laneway.envelope import Sender
from laneway.store import pairing
from laneway.testing import TelegramSimulator
from laneway_ingress.access import Access, Allowlist
from tests.queueing.desk import NOWHERE, inbound, settings_with, texts

UUID = "0b6f7a52-3c1d-4e8a-9f00-5d2c7e1b4a66"
CLOSED = {"dmPolicy": "pairing", "allowFrom": [], "groupPolicy": "allowlist"}


def telegram(**keys):
    return {"channels": {"telegram": keys}}


def access_with(*configs):
    settings = settings_with(*configs)
    return Access(settings, settings.accounts["telegram", "default"])


@pytest.mark.parametrize(
    ("channel", "entry", "sender", "matches"),
    [
        ("telegram", 42, Sender("42"), True),
        ("telegram", "tg:42", Sender("42"), True),
        ("telegram", "@Alice", Sender("42", "", "alice"), True),
        ("telegram", "alice", Sender("42", "", "Alice"), True),
        ("telegram", "alice", Sender("666", "alice"), False),
        ("telegram", "discord:42", Sender("42"), False),
        ("telegram", "", Sender("666"), False),
        ("telegram", "@", Sender("666"), False),
        ("discord", "user:42", Sender("42"), True),
        ("discord", "42", Sender("666", "42", "42"), False),
        ("slack", "U0ALICE", Sender("U0ALICE"), True),
        ("slack", "U0ALICE", Sender("U0MALLORY", "", "u0alice"), False),
        ("signal", "+15550001", Sender(UUID, "", "+15550001"), True),
        ("signal", f"uuid:{UUID}", Sender(UUID), True),
        ("signal", "+15550001", Sender(UUID, "+15550001", "+15550002"), False),
        ("whatsapp", 15550001, Sender("US.1", "", "+15550001"), True),
        ("whatsapp", "US.1", Sender("US.666", "", "us.1"), False),
        ("whatsapp", "15550001", Sender("US.666", "", "15550001"), False),
        ("whatsapp", "@alice", Sender("US.1", "", "alice"), True),
    ],
)
def test_no_one_passes_for_another_in_an_allowlist(channel, entry, sender, matches):
    assert Allowlist([entry], channel).admits(sender) is matches


@pytest.mark.parametrize(
    ("keys", "listed", "other"),
    [
        ({"dmPolicy": "pairing", "allowFrom": [1]}, None, "stranger"),
        ({"dmPolicy": "allowlist", "allowFrom": [1]}, None, "not_in_allowlist"),
        ({"dmPolicy": "open", "allowFrom": ["*"]}, None, None),
        ({"dmPolicy": "disabled", "allowFrom": [1]}, "direct_chats_disabled", "direct_chats_disabled"),
    ],
)
def test_direct_policies(keys, listed, other):
    access = access_with(telegram(**keys))
    assert [access.refusal(inbound(sender=sender)) for sender in "12"] == [listed, other]
    assert access.refusal(inbound(sender=Sender("1", is_bot=True))) == "bot"


@pytest.mark.parametrize(
    ("keys", "admitted"),
    [
        ({}, []),
        ({"dmPolicy": "open", "allowFrom": ["*"]}, []),
        ({"allowFrom": [1]}, ["1 in -1", "1 in -2"]),
        ({"groups": {"-1": {}}}, ["1 in -1", "2 in -1"]),
        ({"groups": {"-1": {}}, "groupAllowFrom": [2]}, ["2 in -1"]),
        ({"groups": {"*": {"allowFrom": [1]}, "-2": {"allowFrom": [2]}}}, ["1 in -1", "2 in -2"]),
        ({"groupPolicy": "open", "groups": {"-1": {"enabled": False}}}, ["1 in -2", "2 in -2"]),
        ({"groupPolicy": "disabled", "allowFrom": [1], "groups": {"-1": {}}}, []),
    ],
)
def test_group_policies(keys, admitted):
    access = access_with(telegram(**CLOSED | keys))
    pairs = [(sender, group) for group in ("-1", "-2") for sender in "12"]
    assert [f"{s} in {g}" for s, g in pairs if not access.refusal(inbound(sender=s, group=g))] == admitted


@pytest.mark.parametrize(
    ("defaults", "own", "refusal"),
    [
        ({}, {}, "group_not_listed"),
        ({"groupPolicy": "open"}, {}, None),
        ({"groupPolicy": "open"}, {"groupPolicy": "disabled"}, "groups_disabled"),
    ],
)
def test_a_channel_without_a_group_policy_takes_the_default(defaults, own, refusal):
    section = TelegramSimulator().config(apiRoot=NOWHERE, **own)
    settings = settings_from({"channels": {"defaults": defaults, "telegram": section}})
    assert Access(settings, settings.accounts["telegram", "default"]).refusal(inbound(group="-1")) == refusal


def test_an_upgraded_group_keeps_the_entry_of_its_former_id():
    access = access_with(telegram(**CLOSED, groups={"-1": {"requireMention": False}}))
    message = inbound(group="-1001", parent_chat="-1")
    assert (access.refusal(message), access.needs_mention(message)) == (None, False)


async def test_a_stranger_gets_one_code_and_is_heard_from_approval_until_revocation(open_desk):
    desk = open_desk(telegram(**CLOSED))
    answer = await desk.ask("my secret")
    code = (await pairing.pending(desk.store, "telegram:default"))["1"].code
    assert code in answer
    assert [await desk.ask("again"), await desk.ask("/help"), await desk.turn_texts()] == ["", "", []]

    await pairing.add(desk.store, "telegram:default", "1")
    assert await desk.write("hello") == "queued"
    assert "Queue: mode=collect" in await desk.ask("/status")
    assert await desk.write(group="-1", mentioned=True) == "refused:group_not_listed"
    await pairing.revoke(desk.store, "telegram:default", "1")
    assert await desk.write("hello") == "pairing"


async def test_strangers_cannot_grow_redis(open_desk):
    desk = open_desk(telegram(**CLOSED))
    assert [await desk.write(sender=str(n)) for n in range(4)] == ["pairing"] * 3 + ["pairing_full"]
    keys = set(desk.redis.keys()) | {"laneway:awake"}
    for number in range(10, 40):
        await desk.write(sender=str(number))
        await desk.write(sender=str(number), group=f"-{number}", mentioned=True)
    assert set(desk.redis.keys()) <= keys


async def test_a_pairing_gives_no_commands_under_another_policy(open_desk):
    desk = open_desk()
    await pairing.add(desk.store, "telegram:default", "1")
    assert "may not" in await desk.ask("/status")


async def test_only_a_mention_starts_a_run_in_a_group(open_desk):
    agents = {"agents": {"list": [{"id": "main", "identity": {"name": "Max"}}]}}
    desk = open_desk(agents, telegram(groups={"-2": {"requireMention": False}}))
    assert await desk.write("the maximum", group="-1") == "history"
    assert await desk.write("/status", group="-1") == "history"
    assert await desk.write("hey MAX, hello", group="-1") == "queued"
    assert await desk.write("a reply to it", group="-1", mentioned=True) == "queued"
    assert await desk.write("anything", group="-2") == "queued"

    desk = open_desk(agents, {"messages": {"groupChat": {"mentionPatterns": [r"^bot\b"]}}})
    assert [await desk.write(text, group="-1") for text in ("Max", "Bot, go")] == ["history", "queued"]


async def test_a_mention_pattern_that_loads_also_runs_and_cannot_stall_ingress(open_desk):
    desk = open_desk({"messages": {"groupChat": {"mentionPatterns": [r"(?<name>max)(?!\p{L})", r"(a|aa)+$"]}}})
    outcomes = [await desk.write(text, group="-1") for text in ("Max!", "Maxé", "a" * 200 + "!")]
    assert outcomes == ["queued", "history", "history"]


async def test_pending_history_is_bounded_and_shown_once(open_desk):
    desk = open_desk({"messages": {"groupChat": {"historyLimit": 3}}, "channels": {"slack": {"historyLimit": 1}}})
    for channel, kept in (("telegram", ["b", "c", "d"]), ("slack", ["d"])):
        for message in [inbound(text, "2", group="-1", channel=channel) for text in "abcd"]:
            assert [await desk.receive(message), await desk.receive(message)] == ["history", "duplicate"]
        for expected in (kept, []):
            await desk.write("you?", group="-1", channel=channel, mentioned=True)
            [begun] = await desk.run_all()
            assert [envelope.message.text for envelope in begun.context] == expected
        stored = desk.redis.lrange(f"laneway:transcript:{begun.session.id}", 0, -1)
        assert [json.loads(entry)["text"] for entry in stored] == ["you?", "you?"]


def context(begun):
    return [envelope.message.text for envelope in begun.context]


async def test_mentions_that_wait_together_each_get_the_history_that_led_up_to_them(open_desk):
    desk = open_desk()
    for sender, text in [("1", "a?"), ("9", "lunch"), ("2", "b?"), ("9", "at noon"), ("3", "c?"), ("9", "or one")]:
        await desk.write(text, sender, group="-1", mentioned=text.endswith("?"))
    assert [context(begun) for begun in await desk.run_all()] == [[], ["lunch"], ["at noon", "or one"]]


@pytest.mark.parametrize(
    ("outcomes", "meanwhile", "left"),
    [
        (["ok"], "c", ["c"]),
        (["silent"], "c", ["c"]),
        (["error"], "c", ["a", "b", "c"]),
        (["timeout", "empty"], "c", ["c"]),
        (["aborted", "aborted"], "c", ["b", "c", "c"]),
        (["aborted"], "/new", []),
    ],
)
async def test_history_outlasts_a_turn_that_gave_no_answer(open_desk, outcomes, meanwhile, left):
    desk = open_desk({"messages": {"groupChat": {"historyLimit": 3}}})
    for text in "ab":
        await desk.write(text, group="-1")
    for outcome in outcomes:
        await desk.write("you?", group="-1", mentioned=True)
        lease, begun = await desk.begin()
        await desk.write(meanwhile, group="-1")
        await desk.turns.commit(lease, desk.result(begun, outcome), send_token="unused", pace=None)
    await desk.write("again?", group="-1", mentioned=True)
    assert [context(begun) for begun in await desk.run_all()] == [left]


@pytest.mark.parametrize(("debounce_ms", "split"), [(3_600_000, False), (0, True)])
async def test_what_continues_a_waiting_mention_needs_none_of_its_own(open_desk, debounce_ms, split):
    desk = open_desk({"messages": {"inbound": {"debounceMs": debounce_ms}}})
    await desk.write("first half", group="-1", mentioned=True, unfinished=split)
    await desk.write("chatter", "2", group="-1")
    await desk.write("second half", group="-1")
    await desk.pass_time()
    [begun] = await desk.run_all()
    assert (texts(begun), context(begun)) == (["first half", "second half"], ["chatter"])
    assert await desk.write("later", group="-1") == "history"


async def test_history_that_comes_again_as_a_mention_is_used_once(open_desk):
    desk, message = open_desk(), inbound("you?", group="-1")
    assert [await desk.receive(message), await desk.receive(replace(message, mentioned=True))] == ["history", "queued"]
    [begun] = await desk.run_all()
    assert (texts(begun), begun.context) == (["you?"], [])


async def test_a_thread_needs_no_second_mention_but_its_redelivered_history_starts_nothing(open_desk):
    desk, place = open_desk(), {"group": "C1", "thread": "7", "channel": "slack", "follows_bot": True}
    early = inbound("among ourselves", **place)
    assert await desk.receive(early) == "history"
    assert [await desk.write(**place, mentioned=True), await desk.write(**place)] == ["queued", "queued"]
    assert await desk.receive(early) == "duplicate"


async def test_a_message_past_the_size_limit_gets_a_notice_and_does_nothing_else(open_desk):
    desk = open_desk({"limits": {"messageChars": 10}})
    assert await desk.ask("x" * 11) == await desk.ask("/new " + "x" * 10) == "Sorry, that message is too long for me."
    assert await desk.ask("x" * 11, group="-1") == ""
    assert not desk.redis.keys("laneway:pending:*")
    await desk.write("x" * 10)
    assert await desk.turn_texts() == [["x" * 10]]


async def test_a_sender_past_the_rate_is_told_once_and_can_still_stop(open_desk):
    desk = open_desk({"limits": {"senderPerMinute": 2}}, telegram(rateLimit=True))
    outcomes = [await desk.write(text) for text in ("a", "b", "c", "d", "/new again", "/help")]
    assert outcomes == ["queued", "queued", "too_fast", *["rate_limited"] * 3]
    assert ["faster" in text for text in await desk.deliver_all()] == [True]
    assert [await desk.write(sender="2"), await desk.write("/stop")] == ["queued", "command:stop"]
