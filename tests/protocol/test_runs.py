"""Runs, their events, sends, the commands and the example clients."""

import asyncio
import base64
import json
import shutil
import subprocess
import sys

import pytest

from tests.fleet import REPOSITORY, TOKEN, until
from tests.protocol.support import READ, SEND, connected, text_of, unique

pytestmark = pytest.mark.asyncio(loop_scope="module")


def inline(content, mime, name):
    return {"content": base64.b64encode(content).decode(), "mimeType": mime, "fileName": name}


async def call(fleet, method, **params):
    status, body = await fleet.rpc(method, params)
    assert status == 200, body
    return body["payload"]


async def history(fleet, session, **params):
    return [text_of(each) for each in (await call(fleet, "chat.history", sessionKey=session, **params))["messages"]]


async def test_a_chat_streams_and_is_kept(shared):
    session, gate = unique(), unique()
    async with connected(shared.ingress) as peer:
        params = {"sessionKey": session, "message": f"hold {gate}", "idempotencyKey": gate}
        assert (await peer.call("chat.send", params))["status"] == "started"
        assert text_of((await peer.event("chat", runId=gate, state="delta"))["message"]) == "Holding."
        assert (await peer.call("chat.send", params))["status"] == "in_flight"
        early = await peer.call("agent.wait", {"runId": gate, "timeoutMs": 10})
        assert early["status"] == "timeout" and "endedAt" not in early
        (shared.folder / gate).touch()
        last = await peer.end(gate)
        assert (last["sessionKey"], text_of(last["message"])) == (f"agent:main:{session}", "Holding. Done.")
        assert (await peer.call("chat.send", params))["status"] == "ok"
        assert [each["typing"] for each in peer.seen("typing", runId=gate)][-1] is False
        numbers = [each["seq"] for each in peer.events if "seq" in each]
        assert numbers == list(range(1, len(numbers) + 1))
        asked, answered = (await peer.call("chat.history", {"sessionKey": session}))["messages"]
    assert (asked["role"], answered["role"], text_of(answered)) == ("user", "assistant", "Holding. Done.")
    assert asked["timestampUtc"].endswith(f"{asked['timestampMs'] % 1000:03}Z")
    assert await history(shared, session, limit=1, offset=1, maxChars=4) == ["hold"]


async def test_agent_answers_twice_and_shows_its_steps(shared):
    async with connected(shared.ingress) as peer:
        run = unique()
        request = await peer.request("agent", {"message": "steps", "idempotencyKey": run, "sessionKey": run})
        assert (await peer.response(request))["payload"]["status"] == "accepted"
        usage = [{"provider": "acme", "model": "small", "input": 7, "output": 2}]
        assert (await peer.response(request))["payload"]["result"] == {"text": "Noon.", "usage": usage}
        assert (await peer.end(run))["usage"] == usage
        steps = [(e["stream"], e["data"].get("phase")) for e in peer.seen("agent", runId=run) if "phase" in e["data"]]
        assert steps == [("lifecycle", "start"), ("tool", "start"), ("tool", "end"), ("lifecycle", "end")]


async def test_every_run_ends_with_one_event_whether_or_not_a_worker_ran_it(shared):
    session, gate = unique(), unique()
    async with connected(shared.ingress, sessionKeys=[session]) as peer, connected(shared.ingress, READ) as onlooker:
        failed = await peer.end(await peer.say(session, "fail"))
        assert failed["state"] == "error" and "internal detail" not in json.dumps(failed)
        assert "cap set to 1" in text_of((await peer.end(await peer.say(session, "/queue cap:1 drop:old")))["message"])
        running = await peer.say(session, f"hold {gate}")
        await peer.event("chat", runId=running)
        dropped, pausing = await peer.say(session, "one"), await peer.say(session, "pause")
        assert (await peer.end(dropped))["stopReason"] == "dropped: old"
        (shared.folder / gate).touch()
        await peer.end(pausing)
        recorded = await peer.say(session, "anyone?")
        for client in (peer, onlooker):
            assert (await client.end(recorded))["stopReason"] == "paused"
            ends = [
                e["runId"] for e in client.seen("chat", sessionKey=f"agent:main:{session}") if e["state"] != "delta"
            ]
            assert len(ends) == len(set(ends)) == 6


async def test_messages_that_share_a_turn_each_get_its_end(shared):
    session, gate = unique(), unique()
    async with connected(shared.ingress) as peer:
        await peer.end(await peer.say(session, "/queue collect debounce:0"))
        await peer.event("chat", runId=await peer.say(session, f"hold {gate}"))
        first, second = await peer.say(session, "one"), await peer.say(session, "two")
        (shared.folder / gate).touch()
        last = await peer.end(second)
        assert (last["mergedInto"], last["message"]) == (first, (await peer.end(first))["message"])


