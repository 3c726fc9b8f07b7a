import shutil

import pyjson5
import pytest
import yaml

from tests.fleet import REPOSITORY

DEPLOY = REPOSITORY / "deploy"
REDIS_PASSWORD = "redis-password-0123456789"
ALERTS = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
SHIPPED = pyjson5.loads((DEPLOY / "config/laneway.json5").read_text())

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool on PATH"
)


async def start_shipped(fleet, *configs, **counts):
    """Starts a fleet on the shipped configs of Redis and Laneway, moved to loopback."""
    user = ("--user", "laneway", "on", f">{REDIS_PASSWORD}", "~*", "&*", "+@all")
    await fleet.start_redis("--include", str(DEPLOY / "redis/redis.conf"), *user)
    fleet.env["REDIS_URL"] = fleet.redis_url.replace("//", f"//laneway:{REDIS_PASSWORD}@")
    await fleet.start(SHIPPED, {"gateway": {"bind": "loopback"}}, *configs, **counts)
