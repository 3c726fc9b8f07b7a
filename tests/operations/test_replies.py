"""Why a message got no reply, and the repairs: traces, pairing, dead letters and the status."""

import json
import re

import pytest

from laneway.clock import now_ms
from laneway.codec import encode
from laneway.quota import Quota, Window
from laneway.testing import Fault
from laneway.testing.platforms.telegram import GROUP
from tests.fleet import until
from tests.operations.support import session_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

ANN, BOB, STRANGER = "710001", "7100012", "730003"


def configure(telegram):
    channel = telegram.config(dmPolicy="pairing", allowFrom=[ANN, BOB], groups={GROUP: {}}, textChunkLimit=40)
    accounts = {"default": {}, "staff": {"dmPolicy": "allowlist"}}
    return {"channels": {"telegram": channel | {"accounts": accounts}}, "lanes": {"main": {"maxConcurrent": 1}}}


async def test_a_journey_is_found_by_every_name_and_tells_each_step(desk):
    update = await desk.write("The first paragraph is here.\n\nThe second one follows it.", sender=ANN)
    await desk.fleet.idle()
    await desk.telegram.deliver(update, desk.fleet.url)
    await desk.say("someone whose id starts alike", sender=BOB)
    journey = await desk.journey(ANN)
    assert journey["status"] == "answered"
    assert [step["kind"] for step in journey["steps"] if step["kind"] != "first_token"] == [
        *("received", "started", "turn", "send", "send", "received")
    ]
    sent = desk.telegram.bubbles(ANN)[1].id
    for query in (f"telegram:{ANN}", f"@USER{ANN}", session_of(ANN), journey["id"], update.message_id, sent):
        assert (await desk.rpc("traces.find", query=query))["journeys"] == [journey], query
    assert (await desk.journey(""))["sender"] == BOB
    assert not (await desk.rpc("traces.find", query=f"slack:{ANN}"))["journeys"]
    text = (await desk.ok("trace", ANN)).out
    assert "cut: paragraph" in text and "duplicate" in text and "ANSWERED" in text
    assert "never reached Laneway" in (await desk.ok("trace", "nobody")).out


async def test_an_old_message_is_found_behind_many_pages(desk):
    await desk.say("hi", sender=ANN)
    async with desk.redis.pipeline(transaction=False) as pipe:
        for _ in range(2500):
            pipe.xadd("laneway:traces", {"kind": "dropped", "session": "s", "outcome": "stop", "data": '{"ids":["x"]}'})
        await pipe.execute()
    assert (await desk.journey(ANN))["status"] == "answered"


@pytest.mark.parametrize(
    ("text", "options", "status", "words"),
    [
        (
            "hi",
            {"sender": STRANGER, "account": "staff"},
            "refused",
            f'"{STRANGER}" to channels.telegram.accounts.staff',
        ),
        ("hi", {"sender": ANN, "group": True}, "ignored", "did not mention the bot"),
        ("hi", {"sender": ANN, "group": True, "chat": "-5"}, "refused", 'Add "-5" to channels.telegram.groups'),
        ("fail", {"sender": ANN}, "failed", "no such order"),
        ("hush", {"sender": ANN}, "ignored", "stay silent"),
        ("/whoami", {"sender": ANN}, "answered", "got its reply"),
    ],
)
async def test_the_verdict_names_the_cause_and_the_fix(desk, text, options, status, words):
    await desk.say(text, **options)
    journey = await desk.journey(options["sender"])
    assert journey["status"] == status and words in f"{journey['summary']} {journey['fix']}", journey


async def test_waiting_messages_and_the_status_show_the_full_lane(desk):
    await desk.hold(sender=ANN)
    await desk.write("first", sender=BOB)
    merged = await desk.write("second", sender=BOB)
    assert "working on it" in (await desk.journey(ANN))["summary"]
    waiting = await desk.journey(BOB)
    assert "lane main: 1 of 1 slots taken, 1 waiting" in waiting["summary"]
    assert waiting["fix"] == "Raise lanes.main.maxConcurrent."
    assert re.search(r"main +1/1 +1 ", (await desk.ok("status")).out)
    assert "Raise lanes.main.maxConcurrent" in (await desk.ok("doctor")).out
    desk.release()
    await desk.fleet.idle()
    journey = await desk.journey(merged.message_id)
    assert journey["status"] == "answered" and journey["steps"][-1]["outcome"] == "delivered"
    fleet = (await desk.ok("status", "--json")).json["fleet"]
    assert (fleet["lanes"][0]["turns"], fleet["sessions"], len(fleet["workers"])) == (2, 2, 1)


