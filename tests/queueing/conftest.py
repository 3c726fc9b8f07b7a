import contextlib

import pytest
import redis

from laneway.store.embedded import fake_redis, find_server, private_redis
from tests.queueing.desk import Desk


@pytest.fixture(scope="package")
def redis_url(tmp_path_factory):
    program = find_server()
    with private_redis(program, tmp_path_factory.mktemp("redis")) if program else fake_redis() as url:
        if program:
            with redis.from_url(url) as client:
                client.config_set("appendonly", "no")
        yield url


@pytest.fixture
async def open_desk(redis_url):
    """Opens a `Desk` on an empty Redis, with these configs merged over its own."""
    async with contextlib.AsyncExitStack() as stack:

        def opened(*configs):
            desk = Desk(redis_url, *configs)
            stack.push_async_callback(desk.close)
            desk.redis.flushall()
            return desk

        yield opened
