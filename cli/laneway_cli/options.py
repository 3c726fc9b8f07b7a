"""What the commands share. Like every command's module, it imports only Typer and the standard library at the top."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", metavar="FILE", help="The config. Default: LANEWAY_CONFIG, ./laneway.json5, ./laneway.json."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