async def test_abort_one_run_or_all(shared):
    session = unique()
    async with connected(shared.ingress) as peer:
        running = await peer.say(session, "hold never")
        await peer.event("chat", runId=running)
        unwanted, second, third = [await peer.say(session, text) for text in ("unwanted", "hold never", "third")]
        assert not (await call(shared, "chat.abort", sessionKey=unique(), runId=running))["aborted"]
        for run in (unwanted, running):
            assert (await call(shared, "chat.abort", sessionKey=session, runId=run))["runIds"] == [run]
            assert (await peer.end(run))["state"] == "aborted"
        await peer.event("chat", runId=second, state="delta")
        assert (await call(shared, "chat.abort", sessionKey=session))["runIds"] == [second, third]
        assert [(await peer.end(run))["state"] for run in (second, third)] == ["aborted"] * 2
        assert (await peer.end(await peer.say(session, "again")))["state"] == "final"
    assert "unwanted" not in await history(shared, session)


async def test_abort_while_waiting_for_a_lane(shared):
    holder, waiter = unique(), unique()
    for run, text in [(holder, f"hold {holder}"), (waiter, "never run")]:
        await call(shared, "agent", message=text, idempotencyKey=run, sessionKey=run, lane="heartbeat", wait=False)
    assert (await call(shared, "chat.abort", sessionKey=waiter, runId=waiter))["aborted"]
    assert (await call(shared, "agent", message="hi", idempotencyKey=unique(), sessionKey=waiter))["status"] == "ok"
    (shared.folder / holder).touch()
    assert (await call(shared, "agent.wait", runId=holder))["status"] == "ok"
    assert await history(shared, waiter) == ["hi", "You said: hi"]


async def test_watching_narrows_joins_a_running_turn_and_ends_with_the_client(shared):
    async def nobody_subscribes():
        return not await shared.redis.pubsub_channels("laneway:events*")

    mine, other = unique(), unique()
    await until(nobody_subscribes)
    await call(shared, "chat.send", sessionKey=mine, message=f"hold {mine}", idempotencyKey=mine)
    await until(lambda: shared.redis.exists(f"laneway:taken:agent:main:{mine}"))
    async with connected(shared.ingress, sessionKeys=[]) as peer:
        assert await nobody_subscribes()
        assert await peer.call("events.watch", {"sessionKeys": [mine, mine]}) == {"sessionKeys": [f"agent:main:{mine}"]}
        await call(shared, "agent", sessionKey=other, message="hi", idempotencyKey=other)
        (shared.folder / mine).touch()
        assert (await peer.end(mine))["state"] == "final"
        assert not peer.seen("chat", runId=other)
    await until(nobody_subscribes)


async def test_a_file_inline(shared):
    file = inline(b"pixels", "image/png", "a.png")
    result = await call(shared, "agent", message="", attachments=[file], idempotencyKey=unique(), sessionKey=unique())
    assert result["result"]["text"] == "image a.png pixels"


async def test_short_keys_stay_out_of_channels_and_only_admins_command(shared):
    result = await call(shared, "agent", message="a", idempotencyKey=unique(), sessionKey="telegram:default:direct:1")
    assert result["sessionKey"] == "agent:main:telegram%3adefault%3adirect%3a1"
    result = await call(shared, "agent", message="a", idempotencyKey=unique(), agentId="other")
    assert result["sessionKey"] == "agent:other:main"
    _, body = await shared.rpc("agent", {"message": "/queue", "idempotencyKey": unique()}, token=SEND)
    assert body["payload"]["result"]["text"] == shared.settings.config.messages.notices.not_allowed


@pytest.mark.parametrize(
    ("method", "params", "problem"),
    [
        ("agent", {"message": " "}, "is empty"),
        ("agent", {"message": "a" * 100_001}, "limits.messageChars"),
        ("agent", {"sessionKey": "agent:nobody:main"}, "no agent 'nobody'"),
        ("agent", {"sessionKey": "agent:main"}, "A full session key"),
        ("agent", {"sessionKey": "agent:main:x", "agentId": "other"}, "belongs to 'main'"),
        ("agent", {"lane": "fast"}, "no lane 'fast'"),
        ("agent", {"model": "best"}, "no model 'best'"),
        ("agent", {"channel": "telegram"}, "Give `to`"),
        ("agent", {"attachments": [{"content": "not base64!", "mimeType": "a/b"}]}, "base64"),
        ("send", {}, "Give `to`"),
        ("send", {"to": "1"}, "telegram/default, whatsapp/default"),
        ("send", {"sessionKey": "unheard-of"}, "no session"),
        ("send", {"to": "1", "channel": "telegram", "message": ""}, "Give a `message`"),
        ("send", {"to": "1", "channel": "telegram", "mediaUrl": "http://127.0.0.1/a"}, "fetches no URL"),
        ("send", {"to": "telegram:1", "channel": "whatsapp"}, "`to` is on telegram"),
        ("send", {"to": "telegram:"}, "no chat's id"),
    ],
)
async def test_refusals_name_their_cause(shared, method, params, problem):
    status, body = await shared.rpc(method, {"message": "hi", "idempotencyKey": unique()} | params)
    assert 400 <= status < 500 and problem in body["error"]["message"]


