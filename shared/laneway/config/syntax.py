"""From a JSON5 file to data. What JSON5 allows but would silently misread is refused."""

import re
from pathlib import Path
from typing import Any

import pyjson5

from laneway.config.problems import dotted
from laneway.errors import ConfigError

MAX_FILE_BYTES = 4 << 20

_TOKEN = re.compile(
    r"""//[^\n\u2028\u2029]*|/\*.*?\*/|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}\[\]:,]|[^\s\ufeff{}\[\]:,/]+""", re.S
)
_MEANT_ESCAPES = frozenset("\\\"'/nrtux\n")


def read_text(path: Path) -> str:
    """A small UTF-8 file, without its byte-order mark and with plain line ends. The error does not name the file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read the file: {error.strerror}.") from None
    except ValueError:
        raise ConfigError("the file is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_FILE_BYTES:
        raise ConfigError(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB.")
    return text


def parse(text: str) -> dict[str, Any]:
    try:
        data = pyjson5.decode(text)
    except pyjson5.Json5DecoderException as error:
        raise ConfigError(_explain(text, error)) from None
    if not isinstance(data, dict):
        raise ConfigError("a config is one object: it starts with { and ends with }.")
    _refuse_misreadings(text)
    return data


def _place(text: str, offset: int) -> str:
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return f"line {line}, column {column}"


def _explain(text: str, error: pyjson5.Json5DecoderException) -> str:
    """The parser's message without the characters that it quotes, which may be part of a secret."""
    if isinstance(error, pyjson5.Json5NestingTooDeep):
        return "it is nested too deeply."
    found = re.match(r"(.*?)(?: starting)? near (\d+)", error.message or "")
    if not found or found[1].startswith("No JSON"):
        return "it holds no JSON5. The smallest config is {}."
    offset = max(int(found[2]) - 1, 0)
    cause = re.sub(r"b'(.*?)'", r"\1", found[1]).replace("JSON5Value", "a value")
    cause = re.sub(r"U\+(\w{4})", lambda code: chr(int(code[1], 16)), cause).lower()
    if isinstance(error, pyjson5.Json5ExtraData):
        cause = "text follows the closing brace"
    elif text[offset : offset + 1] in tuple("“”‘’„"):
        cause = "a curly quote. Use straight quotes"
    elif cause.startswith(("expected a value", "expected identifier")):
        cause += ". Text, ${VARIABLES} and keys that are not plain words need quotes"
    return f"{_place(text, offset)}: not valid JSON5: {cause}."


def _refuse_misreadings(text: str) -> None:
    """Looks through valid JSON5 for repeated keys, backslashes that would vanish, and phone numbers without quotes."""
    path: list[str | int] = []
    keys: list[set[str]] = []
    previous = ""
    for match in _TOKEN.finditer(text):
        token, cause = match[0], ""
        if token[0] == "/":
            continue
        if token in "{[":
            path.append("" if token == "{" else 0)
            keys.append(set())
        elif token in "}]":
            del path[-1], keys[-1]
        elif token == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else ""
        elif token == ":":
            path[-1] = key = next(iter(pyjson5.decode(f"{{{previous}:0}}")))
            if key in keys[-1]:
                cause = "this key is given twice. Keep one, or merge the two."
            keys[-1].add(key)
        elif token[0] == "+":
            cause = "a number loses its plus sign. Put it in quotes."
        elif not _MEANT_ESCAPES.issuperset(re.findall(r"\\(.)", token, re.S)):
            cause = 'a backslash would be lost. Write it twice, as in "\\\\bword\\\\b".'
        if cause:
            raise ConfigError(f"{_place(text, match.start())}: {dotted(tuple(path))}: {cause}")
        previous = token
