"""`laneway init`, which writes a config, and `laneway config`, which describes one."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from laneway_cli.options import JsonOption

_DIFFERENCES = """\
Unless the config says otherwise, Laneway gives each person a session of their own (session.dmScope), resets no
session by itself (session.reset), and collects the messages that arrive during a run (messages.queue.mode)."""

config_app = typer.Typer(help="Print the config's reference or its JSON Schema.", no_args_is_help=True)

AsSchema = Annotated[bool, typer.Option("--json", help="Print the JSON Schema.")]
AnyConfig = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Not read: the keys are the same for every config."),
]


def init(
    config: Annotated[
        Path,
        typer.Option("--config", "-c", envvar="LANEWAY_CONFIG", metavar="FILE", help="The file to write."),
    ] = Path("laneway.json5"),
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="An OpenClaw config to convert.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a commented starter config, or convert OpenClaw's."""
    from laneway.config.convert import convert
    from laneway.config.files import find_config, load_env_file
    from laneway.config.load import load_settings
    from laneway.config.starter import starter
    from laneway.errors import ConfigError
    from laneway.terminal import printable
    from laneway_cli.state import write_private

    # A new laneway.json5 would hide a laneway.json.
    existing = find_config() if config == Path("laneway.json5") else config
    if existing and os.path.lexists(existing) and not force:
        raise ConfigError(f"{existing} exists. Pass --force to replace it, or name another file with --config.")
    load_env_file(config)
    data, left_out = convert(Path(os.path.expanduser(source))) if source else ({}, [])
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        if source:  # it may hold secrets
            write_private(config, json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n")
        else:
            config.write_text(starter(), "utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {config}: {error.strerror}.") from None
    to_do = []
    try:
        load_settings(config)
    except ConfigError as error:
        to_do = str(error).splitlines()
    if as_json:
        print(json.dumps({"file": str(config), "leftOut": list(map(str, left_out)), "toDo": to_do}, indent=2))
        return
    print(f"Wrote {config}.")
    if left_out:
        print("\nLeft out:", *(printable(f"  {problem}") for problem in left_out), sep="\n")
    if source:
        print(f"\n{_DIFFERENCES}")
    if to_do:
        print("\nStill to do before it loads:", *(printable(f"  {line}") for line in to_do), sep="\n")
    else:
        print(
            "\nStart it with: laneway up" + ("" if find_config() == config else f" --config {shlex.quote(str(config))}")
        )


@config_app.command()
def reference(as_json: AsSchema = False, config: AnyConfig = None) -> None:
    """Print every key with its type and default, as Markdown."""
    from laneway.config.reference import markdown

    if as_json:
        schema()
    else:
        print(markdown(), end="")


@config_app.command()
def schema(as_json: AsSchema = True, config: AnyConfig = None) -> None:
    """Print the JSON Schema, for an editor."""
    from laneway.config.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1, ensure_ascii=False))
