"""Frames, the handshake, scopes, origins and limits."""

import json

import aiohttp
import pytest
from websockets.exceptions import InvalidStatus

from laneway.client import Client
from laneway.protocol import ProtocolError
from laneway.protocol.frames import MAX_PAYLOAD_BYTES
from laneway.protocol.runs import AGENT, AgentParams, ChatEvent
from laneway.protocol.system import SYSTEM_ECHO, SystemEchoParams
from tests.fleet import TOKEN, free_port, until
from tests.protocol.support import READ, SEND, connected, hello, opened, unique

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_hello_then_a_tick_then_health(shared):
    async with connected(shared.ingress, READ) as peer:
        assert (peer.hello["type"], peer.hello["protocol"], peer.hello["auth"]["scope"]) == ("hello-ok", 3, "read")
        assert "chat.history" in peer.hello["features"]["methods"]
        assert "chat.send" not in peer.hello["features"]["methods"]
        await peer.event("tick")
        assert peer.events[-1]["seq"] == 1
        health = await peer.call("health")
        assert health["ok"] and health["channels"]["telegram"] == {"accounts": ["default"]}


async def test_a_client_that_waits_is_prompted_and_need_not_wait_for_hello(shared):
    async with opened(shared.ingress) as peer:
        await peer.event("connect.challenge")
        await peer.request("connect", hello(role="operator", scopes=["operator.admin"], caps=[], locale="en"))
        assert await peer.call("system.echo", {"text": "early"}) == {"ok": True, "text": "early"}


@pytest.mark.parametrize(
    ("method", "params", "problem", "code"),
    [
        ("health", {}, "first request must be connect", 1008),
        ("connect", hello("wrong"), "token mismatch", 1008),
        ("connect", hello(auth={}), "token missing", 1008),
        ("connect", hello(colour="red"), "unknown field `colour`", 1008),
        ("connect", hello(minProtocol=4, maxProtocol=4), "protocol mismatch", 1002),
    ],
)
async def test_a_bad_handshake_is_told_why_and_closed(shared, method, params, problem, code):
    async with opened(shared.ingress) as peer:
        error = await peer.refusal(method, params)
        assert problem in error["message"] and error["code"] == "INVALID_REQUEST"
        assert error.get("details") == ({"expectedProtocol": 3} if code == 1002 else None)
        assert await peer.close_code() == code


@pytest.mark.parametrize(
    ("frame", "code"), [("{", 1008), (b"{}", 1003), (" " * 70_000, 1009)], ids=["{", "bytes", "big"]
)
async def test_a_first_frame_that_is_no_request(shared, frame, code):
    async with opened(shared.ingress) as peer:
        await peer.socket.send(frame)
        assert await peer.close_code() == code


async def test_bad_requests_are_refused_and_the_connection_lives(shared):
    async with connected(shared.ingress, READ) as peer:
        for method, params, problem in [
            ("nope", {}, "unknown method: nope"),
            ("connect", hello(), "only valid as the first"),
            ("chat.abort", {"sessionKey": "main"}, "missing scope: operator.write (send)"),
            ("system.echo", {"text": ""}, "$.text"),
            ("system.echo", {"text": "a", "more": 1}, "unknown field `more`"),
            ("system.echo", [], "Expected `object`"),
        ]:
            assert problem in (await peer.refusal(method, params))["message"]
        deep = '{"type":"req","id":"deep","method":"health","params":' + "[" * 100_000 + "]" * 100_000 + "}"
        extra = json.dumps({"type": "req", "id": "x", "method": "health", "extra": 1})
        for frame, request_id in [("not json", "invalid"), (extra, "x"), (deep, "invalid")]:
            await peer.socket.send(frame)
            assert "invalid request frame" in (await peer.response(request_id))["error"]["message"]
        assert (await peer.call("system.echo", {"text": "half \ud83c"}))["text"] == "half \ufffd"
        await peer.socket.send(['{"type":"req","id":"pieces",', '"method":"health"}'])
        assert (await peer.response("pieces"))["ok"]


async def test_payload_limit(shared):
    async with connected(shared.ingress) as peer:
        assert len((await peer.call("system.echo", {"text": "a" * 2_000_000}))["text"]) == 2_000_000
        header = b"\x81\xff" + (MAX_PAYLOAD_BYTES + 1).to_bytes(8) + b"mask"  # refused before any of it has come
        peer.socket.transport.write(header)
        assert await peer.close_code() == 1009
    status, body = await shared.rpc("system.echo", {"text": "a" * MAX_PAYLOAD_BYTES})
    assert (status, body["ok"]) == (413, False)


