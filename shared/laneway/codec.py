"""JSON in and out for text that people and models wrote, which may hold lone surrogates that msgspec refuses."""

import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

encode = msgspec.json.Encoder().encode


def mend(text: str) -> str:
    """Joins surrogate pairs and turns lone surrogates into U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mend_json(value: Any) -> Any:
    """A copy of a JSON value with each of its strings mended."""
    return json.loads(mend(json.dumps(value, ensure_ascii=False)))


def decode(decoder: msgspec.json.Decoder[T], data: bytes, *, keep_surrogates: bool = False) -> T:
    """Decodes, and tries again leniently where the JSON escapes half of a surrogate pair.

    Pass `keep_surrogates` for a stream's deltas, where the other half comes with the next one.
    Raises `msgspec.DecodeError` for anything else that is wrong.
    """
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        try:
            value: Any = json.loads(data)
            if not keep_surrogates:
                value = mend_json(value)
            converted: T = msgspec.convert(value, decoder.type, strict=decoder.strict)
        except (ValueError, RecursionError):
            raise msgspec.DecodeError(str(error)) from None
        return converted
