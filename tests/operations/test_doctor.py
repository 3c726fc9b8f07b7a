import asyncio
import json
import subprocess
import sys

import pytest

from laneway.store.client import Store
from laneway.store.fleet import snapshot
from laneway.testing import Fault, TelegramSimulator
from tests.fleet import free_port, until
from tests.operations.support import Desk, laneway


async def findings(fleet, *options):
    """The worst finding of each check. The exit status must agree with them, and each problem must have its fix."""
    output = await laneway(fleet, "doctor", "--json", *options)
    found = sorted(output.json["findings"], key=lambda finding: ("ok", "warning", "fault").index(finding["level"]))
    assert output.status == (found[-1]["level"] == "fault") and "simulated" not in output.out
    assert all(finding["fix"] for finding in found if finding["level"] != "ok")
    return {finding["check"]: finding for finding in found}


def problems(found):
    return {check: finding["level"] for check, finding in found.items() if finding["level"] != "ok"}


@pytest.mark.real_redis
async def test_a_sound_fleet_passes_and_each_fault_is_named(fleet, telegram, model):
    await fleet.start(model.config(), {"channels": {"telegram": telegram.config()}})
    await until(lambda: fleet.redis.exists("laneway:workers"))
    found = await findings(fleet)
    assert problems(found) == {} and {"gateway", "model", "telegram:default", "workers", "time zones"} <= set(found)

    fleet.worker.kill()
    desk = Desk(fleet, telegram)
    await desk.write("anyone?")
    await fleet.redis.hset("laneway:session:agent:main:telegram:default:direct:1001", "v", 99)

    async def no_worker():
        return not (await desk.rpc("status"))["fleet"]["workers"]

    await until(no_worker)
    assert "no worker is alive" in (await desk.journey("1001"))["summary"]
    assert (await desk.rpc("status"))["fleet"]["queues"][0]["due"] == 1
    fleet.ingress.kill()
    used = (await fleet.redis.info("memory"))["used_memory"]
    await fleet.redis.config_set("appendfsync", "everysec", "maxmemory-policy", "volatile-ttl")
    await fleet.redis.config_set("maxmemory", used * 2)
    fleet.configure(fleet.config, {"redis": {"memoryWatermark": 0.2}})
    telegram.fault = lambda call: Fault("bad_credentials")
    model.key = "another"
    faults = ["gateway", "eviction", "memory", "stored format", "workers", "telegram:default", "model"]
    assert problems(await findings(fleet)) == dict.fromkeys(faults, "fault") | {"persistence": "warning"}

    fleet.redis_process.kill()
    assert "redis.url" in (await findings(fleet))["redis"]["fix"]


async def test_a_bridge_that_no_ingress_holds_is_down(fleet):
    async with TelegramSimulator(bridge=True) as telegram:
        await fleet.start({"channels": {"telegram": telegram.config()}}, workers=0)
        store = Store(fleet.settings)

        async def is_in(state):
            return [bridge.state for bridge in (await snapshot(store)).bridges] == [state]

        await until(lambda: is_in("connected"))
        await fleet.ingress.terminate()
        await until(lambda: is_in("down"))
        await store.close()
        assert "bridge is down" in (await findings(fleet))["telegram:default"]["text"]


async def test_offline_checks_the_config_and_connects_to_nothing(fleet, telegram, model):
    fleet.redis_url = f"redis://127.0.0.1:{free_port()}"
    config = [model.config(), {"channels": {"telegram": telegram.config()}}]
    fleet.configure(*config)
    assert problems(await findings(fleet, "--offline")) == {} and not telegram.requests and not model.runs
    for wrong, check, words in [
        ({"agents": {"defaults": {"userTimezone": "Asia/Tokio"}}}, "config", "Asia/Tokyo"),
        ({"agents": {"list": [{"id": "main", "handler": "nowhere:agent"}]}}, "agent main", "nowhere"),
    ]:
        fleet.configure(*config, wrong)
        found = await findings(fleet, "--offline")
        assert problems(found) == {check: "fault"} and words in found[check]["text"]
    fleet.configure(*config, {"messages": {"ackReaction": "👀"}})
    assert "messages.ackReaction" in (await laneway(fleet, "doctor", "--offline")).out


async def test_doctor_finds_a_running_up_and_its_private_redis(fleet):
    env = fleet.env | {"XDG_STATE_HOME": str(fleet.folder / "state")}
    (fleet.folder / "laneway.json").write_text(json.dumps({"gateway": {"port": free_port()}}))
    command, options = [sys.executable, "-m", "laneway_cli"], {"cwd": fleet.folder, "env": env}
    with (
        (log := fleet.folder / "up.log").open("w") as file,
        subprocess.Popen([*command, "up"], stdout=file, **options) as up,
    ):
        try:
            await until(lambda: "is up" in log.read_text(), 90)
            doctor = await asyncio.to_thread(subprocess.run, [*command, "doctor"], capture_output=True, **options)
        finally:
            up.terminate()
    assert doctor.returncode == 0 and b"1 alive" in doctor.stdout and b"0 faults" in doctor.stdout, doctor
