"""Checks parsed JSON against the schema's structs, key by key, so that each problem has its exact path.

On the way it fills in `${VARIABLES}`, fetches and registers secrets, and rewrites older spellings.
"""

import math
import os
import re
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs, unquote

import msgspec
from msgspec import inspect as types

from laneway.config import openclaw
from laneway.config.fields import bare, default_of, is_secret, options, type_info
from laneway.config.messages import QUEUE_MODE_ALIASES
from laneway.config.problems import KeyPath, Problem, nearest, refuse, suggest
from laneway.config.syntax import read_text
from laneway.errors import ConfigError
from laneway.log import register_secret

S = TypeVar("S", bound=msgspec.Struct)

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(:?[-?=][^{}]{0,200})?\}")


_JSON_TYPES: dict[type[types.Type], tuple[tuple[type, ...], str]] = {
    types.StructType: ((dict,), "an object"),
    types.DictType: ((dict,), "an object"),
    types.VarTupleType: ((list, tuple), "a list"),
    types.ListType: ((list, tuple), "a list"),
    types.SetType: ((list, tuple), "a list"),
    types.FrozenSetType: ((list, tuple), "a list"),
    types.StrType: ((str,), "text"),
    types.IntType: ((int,), "a whole number"),
    types.FloatType: ((int, float), "a number"),
    types.BoolType: ((bool,), "true or false"),
    types.NoneType: ((type(None),), "null"),
}
_NEVER_TEXT = (types.StructType, types.DictType, types.CollectionType, types.NoneType)


def merge(base: Any, over: Any) -> Any:
    """Objects merge key by key. Anything else, lists too, is replaced."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merge(base.get(key), value) for key, value in over.items()}


def hide(secret: str) -> None:
    """Registers a secret, and the credential inside it if it is a URL or an Authorization header."""
    register_secret(secret)
    register_secret(secret.removeprefix("Bearer "))
    _hide_passwords(secret)


def _hide_passwords(text: str) -> None:
    if url := re.match(r"\w+://(?:[^:@/]*:(.*)@)?[^?]*\??(.*)", text):
        for password in (url[1] or "", unquote(url[1] or ""), *parse_qs(url[2]).get("password", ())):
            register_secret(password)


class _Wrong(Exception):
    """The value at hand cannot be used."""


class Reader:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        """Where secret files are looked for. Without it, variables and secret references are left as they are."""
        self.problems: list[Problem] = []
        self.ignored: list[Problem] = []
        self._complete = False

    def layer(self, data: Any, struct: Any, path: KeyPath = ()) -> dict[str, Any]:
        """One layer of the cascade as plain JSON, less what is wrong in it. Required keys may be missing."""
        layer: dict[str, Any] = next(iter(self._try(data, type_info(struct), path)), {})
        return layer

    @classmethod
    def build(cls, data: dict[str, Any], struct: type[S], path: KeyPath = ()) -> S:
        """Makes the struct from merged layers, or raises `ConfigError`."""
        reader = cls()
        reader._complete = True
        data = reader.layer(data, struct, path)
        refuse(reader.problems)
        try:
            return msgspec.convert(data, struct)
        except msgspec.ValidationError as error:  # a struct's own check
            raise ConfigError(str(Problem(path, str(error)))) from None

    def _try(self, value: Any, info: types.Type, path: KeyPath) -> list[Any]:
        """A list of the one value, or an empty list if it is wrong."""
        try:
            return [self._read(value, info, path)]
        except _Wrong as wrong:
            self.problems.append(Problem(path, str(wrong)))
            return []

    def _read(self, value: Any, info: types.Type, path: KeyPath) -> Any:
        secret = any(map(is_secret, options(info)))
        kinds = [bare(option) for option in options(bare(info))]
        reference = secret and isinstance(value, dict)
        if reference or (isinstance(value, str) and VARIABLE.search(value)):
            if self.folder is not None:
                value = self._fetch(value, self.folder) if reference else _from_text(_substitute(value), kinds)
            elif not self._complete and not all(isinstance(kind, _NEVER_TEXT) for kind in kinds):
                return value
        if isinstance(kinds[0], types.AnyType):
            return self._untyped(value, kinds[0], path)
        value, kind = _choose(value, kinds)
        if isinstance(kind, types.StructType):
            return self._struct(value, kind, path)
        if isinstance(kind, types.DictType):
            return {
                key: item
                for key in value
                if self._try(key, kind.key_type, (*path, key))
                for item in self._try(value[key], kind.value_type, (*path, key))
            }
        if isinstance(kind, types.CollectionType):
            _check_length(value, kind)
            return [item for i, raw in enumerate(value) for item in self._try(raw, kind.item_type, (*path, i))]
        if secret and value is not None:
            value = value.strip()
            hide(value)
        elif isinstance(value, str):
            _hide_passwords(value)  # an address, such as an apiRoot behind a proxy, can hold one
        _check_limits(value, kind)
        return value

    def _untyped(self, value: Any, kind: types.AnyType, path: KeyPath) -> Any:
        if isinstance(value, dict):
            return self._read(value, types.DictType(types.StrType(), kind), path)
        return self._read(value, types.ListType(kind), path) if isinstance(value, list) else value

    def _struct(self, data: dict[str, Any], struct: types.StructType, path: KeyPath) -> dict[str, Any]:
        fields = {field.encode_name: field for field in struct.fields}
        result = {}
        for key, value in data.items():
            if why := openclaw.why_ignored((*path, key), value, is_ours=key in fields):
                self.ignored.append(Problem((*path, key), why))
            elif field := fields.get(key):
                # A default such as Discord's `retry` differs from its struct's own, and a partial value builds on it.
                value = merge(default_of(field), value) if self._complete else value
                for item in self._try(value, field.type, (*path, key)):
                    result[key] = item
            else:
                self.problems.append(Problem((*path, key), _unknown((*path, key), fields)))
        if self._complete:
            missing = (key for key, field in fields.items() if field.required and key not in data)
            self.problems += (Problem((*path, key), "this key is required.") for key in missing)
        return result

    def _fetch(self, reference: dict[str, Any], folder: Path) -> str:
        source, name = reference.get("source"), reference.get("id")
        if source not in ("env", "file") or not isinstance(name, str) or set(reference) - {"source", "id", "provider"}:
            raise _Wrong('a secret is text, {source: "env", id: "NAME"} or {source: "file", id: "path"}.')
        if source == "env":
            return _variable(name)
        try:
            return read_text(folder / os.path.expanduser(_substitute(name)))
        except ConfigError as error:
            raise _Wrong(f"{error} A relative path starts at {folder}.") from None


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise _Wrong("the name of an environment variable has only capital letters, digits and underscores.")
    if not os.environ.get(name):
        raise _Wrong(f"the environment variable {name} is not set, or is empty. Export it, or put it in .env.")
    return os.environ[name]


def _substitute(text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if match[3] or not match[2].isupper():
            raise _Wrong("a variable is written ${NAME}, in capitals and with no default. Write $${ for a literal ${.")
        return _variable(match[2])

    return VARIABLE.sub(value, text)


def _from_text(text: str, kinds: list[types.Type]) -> Any:
    """A variable's text as the number or boolean that its key wants."""
    wanted = {type(kind) for kind in kinds}
    for kind, python_type in ((types.BoolType, bool), (types.IntType, int), (types.FloatType, float)):
        if kind in wanted and types.StrType not in wanted:
            try:
                return msgspec.convert(text.strip(), python_type, strict=False)
            except msgspec.ValidationError:
                continue
    return text


