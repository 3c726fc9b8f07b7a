"""Tools for the built-in agent. A typed function is enough: `plugins.register_tool(function)`."""

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, get_type_hints

import msgspec

from laneway.agent import File, Turn
from laneway.errors import ConfigError, LanewayError
from laneway.threads import call_any

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what both model APIs accept


class ToolError(LanewayError):
    """A failure whose text the model may read. Of any other exception it learns only the type."""


@dataclass(frozen=True, slots=True)
class ToolContext:
    """One call of a tool. A function gets it through a parameter of this type, which the model does not see."""

    turn: Turn
    idempotency_key: str
    """The same when a crash makes this call run again, and different for every other call."""
    files: list[File] = field(default_factory=list)

    def send(self, file: File) -> None:
        """Sends a file to this turn's chat, once the call has succeeded."""
        self.files.append(file)


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    """The JSON Schema of the arguments, an object."""
    call: Callable[[dict[str, Any], ToolContext], Awaitable[object]]
    """Its result is given to the model: text as it is, anything else as JSON."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ConfigError(f"The tool name {self.name!r} must be 1 to 64 letters, digits, _ or -.")


def function_tool(function: Callable[..., Any], name: str) -> Tool:
    """The docstring describes the tool, and the annotations give the schema and check the arguments."""
    fields: list[tuple[str, Any] | tuple[str, Any, Any]] = []
    context_names = []
    try:
        hints = get_type_hints(function, include_extras=True)
        for key, parameter in inspect.signature(function).parameters.items():
            if key not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"the parameter {key!r} must have a type and be one that can be passed by name")
            if hints[key] is ToolContext:
                context_names.append(key)
            elif parameter.default is parameter.empty:
                fields.append((key, hints[key]))
            else:
                fields.append((key, hints[key], parameter.default))
        arguments_type = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        (reference,), definitions = msgspec.json.schema_components([arguments_type])
    except (TypeError, NameError) as error:
        raise ConfigError(f"The tool {name}: {error}") from error
    schema = definitions.pop(reference["$ref"].rpartition("/")[2])  # the APIs want an object at the top, not a $ref
    del schema["title"]
    if definitions:
        schema["$defs"] = definitions

    async def call(arguments: dict[str, Any], context: ToolContext) -> object:
        try:
            checked = msgspec.convert(arguments, arguments_type, strict=False)  # models do write "3" for 3
        except msgspec.ValidationError as error:
            raise ToolError(f"The arguments are wrong: {error}") from None
        return await call_any(function, **msgspec.structs.asdict(checked), **dict.fromkeys(context_names, context))

    return Tool(name, inspect.getdoc(function) or "", schema, call)
