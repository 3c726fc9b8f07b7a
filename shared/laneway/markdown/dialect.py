"""A platform's way of writing formatted text, and its limits, as data."""

from collections.abc import Callable
from dataclasses import dataclass

from laneway.markdown.ir import IR
from laneway.markdown.measures import Measure, characters
from laneway.markdown.plain import render_plain
from laneway.markdown.tables import Tables
from laneway.outgoing import Rendered

Renderer = Callable[[IR], Rendered | str]
"""What a plugin may put in the place of `Dialect.render`."""
Transform = Callable[[IR], IR]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    render: Callable[[IR], Rendered] = render_plain
    """Writes one chunk. It is also called for chunks that turn out too long, so it must have no side effects."""
    limit: int
    """The default of `textChunkLimit`."""
    hard_limit: int
    """The most that the platform takes."""
    measure: Measure = characters
    """The platform's unit, in which every character counts at least 1."""
    counts_markup: bool = True
    """False where the limit applies to the text that is left after the platform has read the markup."""
    strain: Callable[[IR, Rendered], float] | None = None
    """For further limits: the share of the tightest one that a chunk uses up. Above 1 it does not fit."""
    prepare: Transform | None = None
    """Adapts the whole IR to the platform before it is chunked."""
    max_spans: int | None = None
    max_lines: int | None = None
    """The default of `maxLinesPerMessage`."""
    tables: Tables = "code"
    """The default of `markdown.tables`."""
    spoilers: bool = False
    """Whether `||text||` is read as a spoiler."""
