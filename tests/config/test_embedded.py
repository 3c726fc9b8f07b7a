import os
import signal
from contextlib import ExitStack, closing

import pytest
import redis

from laneway.errors import StoreUnavailable
from laneway.store.embedded import fake_redis, find_server, private_redis
from tests.config.support import until

SERVER = find_server()
needs_server = pytest.mark.skipif(SERVER is None, reason="needs redis-server or valkey-server on PATH")


@pytest.mark.parametrize("kind", ["fake", pytest.param("real", marks=needs_server)])
def test_scripts_pubsub_and_long_values_work(kind, tmp_path):
    with ExitStack() as stack:
        url = stack.enter_context(fake_redis() if kind == "fake" else private_redis(SERVER, tmp_path / "é #1"))
        client = stack.enter_context(closing(redis.from_url(url)))
        listener = stack.enter_context(client.pubsub())
        listener.subscribe("wake")
        assert listener.get_message(timeout=30)["type"] == "subscribe"
        client.register_script("redis.call('PUBLISH', 'wake', cjson.encode({ARGV[1]}))")(args=["up"])
        assert listener.get_message(timeout=30)["data"] == b'["up"]'
        client.set("long", value := bytes(range(256)) * 4000)
        assert client.get("long") == value


@needs_server
def test_a_killed_server_comes_back_with_its_data_even_in_a_deep_folder(tmp_path):
    folder = tmp_path / ("deep folder " * 10)
    with private_redis(SERVER, folder) as url, closing(redis.from_url(url)) as client:
        assert client.config_get("appendfsync") == {"appendfsync": "always"}
        assert client.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
        client.set("word", "walnut")
        first = client.info()["process_id"]
        os.kill(first, signal.SIGKILL)
        until(lambda: client.info()["process_id"] != first, despite=redis.RedisError)
    with private_redis(SERVER, folder) as url, closing(redis.from_url(url)) as client:
        assert client.get("word") == b"walnut"


@needs_server
def test_a_server_that_cannot_start_says_why(tmp_path):
    (tmp_path / "appendonly.aof").write_text("not a log\r\n")
    with pytest.raises(StoreUnavailable, match=r"did not start.*redis\.log: .+"), private_redis(SERVER, tmp_path):
        pass
