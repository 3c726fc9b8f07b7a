"""The string under each field of a section, which Python itself does not keep."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


@cache
def field_docs(struct: type) -> dict[str, str]:
    """By attribute name, inherited fields included."""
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
