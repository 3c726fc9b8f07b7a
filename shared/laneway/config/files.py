"""Where the config and its `.env` are found."""

import io
import os
from pathlib import Path

from dotenv import load_dotenv
from dotenv.parser import parse_stream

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
        for line in parse_stream(io.StringIO(text)):
            if line.error or (line.key and line.value is None) or "\0" in line.original.string:
                blank = line.original.string.removesuffix(line.original.string.lstrip())  # counted as part of it
                number = line.original.line + blank.count("\n")
                raise ConfigError(f"line {number}: expected NAME=value.")
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    load_dotenv(stream=io.StringIO(text))
