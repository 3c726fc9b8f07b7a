import asyncio
import contextlib
import json

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from laneway.plugins import Plugins
from laneway.protocol.frames import MAX_PAYLOAD_BYTES
from tests.deploy.nginx import PROGRAM, Nginx
from tests.deploy.support import start_shipped
from tests.fleet import TOKEN, free_port, until

pytestmark = pytest.mark.skipif(not PROGRAM, reason="needs nginx")


@pytest.fixture
async def balance(tmp_path):
    """Starts nginx before replicas that behave as named. Returns it, and the requests that reached them."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(*behaviours):
            seen, ports = [], [free_port() for _ in behaviours]

            async def answer(request):
                behaviour = behaviours[ports.index(request.transport.get_extra_info("sockname")[1])]
                seen.append((behaviour, request.raw_path, request.headers, await request.content.read()))
                if behaviour == "hangs":
                    await asyncio.Event().wait()
                if behaviour == "resets":
                    request.transport.abort()
                return web.Response(status=503 if behaviour == "refuses" else 200)

            runner = web.ServerRunner(web.Server(answer, handler_cancellation=True), shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            for behaviour, port in zip(behaviours, ports, strict=True):
                if behaviour != "is down":
                    await web.TCPSite(runner, "127.0.0.1", port).start()
            nginx = Nginx(tmp_path, ports)
            stack.callback(nginx.kill)
            return await nginx.ready(), seen

        yield start


async def post(url, data=b"hello", **options):
    async with aiohttp.request("POST", URL(url, encoded=True), data=data, **options) as response:
        return response.status


async def test_the_public_port_passes_webhooks_alone(balance):
    nginx, seen = await balance("works")
    outside = ("/", "/rpc/status", "/metrics", "/readyz", "/webhooksx", "//rpc/status", "/webhooks/..")
    dotted = ("/webhooks/../rpc/status", "/webhooks/%2e%2e/rpc/status", "/webhooks%2f..%2frpc/status")
    assert {await post(nginx.url + path) for path in (*outside, *dotted)} == {404}
    assert seen == []

    headers = {"upgrade": "websocket", "connection": "upgrade", "x-forwarded-for": "192.0.2.1"}
    assert await post(f"{nginx.url}/rpc/../webhooks/a/b?hub.verify_token=a%20b", headers=headers) == 200
    [(_, path, passed, _)] = seen
    assert (path, passed.get("upgrade")) == ("/webhooks/a/b?hub.verify_token=a%20b", None)
    assert passed["x-forwarded-for"] == "127.0.0.1"


async def test_a_body_may_be_as_large_as_ingress_allows(balance):
    nginx, seen = await balance("works")
    plugins = Plugins.load()
    largest = max(plugins.channel(name).max_body_bytes for name in plugins.channel_ids)
    assert await post(f"{nginx.url}/webhooks/a/b", bytearray(largest)) == 200
    assert await post(f"{nginx.url}/webhooks/a/b", bytearray((4 << 20) + 1)) == 413
    assert await post(f"{nginx.private_url}/rpc/send", bytearray(MAX_PAYLOAD_BYTES)) == 200
    assert await post(f"{nginx.private_url}/rpc/send", bytearray(MAX_PAYLOAD_BYTES + 1)) == 413
    assert [len(body) for *_, body in seen] == [largest, MAX_PAYLOAD_BYTES]


@pytest.mark.parametrize("faults", [("is down", "refuses", "resets"), ("hangs",)])
async def test_a_webhook_moves_on_to_a_replica_that_works_and_its_query_is_never_logged(balance, faults):
    nginx, seen = await balance(*faults, "works")
    url, headers = f"{nginx.url}/webhooks/a/b?token=walnut", {"authorization": "walnut", "referer": "walnut"}
    assert set(await asyncio.gather(*(post(url, headers=headers) for _ in range(8)))) == {200}
    assert {behaviour for behaviour, *_ in seen} == {*faults, "works"} - {"is down"}
    assert [body for behaviour, *_, body in seen if behaviour == "works"] == [b"hello"] * 8
    await until(lambda: nginx.log.count("/webhooks/a/b") == 8)
    assert "walnut" not in nginx.log
    assert json.loads(nginx.log.splitlines()[-1])["upstream_status"].endswith("200")


async def test_a_call_moves_on_only_while_no_replica_has_received_it(balance):
    nginx, seen = await balance("is down", "resets", "works")
    statuses = [await post(f"{nginx.private_url}/rpc/send", b"%d" % number) for number in range(6)]
    assert [body for *_, body in seen] == [b"%d" % number for number in range(6)]
    assert set(statuses) == {200, 502}


@pytest.mark.real_redis
async def test_a_real_ingress_behind_it(fleet, telegram):
    await start_shipped(fleet, {"channels": {"telegram": telegram.config()}}, workers=0)
    nginx = Nginx(fleet.folder, [free_port(), fleet.ingress.port])
    try:
        await nginx.ready()
        assert await telegram.deliver(telegram.message("Hi"), nginx.url) == 200
        assert await post(f"{nginx.private_url}/rpc/status", b"{}", headers={"authorization": f"Bearer {TOKEN}"}) == 200
        async with aiohttp.ClientSession() as client:
            async with client.ws_connect(nginx.private_url, origin=nginx.private_url) as socket:
                assert (await socket.receive_json())["event"] == "connect.challenge"
            with pytest.raises(aiohttp.WSServerHandshakeError):
                await client.ws_connect(f"{nginx.url}/webhooks/telegram/default")
    finally:
        nginx.kill()
