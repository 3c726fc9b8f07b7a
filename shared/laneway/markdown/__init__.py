"""Markdown to messages: parse once into an IR, cut the IR into chunks, render each in a channel's dialect. No I/O."""

from laneway.markdown.dialect import Dialect, Renderer, Transform
from laneway.markdown.formatter import Formatter
from laneway.markdown.ir import IR, Edit, Kind, Span
from laneway.markdown.measures import Measure, characters, utf8_bytes, utf16_units
from laneway.markdown.parser import parse
from laneway.markdown.plain import plain_text, render_plain, spell_out_links
from laneway.markdown.tables import Tables

__all__ = [
    "IR",
    "Dialect",
    "Edit",
    "Formatter",
    "Kind",
    "Measure",
    "Renderer",
    "Span",
    "Tables",
    "Transform",
    "characters",
    "parse",
    "plain_text",
    "render_plain",
    "spell_out_links",
    "utf8_bytes",
    "utf16_units",
]
