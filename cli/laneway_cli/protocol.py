"""`laneway protocol`: the protocol's JSON Schema, TypeScript types and Swift models."""

from pathlib import Path
from typing import Annotated

import typer

protocol_app = typer.Typer(help="Generate or check the gateway protocol's schema and types.", no_args_is_help=True)

Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder of the generated files.")]
Plugged = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="Include the methods of this config's plugins.")
]


def _generate(config: Path | None) -> dict[str, str]:
    from laneway.config.load import load_settings
    from laneway.protocol.generate import generate
    from laneway.protocol.registry import EVENTS, METHODS

    added = load_settings(config).plugins.methods if config else {}
    methods = METHODS | {name: method for name, (method, _) in added.items()}
    return generate(list(methods.values()), list(EVENTS.values()))


@protocol_app.command()
def gen(out: Folder = Path("protocol"), config: Plugged = None) -> None:
    """Write the files."""
    from laneway.errors import LanewayError

    files = _generate(config)
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (out / name).write_text(text, encoding="utf-8")
            print(out / name)
    except OSError as error:
        raise LanewayError(f"Cannot write to {out}: {error.strerror}. Pass another --out.") from None


@protocol_app.command()
def check(out: Folder = Path("protocol"), config: Plugged = None) -> None:
    """Exit with 1 if a file differs from what `gen` would write."""
    from laneway.errors import LanewayError

    files = {out / name: text for name, text in _generate(config).items()}
    stale = [str(path) for path, text in files.items() if not path.is_file() or path.read_text("utf-8") != text]
    if stale:
        raise LanewayError(f"Missing or out of date: {', '.join(stale)}. Run `laneway protocol gen`.")
    print(f"{len(files)} files are up to date.")
