"""What the deployment files must agree on. scripts/check-deploy validates them with their own tools."""

import asyncio
import re
import sys

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from laneway.config.schema import Worker
from tests.deploy.support import DEPLOY, SHIPPED
from tests.fleet import REPOSITORY, free_port

COMPOSE = (REPOSITORY / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


def manifest(name):
    return next(yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text()))


def test_no_secret_has_a_default():
    example = (REPOSITORY / ".env.example").read_text()
    assert re.findall(r"^(\w+)=(.*)", example, re.MULTILINE) == [
        (name, "") for name in ("LANEWAY_TOKEN", "REDIS_PASSWORD", "GRAFANA_PASSWORD")
    ]
    assert set(re.findall(r"\$\{(\w+):\?", COMPOSE)) == {"LANEWAY_TOKEN", "REDIS_PASSWORD", "GRAFANA_PASSWORD"}
    assert not re.search(r"(TOKEN|PASSWORD):?-", COMPOSE)


def test_only_the_webhook_port_is_published_beyond_the_host():
    ports = [(name, port) for name, service in SERVICES.items() for port in service.get("ports", ())]
    assert [(name, port[-4:]) for name, port in ports if ":-127.0.0.1:" not in port] == [("nginx", "8080")]
    assert {name for name, _ in ports} == {"nginx", "prometheus", "grafana"}


def test_workers_are_given_the_time_to_drain():
    needed_s = SHIPPED["worker"].get("drainSeconds", Worker().drain_seconds) + 15
    assert int(SERVICES["worker"]["stop_grace_period"].removesuffix("s")) >= needed_s
    assert manifest("worker.yaml")["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] >= needed_s


def test_the_autoscaler_acts_before_workers_are_full_and_has_room_for_the_whole_lane():
    scaler = manifest("autoscaling/workers.yaml")["spec"]
    threshold = int(scaler["triggers"][0]["metadata"]["threshold"])
    assert threshold < SHIPPED["worker"]["maxJobs"]
    assert threshold * scaler["maxReplicaCount"] >= SHIPPED["agents"]["defaults"]["maxConcurrent"]


@pytest.mark.parametrize(("status", "healthy"), [(200, True), (500, False), (None, False)])
async def test_the_health_check_finds_either_role(status, healthy):
    async def answer(request):
        return web.Response(status=status if request.path == "/healthz" else 404)

    async with RawTestServer(answer) as server:
        ports = [free_port(), server.port if status else free_port()]
        check = await asyncio.create_subprocess_exec(sys.executable, "-IS", DEPLOY / "healthcheck.py", *map(str, ports))
        assert await check.wait() == (0 if healthy else 1)
