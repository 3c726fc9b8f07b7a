import asyncio

import pytest

from laneway.client import Client
from laneway.errors import StoreUnavailable
from laneway.protocol.runs import CHAT_SEND, ChatSendParams
from laneway.testing import DiscordSimulator, Script
from tests.chaos.census import leftovers
from tests.chaos.crowd import Crowd
from tests.fleet import TOKEN, until
from tests.redis_setups.support import MASTER, admit, subscribers

pytestmark = pytest.mark.real_redis

SESSION = "agent:main:watched"


@pytest.mark.timeout(400)
async def test_everything_runs_again_after_the_master_dies_and_the_next_one_freezes(fleet, servers, telegram, model):
    nodes = {node.port: node for node in await servers.replicated(3)}
    master = next(iter(nodes.values()))
    sentinel = await servers.sentinel(master, password="the-sentinels-password")

    async def candidates():
        replicas = await sentinel.redis.sentinel_slaves(MASTER)
        return sum(each["flags"] == "slave" and each["master-port"] == master.port for each in replicas)

    async def successor():
        port = (await sentinel.redis.sentinel_master(MASTER))["port"]
        return port != master.port and nodes[port]

    async def subscribed():
        return all([await subscribers(master.redis, f"laneway:{name}") for name in ("signals", f"events:{SESSION}")])

    async def load():
        while True:
            await crowd.write(10, 0.5)

    async with DiscordSimulator() as discord, Crowd([telegram, discord], model, people=30) as crowd:
        fleet.redis_url, fleet.redis = master.url, master.redis
        setup = {"redis": sentinel.config | {"waitForReplicas": 1}, "worker": {"leaseMs": 2000}}
        pace = {"agents": {"defaults": {"maxConcurrent": 50}}, "messages": {"queue": {"debounceMs": 0}}}
        await fleet.start(model.config(), crowd.config(), setup, pace, workers=1)
        crowd.url = fleet.url
        await until(lambda: master.redis.exists("laneway:position:discord:default"))
        async with Client(fleet.url, TOKEN) as client, client.connect([SESSION]) as watcher:
            loading = crowd.spawn(load())
            for strike in ("kill", "freeze"):
                await until(candidates, 90)
                enough = crowd.acknowledged + 20
                await until(lambda enough=enough: crowd.acknowledged > enough, 90)
                getattr(master, strike)()
                master = await until(successor, 90)
            await until(subscribed, 90)
            loading.cancel()
            await asyncio.wait([loading])
            await crowd.write(30, 0.2)
            await crowd.delivered()
            fleet.redis = master.redis
            await until(lambda: not crowd.unanswered(), 90, "every acknowledged message is answered")
            await fleet.idle(90)

            # Text that grows comes by pub/sub alone. Only a run's end is also found by polling.
            model.script = lambda run: Script("Still here, and more", gate=asyncio.Event(), gate_after=2)
            assert await leftovers(master.redis) == []
            await watcher.call(CHAT_SEND, ChatSendParams(SESSION, "Are you there?", "last"))
            async with asyncio.timeout(60):
                assert await anext(event async for event in watcher if "Still" in repr(event))

    assert crowd.statuses[503] and fleet.ingress.alive and fleet.worker.alive
    assert "Traceback" not in fleet.logs and "the-sentinels-password" not in fleet.logs


async def test_a_deposed_master_that_still_takes_writes_is_left(servers):
    old, new = await servers.start(), await servers.start()
    sentinel = await servers.sentinel(old)
    store = servers.store(sentinel.config)
    listener = store.listener()
    await listener.subscribe("news", print)
    servers.run(listener.run())
    await until(lambda: subscribers(old.redis, "news"))
    await until(lambda: _reaches(store, old))

    await sentinel.redis.sentinel_remove(MASTER)
    await sentinel.redis.sentinel_monitor(MASTER, "127.0.0.1", new.port, 1)

    await until(lambda: _reaches(store, new))
    await until(lambda: subscribers(new.redis, "news"))


async def _reaches(store, server):
    try:
        return (await store.info("server"))["tcp_port"] == str(server.port)
    except StoreUnavailable:
        return False


async def test_a_message_is_acknowledged_only_once_a_replica_has_it(servers):
    master, replica = await servers.replicated(1)
    # Without traces a redelivery writes nothing of its own, which leaves WAIT nothing to wait for.
    one, other = (servers.store({"url": master.url, "waitForReplicas": 1}, traces={"maxRecords": 0}) for _ in range(2))

    async def acknowledged(message_id):
        try:
            await admit(one, message_id)
        except StoreUnavailable:
            return False
        return True

    await until(lambda: acknowledged("1"))
    (inbox,) = await replica.redis.keys("laneway:inbox:*")

    replica.freeze()
    for ingress in (one, other):
        with pytest.raises(StoreUnavailable, match=r"0 of 1 replicas .*redis\.waitForReplicas"):
            await admit(ingress, "2")

    replica.thaw()
    await until(lambda: acknowledged("2"))
    assert await replica.redis.llen(inbox) == 2


async def test_a_confirmation_on_another_connection_does_not_count(servers):
    master, _ = await servers.replicated(1)
    store = servers.store({"url": master.url, "waitForReplicas": 1})

    async def refusal():
        await store.call("PING")
        # The next call of the same pipeline breaks the connection, after the write and before WAIT.
        admitting = asyncio.create_task(admit(store, "1"))
        await asyncio.sleep(0)
        breaking = store.call("EVALSHA", "0" * 40, 0)
        result, _ = await asyncio.gather(admitting, breaking, return_exceptions=True)
        return "0 of 1 replicas" not in repr(result) and repr(result)  # a slow replica proves nothing

    assert "broke before a replica confirmed" in await until(refusal)