async def test_a_parked_reply_says_why_and_for_how_long(desk):
    desk.telegram.fail("rate_limit", chat=ANN, wait_s=600)
    await desk.write("hi", sender=ANN)
    await until(lambda: desk.redis.scard("laneway:parked"))
    journey = await desk.journey(ANN)
    assert journey["status"] == "waiting" and re.search("parked.* (9|10) min.*Too Many", journey["summary"]), journey
    assert (await desk.rpc("status"))["fleet"]["parkedOutboxes"] == 1


async def test_a_stranger_is_approved_with_the_line_from_the_log_told_and_revoked(desk):
    await desk.say("let me in", sender=STRANGER)
    line = re.findall(r"laneway (pairing approve telegram \w+)", desk.fleet.ingress.log)[-1]
    assert (await desk.journey(STRANGER))["fix"] == f"`laneway {line}`"
    assert line[-8:] in (await desk.ok("pairing", "list")).out
    assert "No pending request" in (await desk.run("pairing", "approve", "AAAAAAAA")).err
    assert "not configured" in (await desk.run("pairing", "approve", "slack", line[-8:])).err

    await desk.ok(*line.lower().split())
    await desk.say("hi", sender=STRANGER)
    assert "approved" in desk.telegram.texts(STRANGER)[-3] + desk.telegram.texts(STRANGER)[-2]
    assert desk.telegram.texts(STRANGER)[-1] == "re: hi"
    approved = [{"channel": "telegram", "account": "default", "sender": STRANGER}]
    assert (await desk.ok("pairing", "list", "--json")).json == {"pending": [], "approved": approved}
    assert (await desk.run(*line.split())).status == 1

    await desk.ok("pairing", "revoke", f"telegram:{STRANGER}")
    await desk.say("still there?", sender=STRANGER)
    assert (await desk.journey(STRANGER))["status"] == "refused"


async def test_an_expired_code_approves_nobody(desk):
    await desk.say("let me in", sender=STRANGER)
    request = json.loads(await desk.redis.hget("laneway:pairing:telegram:default", STRANGER))
    await desk.redis.hset("laneway:pairing:telegram:default", STRANGER, json.dumps(request | {"expiresAt": 1}))
    assert "No pending request" in await desk.refusal("pairing.approve", code=request["code"])


async def test_dead_replies_are_listed_retried_in_order_and_dropped(desk):
    desk.telegram.fault = lambda call: Fault("refused") if call.action == "send" else None
    await desk.say("\n\n".join(f"This is paragraph number {number}." for number in range(12)), sender=ANN)
    await desk.say("hi", sender=BOB)
    assert "dead letter" in (await desk.journey(ANN))["summary"]
    first = await desk.rpc("deadLetters.list", limit=12)
    last = await desk.rpc("deadLetters.list", cursor=first["nextCursor"])
    assert (first["total"], len(last["letters"]), "nextCursor" in last) == (13, 1, False)
    bobs = first["letters"][0]
    assert (bobs["chat"], bobs["excerpt"]) == (BOB, "re: hi") and "blocked by the user" in bobs["cause"]
    assert bobs["id"] in (await desk.ok("dead-letters", "list")).out

    assert (await desk.rpc("deadLetters.retry", all=True))["done"] == 13  # they die again, and are not chased
    await desk.fleet.idle()
    desk.telegram.fault = lambda call: None
    assert "Retried 12" in (await desk.ok("dead-letters", "retry", "--all", "--session", session_of(ANN))).out
    await desk.fleet.idle()
    assert re.findall(r"\d+", " ".join(desk.telegram.texts(ANN))) == list(map(str, range(12)))
    assert (await desk.journey(ANN))["status"] == "answered"

    [left] = (await desk.rpc("deadLetters.list"))["letters"]
    assert (await desk.run("dead-letters", "drop")).status == 2
    await desk.ok("dead-letters", "drop", left["id"])
    assert "no such dead letter" in (await desk.run("dead-letters", "retry", left["id"])).err
    assert "operator dropped" in (await desk.journey(BOB))["summary"] and not desk.telegram.texts(BOB)


