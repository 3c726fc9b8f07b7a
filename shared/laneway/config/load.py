"""From a file, or from parsed JSON, to checked `Settings`. Every function raises `ConfigError`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from laneway.config.accounts import read_channels, resolve_accounts
from laneway.config.checks import check_account, check_settings
from laneway.config.environment import channels_from_environment, model_from_environment
from laneway.config.files import find_config, load_env_file
from laneway.config.problems import Problem, refuse
from laneway.config.reader import Reader, merge
from laneway.config.schema import Config, Gateway
from laneway.config.settings import Account, Settings
from laneway.config.syntax import parse, read_text
from laneway.errors import ConfigError
from laneway.models import check_models
from laneway.plugins import Plugins


def load_settings(path: Path | None = None, *, from_environment: bool = False) -> Settings:
    """Reads `path`, else `LANEWAY_CONFIG`, else `./laneway.json5` or `./laneway.json`.

    With no file it gives the defaults, and with `from_environment` the channels and the model that variables name.
    """
    path = find_config(path)
    load_env_file(path)
    if path is None:
        return settings_from(
            {"channels": channels_from_environment(), **model_from_environment()} if from_environment else {}
        )
    with naming(path):
        return settings_from(parse(read_text(path)), path.absolute().parent)


def load_gateway(path: Path | None) -> Gateway:
    """The `gateway` section alone, for a client, which may lack the secrets that the other sections need."""
    load_env_file(path)
    if path is None:
        return Gateway()
    with naming(path):
        reader = Reader(path.absolute().parent)
        others = {"$schema", *Config.__struct_encode_fields__} - {"gateway"}
        layer = reader.layer({key: value for key, value in parse(read_text(path)).items() if key not in others}, Config)
        refuse(reader.problems)
        return Reader.build(layer, Config).gateway


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Puts the file's name before each line of a `ConfigError`."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError("\n".join(f"{file}: {line}" for line in str(error).splitlines())) from None


def settings_from(data: dict[str, Any], folder: Path | None = None) -> Settings:
    """`folder` is where secret files, handlers and plugins are looked for. Default: the working directory."""
    folder = folder or Path.cwd()
    _allow_imports(folder)
    reader = Reader(folder)
    layer = reader.layer({key: value for key, value in data.items() if key not in ("$schema", "channels")}, Config)
    plugins = Plugins.load(layer.get("plugins", ()))
    layer["channels"] = read_channels(data.get("channels", {}), plugins, reader)
    if layer.get("agents", {}).get("list") == [] and not reader.problems:
        reader.problems.append(Problem(("agents", "list"), "this needs at least one agent. Or leave the key out."))
    refuse(reader.problems)

    if token := os.environ.get("LANEWAY_TOKEN"):
        layer = merge({"gateway": {"auth": {"token": token}}}, layer)
    config = Reader.build(_cascade_agents(layer), Config)
    placed = list(resolve_accounts(layer, plugins))
    accounts = {(account.plugin.id, account.id): account for _, account in placed}
    settings = Settings(config, plugins, accounts, folder, tuple(map(str, reader.ignored)))
    refuse([*check_settings(settings), *(problem for path, a in placed for problem in check_account(a, path))])
    check_models(config)
    return settings


def freeze(settings: Settings) -> bytes:
    """One line of JSON for a child process's standard input. It holds the secrets, so it must not be stored."""
    accounts = [(*key, account.settings) for key, account in settings.accounts.items()]
    return msgspec.json.encode((settings.config, accounts, os.fsencode(settings.folder), settings.ignored)) + b"\n"


def thaw(line: bytes) -> Settings:
    """The settings that `freeze` was given. No file or variable is read again."""
    data, frozen, folder, ignored = msgspec.json.decode(line, type=tuple[dict[str, Any], list[Any], bytes, list[str]])
    _allow_imports(Path(os.fsdecode(folder)))
    config = Reader.build(data, Config)
    plugins = Plugins.load(config.plugins)
    accounts = {}
    for channel, account, keys in frozen:
        plugin = plugins.channel(channel)
        accounts[channel, account] = Account(plugin, account, Reader.build(keys, plugin.settings))
    return Settings(config, plugins, accounts, Path(os.fsdecode(folder)), tuple(ignored))


def _cascade_agents(layer: dict[str, Any]) -> dict[str, Any]:
    agents = layer.get("agents", {})
    shared = {key: value for key, value in agents.get("defaults", {}).items() if key != "maxConcurrent"}
    return layer | {"agents": agents | {"list": [merge(shared, own) for own in agents.get("list", [{"id": "main"}])]}}


def _allow_imports(folder: Path) -> None:
    # Last on the path, so that a file of the user's called `redis.py` or `email.py` does not break our own imports.
    sys.path += [place for place in dict.fromkeys(map(str, (folder, Path.cwd()))) if place not in sys.path]
