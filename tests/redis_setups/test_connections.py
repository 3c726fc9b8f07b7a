import asyncio
import socket
import struct
import time

import pytest
import uvloop

from laneway.config.load import settings_from
from laneway.errors import StoreUnavailable
from laneway.store.client import Store
from tests.fleet import until
from tests.redis_setups.support import subscribers


def test_a_call_on_a_connection_that_was_reset_while_idle_fails_and_the_next_one_works(tmp_path):
    """As after a firewall's timeout. It takes uvloop, which the processes run on."""
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        while request := await reader.read(4096):
            writer.write(b"+OK\r\n" * request.count(b"*"))

    async def scenario():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            url = f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            store = Store(settings_from({"redis": {"url": url}}, tmp_path))
            await store.call("PING")
            no_linger = struct.pack("ii", 1, 0)
            writers[0].get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
            writers[0].transport.abort()
            await asyncio.sleep(0.05)
            with pytest.raises(StoreUnavailable):
                await asyncio.wait_for(store.call("PING"), 20)
            assert await store.call("PING") == b"OK"
            await store.close()
            writers[1].close()

    uvloop.run(scenario())


@pytest.mark.real_redis
async def test_the_first_call_after_a_timeout_works_also_when_the_loop_stalls(servers):
    server = await servers.start()
    store = Store(servers.store({"url": server.url}).settings, patience_s=1)
    server.freeze()
    with pytest.raises(StoreUnavailable):
        await store.call("PING")
    server.thaw()

    # The call and the timer that watches for silence fall into one pass of the loop.
    time.sleep(0.3)
    await asyncio.sleep(0)
    assert await asyncio.wait_for(store.call("PING"), 20) == b"PONG"
    await store.close()


@pytest.mark.real_redis
async def test_a_message_that_its_handler_cannot_read_is_skipped(servers):
    server, numbers = await servers.start(), []
    listener = servers.store({"url": server.url}).listener()
    await listener.subscribe("numbers", lambda message: numbers.append(int(message)))
    servers.run(listener.run())
    await until(lambda: subscribers(server.redis, "numbers"))

    await server.redis.publish("numbers", "one")
    await server.redis.publish("numbers", "2")

    assert await until(lambda: numbers) == [2]
