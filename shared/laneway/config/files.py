"""Where the config and its `.env` are found."""

import io
import os
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from dotenv.variables import Variable, parse_variables

from laneway.config.syntax import read_text
from laneway.errors import ConfigError

CONFIG_NAMES = ("laneway.json5", "laneway.json")


def find_config(path: Path | None = None) -> Path | None:
    if named := path or os.environ.get("LANEWAY_CONFIG"):
        return Path(os.path.expanduser(named))
    return next((Path(name) for name in CONFIG_NAMES if os.path.lexists(name)), None)


def env_file(config: Path | None) -> Path:
    """It lies beside the config, or without one in the working directory."""
    return (config.parent if config else Path()) / ".env"


def load_env_file(config: Path | None) -> None:
    """Adds the file's variables to the environment. One that is set already stays."""
    path = env_file(config)
    if not path.is_file():  # some people call their virtual environment `.env`
        return
    try:
        text = read_text(path)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    added: dict[str, str] = {}
    for line in parse_stream(io.StringIO(text)):
        try:
            value = _value(line, ChainMap(os.environ, added))
        except ConfigError as error:
            blank = line.original.string.removesuffix(line.original.string.lstrip())  # counted as part of it
            number = line.original.line + blank.count("\n")
            raise ConfigError(f"{path}: line {number}: {error}") from None
        if line.key and line.key not in os.environ:
            added[line.key] = value
    os.environ.update(added)


def _value(line: Binding, known: Mapping[str, str]) -> str:
    """python-dotenv alone would expand `${NAME}` inside single quotes too, and an unset one to nothing."""
    if line.error or (line.key and line.value is None) or "\0" in line.original.string or "=" in (line.key or ""):
        raise ConfigError("expected NAME=value.")
    written, value = line.original.string.partition("=")[2].lstrip(), line.value or ""
    if not line.key or line.key in os.environ or written.startswith("'"):
        return value
    if written.startswith(tuple("“”‘’„")):
        raise ConfigError("a curly quote. Use straight quotes.")
    parts = list(parse_variables(value))
    if any(isinstance(part, Variable) and part.default is None and part.name not in known for part in parts):
        raise ConfigError("a ${VARIABLE} in this value is not set. If it is meant as text, use single quotes.")
    return "".join(part.resolve(known) for part in parts)
