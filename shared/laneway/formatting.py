"""Puts an account's `Formatter` together from its channel's dialect, its settings and the plugins."""

from dataclasses import replace
from functools import partial

from laneway.config.channel import ChannelSettings
from laneway.errors import LanewayError
from laneway.markdown import IR, Formatter, Renderer
from laneway.outgoing import Rendered
from laneway.plugins import Plugins


def formatter_for(
    plugins: Plugins, channel: str, settings: ChannelSettings | None = None, *, limit: int | None = None
) -> Formatter:
    """`limit` overrides `textChunkLimit`. A formatter holds no state, so make it once for each account."""
    dialect = plugins.channel(channel).dialect
    if render := plugins.renderers.get(channel):
        # What another renderer adds is not in the IR, so all that it writes is counted.
        dialect = replace(dialect, render=partial(_checked, render), counts_markup=True)
    settings = settings or ChannelSettings()
    return Formatter(
        dialect,
        limit=limit or settings.text_chunk_limit,
        chunk_mode=settings.streaming.chunk_mode or settings.chunk_mode,
        max_lines=settings.max_lines_per_message,
        tables=settings.markdown.tables,
        measure=plugins.measures.get(channel),
        transforms=[transform for only, transform in plugins.ir_transforms if only in (None, channel)],
    )


def _checked(render: Renderer, ir: IR) -> Rendered:
    message = render(ir)
    if not isinstance(message, Rendered | str):
        raise LanewayError(f"A plugin's renderer returned a {type(message).__name__}, not a string or a `Rendered`.")
    return Rendered(message) if isinstance(message, str) else message
