"""Redis servers besides a fleet's own, and ingress's admission without a process."""

import asyncio
import contextlib

import redis.asyncio

from laneway.channels.base import Received
from laneway.config.load import settings_from
from laneway.envelope import Inbound, Sender, Target
from laneway.store.client import Store
from laneway.store.embedded import find_server
from laneway.testing import TelegramSimulator
from laneway_ingress.admission import Admission
from laneway_ingress.memory import MemoryGuard
from tests.fleet import Process, free_port, until

MASTER = "main"


class Servers:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack

    async def start(self, *lines, flags=(), password=None):
        """A server with these lines in its config. It has a client as `redis`, and its address as `url`."""
        port = free_port()
        folder = self._folder / str(port)
        folder.mkdir()
        lines = [f"port {port}", "bind 127.0.0.1", *lines, *([f"requirepass {password}"] if password else [])]
        (folder / "redis.conf").write_text("\n".join(lines) + "\n")
        server = Process([find_server(), "./redis.conf", *flags], folder / "redis.log", cwd=folder, port=port)
        self._stack.callback(server.kill)
        server.url = f"redis://127.0.0.1:{port}"
        server.redis = redis.asyncio.from_url(server.url, password=password, decode_responses=True)
        self._stack.push_async_callback(server.redis.aclose)

        async def answers():
            assert server.alive, server.log
            with contextlib.suppress(redis.RedisError):
                return await server.redis.ping()

        await until(answers)
        return server

    async def replicated(self, replicas):
        """A master, then its replicas."""
        quick = ['save ""', "repl-diskless-sync-delay 0"]
        master = await self.start(*quick)
        others = [await self.start(*quick, f"replicaof 127.0.0.1 {master.port}") for _ in range(replicas)]

        async def all_have_it():
            writing = master.redis.pipeline(transaction=False).set("copied", 1, ex=600).wait(replicas, 100)
            return (await writing.execute())[1] == replicas

        await until(all_have_it)
        return master, *others

    async def sentinel(self, master, password=None):
        """Its `config` is the `redis` section that finds the master through it."""
        settings = {"monitor": f"127.0.0.1 {master.port} 1", "down-after-milliseconds": 1500, "parallel-syncs": 5}
        lines = [f"sentinel {name} {MASTER} {value}" for name, value in (settings | {"failover-timeout": 5000}).items()]
        sentinel = await self.start(*lines, flags=["--sentinel"], password=password)
        found = {"addresses": [f"127.0.0.1:{free_port()}", f"127.0.0.1:{sentinel.port}"], "master": MASTER}
        sentinel.config = {"url": "redis://127.0.0.1", "sentinel": found | {"password": password}}
        return sentinel

    def store(self, redis_section, **config):
        telegram = TelegramSimulator().config(apiRoot=f"http://127.0.0.1:{free_port()}")
        settings = settings_from({"redis": redis_section, "channels": {"telegram": telegram}} | config, self._folder)
        store = Store(settings)
        self._stack.push_async_callback(store.close)
        return store

    def run(self, work):
        """Runs a loop until the test ends."""
        task = asyncio.create_task(work)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)


async def admit(store, message_id):
    admission = Admission(store.settings, store, MemoryGuard(store))
    message = Inbound(Target("telegram", "default", "1"), message_id, Sender("1"), "hello", 0)
    await admission.receive(admission.doors["telegram", "default"], Received(messages=[message]))


async def subscribers(client, channel):
    return (await client.pubsub_numsub(channel))[0][1]


async def converse(fleet, telegram, text, sender="1001"):
    """Writes, and returns the next bubble's text."""
    before = len(telegram.texts(sender))
    assert await telegram.deliver(telegram.message(text, sender=sender), fleet.url) == 200
    return (await telegram.wait_for(lambda: telegram.texts(sender)[before:]))[0]
