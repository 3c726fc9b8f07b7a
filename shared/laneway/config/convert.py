"""Turns a whole OpenClaw config, of either era, into Laneway's. Variables and secrets are carried over unread."""

import os
from pathlib import Path
from typing import Any

from laneway.config import openclaw
from laneway.config.accounts import read_channels
from laneway.config.load import naming
from laneway.config.problems import KeyPath, Problem
from laneway.config.reader import Reader, merge
from laneway.config.schema import Config
from laneway.config.syntax import parse, read_text
from laneway.errors import ConfigError
from laneway.plugins import Plugins

_MOST_INCLUDES = 200


def convert(source: Path) -> tuple[dict[str, Any], list[Problem]]:
    """The config, and what was left out of it and why."""
    conversion = _Conversion(source)
    return conversion.run(), conversion.left_out


class _Conversion:
    def __init__(self, source: Path) -> None:
        self._folder = source.absolute().parent
        self._plugins = Plugins.load()
        self._channels = self._plugins.channel_ids_with_webchat
        self._includes = 0
        self.left_out: list[Problem] = []
        self._data = self._read(source)

    def run(self) -> dict[str, Any]:
        data = self._data
        data.pop("$schema", None)
        self._drop(("plugins",), "OpenClaw's plugins do not run in Laneway.")
        self._drop(("auth",), "OpenClaw keeps these keys outside its config. Set each provider's variable or `apiKey`.")
        self._agents()
        self._models()
        self._channel_keys()
        self._channel_names()
        reader = Reader()
        config = reader.layer({key: value for key, value in data.items() if key != "channels"}, Config)
        if channels := read_channels(data.get("channels", {}), self._plugins, reader):
            config["channels"] = channels
        self.left_out += reader.ignored
        for path, cause in reader.problems:
            unknown = cause == openclaw.LACKING or cause.startswith("unknown key. Choose")
            self.left_out.append(Problem(path, openclaw.NO_SUCH_SETTING if unknown else cause))
        self._bindings(config, {path[1] for path, _ in reader.problems if path[0] == "bindings" and path[2:]})
        return {key: value for key, value in config.items() if value not in ({}, [])}

    def _read(self, file: Path) -> Any:
        with naming(file):
            data = parse(read_text(file))
        return self._expand(data, file.parent)

    def _expand(self, value: Any, folder: Path) -> Any:
        """Puts the files that `$include` names in its place."""
        if isinstance(value, list):
            return [self._expand(item, folder) for item in value]
        if not isinstance(value, dict):
            return value
        names, included = value.pop("$include", []), {}  # type: ignore[var-annotated]
        for name in names if isinstance(names, list) else [names]:
            self._includes += 1
            if self._includes > _MOST_INCLUDES:
                raise ConfigError(f"$include was followed {_MOST_INCLUDES} times. Does a file include itself?")
            included = merge(included, self._read(folder / str(name)))
        return merge(included, {key: self._expand(item, folder) for key, item in value.items()})

    def _at(self, *path: str | int) -> dict[str, Any]:
        """The object at this path, or an empty one."""
        value = self._data
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, dict) else {}

    def _drop(self, path: KeyPath, why: str) -> None:
        if self._at(*path[:-1]).pop(str(path[-1]), None) is not None:
            self.left_out.append(Problem(path, why))

    def _agents(self) -> None:
        agents = self._at("agents")
        if entries := self._at("agents", "entries"):
            agents["list"] = [{"id": name, **self._at("agents", "entries", name)} for name in entries]
            del agents["entries"]
        catalog = self._at("agents", "defaults", "models")
        aliases = {str(self._at("agents", "defaults", "models", name).get("alias")): name for name in catalog}
        listed = agents["list"] if isinstance(agents.get("list"), list) else []
        for path, agent in [
            (("defaults",), self._at("agents", "defaults")),
            *((("list", i), a) for i, a in enumerate(listed)),
        ]:
            match agent:
                case {"model": str(name)}:
                    agent["model"] = aliases.get(name, name)
                case {"model": {"primary": str(name)} as model}:
                    model["primary"] = aliases.get(name, name)
                    if isinstance(model.get("fallbacks"), list):
                        model["fallbacks"] = [aliases.get(str(other), other) for other in model["fallbacks"]]
            match agent:
                case {"heartbeat": {"target": target}} if target not in ("none", *self._channels):
                    del agent["heartbeat"]
                    why = "a heartbeat needs one of Laneway's channels in `target`, and a chat in `to`."
                    self.left_out.append(Problem(("agents", *path, "heartbeat"), why))

    def _models(self) -> None:
        for name in list(self._at("models", "providers")):
            path = ("models", "providers", name)
            if self._at(*path).get("api") not in (None, "openai-completions", "openai-responses", "anthropic-messages"):
                self._drop(path, "Laneway speaks only openai-completions and anthropic-messages.")

    def _channel_keys(self) -> None:
        whatsapp = self._at("channels", "whatsapp")
        if whatsapp and "accessToken" not in whatsapp:
            whatsapp["enabled"] = False
            why = "turned off. Laneway uses the Cloud API, not a linked phone: add its credentials and enable it."
            self.left_out.append(Problem(("channels", "whatsapp"), why))
        for name in self._at("channels"):
            accounts = [("accounts", account) for account in self._at("channels", name, "accounts")]
            for path in (("channels", name, *rest) for rest in [(), *accounts]):
                self._account(path)

    def _account(self, path: KeyPath) -> None:
        keys = self._at(*path)
        for guild in self._at(*path, "guilds"):
            place = (*path, "guilds", guild)
            for group in (place, *((*place, "channels", name) for name in self._at(*place, "channels"))):
                if self._at(*group).get("roles") and not self._at(*group).get("users"):
                    self._at(*group)["enabled"] = False
                    self._drop((*group, "roles"), "without roles anyone could write, so it is off. List `users`.")
        if isinstance(file := keys.get("tokenFile"), str):
            keys["tokenFile"] = file if file.startswith(("~", "$")) else os.path.join(self._folder, file)

    def _channel_names(self) -> None:
        for path in (
            ("messages", "inbound", "byChannel"),
            ("messages", "queue", "byChannel"),
            ("messages", "queue", "debounceMsByChannel"),
            ("commands", "allowFrom"),
        ):
            for name in self._at(*path).keys() - {*self._channels, "*"}:
                self._drop((*path, name), "Laneway has no such channel.")
        links = self._at("session", "identityLinks")
        for person, ids in links.items():
            if isinstance(ids, list):
                links[person] = [link for link in ids if str(link).partition(":")[0].lower() in self._channels]
                if links[person] != ids:
                    why = "the ids on channels that Laneway lacks."
                    self.left_out.append(Problem(("session", "identityLinks", person), why))

    def _bindings(self, config: dict[str, Any], damaged: set[str | int]) -> None:
        """A binding goes whole or not at all: without one of its conditions it would match more."""
        kept = []
        for index, binding in enumerate(config.get("bindings", [])):
            if index in damaged or binding.get("match", {}).get("channel") not in self._plugins.channel_ids:
                self.left_out.append(Problem(("bindings", index), "Laneway lacks its channel or one of its keys."))
            else:
                kept.append(binding)
        config["bindings"] = kept
