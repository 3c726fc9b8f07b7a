"""The shipped rules and dashboard, against a real Prometheus that scrapes a real fleet."""

import contextlib
import json
import math
import re
import subprocess

import aiohttp
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from laneway.testing import Script, TelegramSimulator
from tests.deploy.support import ALERTS, DEPLOY, needs_prometheus, start_shipped
from tests.fleet import REPOSITORY, Process, free_port, until

pytestmark = needs_prometheus

PANELS = json.loads((DEPLOY / "grafana/dashboards/laneway.json").read_text())["panels"]
SCALER = yaml.safe_load((DEPLOY / "kubernetes/autoscaling/workers.yaml").read_text())["spec"]["triggers"][0]
EXPRESSIONS = {alert["alert"]: alert["expr"] for alert in ALERTS}
MANUAL = (REPOSITORY / "docs/observability.md").read_text()


def promtool(*arguments, stdin=None):
    done = subprocess.run(["promtool", *map(str, arguments)], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus(Process):
    """The shipped config, with addresses in place of DNS, and a faster pace."""

    def __init__(self, fleet):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"]["scrape_interval"], config["rule_files"] = "2s", [str(DEPLOY / "prometheus/alerts.yml")]
        for job in config["scrape_configs"]:
            group = {"ingress": fleet.ingresses, "worker": fleet.workers}[job.pop("dns_sd_configs")[0]["names"][0]]
            targets = [f"127.0.0.1:{process.metrics_port}" for process in group]
            job["static_configs"] = [{"targets": targets, "labels": {"namespace": "laneway"}}]
        (fleet.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        port = free_port()
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        command += [f"--web.listen-address=127.0.0.1:{port}"]
        super().__init__(command, fleet.folder / "prometheus.log", cwd=fleet.folder, port=port)

    async def query(self, expression):
        """Its values, less those that are not numbers. None before Prometheus is up."""
        assert self.alive, self.log
        form = {"query": expression.replace("$__rate_interval", "5m")}
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("POST", f"{self.url}/api/v1/query", data=form) as response:
                assert response.status in (200, 503), await response.text()
                values = [float(sample["value"][1]) for sample in (await response.json())["data"]["result"]]
                return [value for value in values if math.isfinite(value)]

    async def shows(self, expression, values):
        async def equal():
            return await self.query(expression) == values

        await until(equal, what=f"{expression} is {values}")

    async def holds(self, *alerts):
        """Waits until these alerts' conditions are true."""
        for alert in alerts:
            await until(lambda alert=alert: self.query(EXPRESSIONS[f"Laneway{alert}"]), what=alert)


async def samples(process):
    status, text = await process.get("/metrics")
    assert status == 200
    promtool("check", "metrics", stdin=text)
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples if s.name.startswith("laneway")}


def test_each_alert_has_a_passing_test_and_its_runbook_line_in_the_manual():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", DEPLOY / "prometheus/alerts.test.yml")
    cases = (DEPLOY / "prometheus/alerts.test.yml").read_text()
    for alert in ALERTS:
        assert f'alertname="{alert["alert"]}"' in cases
        assert re.search(rf"`{alert['alert']}` .* {re.escape(alert['annotations']['runbook'])} \|", MANUAL), alert


@pytest.fixture
async def polled():
    async with TelegramSimulator(bridge=True) as simulator:
        yield simulator


@pytest.fixture
async def prometheus(fleet, telegram, polled, model):
    accounts = {"default": telegram.config(), "polled": polled.config()}
    own = {"agentId": "own", "match": {"channel": "telegram", "accountId": "polled"}}
    config = {
        "channels": {"telegram": {"accounts": accounts}},
        "agents": {"list": [{"id": "main"}, {"id": "own", "handler": "tests.deploy.bot:agent", "lane": "slow"}]},
        "lanes": {"slow": {"maxConcurrent": 2}},
        "bindings": [own],
    }
    await start_shipped(fleet, model.config(), config, ingresses=2)
    server = Prometheus(fleet)
    yield server
    server.kill()


@pytest.mark.real_redis
async def test_a_fleet_is_watched_through_traffic_and_the_loss_of_its_worker_and_of_redis(
    fleet, prometheus, telegram, polled, model
):
    at_start = await samples(fleet.ingress) | await samples(fleet.worker)
    assert {value for (name, *_), value in at_start.items() if name.endswith("_total")} == {0}
    names = {re.sub("_(bucket|sum|count)$", "", name) for name, *_ in at_start}
    assert [name for name in names if f"`{name}`" not in MANUAL] == []
    await prometheus.shows("sum(up)", [3])

    quota = {"x-ratelimit-limit-requests": "200", "x-ratelimit-remaining-requests": "10"}
    model.script = lambda run: Script("Hello", headers=quota)
    telegram.fail("refused", chat="1")
    telegram.fail("reset_after_storing", chat="2")
    telegram.fail("bad_credentials", times=100, chat="3")
    for sender in "1234":
        update = telegram.message("Hi", sender=sender)
        assert [await telegram.deliver(update, ingress.url) for ingress in fleet.ingresses] == [200, 200]
    for sender, text in enumerate(["spend one", "spend two", *["hold"] * 5], 10):
        await polled.deliver(polled.message(text, sender=str(sender)))
    fleet.configure(fleet.config, {"lanes": {"new": {}}})  # as in a rollout: the others do not know this lane yet
    call = {"message": "Hi", "sessionKey": "agent:main:api", "lane": "new", "idempotencyKey": "1"}
    assert (await fleet.rpc("agent", call, ingress=await fleet.add("ingress")))[0] == 200

    await prometheus.holds("DeadLetters", "CredentialsRefused", "OutboxesParked", "QuotaLow")
    await prometheus.shows('laneway_fleet_lane_depth{lane="slow"}', [3, 3])
    await prometheus.shows('laneway_fleet_turns_total{lane="other"}', [1, 1])
    await prometheus.shows("sum(laneway_runs_total)", [7])
    await prometheus.shows('laneway_fleet_possible_duplicates_total{channel="telegram"}', [1, 1])
    await prometheus.shows('sum(laneway_admissions_total{outcome="duplicate"})', [4])
    for query in (target["expr"] for panel in PANELS for target in panel.get("targets", ())):
        await until(lambda query=query: prometheus.query(query), what=query)
    for selector in re.findall(r"\b(?:laneway_\w+|up)\b(?:\{.*?\})?", " ".join(EXPRESSIONS.values())):
        assert await prometheus.query(selector), selector
    for quiet in ("NoIngress", "NoWorkers", "RedisUnreachable", "RedisMemoryHigh", "RunsFailing", "BridgeDown"):
        assert await prometheus.query(EXPRESSIONS[f"Laneway{quiet}"]) == [], quiet
    assert None not in [await prometheus.query(expression) for expression in EXPRESSIONS.values()]

    now = await samples(fleet.ingress) | await samples(fleet.worker)
    assert now.keys() - at_start.keys() == {  # no name that this config lacks
        ("laneway_fleet_quota_left_ratio", "sim"),
    }
    assert now["laneway_fleet_quota_left_ratio", "sim"] == 0.05
    assert now["laneway_fleet_tokens_total", "input", "sim/model"] == 500
    assert now["laneway_fleet_tokens_total", "output", "other"] == 6
    assert now["laneway_fleet_cost_dollars_total", "other"] == 0.5
    assert now["laneway_fleet_lane_saturation_ratio", "slow"] == 1

    # The autoscaler counts the two turns that hold a slot, and not the three that no further worker could start.
    await prometheus.shows(SCALER["metadata"]["query"], [2])
    fleet.worker.kill()
    assert await telegram.deliver(telegram.message("Anyone?", sender="5"), fleet.url) == 200
    await prometheus.holds("NoWorkers", "ProcessDown")
    await prometheus.shows('laneway_fleet_unclaimed_jobs{queue="turn"}', [3, 3])
    await prometheus.shows(SCALER["metadata"]["query"], [3])

    await fleet.redis.config_set("maxmemory", round((await fleet.redis.info("memory"))["used_memory"] / 0.8))
    await prometheus.holds("RedisMemoryHigh")
    assert await telegram.deliver(telegram.message("Still room", sender="6"), fleet.url) == 200

    fleet.redis_process.kill()
    without_redis = await samples(fleet.ingress)
    assert {key: value for key, value in without_redis.items() if "_fleet_" in key[0]} == {
        ("laneway_fleet_redis_up",): 0
    }
    await prometheus.holds("RedisUnreachable")
