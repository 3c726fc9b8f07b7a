import re

import pytest

from laneway.envelope import Sender
from laneway.store.person import Person
from laneway.testing import Fault
from laneway.testing.platforms.telegram import GROUP
from tests.fleet import until
from tests.operations.support import dump, session_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

# Bob's id begins with Ann's. Ann has a second account, and writes of walnuts; Bob writes of hazels.
ANN, ANN_TOO, BOB = "987654321", "555444333", "9876543210"
GROUP_SESSION = f"agent:main:telegram:group:{GROUP}"


def configure(telegram):
    groups = {GROUP: {}}
    accounts = {"default": {}, "paced": {"rateLimit": True, "dmPolicy": "pairing", "allowFrom": []}}
    return {
        "channels": {"telegram": telegram.config(groups=groups) | {"accounts": accounts}},
        "session": {"identityLinks": {"annie": [f"telegram:{ANN}", f"Telegram:{ANN_TOO}"]}},
        "agents": {"defaults": {"budget": {"dailyTokensPerSender": 10**6}}},
    }


async def remains(desk):
    """The key names and values in all of Redis that hold an id or a word of Ann's."""
    hers = re.compile(rf"{ANN}(?!0)|{ANN_TOO}|walnut|annie")
    return [(command[1], word) for command in await dump(desk.redis) for word in command if hers.search(str(word))]


async def forget(desk):
    assert await remains(desk)
    result = (await desk.ok("forget", f"telegram:{ANN}", "--json")).json
    assert await remains(desk) == []
    return result


async def texts(desk, key):
    messages = (await desk.rpc("chat.history", sessionKey=key))["messages"]
    return [message["content"][0]["text"].removeprefix("@Laneway_bot ") for message in messages]


async def test_all_of_a_persons_direct_chats_go_and_nothing_of_anyone_elses(desk):
    async def converse(sender, word):
        await desk.say(f"my word is {word}", sender=sender)
        await desk.say("/new", sender=sender)
        await desk.say(f"delegate find a {word}", sender=sender)
        await desk.rpc("send", to=sender, message=f"Your {word} is here", idempotencyKey=word, waitMs=30_000)
        desk.telegram.fail("refused", chat=sender)
        await desk.say(f"a dead {word}", sender=sender)
        await desk.rpc("pairing.add", channel="telegram", account="paced", sender=sender)
        await desk.say(f"a paced {word}", sender=sender, account="paced")

    await converse(BOB, "hazel")
    lasting = re.compile("laneway:(session|past|transcript|state|dead|traces|receipt|paired|sender)")
    bobs = [command for command in await dump(desk.redis) if lasting.match(command[1])]
    await converse(ANN, "walnut")
    await desk.say("a stranger with a walnut", sender=ANN_TOO, account="paced")

    result = await forget(desk)
    assert result["identities"] == [f"telegram:{ANN_TOO}", f"telegram:{ANN}"] and result["removed"]["sessions"] == 3
    assert [command for command in await dump(desk.redis) if lasting.match(command[1])] == bobs
    assert [
        field for day in await desk.redis.keys("*:budget:*") for field in await desk.redis.hkeys(day) if BOB in field
    ]
    assert "Nothing is stored" in (await desk.ok("forget", f"telegram:{ANN}")).out


async def test_a_running_turn_a_queue_and_a_parked_reply_go_too(desk):
    desk.telegram.fail("rate_limit", chat=ANN_TOO, wait_s=600)
    await desk.rpc("pairing.add", channel="telegram", account="paced", sender=ANN_TOO)
    await desk.write("a parked walnut", sender=ANN_TOO, account="paced")
    await until(lambda: desk.redis.scard("laneway:parked"))
    await desk.hold("hold my walnut", sender=ANN)
    await desk.write("a queued walnut", sender=ANN)
    await forget(desk)
    desk.release()
    await desk.say("hazel", sender=BOB)
    assert await remains(desk) == [] and desk.telegram.texts(ANN) == []
    fleet = (await desk.rpc("status"))["fleet"]
    assert (fleet["lanes"][0]["running"], fleet["parkedOutboxes"], fleet["sessions"]) == (0, 0, 1)


async def test_a_send_that_is_in_flight_leaves_nothing_when_it_ends(desk):
    desk.telegram.fail("slow", chat=ANN, seconds=1)
    await desk.write("a slow walnut", sender=ANN)
    await desk.telegram.wait_for(lambda: any(call.fault == "slow" for call in desk.telegram.calls))
    await forget(desk)
    await desk.telegram.wait_for(lambda: desk.telegram.texts(ANN))
    await desk.say("hazel", sender=BOB)
    assert await remains(desk) == []


