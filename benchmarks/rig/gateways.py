"""How each gateway is started, killed and weighed. All are set up to do the same work."""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from world import SECRET, TOKEN, World

PEERS = Path(os.environ.get("RIG_PEERS", Path.home() / ".cache" / "laneway-peers"))
CPUS = sorted(os.sched_getaffinity(0))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def merged(base: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    both = {k: merged(base[k], v) for k, v in extra.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return base | extra | both


class Gateway:
    """A gateway and its Redis share the first core; the rig keeps the last."""

    path = ""
    uses_redis = True

    def __init__(self, world: World, config: dict[str, Any] | None = None) -> None:
        self.world, self.overrides = world, config or {}
        self.dir = Path(tempfile.mkdtemp(prefix="rig-"))
        self.port, self.redis_port = free_port(), free_port()
        self.redis_url = f"redis://127.0.0.1:{self.redis_port}"
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.env = dict(os.environ)

    def commands(self) -> dict[str, list[str]]:
        """Role -> command line. The role `worker` is the one that runs agents."""
        raise NotImplementedError

    async def __aenter__(self) -> "Gateway":
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=100))  # Telegram's most
        try:
            if self.uses_redis:
                self.start("redis")
                await asyncio.sleep(0.2)
            began = time.monotonic()
            for role in self.commands():
                self.start(role)
            await self.ready()
            self.start_s = time.monotonic() - began
        except BaseException:
            print((self.dir / "log").read_text()[-3000:])
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exc: object) -> None:
        await self.http.close()
        for role in list(self.processes):
            self.kill(role)
        if not os.environ.get("RIG_KEEP"):
            shutil.rmtree(self.dir, ignore_errors=True)

    def start(self, role: str, like: str | None = None, *extra: str) -> None:
        redis = (
            f"redis-server --bind 127.0.0.1 --port {self.redis_port} --appendonly yes --appendfsync always --save ''"
        )
        command = shlex.split(redis) if role == "redis" else self.commands()[like or role]
        with open(self.dir / "log", "ab") as log:
            self.processes[role] = subprocess.Popen(
                ["taskset", "-c", str(CPUS[0]), *command, *extra],
                cwd=self.dir, env=self.env, stdout=log, stderr=log, stdin=subprocess.DEVNULL, start_new_session=True,
            )  # fmt: skip

    def kill(self, role: str) -> None:
        for process in self._tree(role):
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.processes.pop(role).wait()

    def signal(self, role: str, number: signal.Signals) -> None:
        os.killpg(self.processes[role].pid, number)

    async def ready(self, timeout: float = 120) -> None:
        """Waits until one message has been answered."""
        mark, update = self.world.update(1, "hello {}")
        async with asyncio.timeout(timeout):
            while await self.post(update) != 200:
                if dead := [role for role, p in self.processes.items() if p.poll() is not None]:
                    raise RuntimeError(f"{dead[0]} exited")
                await asyncio.sleep(0.05)
            await asyncio.shield(self.world.shown(mark))

    async def post(self, update: dict[str, Any], secret: str = SECRET) -> int:
        """One webhook delivery: its status, or 0 where there was no answer."""
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
        try:
            async with self.http.post(self.url + self.path, json=update, headers=headers) as response:
                await response.read()
                return response.status
        except (aiohttp.ClientError, TimeoutError):
            return 0

    async def deliver(self, update: dict[str, Any]) -> None:
        """Delivers as Telegram does: again and again until it is acknowledged."""
        while await self.post(update) // 100 != 2:
            await asyncio.sleep(0.5)

    def _tree(self, *roles: str) -> list[psutil.Process]:
        found = []
        for role in roles or self.processes:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(self.processes[role].pid)
                found += [root, *root.children(recursive=True)]
        return found

    def cpu_s(self) -> float:
        return sum(sum(p.cpu_times()[:4]) for p in self._tree())

    def memory_mb(self) -> float:
        return sum(p.memory_full_info().pss for p in self._tree()) / 1e6

    def common_config(self) -> dict[str, Any]:
        """The keys that Laneway and OpenClaw share."""
        provider = {"baseUrl": f"{self.world.url}/v1", "apiKey": "rig-model-key", "api": "openai-completions"}
        telegram = {"botToken": TOKEN, "apiRoot": self.world.url, "webhookSecret": SECRET}
        telegram |= {"webhookUrl": self.url + self.path, "dmPolicy": "open", "allowFrom": ["*"]}
        return {
            "gateway": {"auth": {"token": "rig-gateway-token-0123456789"}},
            "models": {"providers": {"rig": provider | {"models": [{"id": "model", "name": "model"}]}}},
            "agents": {"defaults": {"model": {"primary": "rig/model"}, "maxConcurrent": 5000}},
            "session": {"dmScope": "per-channel-peer"},
            "messages": {"inbound": {"debounceMs": 0}, "queue": {"mode": "collect"}},
            "channels": {"telegram": telegram | {"streaming": {"mode": "off"}}},
        }

    def write_config(self, own: dict[str, Any]) -> str:
        path = self.dir / "config.json"
        path.write_text(json.dumps(merged(merged(self.common_config(), own), self.overrides)))
        return str(path)


