"""The `laneway` command.

For `--help` to be quick, a command's module imports only Typer and the standard library at its top.
"""

import importlib
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, cast

import typer

COMMANDS = {
    "up": "laneway_cli.up:up",
    "init": "laneway_cli.init:init",
    "config": "laneway_cli.init:config_app",
    "chat": "laneway_cli.chat:chat",
    "agent": "laneway_cli.agent:agent",
    "send": "laneway_cli.send:send",
    "status": "laneway_cli.status:status",
    "doctor": "laneway_cli.doctor:doctor",
    "trace": "laneway_cli.trace:trace",
    "sessions": "laneway_cli.sessions:sessions_app",
    "pairing": "laneway_cli.pairing:pairing_app",
    "dead-letters": "laneway_cli.dead_letters:dead_letters_app",
    "forget": "laneway_cli.forget:forget",
    "protocol": "laneway_cli.protocol:protocol_app",
    "render": "laneway_cli.render:render",
    "ingress": "laneway_cli.serve:ingress",
    "worker": "laneway_cli.serve:worker",
}
"""In the order of the help. Each is a function, or a `typer.Typer` with subcommands."""
_HELP = ["-h", "--help"]


def _print_version(asked: bool) -> None:
    if asked:
        from laneway import __version__

        print(f"laneway {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """A chat gateway for AI agents. Start with `laneway up`."""


def build_app(only: str | None = None) -> typer.Typer:
    """With `only`, no other command's module is imported."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich alone takes longer to import than all the rest
        pretty_exceptions_enable=False,  # its tracebacks can show locals, which hold secrets
        context_settings={"help_option_names": _HELP, "max_content_width": 120},
    )
    for name in [only] if only in COMMANDS else COMMANDS:
        command = pkgutil.resolve_name(COMMANDS[name])
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


@contextmanager
def clear_errors() -> Iterator[None]:
    """Exits with the message of a `LanewayError`, or the traceback of any other. Neither shows a secret."""
    try:
        yield
    except Exception as error:
        import traceback

        from laneway.errors import LanewayError
        from laneway.log import redact
        from laneway.terminal import printable

        text = f"Error: {error}" if isinstance(error, LanewayError) else traceback.format_exc().rstrip()
        sys.exit(printable(redact(text)))


def import_without_rich() -> None:
    """structlog and httpx each load Rich where it is installed, for features that we never use."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = cast(Any, None)
        sys.modules["httpx._main"] = cast(Any, None)  # its command line, which loads Click and Pygments too
        importlib.import_module("structlog")
        importlib.import_module("httpx")
        del sys.modules["rich"], sys.modules["httpx._main"]


def _leave_ascii() -> None:
    """Starts again in Python's UTF-8 mode, the one switch for arguments, variables, paths, output and children."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})


def main() -> None:
    _leave_ascii()
    command = sys.argv[1] if len(sys.argv) > 1 else None
    if command in COMMANDS and not set(_HELP) & set(sys.argv):
        import_without_rich()
    with clear_errors():
        build_app(command)(prog_name="laneway")
