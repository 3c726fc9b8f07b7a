"""What `laneway up` does: choose a store, start the children, say where they are, and keep them running."""

import dataclasses
import http.client
import os
import re
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec.structs import replace

from laneway import __version__, log
from laneway.config.agents import AgentEntry
from laneway.config.files import env_file, find_config
from laneway.config.load import freeze, load_settings
from laneway.config.settings import Settings
from laneway.errors import ConfigError, LanewayError
from laneway.store import embedded
from laneway_cli.options import with_handler
from laneway_cli.redis_version import usable_server
from laneway_cli.serve import INGRESS_METRICS_PORT, WORKER_METRICS_PORT, bind_host, local_url
from laneway_cli.state import DEFAULT_FOLDER, Running, StateFolder
from laneway_cli.supervisor import Child, listen

_TICK_S = 0.2
_READY_TIMEOUT_S = 60
_HAND_OVER_S = 15  # what a worker may need after `drainSeconds`


class Launch:
    def __init__(
        self, config: Path | None, handler: str | None, port: int | None, state_dir: Path | None, ephemeral: bool
    ) -> None:
        self._config_option, self._handler, self._ephemeral = config, handler and _handler_name(handler), ephemeral
        self._environment = dict(os.environ)
        self._server = usable_server()
        self._settings = self._load()
        self._state = StateFolder(state_dir or Path(os.environ.get("LANEWAY_STATE_DIR") or DEFAULT_FOLDER))
        gateway = self._settings.config.gateway
        self._host, self._port = bind_host(gateway.bind), gateway.port if port is None else port
        self._children: list[Child] = []
        self._stop_requests = 0

    def run(self, reload: bool) -> None:
        log.configure(replace(self._settings.config.logging, format="text"))
        with ExitStack() as stack:
            stack.enter_context(self._state.claim())
            self._take_port()
            self._redis_url, store = self._open_store(stack)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    signal.signal(number, self._request_stop)
            stack.enter_context(self._state.listed())
            stack.callback(self._stop, self._children)
            if reload:  # cached bytecode misses an edit of the same size within the same second
                os.environ["PYTHONDONTWRITEBYTECODE"] = self._environment["PYTHONDONTWRITEBYTECODE"] = "1"
            ticks = self._watch() if reload else self._tick()
            frozen = self._publish()
            for role, metrics_port in (("ingress", INGRESS_METRICS_PORT), ("worker", WORKER_METRICS_PORT)):
                self._children.append(Child(role, self._host, self._port, metrics_port, frozen))
            next(ticks)  # the watch begins before we say that we are up
            if self._await_ready():
                print(self._banner(store), flush=True)
            while not self._stop_requests:
                if changed := next(ticks):
                    self._reload(changed)
                for child in self._children:
                    child.keep_alive()

    def _load(self) -> Settings:
        os.environ.clear()  # of what an earlier `.env` added
        os.environ.update(self._environment)
        self._config = find_config(self._config_option)
        settings = with_handler(load_settings(self._config, from_environment=True), self._handler)
        if _has_redis(settings) and self._ephemeral:
            raise ConfigError("--ephemeral keeps nothing, but the config names a Redis. Leave one of them out.")
        if settings.accounts and not (_has_redis(settings) or self._server or self._ephemeral):
            raise ConfigError(
                "A channel needs a Redis server, so that no message is lost, and there is none on PATH.\n"
                f"{embedded.INSTALL_HINT}, or set redis.url.\n"
                "To try it without, and lose all messages on exit, pass --ephemeral."
            )
        return settings

    def _take_port(self) -> None:
        try:
            with listen(self._host, self._port) as probe:
                self._port = probe.getsockname()[1]
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise LanewayError(
                f"Cannot listen on {self._host}, port {self._port}: {reason}. Choose another with --port."
            ) from None

    def _open_store(self, stack: ExitStack) -> tuple[str | None, str]:
        """The URL of a Redis of our own, if one is needed, and what to tell the user."""
        if _has_redis(self._settings):
            return None, "the Redis that the config names"
        if self._server is None:
            note = f"in memory. This is a try-out: nothing is kept after exit.\n{'':12}For real use it needs a Redis."
            return stack.enter_context(embedded.fake_redis()), f"{note} {embedded.INSTALL_HINT}."
        folder, note = self._state.path / "redis", f"with its data in {self._state.path}"
        if self._ephemeral:
            folder, note = Path(stack.enter_context(tempfile.TemporaryDirectory())), "whose data is deleted on exit"
        url = stack.enter_context(embedded.private_redis(self._server, folder))
        return url, f"a private {Path(self._server).name}, {note}"

    def _publish(self) -> bytes:
        """Writes `gateway.json`, and returns the children's settings."""
        config = self._settings.config
        token = config.gateway.auth.token or self._state.token()
        redis = replace(config.redis, url=config.redis.url or self._redis_url)
        file = str(self._config.resolve()) if self._config else None
        url = local_url(self._host, self._port)
        self._state.publish(Running(url, token, self._redis_url, file, os.getcwd(), self._handler))
        config = replace(
            config,
            redis=redis,
            gateway=replace(config.gateway, port=self._port, auth=replace(config.gateway.auth, token=token)),
            logging=config.logging if config.logging.format == "json" else replace(config.logging, format="text"),
        )
        return freeze(dataclasses.replace(self._settings, config=config))

    def _await_ready(self) -> bool:
        """False if we were told to stop meanwhile."""
        deadline = time.monotonic() + _READY_TIMEOUT_S
        while not self._stop_requests:
            for child in self._children:
                if not child.alive:
                    raise LanewayError(f"The {child.role} did not start. Its own message is above.")
            if all(child.loaded for child in self._children) and self._all_answer():
                return True
            if time.monotonic() > deadline:
                log.get_logger().warning("not ready yet. If the config names a Redis, check that it answers")
                deadline += _READY_TIMEOUT_S
            time.sleep(0.05)
        return False

    def _all_answer(self) -> bool:
        ports = [self._port, *(child.metrics_port for child in self._children if child.role == "worker")]
        return all(_is_ready(local_url(self._host, port)) for port in ports if port)

    def _banner(self, store: str) -> str:
        settings, url = self._settings, local_url(self._host, self._port)
        accounts = [channel if name == "default" else f"{channel} ({name})" for channel, name in settings.accounts]
        metrics = [f"{child.role} {child.metrics_port or 'off (its port is busy)'}" for child in self._children]
        rows = {
            "Console": f"{url}/",  # without the token, which a browser would keep in its history
            # A token of the operator's own may guard a whole fleet, so it stays out of what we print.
            "Token": "your gateway token" if settings.config.gateway.auth.token else self._state.token(),
            "Agent": _describe(settings.default_agent, configured=self._config is not None),
            "Channels": ", ".join(accounts) or "none. Put TELEGRAM_BOT_TOKEN in .env, or see `laneway init`",
            "Config": str(self._config or "none, so the environment and .env count"),
            "Store": store,
            "Metrics": ", ".join(metrics),
        }
        table = "\n".join(f"  {name:10}{text}" for name, text in rows.items())
        hint = f"In another terminal, try:\n{_path_line()}  laneway agent --message hi"
        return f"\nLaneway {__version__} is up. Ctrl-C stops it.\n\n{table}\n\n{hint}\n"

    def _tick(self) -> Iterator[set[Path]]:
        while True:
            yield set()
            time.sleep(_TICK_S)

    def _watch(self) -> Iterator[set[Path]]:
        """Like `_tick`, with the files that changed."""
        import watchfiles

        files = {path.resolve() for path in (self._config, env_file(self._config)) if path}
        is_code = watchfiles.PythonFilter()
        for changes in watchfiles.watch(
            *{Path.cwd(), self._settings.folder.resolve(), *(path.parent for path in files)},
            watch_filter=lambda change, path: is_code(change, path) or Path(path) in files,
            rust_timeout=int(_TICK_S * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            yield {Path(path) for _, path in changes}

    def _reload(self, changed: set[Path]) -> None:
        old, environment = self._settings, dict(os.environ)
        try:
            new = self._load()
            if _fixed_at_start(new) != _fixed_at_start(old):
                raise ConfigError("A change of redis.url, gateway.port or gateway.bind needs a new `laneway up`.")
        except LanewayError as error:
            os.environ.update(environment)
            print(f"Not reloaded, so the old settings stay:\n{error}", file=sys.stderr, flush=True)
            return
        self._settings = new
        # Only the worker runs handlers, so the console's connection can outlive a change of one.
        handlers_only = not new.config.plugins and all(path.suffix == ".py" for path in changed)
        children = [child for child in self._children if child.role == "worker" or not handlers_only]
        print(f"Reloading after a change of {', '.join(sorted(path.name for path in changed))}", flush=True)
        frozen = self._publish()
        self._stop(children)
        for child in children:
            child.start(frozen)

    def _request_stop(self, *_: object) -> None:
        self._stop_requests += 1

    def _stop(self, children: list[Child]) -> None:
        """Lets them drain, unless the user insists."""
        for child in children:
            child.drain()
        deadline = time.monotonic() + self._settings.config.worker.drain_seconds + _HAND_OVER_S
        while any(child.alive for child in children) and self._stop_requests < 2 and time.monotonic() < deadline:
            time.sleep(0.02)
        for child in children:
            child.kill()


def _handler_name(text: str) -> str:
    """Takes `bots/shop.py:agent` for `bots.shop:agent`."""
    name = text.removeprefix("./").replace(".py:", ":").replace("/", ".")
    if not re.fullmatch(r"\w[\w.]*:[\w.]+", name):
        raise ConfigError("Name the agent as module:function, such as bot:agent for `async def agent` in bot.py.")
    return name


def _path_line() -> str:
    """`scripts/run` leaves the command in a virtual environment that nobody has activated."""
    command = Path(sys.argv[0]).absolute()
    if command.name != "laneway" or shutil.which("laneway"):
        return ""
    return f'  export PATH={shlex.quote(str(command.parent))}:"$PATH"\n'


def _is_ready(url: str) -> bool:
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=3)  # it heeds no proxy variable
    with suppress(OSError, http.client.HTTPException), closing(connection):
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


def _has_redis(settings: Settings) -> bool:
    return bool(settings.config.redis.url or settings.config.redis.sentinel)


def _fixed_at_start(settings: Settings) -> object:
    config = settings.config
    return config.redis.url, config.redis.sentinel, config.gateway.port, config.gateway.bind


def _describe(agent: AgentEntry, *, configured: bool) -> str:
    if agent.handler:
        return agent.handler
    if agent.model:
        return agent.model if isinstance(agent.model, str) else agent.model.primary
    fix = "Set agents.defaults.model" if configured else "Put OPENAI_API_KEY or ANTHROPIC_API_KEY in .env"
    return f"echo. {fix}, or run `laneway up bot:agent`"
