"""The units in which platforms count a message's length."""

from collections.abc import Callable

Measure = Callable[[str], int]

characters: Measure = len
"""Code points."""


def utf16_units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16")) // 2 - 1  # less the byte order mark


def utf8_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


MEASURES: dict[str, Measure] = {"characters": characters, "utf16": utf16_units, "bytes": utf8_bytes}
