"""Real ingress, worker and Redis processes on loopback, for tests to start, kill, freeze and look into."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
import psutil
import redis.asyncio
from prometheus_client.parser import text_string_to_metric_families

from laneway.config.load import settings_from
from laneway.config.reader import merge
from laneway.store.embedded import fake_redis, find_server

TOKEN = "test-gateway-token-0123456789"
LEASE_MS = 1500
REPOSITORY = Path(__file__).parent.parent
_reserved = []


def free_port():
    """Stays bound without listening, so that no other test is given the port, while a server can still take it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _reserved.append(holder)
    else:
        holder.close()
    return port


async def until(condition, timeout=30, what=None):
    """Returns the first true value of a function, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if hasattr(value, "__await__"):
            value = await value
        if value:
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {timeout} s: {what or condition}")
        await asyncio.sleep(0.02)


class Process:
    def __init__(self, command, log, *, cwd, env=None, port=0, metrics_port=0):
        self.command, self.log_path, self._cwd, self._env = command, log, cwd, env
        self.port, self.metrics_port = port, metrics_port
        self.url = f"http://127.0.0.1:{port}"
        self.start()

    def start(self):
        """Also starts it again after it has ended, on the same ports."""
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                cwd=self._cwd,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def alive(self):
        return self.popen.poll() is None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        """kill -9, of its subprocesses too."""
        if self.popen.returncode is None:
            self.signal(signal.SIGKILL)
        self.popen.wait()

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    async def terminate(self):
        """SIGTERM. Returns the exit status."""
        self.popen.terminate()
        await until(lambda: not self.alive, 60)
        return self.popen.returncode

    def cpu_s(self):
        return sum(psutil.Process(self.popen.pid).cpu_times()[:4])

    async def get(self, path, *, private=True):
        """The status and text of a page on its metrics port, or else on its public one. Status 0 is no answer."""
        url = f"http://127.0.0.1:{self.metrics_port if private else self.port}{path}"
        try:
            async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(total=10)) as response:
                return response.status, await response.text()
        except (aiohttp.ClientError, TimeoutError):
            return 0, ""

    async def ready(self):
        async def answers():
            assert self.alive, self.log
            return (await self.get("/readyz", private=not self.port))[0] == 200

        await until(answers, 60)
        return self

    async def metric(self, name, **labels):
        """The sum of the samples with this name and these labels. There must be at least one."""
        families = text_string_to_metric_families((await self.get("/metrics"))[1])
        values = [s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items()]
        assert values, f"no series {name}{labels}"
        return sum(values)


class Fleet:
    """`await fleet.start(config, ...)` merges the configs over a base, and starts Redis, an ingress and a worker.

    Without a Redis server on PATH it runs on fakeredis, and `redis_process` is `None`.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.ingresses, self.workers = [], []
        self.redis_process = None
        self.redis_url = None
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("LANEWAY_") and not k.endswith("_API_KEY")}
        self.env["PYTHONPATH"] = str(REPOSITORY)
        self._stack = contextlib.AsyncExitStack()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for process in (*self.ingresses, *self.workers, *filter(None, [self.redis_process])):
            process.kill()
        await self._stack.aclose()

    @property
    def ingress(self):
        return self.ingresses[0]

    @property
    def worker(self):
        return self.workers[0]

    @property
    def url(self):
        return self.ingress.url

    @property
    def logs(self):
        return "".join(f"--- {p.log_path.name}\n{p.log}" for p in (*self.ingresses, *self.workers))

    async def start_redis(self, *options):
        """`options` are the server's own, such as `"--maxmemory", "10mb"`."""
        if program := find_server():
            port = free_port()
            command = [
                program,
                "--bind",
                "127.0.0.1",
                "--port",
                str(port),
                "--appendonly",
                "yes",
                "--appendfsync",
                "always",
                "--save",
                "",
            ]
            self.redis_process = Process([*command, *options], self.folder / "redis.log", cwd=self.folder, port=port)
            self.redis_url = f"redis://127.0.0.1:{port}"
        else:
            self.redis_url = self._stack.enter_context(fake_redis())
        self.redis = redis.asyncio.from_url(self.redis_url, decode_responses=True)
        self._stack.push_async_callback(self.redis.aclose)
        await self.redis_ready()

    async def redis_ready(self):
        async def answers():
            with contextlib.suppress(redis.RedisError):
                return await self.redis.ping()

        await until(answers)

    def configure(self, *configs):
        """Writes the config that processes started from now on will read."""
        lease_ms = LEASE_MS if self.redis_process else 4 * LEASE_MS
        config = {
            "redis": {"url": self.redis_url},
            "gateway": {"auth": {"token": TOKEN}},
            "worker": {"leaseMs": lease_ms},
        }
        for extra in configs:
            config = merge(config, extra)
        self.config, self.config_path = config, self.folder / "laneway.json"
        self.config_path.write_text(json.dumps(config))

    @property
    def settings(self):
        return settings_from(self.config, self.folder)

    async def start(self, *configs, ingresses=1, workers=1):
        if self.redis_url is None:
            await self.start_redis()
        self.configure(*configs)
        started = [self.spawn("ingress") for _ in range(ingresses)] + [self.spawn("worker") for _ in range(workers)]
        await asyncio.gather(*(process.ready() for process in started))
        return self

    def spawn(self, role, env=None):
        group, port, metrics_port = (
            (self.ingresses, free_port(), free_port()) if role == "ingress" else (self.workers, 0, free_port())
        )
        command = [
            sys.executable,
            "-m",
            "laneway_cli",
            role,
            "--config",
            str(self.config_path),
            "--metrics-port",
            str(metrics_port),
        ]
        command += ["--port", str(port)] if port else []
        log = self.folder / f"{role}-{len(group) + 1}.log"
        group.append(
            Process(command, log, cwd=self.folder, env=self.env | (env or {}), port=port, metrics_port=metrics_port)
        )
        return group[-1]

    async def add(self, role, env=None):
        return await self.spawn(role, env).ready()

    async def rpc(self, method, params=None, *, token=TOKEN, ingress=None):
        """The status and JSON of `POST /rpc/<method>`."""
        url, headers = f"{(ingress or self.ingress).url}/rpc/{method}", {"authorization": f"Bearer {token}"}
        async with aiohttp.request("POST", url, json=params or {}, headers=headers) as response:
            return response.status, await response.json()

    async def cli(self, *arguments, stdin=b""):
        """Runs `laneway` against this fleet. Returns the exit status, standard output and standard error."""
        env = self.env | {"LANEWAY_TOKEN": TOKEN} | ({"LANEWAY_URL": self.url} if self.ingresses else {})
        pipe = subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            "laneway_cli",
            *arguments,
            cwd=self.folder,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        out, err = await process.communicate(stdin)
        return process.returncode, out.decode(), err.decode()

    async def total(self, field):
        """A fleet-wide counter."""
        return int(await self.redis.hget("laneway:totals", field) or 0)

    async def traces(self, kind=None):
        records = [
            fields | {"data": json.loads(fields["data"])} for _, fields in await self.redis.xrange("laneway:traces")
        ]
        return [record for record in records if kind in (None, record["kind"])]

    async def idle(self, timeout=30):
        """Waits until no turn, debounce or delivery is left anywhere."""

        async def nothing_left():
            async with self.redis.pipeline() as pipe:
                pipe.exists("laneway:queue:turn", "laneway:queue:delivery").zrange("laneway:queue:control", 0, -1)
                busy, control = await pipe.execute()
            return not busy and not any(":settle:" in job for job in control)

        await until(nothing_left, timeout, "the fleet is idle")