def _choose(value: Any, kinds: list[types.Type]) -> tuple[Any, types.Type]:
    """The member of a union that the value belongs to."""
    if isinstance(value, float) and not math.isfinite(value):
        raise _Wrong("expected a finite number.")
    spellings = [value]
    if type(value) is int:
        spellings.append(str(value))  # an id, or `timeFormat: 24`, without quotes
    elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        spellings.append(int(value))
    elif isinstance(value, str) and value in QUEUE_MODE_ALIASES:
        spellings.append(QUEUE_MODE_ALIASES[value])
    for spelling in spellings:
        for kind in kinds:
            if isinstance(kind, types.LiteralType):
                if any(type(spelling) is type(choice) and spelling == choice for choice in kind.values):
                    return spelling, kind
            elif type(kind) not in _JSON_TYPES or type(spelling) in _JSON_TYPES[type(kind)][0]:
                return spelling, kind
    if choices := [str(choice) for kind in kinds if isinstance(kind, types.LiteralType) for choice in kind.values]:
        raise _Wrong(f"this is not one of the allowed values. {suggest(str(value), choices)}")
    expected = " or ".join(_JSON_TYPES[type(kind)][1] for kind in kinds if not isinstance(kind, types.NoneType))
    found = next((name for accepted, name in _JSON_TYPES.values() if type(value) in accepted), "something else")
    quoted = isinstance(value, str) and _from_text(value, kinds) != value
    raise _Wrong(f"expected {expected}, not {found}.{' Write it without quotes.' * quoted}")


def _check_length(value: Any, kind: types.StrType | types.CollectionType) -> None:
    if kind.min_length and len(value) < kind.min_length:
        raise _Wrong(f"this needs a length of at least {kind.min_length}." if value else "this must not be empty.")
    if kind.max_length is not None and len(value) > kind.max_length:
        raise _Wrong(f"this may have a length of at most {kind.max_length}.")


def _check_limits(value: Any, kind: types.Type) -> None:
    if isinstance(kind, types.StrType):
        _check_length(value, kind)
        if re.search("[\ud800-\udfff]", value):
            raise _Wrong("this is not valid Unicode text.")
        if kind.pattern and not re.search(kind.pattern.removesuffix("$") + r"\Z" * kind.pattern.endswith("$"), value):
            raise _Wrong(f"this must match {kind.pattern}.")
    elif isinstance(kind, types.IntType | types.FloatType):
        if kind.ge is not None and value < kind.ge:
            raise _Wrong(f"this must be at least {kind.ge}.")
        if kind.gt is not None and value <= kind.gt:
            raise _Wrong(f"this must be more than {kind.gt}.")
        if kind.le is not None and value > kind.le:
            raise _Wrong(f"this must be at most {kind.le}.")


def _unknown(path: KeyPath, fields: dict[str, types.Field]) -> str:
    if openclaw.is_refused(path):
        return openclaw.LACKING
    key = str(path[-1])
    if match := nearest(key, fields):
        return f'unknown key. Did you mean "{match}"?'
    for name, field in fields.items():
        if isinstance(field.type, types.StructType) and any(key == inner.encode_name for inner in field.type.fields):
            return f'unknown key. Did you mean "{name}.{key}"?'
    return f"unknown key. Choose from: {', '.join(fields)}."