@pytest.mark.parametrize(
    ("method", "token", "status", "problem"),
    [
        ("health", "", 401, "token missing"),
        ("nope", "wrong", 401, "token mismatch"),
        ("nope", READ, 404, "unknown method"),
        ("send", READ, 403, "missing scope: operator.write"),
        ("sessions.delete", SEND, 403, "missing scope: operator.admin"),
        ("system.echo", READ, 400, "missing required field `text`"),
        ("events.watch", READ, 400, "only on the WebSocket"),
        ("test.broken", READ, 500, "log says why"),
        ("test.refusing", READ, 503, "Not today."),
    ],
)
async def test_http_statuses(shared, method, token, status, problem):
    got, body = await shared.rpc(method, token=token)
    assert (got, body["ok"]) == (status, False) and problem in body["error"]["message"]


async def test_a_plugin_adds_a_method_to_both_transports(shared):
    assert await shared.rpc("test.whoami", token=SEND) == (200, {"ok": True, "payload": {"callerName": "shop"}})
    async with connected(shared.ingress, SEND) as peer:
        assert "test.whoami" in peer.hello["features"]["methods"]
        assert await peer.call("test.whoami") == {"callerName": "shop"}


async def test_origins(shared):
    for origin in (shared.url, "https://shop.example"):
        async with opened(shared.ingress, origin=origin) as peer:
            assert await peer.call("connect", hello())
    for origin in ("https://shop.example.evil.test", "http://127.0.0.1:1", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            async with opened(shared.ingress, origin=origin):
                pass
    for verb, origin, status in [
        ("POST", "https://evil.test", 403),
        ("OPTIONS", "https://shop.example", 204),
        ("POST", "https://shop.example", 200),
    ]:
        headers = {"origin": origin, "authorization": f"Bearer {TOKEN}"}
        async with aiohttp.request(verb, f"{shared.url}/rpc/health", headers=headers) as response:
            assert response.status == status
            assert response.headers.get("access-control-allow-origin") == (None if status == 403 else origin)


async def test_a_client_that_stops_reading_is_closed_and_the_rest_go_on(shared):
    session = unique()
    async with connected(shared.ingress) as stuck, connected(shared.ingress, sessionKeys=[session]) as other:
        stuck.socket.transport.pause_reading()
        for _ in range(8):
            await stuck.request("system.echo", {"text": "a" * 8_000_000})
        assert (await other.end(await other.say(session, "hi")))["state"] == "final"

        async def one_is_left():
            return await shared.ingress.metric("laneway_gateway_clients") == 1

        await until(one_is_left)
        assert (await other.call("health"))["ok"]
        stuck.socket.transport.abort()


async def test_the_python_client(shared):
    session = unique()
    async with Client(shared.url, SEND) as client, client.connect([session]) as connection:
        assert connection.hello.auth.scope == "send"
        for caller in (client, connection):
            result = await caller.call(AGENT, AgentParams("hi", unique(), session))
            assert (result.status, result.result.text) == ("ok", "You said: hi")
            with pytest.raises(ProtocolError, match=r"\$.text"):
                await caller.call(SYSTEM_ECHO, SystemEchoParams(""))
        async for event in connection:
            if isinstance(event, ChatEvent) and event.run_id == result.run_id and event.state == "final":
                break
        else:
            pytest.fail("no final event")
        with pytest.raises(ProtocolError, match="token mismatch"):
            async with Client(shared.url, "wrong") as stranger, stranger.connect():
                pass
    async with Client(f"http://127.0.0.1:{free_port()}", SEND) as client:
        with pytest.raises(ProtocolError, match="No gateway answers"):
            await client.call(SYSTEM_ECHO, SystemEchoParams("a"))


async def test_the_client_names_a_bad_address_or_token_and_quotes_no_token(shared):
    async with Client(shared.url, f"{SEND}\r\n") as client:
        assert (await client.call(SYSTEM_ECHO, SystemEchoParams("a"))).text == "a"
    with pytest.raises(ProtocolError, match=r"^The token holds a line break or another control character.$"):
        Client(shared.url, f"{SEND}\nmore")
    with pytest.raises(ProtocolError, match="a valid port"):
        Client("http://127.0.0.1:port", SEND)
