"""`laneway init`, which writes a config, and `laneway config`, which describes one."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

_DIFFERENCES = """\
Unless the config says otherwise, Laneway gives each person a session of their own (session.dmScope), resets no
session by itself (session.reset), and collects the messages that arrive during a run (messages.queue.mode)."""

config_app = typer.Typer(help="Print the config's reference or its JSON Schema.", no_args_is_help=True)


def init(
    config: Annotated[
        Path,
        typer.Option("--config", "-c", envvar="LANEWAY_CONFIG", metavar="FILE", help="The file to write."),
    ] = Path("laneway.json5"),
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="An OpenClaw config to convert.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented starter config, or convert OpenClaw's."""
    from laneway.config.convert import convert
    from laneway.config.files import find_config, load_env_file
    from laneway.config.load import load_settings
    from laneway.config.starter import starter
    from laneway.errors import ConfigError
    from laneway_cli.state import write_private

    # A new laneway.json5 would hide a laneway.json.
    existing = find_config() if config == Path("laneway.json5") else config
    if existing and os.path.lexists(existing) and not force:
        raise ConfigError(f"{existing} exists. Pass --force to replace it, or name another file with --config.")
    load_env_file(config)
    data, left_out = convert(source.expanduser()) if source else ({}, [])
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        if source:  # it may hold secrets
            write_private(config, json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n")
        else:
            config.write_text(starter(), "utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {config}: {error.strerror}.") from None
    print(f"Wrote {config}.")
    if left_out:
        print("\nLeft out:", *(f"  {problem}" for problem in left_out), sep="\n")
    if source:
        print(f"\n{_DIFFERENCES}")
    try:
        load_settings(config)
    except ConfigError as error:
        print("\nStill to do before it loads:", *(f"  {line}" for line in str(error).splitlines()), sep="\n")
    else:
        print(
            "\nStart it with: laneway up" + ("" if find_config() == config else f" --config {shlex.quote(str(config))}")
        )


@config_app.command()
def reference() -> None:
    """Print every key with its type and default, as Markdown."""
    from laneway.config.reference import markdown

    print(markdown(), end="")


@config_app.command()
def schema() -> None:
    """Print the JSON Schema, for an editor."""
    from laneway.config.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1, ensure_ascii=False))
