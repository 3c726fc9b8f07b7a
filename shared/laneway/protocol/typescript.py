"""TypeScript types from the protocol's JSON Schema."""

import json
from typing import Any

Schema = dict[str, Any]

_PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
_ENDING = """\
export type MethodName = keyof Methods;
export type Params<M extends MethodName> = Methods[M]["params"];
export type Result<M extends MethodName> = Methods[M]["result"];
/** An event frame whose `event` narrows its `payload`. */
export type GatewayEvent = {
  [E in keyof Events]: { type: "event"; event: E; payload: Events[E]; seq?: number };
}[keyof Events];
export type GatewayFrame = RequestFrame | ResponseFrame | GatewayEvent;
"""


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema:
        return " | ".join(dict.fromkeys(map(_type, schema["anyOf"])))
    if "prefixItems" in schema:
        return f"[{', '.join(map(_type, schema['prefixItems']))}]"
    if schema.get("type") == "array":
        return f"Array<{_type(schema.get('items', {}))}>"
    if schema.get("type") == "object":
        return f"{{ [key: string]: {_type(schema.get('additionalProperties', {}))} }}"
    return _PLAIN.get(schema.get("type", ""), "unknown")


def _comment(schema: Schema, indent: str = "") -> str:
    return f"{indent}/** {schema['description'].replace('*/', '* /')} */\n" if "description" in schema else ""


def _definition(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"export type {name} = {_type(schema)};\n"
    fields = "".join(
        f"  {key if key.isidentifier() else json.dumps(key)}{'?' * (key not in schema['required'])}: {_type(field)};\n"
        for key, field in schema["properties"].items()
    )
    return f"{_comment(schema)}export interface {name} {{\n{fields}}}\n"


def render(schema: Schema) -> str:
    methods = "".join(
        f'{_comment(each, "  ")}  "{name}": {{ params: {_type(each["params"])}; result: {_type(each["result"])} }};\n'
        for name, each in schema["methods"].items()
    )
    events = "".join(
        f'{_comment(each, "  ")}  "{name}": {_type(each["payload"])};\n' for name, each in schema["events"].items()
    )
    return "\n".join(
        [
            f"export const PROTOCOL_VERSION = {schema['protocolVersion']};\n",
            *(_definition(name, each) for name, each in schema["$defs"].items()),
            f"export interface Methods {{\n{methods}}}\n",
            f"export interface Events {{\n{events}}}\n",
            _ENDING,
        ]
    )
