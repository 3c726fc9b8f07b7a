import json
import re

import pytest

from laneway.protocol.registry import METHODS
from tests.fleet import until
from tests.operations.support import dump, session_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

ANN, BOB = "710001", "720002"
READ_TOKEN = "a-token-that-only-reads-0123456789"


def configure(telegram):
    return {
        "channels": {"telegram": telegram.config(dmPolicy="pairing", allowFrom=[ANN, BOB])},
        "gateway": {"auth": {"tokens": [{"token": READ_TOKEN}]}},
        "models": {"providers": {"sim": {"baseUrl": "http://127.0.0.1:9/v1", "models": [{"id": "small"}]}}},
    }


async def seed(redis, count):
    """Idle sessions, of which every five were last active in the same millisecond."""
    async with redis.pipeline(transaction=False) as pipe:
        for number in range(count):
            key, at = f"agent:main:s{number:04}", 1_700_000_000_000 + number // 5
            fields = {"v": 1, "id": number, "agent": "main", "title": f"Émile {number}", "updatedAt": at}
            pipe.hset(f"laneway:session:{key}", mapping=fields).zadd("laneway:sessions", {key: at})
        await pipe.execute()


async def test_pages_hold_each_session_once_also_when_the_list_changes(desk):
    await seed(desk.redis, 53)
    page, keys = {}, []
    while not keys or "nextCursor" in page:
        page = await desk.rpc("sessions.list", limit=7, cursor=page.get("nextCursor"))
        keys += [entry["key"] for entry in page["sessions"]]
    assert keys == [f"agent:main:s{number:04}" for number in reversed(range(53))]

    first = await desk.rpc("sessions.list", limit=5)
    await desk.rpc("sessions.delete", key=keys[4])
    rest = await desk.rpc("sessions.list", limit=100, cursor=first["nextCursor"])
    assert set(keys[5:]) <= {entry["key"] for entry in rest["sessions"]}
    assert "nextCursor" in await desk.refusal("sessions.list", cursor="elsewhere")


async def test_search_goes_past_what_one_script_call_looks_at(desk):
    await seed(desk.redis, 2300)
    await desk.rpc("sessions.patch", key="s0003", label="VIP (50%)")
    await desk.say("hi", sender=ANN)

    async def found(**params):
        return [entry["key"] for entry in (await desk.rpc("sessions.list", **params))["sessions"]]

    assert await found(search="vip (50%") == await found(label="VIP (50%)") == ["agent:main:s0003"]
    assert await found(search="émile 1999") == ["agent:main:s1999"]
    assert await found(activeMinutes=5) == await found(search=ANN) == [session_of(ANN)]
    assert await found(agentId="other") == await found(search="nobody") == []


async def test_a_patch_is_checked_stored_and_obeyed(desk):
    await desk.say("hi", sender=ANN)
    key = session_of(ANN)
    settings = {"thinkingLevel": "high", "responseUsage": "tokens", "queueMode": "followup", "queueDebounceMs": 0}
    result = await desk.rpc("sessions.patch", key=key, model="small", typingIntervalSeconds=2.5, **settings)
    assert result["entry"].items() >= (settings | {"model": "sim/small", "totalTokens": 15, "messages": 2}).items()
    assert (result["effective"]["queueMode"], result["effective"]["queueCap"]) == ("followup", 20)
    await desk.say("again", sender=ANN)
    assert "Usage: 10 in / 5 out" in desk.telegram.texts(ANN)[-1]

    entry = (await desk.rpc("sessions.patch", key=key, responseUsage=None))["entry"]
    assert "responseUsage" not in entry and entry["thinkingLevel"] == "high"
    for field, value in {"queueCap": 0, "queueMode": "fast", "model": "nowhere/x", "phase": "idle"}.items():
        assert field in await desk.refusal("sessions.patch", key=key, **{field: value})
    assert "no session" in await desk.refusal("sessions.patch", key=session_of("none"), label="x")
    for command in ("pause", "resume", "reset"):
        assert "no session" in (await desk.run("sessions", command, "none")).err
    assert not await desk.redis.keys("*:none")


async def test_a_paused_session_records_and_a_resumed_one_answers(desk):
    await desk.say("one", sender=ANN)
    await desk.ok("sessions", "pause", session_of(ANN))
    await desk.say("two", sender=ANN)
    assert desk.telegram.texts(ANN) == ["re: one"]
    assert "paused" in (await desk.ok("sessions", "list")).out
    assert (await desk.journey(ANN))["fix"] == f"`laneway sessions resume {session_of(ANN)}`"
    await desk.ok("sessions", "resume", session_of(ANN))
    await desk.say("recall", sender=ANN)
    assert desk.telegram.texts(ANN)[-1].startswith("history ['one', 're: one', 'two']")


