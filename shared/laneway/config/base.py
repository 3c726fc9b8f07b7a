"""What all sections of the config share."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10**12)]
Positive = Annotated[int, Meta(ge=1, le=10**12)]
Id = str | int
"""People write numeric ids with and without quotes."""

Secret = Annotated[str, Meta(min_length=1, extra={"secret": True})]
"""The loader also takes `{source: "file" | "env", id}` here, and registers the value for redaction."""


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    """A part of the config. The string under each field is its entry in the reference."""