async def test_a_retried_notification_is_reported_as_delivered(desk):
    desk.telegram.fail("refused", chat=ANN)
    params = {"to": ANN, "message": "Shipped", "idempotencyKey": "order-7", "waitMs": 30_000}
    assert (await desk.rpc("send", **params))["status"] == "failed"
    await desk.rpc("deadLetters.retry", all=True)
    assert (await desk.rpc("send.status", runId="order-7", waitMs=30_000))["status"] == "delivered"


async def test_a_turn_that_killed_its_process_is_run_again(desk):
    await desk.say("hi", sender=ANN)
    (desk.fleet.folder / "deadly").touch()
    await desk.redis.hset(f"laneway:session:{session_of(ANN)}", "interrupted", 2)  # so it is isolated at once
    await desk.say("die", sender=ANN)
    [letter] = (await desk.rpc("deadLetters.list"))["letters"]
    assert (letter["kind"], letter["excerpt"]) == ("turn", "die")
    assert "killed its process" in (await desk.journey(ANN))["summary"]
    (desk.fleet.folder / "deadly").unlink()
    await desk.ok("dead-letters", "retry", letter["id"])
    await desk.fleet.idle()
    assert desk.telegram.texts(ANN)[-1] == "re: die" and (await desk.journey(ANN))["status"] == "answered"


async def test_usage_shows_what_was_reported_and_nothing_else(desk):
    await desk.say("hi", sender=ANN)
    quota = Quota(
        "zai", "z.ai | bash=rm", (Window("5h", 75.0, 1_800_000_000_000),), 75.0, raw={"used": 25}, updated_ms=now_ms()
    )
    await desk.redis.hset("laneway:quotas", "zai", encode(quota))
    usage = (await desk.ok("status", "--usage", "--json")).json
    assert usage["models"] == [{"provider": "acme", "model": "big/v1", "input": 10, "output": 5, "cost": 0.25}]
    [provider] = usage["providers"]
    assert (provider["raw"], provider["updatedAt"], provider["windows"][0]["usedPercent"]) == (
        {"used": 25},
        quota.updated_ms,
        25,
    )
    assert re.search(r"5h 75% left.*acme/big/v1 +10 +5 +unknown", (await desk.ok("status", "--usage")).out, re.S)
    menu = (await desk.ok("status", "--xbar")).out.splitlines()
    assert menu[:2] == ["Laneway 75%", "---"] and [line for line in menu if "|" in line] == ["Refresh | refresh=true"]

    old = Quota("openai", "OpenAI", (Window("tokens", 0.0),), 0.0, updated_ms=now_ms() - 3 * 3_600_000)
    await desk.redis.hset("laneway:quotas", "openai", encode(old))
    menu = (await desk.ok("status", "--xbar")).out.splitlines()
    assert menu[:3] == ["Laneway 75%", "---", "OpenAI: tokens 0% left, 3 h ago"]


async def test_a_preview_has_each_channels_chunks_as_wire_text_and_as_spans(desk):
    markdown = "🚲 **a <b>** is the first part.\n\nAnd [this](https://example.com) is the second."
    previews = {each["channel"]: each for each in (await desk.rpc("render.preview", markdown=markdown))["channels"]}
    first, second = previews["telegram"]["chunks"]
    assert first == {
        "wire": "🚲 <b>a &lt;b&gt;</b> is the first part.",
        "text": "🚲 a <b> is the first part.",
        "spans": [{"start": 3, "end": 8, "kind": "bold", "value": ""}],
        "cut": "paragraph",
    }
    assert second["spans"][0]["value"] == "https://example.com" and len(previews["slack"]["chunks"]) == 1
    assert "no channel 'irc'" in await desk.refusal("render.preview", markdown="x", channels=["irc"])