async def test_delete_ends_a_running_turn_and_leaves_no_transcript(desk):
    await desk.say("first life", sender=ANN)
    await desk.ok("sessions", "reset", session_of(ANN))
    await desk.hold(sender=ANN)
    await desk.ok("sessions", "delete", session_of(ANN))
    desk.release()
    await desk.say("hi", sender=BOB)
    assert desk.telegram.texts(ANN) == ["re: first life"]
    assert "first life" not in json.dumps(await dump(desk.redis))
    assert (await desk.rpc("status"))["fleet"]["lanes"][0]["running"] == 0
    assert (await desk.run("sessions", "delete", session_of(ANN))).status == 1


async def test_what_people_wrote_cannot_command_the_terminal(desk):
    text = "\x1b]0;owned\x07[red]a\x9b2J\u202e\u2028"
    await desk.say(text + ".", sender=ANN)
    await desk.rpc("sessions.patch", key=session_of(ANN), label="x\x1b[2J\nagent:main:forged \u202e")
    shown, listed = (await desk.ok("sessions", "show", session_of(ANN))).out, (await desk.ok("sessions", "list")).out
    assert "[red]a" in shown and len(listed.splitlines()) == 2
    answered = (await desk.ok("agent", "-m", text)).out
    as_json = await desk.ok("sessions", "show", session_of(ANN), "--json")
    exported = (await desk.ok("sessions", "export")).out
    assert not set("\x1b\x07\x9b\u202e\u2028") & set(shown + listed + answered + as_json.out + exported)
    assert as_json.json["messages"][0]["content"][0]["text"] == text + "."


async def test_commands_that_change_something_answer_in_json_too(desk, tmp_path):
    async def answer(*arguments):
        return (await desk.ok(*arguments, "--json")).json

    await desk.say("hi", sender=ANN)
    key, file = session_of(ANN), str(tmp_path / "sessions.jsonl")
    assert (await answer("sessions", "pause", key))["entry"]["paused"]
    assert "paused" not in (await answer("sessions", "resume", key))["entry"]
    assert len((await answer("sessions", "reset", key))["earlierSessionIds"]) == 1
    await desk.rpc("pairing.add", channel="telegram", account="default", sender="7")
    assert await answer("sessions", "export", "-o", file) == {"sessions": 1}
    assert (await answer("sessions", "delete", key))["deleted"]
    assert (await answer("pairing", "revoke", "telegram:7"))["changed"]
    imported = {"sessions": 1, "added": 2, "present": 0, "paired": 1, "notes": []}
    assert await answer("sessions", "import", file) == imported


async def test_a_read_token_changes_nothing(desk):
    changing = "sessions.patch sessions.reset sessions.delete sessions.import forget deadLetters.retry deadLetters.drop"
    for name in [
        *changing.split(),
        *(name for name in METHODS if name.startswith("pairing.") and name != "pairing.list"),
    ]:
        assert (await desk.fleet.rpc(name, token=READ_TOKEN))[0] == 403, name
    for name in ("status", "usage.status", "sessions.list", "traces.find", "deadLetters.list", "pairing.list"):
        assert (await desk.fleet.rpc(name, token=READ_TOKEN))[0] == 200, name


async def test_after_export_flush_and_import_the_conversation_goes_on(desk, tmp_path):
    stranger, file = "730003", str(tmp_path / "sessions.jsonl")
    await desk.rpc("pairing.add", channel="telegram", account="default", sender=stranger)
    await desk.say("before the reset", sender=stranger)
    await desk.say("/new", sender=stranger)
    await desk.say("my word is walnut 🍋", sender=stranger)
    before = await desk.rpc("sessions.patch", key=session_of(stranger), label="Nuts", queueCap=7)
    stored = [command for command in await dump(desk.redis) if command[1].startswith("laneway:transcript:")]
    await desk.ok("sessions", "export", "-o", file)
    lines = [json.loads(line) for line in (tmp_path / "sessions.jsonl").read_text().splitlines()]
    assert lines[0]["version"] == 1 and lines[3]["message"]["timestamp"].endswith("Z")

    await desk.clear()
    assert "4 messages added" in (await desk.ok("sessions", "import", file)).out
    assert await desk.rpc("sessions.get", key=session_of(stranger)) == before
    assert [command for command in await dump(desk.redis) if command[1].startswith("laneway:transcript:")] == stored
    await desk.say("recall", sender=stranger)
    [reply] = desk.telegram.texts(stranger)
    assert reply.startswith("history ['my word is walnut 🍋', 're: my word is walnut 🍋'], state")
    assert "['my word is walnut 🍋', 'recall']" in reply

    assert "0 messages added, 4 already there" in (await desk.ok("sessions", "import", file)).out
    assert (await desk.rpc("sessions.get", key=session_of(stranger)))["entry"]["messages"] == 4


