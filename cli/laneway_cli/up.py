"""`laneway up`: its options. `laneway_cli.launch` does the work."""

from pathlib import Path
from typing import Annotated

import typer

from laneway_cli.options import ConfigOption
from laneway_cli.serve import PortOption


def up(
    handler: Annotated[
        str | None, typer.Argument(metavar="[MODULE:AGENT]", help="A Python agent, such as bot:agent for bot.py.")
    ] = None,
    config: ConfigOption = None,
    port: PortOption = None,
    state_dir: Annotated[
        Path | None,
        typer.Option(envvar="LANEWAY_STATE_DIR", metavar="DIR", help="Where data is kept. Default: ./.laneway."),
    ] = None,
    reload: Annotated[bool, typer.Option("--reload", help="Restart when code, the config or .env changes.")] = False,
    ephemeral: Annotated[
        bool, typer.Option("--ephemeral", help="Keep no messages after exit. This needs no Redis server.")
    ] = False,
) -> None:
    """Run ingress, a worker and a Redis on this machine."""
    from laneway_cli.launch import Launch

    Launch(config, handler, port, state_dir, ephemeral).run(reload)
