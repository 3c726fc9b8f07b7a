import asyncio
import json
import os
import signal
import socket
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
import redis

from laneway.config.load import freeze, settings_from
from laneway.errors import LanewayError
from laneway.store.embedded import find_server
from laneway.testing.platforms.telegram import TelegramSimulator
from laneway_cli.options import find_gateway, find_settings
from laneway_cli.supervisor import Child
from tests.config.support import NOWHERE, TOKEN, clean_environment, laneway, telegram, until
from tests.fleet import free_port
from tests.up import Up

needs_server = pytest.mark.skipif(find_server() is None, reason="needs redis-server or valkey-server on PATH")

BOT = """\
import pathlib
pathlib.Path("loaded").write_text("{}")
async def agent(turn):
    yield "hello"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "my bot é"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(os, "environ", clean_environment(folder))
    return folder


@pytest.fixture
def up(project):
    with ExitStack() as stack:
        yield lambda *arguments, **variables: stack.enter_context(Up(project, arguments, variables)).wait()


def gone(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(runs, processes))


def private_store():
    return redis.from_url(find_settings(None).config.redis.url)


@needs_server
def test_a_kill_ends_every_process_and_the_next_up_has_the_same_data(up, project):
    first = up()
    url, token = find_gateway(None)
    assert f"{url}/\n  Token     {token}\n" in first.output
    state = project / ".laneway"
    assert [path.stat().st_mode & 0o777 for path in (state, state / "token", state / "gateway.json")] == [
        0o700,
        0o600,
        0o600,
    ]
    with private_store() as store:
        store.set("word", "walnut")
    assert "Another `laneway up` uses" in laneway("up", "--port", "0", cwd=project).stderr

    family = first.process.children(recursive=True)
    assert len(family) >= 3
    first.process.kill()
    until(lambda: gone(family))
    with pytest.raises(LanewayError, match="Found no gateway"):
        find_gateway(None)

    second = up()
    assert find_gateway(None) == (second.url, token)
    with private_store() as store:
        assert store.get("word") == b"walnut"
    family = second.process.children(recursive=True)
    second.process.send_signal(signal.SIGINT)
    assert second.process.wait() == 0
    until(lambda: gone(family))
    assert "Traceback" not in second.output


def test_a_try_out_restarts_a_dead_child_and_is_found_from_elsewhere(up, project, tmp_path):
    running = up("--state-dir", str(tmp_path / "state"), PATH=str(project))
    assert "try-out" in running.output
    ingress = running.child("ingress")
    ingress.kill()
    until(lambda: gone([ingress]) and running.ready(), despite=httpx.TransportError)

    os.chdir(tmp_path)
    assert find_gateway(None)[0] == running.url
    os.environ["LANEWAY_URL"] = NOWHERE
    with pytest.raises(LanewayError, match="LANEWAY_TOKEN"):  # its token is not for other addresses
        find_gateway(None)
    del os.environ["LANEWAY_URL"]
    (tmp_path / "laneway.json5").write_text("{}")
    with pytest.raises(LanewayError, match="Found no gateway"):  # nor is it another project's gateway
        find_gateway(None)


def test_reload_follows_the_code_and_outlives_a_bad_config(up, project):
    (project / "bot.py").write_text(BOT.format(1))
    (project / "laneway.json5").write_text("{gateway: {auth: {token: 'the-fleet-token'}}}")
    running = up("bot:agent", "--reload", "--ephemeral")
    assert find_gateway(None) == (running.url, "the-fleet-token")
    assert "the-fleet-token" not in running.output
    assert "runs bot:agent" in laneway("doctor", "--offline", cwd=project).stdout
    (project / "bot.py").write_text(BOT.format(2))
    until(lambda: (project / "loaded").read_text() == "2")
    (project / "laneway.json5").write_text("{gatway: {}}")
    until(lambda: 'Did you mean "gateway"' in running.output)
    assert running.ready()


def test_a_channel_needs_a_real_store(project):
    (project / "laneway.json").write_text(json.dumps(telegram()))
    done = laneway("up", "--port", "0", cwd=project, PATH=str(project))
    assert done.returncode == 1
    assert "apt install redis-server" in done.stderr
    assert "--ephemeral" in done.stderr
    assert TOKEN not in done.stderr


def test_a_server_that_is_too_old_is_named_and_not_started(project):
    (project / "redis-server").write_text("#!/bin/sh\necho 'Redis server v=6.0.16 sha=00000000:0 bits=64'\n")
    (project / "redis-server").chmod(0o755)
    (project / "laneway.json").write_text(json.dumps(telegram()))
    done = laneway("up", "--port", "0", cwd=project, PATH=str(project))
    assert "is version 6.0, too old" in done.stderr
    assert "A channel needs a Redis server" in done.stderr


def test_a_busy_port_is_a_clear_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = laneway("up", "--port", str(port), cwd=project)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Cannot listen on 127.0.0.1, port {port}: Address already in use.")


def test_a_metrics_port_is_held_from_the_start_and_a_second_child_goes_without(project):
    port, frozen = free_port(), freeze(settings_from({"redis": {"url": f"unix://{project}/none"}}))
    with ExitStack() as stack:
        children = []
        for _ in range(2):
            children.append(Child("worker", "127.0.0.1", 0, port, frozen))
            stack.callback(children[-1].kill)
        assert [child.metrics_port for child in children] == [port, 0]
        assert "laneway_build_info" in httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=60).text


def test_a_missing_handler_stops_the_start(project):
    done = laneway("up", "nobot:agent", "--port", "0", cwd=project)
    assert done.returncode == 1
    assert "No module named 'nobot'" in done.stderr
    assert "is up" not in done.stdout


def test_a_client_needs_only_the_gateway_section(project):
    data = telegram(botToken="${UNSET}") | {"gateway": {"url": "ws://127.0.0.1:9/", "auth": {"token": "from-config"}}}
    (project / "laneway.json").write_text(json.dumps(data))
    assert find_gateway(None) == (NOWHERE, "from-config")
    os.environ.update(LANEWAY_URL="http://127.0.0.1:10", LANEWAY_TOKEN="from-env")
    assert find_gateway(None) == ("http://127.0.0.1:10", "from-env")


@pytest.mark.parametrize("store", ["memory", pytest.param("server", marks=needs_server)])
async def test_a_python_function_answers_on_telegram(up, project, store):
    (project / "bot.py").write_text("async def shout(turn):\n    yield turn.command_body.upper()\n")
    async with TelegramSimulator() as platform:
        channel = platform.config()
        (project / "laneway.json").write_text(json.dumps({"channels": {"telegram": channel}}))
        path = str(project) if store == "memory" else os.environ["PATH"]
        running = await asyncio.to_thread(up, "bot:shout", "--ephemeral", PATH=path)
        update = platform.message("hello")
        assert await platform.deliver(update, running.url) == 200, running.output
        await platform.wait_for(lambda: platform.texts(update.chat) == ["HELLO"])


def test_an_ascii_locale_takes_any_text(up, project):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (project / ".env").write_text("WORD=naïve\n", "utf-8")
    (project / "bot.py").write_text("import os\ndef agent(turn):\n    yield os.environ['WORD'] + turn.command_body\n")
    up("bot:agent", "--ephemeral", **ascii_only)
    assert laneway("agent", "-m", "🍋", cwd=project, **ascii_only).stdout == "naïve🍋\n"
