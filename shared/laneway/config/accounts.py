"""The `channels` section: from its three layers to one `Account` for each bot."""

import os
import re
from collections.abc import Iterator
from typing import Any

from laneway.channels.base import ChannelPlugin
from laneway.config import openclaw
from laneway.config.channel import ChannelSettings
from laneway.config.problems import KeyPath, Problem, suggest
from laneway.config.reader import Reader, merge
from laneway.config.settings import Account
from laneway.plugins import Plugins

ACCOUNT_ID = r"^[a-z0-9][a-z0-9_-]{0,63}$"
"""It stands in webhook paths and in session keys."""

_MOVED = {
    ("dm", "policy"): ("dmPolicy",),
    ("dm", "allowFrom"): ("allowFrom",),
    ("streamMode",): ("streaming", "mode"),
    ("draftChunk",): ("streaming", "preview", "chunk"),
}
"""Older places of a channel's keys."""


def read_channels(data: Any, plugins: Plugins, reader: Reader) -> dict[str, dict[str, Any]]:
    """Checks each layer where it is written, against the struct of its channel."""
    channels = {}
    for name, section in _objects(data, ("channels",), reader):
        path = ("channels", name)
        if name == "defaults":
            channels[name] = reader.layer(_modernize(section, None), ChannelSettings, path)
        elif name in plugins.channel_ids:
            channels[name] = _read_channel(section, plugins.channel(name), path, reader)
        else:
            unknown = f"there is no such channel. {suggest(name, [*plugins.channel_ids, 'defaults'])}"
            reader.problems.append(Problem(path, openclaw.LACKING if openclaw.is_refused(path) else unknown))
    return channels


def resolve_accounts(layer: dict[str, Any], plugins: Plugins) -> Iterator[tuple[KeyPath, Account]]:
    """The enabled accounts of a whole config, each with the place where its own keys are written."""
    channels, defaults = layer["channels"], layer["channels"].get("defaults", {})
    if (limit := layer.get("messages", {}).get("groupChat", {}).get("historyLimit")) is not None:
        defaults = {"historyLimit": limit} | defaults  # what is written beats a platform's own default
    for name, section in channels.items():
        if name == "defaults":
            continue
        plugin = plugins.channel(name)
        shared = merge(defaults, {key: value for key, value in section.items() if key != "accounts"})
        if shared.get("enabled") is False:
            continue
        named = section.get("accounts", {})
        # Beside named accounts, the channel's own keys are a bot only if they hold a credential that no account takes.
        credential = next(iter(plugin.env), None)
        own_bot = credential in shared and all(
            keys.get(credential, shared[credential]) != shared[credential] for keys in named.values()
        )
        for account, keys in (({"default": {}} if own_bot or not named else {}) | named).items():
            path = ("channels", name, "accounts", account) if account in named else ("channels", name)
            data = merge(shared, keys)
            if account == "default":
                data = from_environment(plugin) | data
            if data.get("enabled", True):
                yield path, Account(plugin, account, Reader.build(data, plugin.settings, path))


def from_environment(plugin: ChannelPlugin) -> dict[str, str]:
    """The keys that the channel's usual variables give, such as `TELEGRAM_BOT_TOKEN`."""
    return {key: os.environ[name] for key, name in plugin.env.items() if os.environ.get(name)}


def _read_channel(section: dict[str, Any], plugin: ChannelPlugin, path: KeyPath, reader: Reader) -> dict[str, Any]:
    own = {key: value for key, value in section.items() if key != "accounts"}
    channel = reader.layer(_modernize(own, plugin), plugin.settings, path)
    for account, keys in _objects(section.get("accounts", {}), (*path, "accounts"), reader):
        place = (*path, "accounts", account)
        if re.fullmatch(ACCOUNT_ID, account):
            channel.setdefault("accounts", {})[account] = reader.layer(_modernize(keys, plugin), plugin.settings, place)
        else:
            cause = "an account's name has up to 64 small letters, digits, - and _, since it is part of a URL."
            reader.problems.append(Problem(place, cause))
    return channel


def _objects(data: Any, path: KeyPath, reader: Reader) -> Iterator[tuple[str, dict[str, Any]]]:
    if not isinstance(data, dict):
        reader.problems.append(Problem(path, "expected an object."))
        return
    for key, value in data.items():
        if isinstance(value, dict):
            yield key, value
        else:
            reader.problems.append(Problem((*path, key), "expected an object."))


def _modernize(keys: dict[str, Any], plugin: ChannelPlugin | None) -> dict[str, Any]:
    """Rewrites OpenClaw's older and shorter forms: moved keys, `streaming` as a mode or a switch, and `tokenFile`."""
    keys = dict(keys)
    if isinstance(mode := keys.get("streaming"), bool | str):
        keys["streaming"] = {"mode": {True: "partial", False: "off"}[mode] if isinstance(mode, bool) else mode}
    dm = dict(keys.pop("dm")) if isinstance(keys.get("dm"), dict) else {}
    if isinstance(dm.get("enabled"), bool) and not dm.pop("enabled"):
        keys["dmPolicy"] = "disabled"
    for old, new in _MOVED.items():
        if (value := (dm if old[0] == "dm" else keys).pop(old[-1], None)) is not None:
            for key in reversed(new):
                value = {key: value}
            keys = merge(value, keys)
    if dm:
        keys["dm"] = dm
    if plugin and plugin.env and isinstance(keys.get("tokenFile"), str):
        keys[next(iter(plugin.env))] = {"source": "file", "id": keys.pop("tokenFile")}
    return keys
