"""What must hold across ingress replicas, restarts and broken connections to Redis."""

import asyncio

import aiohttp
import pytest

from laneway.client import Client
from laneway.config.schema import Gateway
from laneway_ingress.gateway.guard import Guard
from tests.fleet import TOKEN
from tests.protocol.support import CONFIG, connected, hello, opened, text_of


async def test_chat_through_one_abort_through_another_and_read_after_both_restarted(fleet):
    a, b = (await fleet.start(CONFIG, ingresses=2)).ingresses
    async with connected(a) as at_a, connected(b) as at_b, Client(a.url, TOKEN) as client:
        run = await at_a.say("main", "hold never")
        await at_b.event("chat", runId=run, state="delta")
        again = await at_b.call("chat.send", {"sessionKey": "main", "message": "hold never", "idempotencyKey": run})
        assert again["status"] == "in_flight"
        assert (await at_b.call("chat.abort", {"sessionKey": "main"}))["runIds"] == [run]
        assert (await at_a.end(run))["state"] == "aborted"

        lasting = await at_a.say("elsewhere", "hold gate")
        waiting = asyncio.create_task(client.wait(lasting))
        cut_short = await at_a.request("agent.wait", {"runId": lasting})
        await at_a.event("chat", runId=lasting)
        b.kill()
        assert await a.terminate() == 0
        assert await at_a.close_code() == 1012 and at_a.seen("shutdown")
        assert (await at_a.response(cut_short))["error"]["retryable"]
        for ingress in (a, b):
            ingress.start()
        (fleet.folder / "gate").touch()
        assert (await waiting).result.text == "Holding. Done."
    async with connected(await b.ready()) as peer:
        asked, answered = (await peer.call("chat.history", {"sessionKey": "main"}))["messages"]
    assert (text_of(asked), text_of(answered), answered["partial"]) == ("hold never", "Holding.", True)
    assert "Traceback" not in fleet.logs


@pytest.mark.real_redis
async def test_waits_and_chats_end_without_pub_sub_and_no_token_is_judged_without_redis(fleet):
    await fleet.start(CONFIG)
    async with connected(fleet.ingress) as peer:
        run = await peer.say("main", "hold gate")
        waiting = await peer.request("agent.wait", {"runId": run})
        await peer.event("chat", runId=run)
        await fleet.redis.execute_command("ACL", "SETUSER", "default", "-subscribe")
        await fleet.redis.client_kill_filter(_type="pubsub")
        (fleet.folder / "gate").touch()
        assert (await peer.response(waiting))["payload"]["status"] == "ok"
        assert text_of((await peer.end(run))["message"]) == "Holding. Done."

        fleet.redis_process.kill()
        assert not (await peer.call("health"))["ok"]
        assert (await peer.refusal("chat.history", {"sessionKey": "main"}))["retryable"]
        right, wrong = await fleet.rpc("health"), await fleet.rpc("health", token="wrong")
        assert right == wrong and right[0] == 503

        fleet.redis_process.start()
        await fleet.redis_ready()
        assert (await peer.end(await peer.say("main", "back")))["state"] == "final"


async def test_guessing_locks_an_address_out_of_every_replica(fleet):
    limit = {"gateway": {"auth": {"rateLimit": {"maxAttempts": 3}}}}
    await fleet.start(limit, workers=0)
    fleet.configure(limit, {"gateway": {"trustedProxies": ["127.0.0.1"]}})
    direct, proxied = fleet.ingress, await fleet.add("ingress")

    async def status(ingress, token, forwarded_for):
        headers = {"authorization": f"Bearer {token}", "x-forwarded-for": forwarded_for}
        async with aiohttp.request("POST", f"{ingress.url}/rpc/health", headers=headers) as response:
            assert ("retry-after" in response.headers) == (response.status == 429)
            return response.status

    # Behind a proxy, only the hop that the proxy itself added counts.
    assert [await status(proxied, f"guess{n}", f"10.0.0.{n}, 192.0.2.1") for n in range(4)] == [401, 401, 401, 429]
    assert [await status(proxied, TOKEN, address) for address in ("192.0.2.1", "192.0.2.2")] == [429, 200]
    # A client that repeats a stale token holds up nobody else.
    assert [await status(direct, "stale", "") for _ in range(4)] == [401, 401, 401, 429]
    async with connected(direct) as earlier:
        assert [await status(direct, f"guess{n}", f"10.0.0.{n}") for n in range(3)] == [401, 401, 429]
        async with opened(proxied) as peer:
            assert (await peer.refusal("connect", hello()))["retryAfterMs"] > 0
        assert (await earlier.call("health"))["ok"]
    assert "guess0" not in fleet.logs and TOKEN not in fleet.logs


@pytest.mark.parametrize(
    ("peer", "forwarded_for", "address"),
    [
        ("192.0.2.1", "198.51.100.1", "192.0.2.1"),
        ("10.0.0.1", "forged, 198.51.100.1:4711, 10.0.0.2", "198.51.100.1"),
        ("::ffff:10.0.0.1", "[2001:db8::1]:4711", "2001:db8::/64"),
        ("10.0.0.1", "198.51.100.1, unknown", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
    ],
)
def test_whose_failures_count(peer, forwarded_for, address):
    assert Guard(Gateway(trusted_proxies=("10.0.0.0/8",)), None).address(peer, forwarded_for) == address
