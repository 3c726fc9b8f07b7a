"""The config's reference page, made from the structs and the strings under their fields."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import inspect as types

from laneway.config.channel import ChannelSettings
from laneway.config.fields import bare, default_of, field_docs, is_secret, options, type_info
from laneway.config.schema import Config
from laneway.plugins import Plugins

_INTRODUCTION = """\
# Config reference

Every key of the config. [Configuration](configuration.md) explains files, variables, secrets and the cascade.
This page is the output of `laneway config reference`; `scripts/config-docs` writes it again.
"""
_WORDS = {types.StrType: "text", types.IntType: "integer", types.FloatType: "number", types.BoolType: "boolean"}
_NO_REAL_LIMIT = 10**7


class _Row(NamedTuple):
    key: str
    type: str
    default: str
    meaning: str


def markdown() -> str:
    rows = list(_rows(type_info(Config), ""))
    # An entry of `agents.list` repeats the keys of `agents.defaults`.
    keys = {row.key for row in rows}
    rows = [row for row in rows if "list[]." not in row.key or row.key.replace("list[].", "defaults.") not in keys]
    sections: dict[str, list[_Row]] = {}
    for row in rows:
        sections.setdefault(row.key.split(".")[0].removesuffix("[]"), []).append(row)
    del sections["channels"]
    pages = [_table(name, "", section) for name, section in sections.items()]
    common = list(_rows(type_info(ChannelSettings), ""))
    places = "These keys go under `channels.defaults`, `channels.<id>` or `channels.<id>.accounts.<name>`."
    pages.append(_table("channels", places, common))
    plugins = Plugins.load()
    for name in plugins.channel_ids:
        plugin = plugins.channel(name)
        own = [
            row._replace(meaning=f"{row.meaning} Variable: `{plugin.env[row.key]}`.") if row.key in plugin.env else row
            for row in _rows(type_info(plugin.settings), "")
            if row not in common
        ]
        pages.append(_table(f"channels.{name}", f"{plugin.label}'s own keys, and the defaults that differ.", own))
    return "\n".join([_INTRODUCTION, *pages])


def _table(title: str, note: str, rows: list[_Row]) -> str:
    cells = [(f"`{row.key}`", *row[1:]) for row in rows]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells]
    head = [f"## {title}", "", *([note, ""] if note else []), "| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    return "\n".join([*head, *lines, ""])


def _rows(info: types.Type, path: str, defaults: object = None) -> Iterator[_Row]:
    """The keys below a type. `defaults` is the value that the field above gives it."""
    for option in map(bare, options(bare(info))):
        if isinstance(option, types.DictType):
            yield from _rows(option.value_type, f"{path}.<name>")
        elif isinstance(option, types.CollectionType):
            yield from _rows(option.item_type, f"{path}[]")
        elif isinstance(option, types.StructType):
            for field in option.fields:
                key = f"{path}.{field.encode_name}".removeprefix(".")
                default = defaults.get(field.encode_name) if isinstance(defaults, dict) else default_of(field)
                doc = field_docs(option.cls).get(field.name, "")
                below = list(_rows(field.type, key, default))
                if doc or not below:
                    shown = (
                        ""
                        if below or default in (None, "", (), [], {})
                        else f"`{json.dumps(default, ensure_ascii=False)}`"
                    )
                    yield _Row(key, _name(field.type), "required" if field.required else shown, doc)
                yield from below


def _name(info: types.Type) -> str:
    if is_secret(info):
        return "secret"
    match info := bare(info):
        case types.UnionType():
            return " or ".join(_name(member) for member in info.types if not isinstance(member, types.NoneType))
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in info.values)
        case types.CollectionType():
            return f"list of {_name(info.item_type)}"
        case types.DictType(key_type=types.LiteralType()):
            return f"map of {_name(info.key_type)} to {_name(info.value_type)}"
        case types.DictType():
            return f"map to {_name(info.value_type)}"
        case types.StructType():
            return "object"
        case types.IntType() | types.FloatType() if info.le is not None and info.le < _NO_REAL_LIMIT:
            return f"{_WORDS[type(info)]}, {f'above {info.gt} up' if info.ge is None else info.ge} to {info.le}"
    return _WORDS.get(type(info), "anything")
