"""The config's JSON Schema, for editors. It describes the file as written: with variables and secret references."""

from typing import Any

from msgspec import inspect as types

from laneway.config.accounts import ACCOUNT_ID
from laneway.config.channel import ChannelSettings, Streaming
from laneway.config.fields import bare, default_of, field_docs, is_secret, type_info
from laneway.config.messages import QUEUE_MODE_ALIASES
from laneway.config.schema import Config
from laneway.plugins import Plugins

Schema = dict[str, Any]

_SCALARS = {types.StrType: "string", types.IntType: "integer", types.FloatType: "number", types.BoolType: "boolean"}
_LIMITS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "min_length": "minLength", "pattern": "pattern"}
_VARIABLE = {"$ref": "#/definitions/variable"}


def json_schema() -> Schema:
    definitions: Schema = {
        "variable": {"type": "string", "pattern": r"\$\{[A-Z_][A-Z0-9_]*\}"},
        "secret": {
            "anyOf": [
                {"type": "string", "minLength": 1},
                _object({"source": {"enum": ["env", "file"]}, "id": {"type": "string"}, "provider": {"type": "string"}})
                | {"required": ["source", "id"]},
            ]
        },
    }
    plugins = Plugins.load()
    channels = {"defaults": _describe(type_info(ChannelSettings), definitions)}
    for name in plugins.channel_ids:
        keys = _properties(plugins.channel(name).settings, definitions)
        keys["tokenFile"] = {"type": "string", "description": "A file that holds the channel's token."}
        definitions[name] = _object(keys)
        accounts = {"propertyNames": {"pattern": ACCOUNT_ID}, "additionalProperties": {"$ref": f"#/definitions/{name}"}}
        shared = {key: {"$ref": f"#/definitions/{name}/properties/{key}"} for key in keys}
        channels[name] = _object(shared | {"accounts": {"type": "object", **accounts}})
    root = _properties(Config, definitions) | {"$schema": {"type": "string"}, "channels": _object(channels)}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Laneway config"}
    return head | _object(root) | {"definitions": definitions}


def _object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _properties(struct: type, definitions: Schema) -> Schema:
    info = type_info(struct)
    assert isinstance(info, types.StructType)
    properties = {}
    for field in info.fields:
        schema = _describe(field.type, definitions)
        if doc := field_docs(struct).get(field.name):
            schema["description"] = doc
        if isinstance(default := default_of(field), str | int | float):
            schema["default"] = default
        properties[field.encode_name] = schema
    return properties


def _describe(info: types.Type, definitions: Schema) -> Schema:
    if is_secret(info):
        return {"$ref": "#/definitions/secret"}
    match info := bare(info):
        case types.UnionType():
            parts = [_describe(member, definitions) for member in info.types]
            return {"anyOf": [option for part in parts for option in part.get("anyOf", [part])]}
        case types.StructType():
            name = f"{info.cls.__module__.removeprefix('laneway.')}.{info.cls.__name__}"
            if name not in definitions:
                required = [field.encode_name for field in info.fields if field.required]
                definitions[name] = _object(_properties(info.cls, definitions))
                definitions[name] |= {"required": required} if required else {}
            reference = {"$ref": f"#/definitions/{name}"}
            return (
                {"anyOf": [reference, {"type": ["string", "boolean"]}]}
                if issubclass(info.cls, Streaming)
                else reference
            )
        case types.DictType():
            names = {} if info.key_type == types.StrType() else {"propertyNames": _describe(info.key_type, definitions)}
            return {"type": "object", **names, "additionalProperties": _describe(info.value_type, definitions)}
        case types.CollectionType():
            return {"type": "array", "items": _describe(info.item_type, definitions)}
        case types.LiteralType():
            aliases = [alias for alias, mode in QUEUE_MODE_ALIASES.items() if mode in info.values]
            return {"anyOf": [{"enum": [*info.values, *aliases]}, _VARIABLE]}
        case types.NoneType():
            return {"type": "null"}
    if type(info) not in _SCALARS:
        return {}
    limits = {key: value for name, key in _LIMITS.items() if (value := getattr(info, name, None)) is not None}
    scalar = {"type": _SCALARS[type(info)], **limits}
    return scalar if scalar == {"type": "string"} else {"anyOf": [scalar, _VARIABLE]}