class Laneway(Gateway):
    """One ingress and one worker process. LANEWAY names the program (default: `laneway` on PATH)."""

    path = "/webhooks/telegram/default"

    def __init__(self, world: World, config: dict[str, Any] | None = None) -> None:
        super().__init__(world, config)
        own = {"redis": {"url": self.redis_url}, "channels": {"telegram": {"rateLimit": False}}}
        self.config = self.write_config(own)
        self.program = shlex.split(os.environ.get("LANEWAY", "laneway"))
        self.metrics_ports: dict[str, int] = {}

    def commands(self) -> dict[str, list[str]]:
        return {
            "ingress": [*self.program, "ingress", "--config", self.config, "--port", str(self.port)],
            "worker": [*self.program, "worker", "--config", self.config],
        }

    def start(self, role: str, like: str | None = None, *extra: str) -> None:
        if role != "redis":
            self.metrics_ports[role] = free_port()
            extra += ("--metrics-port", str(self.metrics_ports[role]))
        super().start(role, like, *extra)


class ChatSdk(Gateway):
    """Vercel's Chat SDK on its Redis state, with the settings that lose least and cost least."""

    path = "/telegram"

    def commands(self) -> dict[str, list[str]]:
        shutil.copy(Path(__file__).with_name("chat_sdk_bot.mjs"), self.dir)
        if not (self.dir / "node_modules").exists():
            (self.dir / "node_modules").symlink_to(PEERS / "chat" / "node_modules")
        arguments = [str(self.port), self.world.url, self.redis_url, TOKEN, SECRET]
        return {"worker": [str(PEERS / "node/bin/node"), "chat_sdk_bot.mjs", *arguments]}


class OpenClaw(Gateway):
    """OpenClaw with every optional part switched off."""

    path = "/telegram-webhook"
    uses_redis = False

    def commands(self) -> dict[str, list[str]]:
        self.world.prompts_quote_history = True
        own = {
            "gateway": {"mode": "local", "bind": "loopback", "port": self.redis_port, "controlUi": {"enabled": False}},
            "channels": {"telegram": {"webhookPort": self.port}},
            "agents": {"defaults": {"skipBootstrap": True, "skills": [], "heartbeat": {"every": "0m"}}},
            "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
            "tools": {"profile": "minimal"},
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
        }
        self.env |= {"HOME": str(self.dir), "OPENCLAW_CONFIG_PATH": self.write_config(own), "DO_NOT_TRACK": "1"}
        self.env |= {"OPENCLAW_DISABLE_BONJOUR": "1", "OPENCLAW_NO_AUTO_UPDATE": "1", "OPENCLAW_SKIP_CRON": "1"}
        self.env["PATH"] = f"{PEERS}/node/bin:{os.environ['PATH']}"
        program = PEERS / "openclaw/node_modules/openclaw/openclaw.mjs"
        return {"worker": [str(PEERS / "node/bin/node"), str(program), "gateway", "run"]}


GATEWAYS: dict[str, type[Gateway]] = {"laneway": Laneway, "chat-sdk": ChatSdk, "openclaw": OpenClaw}
