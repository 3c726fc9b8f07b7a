"""Swift models from the protocol's JSON Schema. A choice of words stays a `String`, so a new word breaks no app."""

import json
import re
from typing import Any

Schema = dict[str, Any]

_PLAIN = {"string": "String", "integer": "Int", "number": "Double", "boolean": "Bool"}
_NO_FIELDS = "    public init() {}\n"
_SUPPORT = """\
public indirect enum JSONValue: Codable, Sendable, Equatable {
    case null
    case bool(Bool)
    case number(Double)
    case string(String)
    case array([JSONValue])
    case object([String: JSONValue])

    public init(from decoder: Decoder) throws {
        let one = try decoder.singleValueContainer()
        if one.decodeNil() {
            self = .null
        } else if let value = try? one.decode(Bool.self) {
            self = .bool(value)
        } else if let value = try? one.decode(Double.self) {
            self = .number(value)
        } else if let value = try? one.decode(String.self) {
            self = .string(value)
        } else if let value = try? one.decode([JSONValue].self) {
            self = .array(value)
        } else {
            self = .object(try one.decode([String: JSONValue].self))
        }
    }

    public func encode(to encoder: Encoder) throws {
        var one = encoder.singleValueContainer()
        switch self {
        case .null: try one.encodeNil()
        case .bool(let value): try one.encode(value)
        case .number(let value): try one.encode(value)
        case .string(let value): try one.encode(value)
        case .array(let value): try one.encode(value)
        case .object(let value): try one.encode(value)
        }
    }

    /// Reads a frame's payload as one of the models.
    public func decode<T: Decodable>(_ model: T.Type) throws -> T {
        try JSONDecoder().decode(model, from: JSONEncoder().encode(self))
    }
}

public enum GatewayFrame: Decodable, Sendable {
    case request(RequestFrame)
    case response(ResponseFrame)
    case event(EventFrame)
    case unknown(String)

    private struct Tagged: Decodable { let type: String }

    public init(from decoder: Decoder) throws {
        switch try Tagged(from: decoder).type {
        case "req": self = .request(try RequestFrame(from: decoder))
        case "res": self = .response(try ResponseFrame(from: decoder))
        case "event": self = .event(try EventFrame(from: decoder))
        case let other: self = .unknown(other)
        }
    }
}

/// A method's name, with the types of its params and its result.
public struct GatewayMethod<Params: Codable, Result: Codable>: Sendable {
    public let name: String
}
"""


def _type(schema: Schema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "enum" in schema:
        return "String" if all(isinstance(value, str) for value in schema["enum"]) else "JSONValue"
    if "anyOf" in schema:
        choices = {_type(each) for each in schema["anyOf"] if each != {"type": "null"}}
        return (choices.pop() if len(choices) == 1 else "JSONValue") + "?" * ({"type": "null"} in schema["anyOf"])
    if schema.get("type") == "array":
        return f"[{_type(schema.get('items') or {})}]"
    if schema.get("type") == "object":
        return f"[String: {_type(schema.get('additionalProperties', {}))}]"
    if schema.get("contentEncoding") == "base64":
        return "Data"
    return _PLAIN.get(schema.get("type", ""), "JSONValue")


def _comment(schema: Schema, indent: str = "") -> str:
    return f"{indent}/// {schema['description']}\n" if "description" in schema else ""


def _definition(name: str, schema: Schema) -> str:
    if "properties" not in schema:
        return f"public typealias {name} = {_type(schema)}\n"
    fields, arguments, assignments = "", [], ""
    for key, field in schema["properties"].items():
        kind, default = _type(field), ""
        if key not in schema["required"]:
            kind, default = kind.removesuffix("?") + "?", " = nil"
        elif kind == "String" and len(field.get("enum", ())) == 1:
            default = f" = {json.dumps(field['enum'][0])}"
        fields += f"    public var `{key}`: {kind}\n"  # quoted, since some are Swift's own words
        arguments.append(f"\n        {key} new{key[0].upper()}{key[1:]}: {kind}{default}")
        assignments += f"        self.`{key}` = new{key[0].upper()}{key[1:]}\n"
    body = f"{fields}\n    public init({','.join(arguments)}\n    ) {{\n{assignments}    }}\n"
    return f"{_comment(schema)}public struct {name}: Codable, Sendable {{\n{body if fields else _NO_FIELDS}}}\n"


def _method(name: str, schema: Schema) -> str:
    member = re.sub(r"\W+(\w)", lambda match: match[1].upper(), name)
    types = f"{_type(schema['params'])}, {_type(schema['result'])}"
    return f'{_comment(schema, "    ")}    public static let `{member}` = GatewayMethod<{types}>(name: "{name}")\n'


def render(schema: Schema) -> str:
    methods = "".join(_method(name, each) for name, each in schema["methods"].items())
    return "\n".join(
        [
            f"import Foundation\n\npublic let gatewayProtocolVersion = {schema['protocolVersion']}\n",
            _SUPPORT,
            f"public enum GatewayMethods {{\n{methods}}}\n",
            *(_definition(name, each) for name, each in schema["$defs"].items()),
        ]
    )