async def test_an_import_keeps_what_was_written_since_the_flush(desk):
    await desk.say("old", sender=ANN)
    exported = (await desk.ok("sessions", "export", session_of(ANN))).out
    await desk.clear()
    await desk.say("new", sender=ANN)
    assert "begun anew" in (await desk.ok("sessions", "import", "-", stdin=exported)).err
    again = (await desk.ok("sessions", "export")).out.splitlines()
    texts = [line["message"]["text"] for line in map(json.loads, again) if line["type"] == "message"]
    assert texts == ["old", "re: old", "new", "re: new"]


async def test_a_long_session_goes_in_pages(desk):
    await desk.say("hi", sender=ANN)
    transcript = f"laneway:transcript:{(await desk.rpc('sessions.get', key=session_of(ANN)))['entry']['sessionId']}"
    texts = [*map(str, range(1200)), *(letter * 600_000 for letter in "abc")]
    await desk.redis.rpush(transcript, *(f'{{"role":"assistant","text":"{text}","timestampMs":7}}' for text in texts))
    stored = await desk.redis.lrange(transcript, 0, -1)
    assert len((await desk.rpc("sessions.export", key=session_of(ANN)))["page"]["messages"]) == 500
    exported = (await desk.ok("sessions", "export")).out
    await desk.clear()
    await desk.ok("sessions", "import", "-", stdin="\ufeff" + exported.replace("\n", "\r\n"))
    assert await desk.redis.lrange(transcript, 0, -1) == stored


@pytest.mark.real_redis
async def test_an_import_stops_at_the_watermark_and_can_go_on(desk):
    await desk.say("hi", sender=ANN)
    transcript = f"laneway:transcript:{(await desk.rpc('sessions.get', key=session_of(ANN)))['entry']['sessionId']}"
    await desk.redis.rpush(transcript, *[json.dumps({"role": "assistant", "text": "x" * 600_000})] * 16)
    exported = (await desk.ok("sessions", "export")).out
    await desk.clear()
    await desk.redis.config_set("maxmemory", 2 * (await desk.redis.info("memory"))["used_memory"] + 4_000_000)
    try:
        refused = await desk.run("sessions", "import", "-", stdin=exported)
    finally:
        await desk.redis.config_set("maxmemory", 0)
    assert refused.status == 1 and "memoryWatermark" in refused.err and 0 < await desk.redis.llen(transcript) < 18
    await desk.ok("sessions", "import", "-", stdin=exported)
    assert await desk.redis.llen(transcript) == 18

    async def admits_again():
        return (await desk.fleet.rpc("agent", {"message": "hi", "idempotencyKey": "after"}))[0] == 200

    await until(admits_again)


async def test_a_bad_file_is_refused_whole(desk):
    await desk.say("hi", sender=ANN)
    good = (await desk.ok("sessions", "export")).out
    lines = good.splitlines(keepends=True)
    await desk.clear()
    for text, cause in [
        (good.replace('"version":1', '"version":2'), "Upgrade Laneway"),
        ("".join(lines[:-1]), "cut short"),
        ("", "cut short"),
        ("".join(lines[1:]), "line 1: The header is missing"),
        (good.replace('"role":"assistant"', '"role":"oracle"'), "line 5: This is not a message"),
        (good.replace('Z","role":"user"', '","role":"user"'), "line 4: Expected a time"),
        (re.sub(r'"updatedAt":"\d+', '"updatedAt":"9999', good), "line 2: Expected a time between"),
        (re.sub(r'"timestamp":"\d+', '"timestamp":"0001', good), "line 4: Expected a time between"),
        (good.replace('"input":10', f'"input":{10**30}', 1), "line 2: This is not a line of"),
        (good.replace("re: hi", "a" * (21 << 20)), "line 5: It is longer than 20 MiB"),
        (good[:-30], "is not a line of"),
        ("\n\n", "cut short"),
        (b"\xe9\n", "is not a line of"),
        (good.encode("utf-16"), "is UTF-16"),
    ]:
        output = await desk.run("sessions", "import", "-", stdin=text)
        assert output.status == 1 and cause in output.err, output
        assert not await desk.redis.exists("laneway:sessions")

    await desk.ok("sessions", "import", "-", stdin=good)
    clone = await desk.run("sessions", "import", "-", stdin=good.replace(session_of(ANN), "agent:main:clone"))
    assert clone.status == 1 and "Another session has one of its transcripts" in clone.err
    edited = await desk.run("sessions", "import", "-", stdin=good.replace("re: hi", "re: ho"))
    assert edited.status == 1 and "left out" in edited.err


async def test_a_failed_export_spares_the_earlier_file(desk, tmp_path):
    (file := tmp_path / "backup.jsonl").write_text("earlier")
    assert (await desk.run("sessions", "export", "agent:main:none", "-o", str(file))).status == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
