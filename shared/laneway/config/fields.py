"""What the schema's structs say of their fields. The reader, the reference and the JSON Schema all go by it."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import inspect as types

type_info = cache(types.type_info)


def is_secret(info: types.Type) -> bool:
    return isinstance(info, types.Metadata) and "secret" in (info.extra or {})


def bare(info: types.Type) -> types.Type:
    return info.type if isinstance(info, types.Metadata) else info


def options(info: types.Type) -> tuple[types.Type, ...]:
    return info.types if isinstance(info, types.UnionType) else (info,)


def default_of(field: types.Field) -> Any:
    """As plain JSON. `None` for a required field."""
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return None if default is msgspec.NODEFAULT else msgspec.to_builtins(default)


@cache
def field_docs(struct: type) -> dict[str, str]:
    """The string under each field, which Python itself does not keep. By attribute name, inherited fields included."""
    docs = {}
    for cls in reversed(struct.__mro__):
        try:
            definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
        except (OSError, TypeError):  # msgspec's own bases have no source
            continue
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    docs[name] = " ".join(text.split())
    return docs
