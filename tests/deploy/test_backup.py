"""The backup and restore scripts, on a fleet with the shipped config."""

import shutil
import subprocess

import pytest

from tests.deploy.support import DEPLOY, start_shipped

pytestmark = [
    pytest.mark.real_redis,
    pytest.mark.skipif(
        not (shutil.which("redis-cli") and shutil.which("redis-check-rdb")), reason="needs Redis's tools"
    ),
]


async def test_a_restored_fleet_has_its_conversations_and_answers_what_was_waiting(fleet, telegram, model):
    def run(script, *arguments, stdin=b""):
        command = ["sh", DEPLOY / "redis" / script, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, cwd=fleet.folder)

    def data():
        return {path.name: path.read_bytes() for path in fleet.folder.glob("appendonlydir/*")}

    await start_shipped(fleet, model.config(), {"channels": {"telegram": telegram.config()}})
    await fleet.redis.config_set("repl-diskless-sync-delay", 0)
    waiting = telegram.message("pecan")
    assert await telegram.deliver(telegram.message("walnut"), fleet.url) == 200
    await telegram.wait_for(lambda: telegram.texts("1001"))
    await fleet.idle()
    assert await fleet.worker.terminate() == 0
    assert await telegram.deliver(waiting, fleet.url) == 200
    backup = run("backup.sh", "-p", fleet.redis_process.port)
    assert backup.returncode == 0, backup.stderr
    assert await telegram.deliver(telegram.message("almond"), fleet.url) == 200

    fleet.redis_process.kill()
    failed = run("backup.sh", "-p", fleet.redis_process.port)
    assert (failed.returncode, failed.stdout) == (1, b"")
    before = data()
    for damaged in (b"", backup.stdout[:-100], backup.stdout[:-1] + bytes([backup.stdout[-1] ^ 1])):
        refused = run("restore.sh", stdin=damaged)
        assert (refused.returncode, b"Nothing was changed" in refused.stderr, data()) == (1, True, before)

    assert run("restore.sh", stdin=backup.stdout).returncode == 0
    assert {path.name: path.read_bytes() for path in fleet.folder.glob("before-restore.*/*/*")} == before != {}
    assert [*fleet.folder.glob("backup.*"), *fleet.folder.glob("restore.*")] == []
    for _ in range(2):  # what was restored also outlasts the next crash
        fleet.redis_process.kill()
        fleet.redis_process.start()
        await fleet.redis_ready()

    await fleet.ingress.ready()
    assert await telegram.deliver(waiting, fleet.url) == 200  # its dedupe key is back too
    await fleet.add("worker")
    await fleet.idle()
    assert (len(telegram.texts("1001")), len(model.runs)) == (2, 2)
    _, history = await fleet.rpc("chat.history", {"sessionKey": "agent:main:telegram:default:direct:1001"})
    asked = [message["content"][0]["text"] for message in history["payload"]["messages"] if message["role"] == "user"]
    assert asked == ["walnut", "pecan"]