async def test_a_send_is_delivered_once_and_joins_the_conversation(shared):
    params = {"to": "2001", "channel": "telegram", "message": "Order **shipped**", "idempotencyKey": unique()}
    first = await call(shared, "send", **params)
    status = await call(shared, "send.status", runId=first["runId"], waitMs=30_000)
    assert (status["status"], status["messageId"]) == ("delivered", shared.telegram.bubbles("2001")[0].id)
    assert (await call(shared, "send", **params))["duplicate"]
    async with connected(shared.ingress, READ) as peer:
        await shared.telegram.deliver(shared.telegram.message("thanks", sender="2001"), shared.url)
        await peer.event("chat", sessionKey=first["sessionKey"], state="final")
    await call(shared, "chat.send", sessionKey=first["sessionKey"], message="x", deliver=True, idempotencyKey=unique())
    await until(lambda: shared.telegram.texts("2001") == ["Order shipped", "You said: thanks", "You said: x"])
    assert (await history(shared, first["sessionKey"]))[:2] == ["Order **shipped**", "thanks"]
    assert (await shared.rpc("send.status", {"runId": "unheard-of"}))[0] == 404


async def test_a_send_to_a_known_group_finds_its_session(shared):
    update = shared.telegram.message("hi all", group=True, mention=True)
    early = await call(shared, "send", to=update.chat, channel="telegram", message="Anyone?", idempotencyKey=unique())
    assert ":direct:" in early["sessionKey"]
    await shared.telegram.deliver(update, shared.url)
    await until(lambda: len(shared.telegram.texts(update.chat)) == 2)
    sent = await call(shared, "send", to=update.chat, channel="telegram", message="News", idempotencyKey=unique())
    assert sent["sessionKey"] == f"agent:main:telegram:group:{update.chat}"


async def test_agent_delivers_to_a_chat_unless_told_not_to(shared):
    for text, extra in [("quietly", {"deliver": False}), ("aloud", {})]:
        result = await call(shared, "agent", message=text, to="2002", channel="telegram", idempotencyKey=text, **extra)
        assert result["sessionKey"] == "agent:main:telegram:default:direct:2002"
    await until(lambda: shared.telegram.texts("2002") == ["You said: aloud"])


@pytest.mark.parametrize(("name", "status"), [("hello_world", "delivered"), ("unapproved", "failed")])
async def test_a_whatsapp_template(shared, name, status):
    params = {"to": "+15550001111", "channel": "whatsapp", "template": {"name": name, "language": "en_US"}}
    result = await call(shared, "send", **params, idempotencyKey=unique(), waitMs=30_000)
    assert (result["status"], result["chatId"], "error" in result) == (status, "15550001111", status == "failed")


async def test_the_commands(shared):
    (shared.folder / "bill.txt").write_text("12 euros")
    key = unique()
    said, failed, chatted, sent, left = await asyncio.gather(
        shared.cli("agent", "--message", "héllo", "--session", unique()),
        shared.cli("agent", "--message", "-", "--session", unique(), "--json", stdin=b"fail"),
        shared.cli("chat", "--session", unique(), stdin=b"one\x1b[2J\n\n/whoami\ntwo\n"),
        shared.cli("send", "--channel", "telegram", "--to", "2003", "-m", "Your bill", "--file", "bill.txt"),
        shared.cli("agent", "--message", f"hold {key}", "--session", key, "--timeout", "0"),
    )
    assert left[0] == 1 and "goes on" in left[2]
    assert (await call(shared, "chat.abort", sessionKey=key))["aborted"]
    assert said == (0, "You said: héllo\n", "")
    assert (failed[0], json.loads(failed[1])["status"]) == (1, "error") and "ended as error" in failed[2]
    assert chatted[0] == 0 and chatted[1].startswith("You said: one") and chatted[1].endswith("\nYou said: two\n")
    assert "Channel: webchat" in chatted[1] and "\x1b" not in chatted[1]
    assert sent == (0, "Delivered.\n", "")
    text, file = shared.telegram.bubbles("2003")
    assert (text.text, file.file.name, file.file.data) == ("Your bill", "bill.txt", b"12 euros")


@pytest.mark.parametrize(
    "command",
    [
        [sys.executable, "chat.py"],
        pytest.param(
            ["node", "--experimental-websocket", "chat.mjs"],
            marks=pytest.mark.skipif(not shutil.which("node"), reason="needs Node"),
        ),
    ],
    ids=["python", "node"],
)
async def test_the_example_clients(shared, command):
    env = shared.env | {"LANEWAY_URL": shared.url, "LANEWAY_TOKEN": TOKEN}
    folder = REPOSITORY / "examples/clients"
    process = await asyncio.create_subprocess_exec(*command, "hi", cwd=folder, env=env, stdout=subprocess.PIPE)
    assert ((await process.communicate())[0], process.returncode) == (b"You said: hi\n", 0)
