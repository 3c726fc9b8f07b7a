"""What the commands share. Like every command's module, it imports only Typer and the standard library at the top."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from laneway.config.settings import Settings

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", metavar="FILE", help="The config. Default: LANEWAY_CONFIG, ./laneway.json5, ./laneway.json."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def confirm(question: str, yes: bool) -> None:
    """Asks a person at a terminal before something is deleted. A script is not asked."""
    if not yes and os.isatty(0):
        typer.confirm(question, abort=True, err=True)


def find_gateway(config: Path | None) -> tuple[str, str]:
    """The gateway's URL (`http://` or `https://`, no slash at the end) and a token for it.

    Each comes from `LANEWAY_URL` or `LANEWAY_TOKEN`, else from the config, else from a running `laneway up`.
    """
    from laneway.config.files import find_config
    from laneway.config.load import load_gateway
    from laneway.errors import LanewayError
    from laneway.log import register_secret
    from laneway_cli.serve import bind_host, local_url
    from laneway_cli.state import find_running

    config = find_config(config)
    gateway = load_gateway(config)
    url = os.environ.get("LANEWAY_URL") or gateway.url
    token = os.environ.get("LANEWAY_TOKEN") or gateway.auth.token
    if url:
        url = ("http" + url[2:] if url.startswith(("ws://", "wss://")) else url).rstrip("/")
        if not url.startswith(("http://", "https://")):
            raise LanewayError("LANEWAY_URL must start with http:// or https://.")
    running = None if url and token else find_running(config)
    if running and url in (None, running.url):  # its token goes to no other address
        url, token = running.url, token or running.token
    if not token and gateway.auth.tokens:
        token = max(gateway.auth.tokens, key=lambda entry: ("read", "send", "admin").index(entry.scope)).token
    if not token:
        raise LanewayError("Found no gateway. Start one with `laneway up`, or set LANEWAY_URL and LANEWAY_TOKEN.")
    register_secret(token)
    return url or local_url(bind_host(gateway.bind), gateway.port), token


def find_settings(config: Path | None) -> "Settings":
    """The settings as `laneway up` has them: while it runs, with its handler and its private Redis."""
    import dataclasses

    from msgspec.structs import replace

    from laneway.config.files import find_config
    from laneway.config.load import load_settings
    from laneway_cli.state import find_running

    settings = load_settings(config, from_environment=True)
    if not (running := find_running(find_config(config))):
        return settings
    sys.path.append(running.cwd)  # where it finds that handler
    redis = replace(settings.config.redis, url=settings.config.redis.url or running.redis)
    return with_handler(dataclasses.replace(settings, config=replace(settings.config, redis=redis)), running.handler)


def with_handler(settings: "Settings", handler: str | None) -> "Settings":
    """Gives the default agent the handler of `laneway up module:agent`."""
    import dataclasses

    from msgspec.structs import replace

    agents = settings.config.agents
    entries = tuple(
        replace(entry, handler=handler) if handler and entry is settings.default_agent else entry
        for entry in agents.entries
    )
    return dataclasses.replace(settings, config=replace(settings.config, agents=replace(agents, entries=entries)))
