"""Turns the files in `lua/` into scripts for one fleet.

A line `-- include a b` pulls in `lua/lib/a.lua` and `b.lua`. `K.name` stands for a key and `C.name` for a setting;
both are replaced with literals, so a call carries only what differs between calls: the JSON object `a`, and from
`ARGV[2]` on, records that the script stores without reading them.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).with_name("lua")
_INCLUDE = re.compile(r"^-- include (.+)$", re.MULTILINE)
_NAME = re.compile(r"\b([KC])\.([a-z_]+)\b")
_FUNCTION = re.compile(r"^local function (\w+)\(.*\n(?:(?: .*)?\n)+end$", re.MULTILINE)

Constant = int | str | Mapping[str, int]


class Script(NamedTuple):
    source: bytes
    sha: bytes


def _literal(value: Constant) -> str:
    if isinstance(value, Mapping):
        return "({" + ", ".join(f"[{json.dumps(name)}] = {size}" for name, size in sorted(value.items())) + "})"
    return json.dumps(value)


def _gather(source: str, libraries: dict[str, str]) -> None:
    for name in " ".join(_INCLUDE.findall(source)).split():
        if name not in libraries:
            text = (_FOLDER / "lib" / f"{name}.lua").read_text(encoding="utf-8")
            _gather(text, libraries)
            libraries[name] = text


def _without_unused(text: str) -> str:
    """Redis makes each function anew at every call, so those that a script includes and never calls are left out."""
    for found in reversed(list(_FUNCTION.finditer(text))):  # only later code can call a local function
        if not re.search(rf"\b{found[1]}\b", text[found.end() :]):
            text = text[: found.start()] + text[found.end() :]
    return text


def build(name: str, keys: Mapping[str, str], constants: Mapping[str, Constant]) -> Script:
    body = (_FOLDER / f"{name}.lua").read_text(encoding="utf-8")
    libraries: dict[str, str] = {}
    _gather(f"-- include base\n{body}", libraries)
    # The body is a function, so that the sessions which it changed are saved however it returns.
    text = "\n".join([*libraries.values(), f"local result = (function()\n{body}\nend)()"])
    text += "\nsave_sessions()\nreturn result" if "sessions" in libraries else "\nreturn result"
    text = _without_unused(text)
    source = _NAME.sub(lambda m: _literal(keys[m[2]] if m[1] == "K" else constants[m[2]]), text).encode()
    return Script(source, hashlib.sha1(source, usedforsecurity=False).hexdigest().encode())