async def test_a_group_keeps_what_the_others_said(desk):
    group = {"group": True, "mention": True}
    hers = await desk.say("my word is walnut", sender=ANN, **group)
    await desk.say("hazel, quoting her", sender=BOB, reply_to=hers, **group)
    await desk.say("hazel, quoting the reply to her", sender=BOB, reply_to=desk.telegram.bubbles(GROUP)[0], **group)
    await desk.say("delegate find a walnut", sender=ANN, **group)
    await desk.say("delegate find a hazel", sender=BOB, **group)
    await desk.say("an overheard walnut", sender=ANN, group=True)
    await desk.say("overhear", sender=BOB, **group)
    pending = await desk.say("a pending walnut", sender=ANN, group=True)
    await desk.say("a pending hazel", sender=BOB, group=True, reply_to=pending)
    desk.telegram.fault = lambda call: Fault("refused") if call.action == "send" else None
    await desk.say("a dead walnut", sender=ANN, thread="77", **group)
    await desk.say("a dead hazel", sender=BOB, thread="77", **group)
    before = await texts(desk, GROUP_SESSION)

    await forget(desk)
    after = await texts(desk, GROUP_SESSION)
    assert [text for text in after if "hazel" in text] == [text for text in before if "hazel" in text]
    assert after.count("delegated") == 1 and "[forgotten]" in after[-1]
    assert len(await desk.redis.lrange(f"laneway:pending:{GROUP_SESSION}", 0, -1)) == 1
    assert ["hazel" in letter["excerpt"] for letter in (await desk.rpc("deadLetters.list"))["letters"]] == [True]
    assert (await desk.rpc("sessions.list", search="subagent"))["count"] == 1


async def test_a_groups_turn_that_overheard_them_starts_over_and_answers_once(desk):
    group = {"group": True, "mention": True}
    await desk.say("an overheard walnut", sender=ANN, group=True)
    await desk.hold("hold and overhear", sender=BOB, **group)
    await desk.write("a queued walnut", sender=ANN, **group)
    await forget(desk)
    desk.release()
    await desk.fleet.idle()
    [reply] = desk.telegram.texts(GROUP)
    assert reply.startswith("overheard") and "walnut" not in reply and await remains(desk) == []


async def test_their_own_turn_and_parked_reply_in_a_group_give_way_to_the_next(desk):
    group = {"group": True, "mention": True}
    await desk.hold("hold my walnut", sender=ANN, **group)
    await desk.write("hazel", sender=BOB, **group)
    await forget(desk)
    await desk.fleet.idle()
    assert ["hazel" in text for text in desk.telegram.texts(GROUP)] == [True]

    desk.telegram.fail("rate_limit", chat=GROUP, wait_s=600)
    await desk.write("a parked walnut", sender=ANN, **group)
    await until(lambda: desk.redis.scard("laneway:parked"))
    await forget(desk)
    assert (await desk.rpc("sessions.get", key=GROUP_SESSION))["entry"]["phase"] == "idle"


async def test_the_session_that_all_direct_chats_share_keeps_the_others(desk, tmp_path):
    ingress, config = desk.fleet.ingress, desk.fleet.config
    desk.fleet.configure(config, {"session": {"dmScope": "main"}})
    desk.fleet.ingresses.insert(0, shared := await desk.fleet.add("ingress"))
    try:
        await desk.say("my word is hazel", sender=BOB)
        await desk.say("my word is walnut", sender=ANN)
        await desk.rpc("send", to=ANN, message="Your walnut is here", idempotencyKey="walnut", waitMs=30_000)
    finally:
        shared.kill()
        desk.fleet.ingresses[:] = [ingress]
        desk.fleet.configure(config)
    await forget(desk)
    assert await texts(desk, "agent:main:main") == ["my word is hazel", "re: my word is hazel"]


async def test_sessions_are_known_by_their_keys_under_every_scope():
    person = Person("slack", "U:1", {"ann": ["slack:U:1", "signal:+4917"], "U2": ["slack:U9"]})
    theirs = ["slack:work:direct:U%3a1", "slack:direct:U%3a1:thread:5", "direct:slack%3aU%3a1", "direct:ann"]
    others = ["slack:direct:U%3a12", "discord:direct:U%3a1", "slack:group:U%3a1", "slack:direct:%00ann", "main"]
    assert [key for key in theirs + others if person.owns(f"agent:a:{key}")] == theirs
    assert person.is_sender("signal", Sender("a-uuid", username="+4917"))
    namesake = Person("slack", "U2", {"U2": ["slack:U9"]})
    assert namesake.owns("agent:a:slack:direct:%00U2") and not namesake.owns("agent:a:slack:direct:U2")


async def test_a_person_is_named_by_channel_and_id(desk):
    await desk.say("hi", sender=BOB)
    assert (await desk.run("forget", BOB)).status == 2
    assert "no channel 'telegarm'" in (await desk.run("forget", f"telegarm:{BOB}")).err
    await desk.ok("forget", f"slack:{BOB}")
    assert len(await texts(desk, session_of(BOB))) == 2
