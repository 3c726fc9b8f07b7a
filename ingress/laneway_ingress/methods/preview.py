"""How each channel would chunk and show a reply."""

import asyncio
from dataclasses import replace

from laneway.config.settings import Settings
from laneway.errors import no_such
from laneway.formatting import formatter_for
from laneway.markdown import IR
from laneway.outgoing import Rendered, StyleRange
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.operations_fleet import (
    RENDER_PREVIEW,
    ChannelPreview,
    PreviewChunk,
    RenderPreviewParams,
    RenderPreviewResult,
)
from laneway_ingress.gateway.call import Call
from laneway_ingress.methods.display import spans_of


async def preview(call: Call, params: RenderPreviewParams) -> RenderPreviewResult:
    known = call.settings.plugins.channel_ids
    channels = known if params.channels is None else list(dict.fromkeys(params.channels))
    if unknown := set(channels) - set(known):
        raise ProtocolError(no_such("channel", min(unknown), known))
    # In a thread, since webhooks must not wait for a long text or for the import of a channel.
    return RenderPreviewResult([await asyncio.to_thread(_preview, call.settings, each, params) for each in channels])


def _preview(settings: Settings, channel: str, params: RenderPreviewParams) -> ChannelPreview:
    accounts = {name: account.settings for (owner, name), account in settings.accounts.items() if owner == channel}
    own = accounts.get("default") or next(iter(accounts.values()), None)
    formatter = formatter_for(settings.plugins, channel, own, limit=params.limit)
    render = formatter.dialect.render
    sources: dict[tuple[str, tuple[StyleRange, ...]], IR] = {}

    def remembering(ir: IR) -> Rendered:
        message = render(ir)
        sources[message.text, message.styles] = ir
        return message

    formatter.dialect = replace(formatter.dialect, render=remembering)
    chunks = []
    for message in formatter.format(params.markdown):
        ir = sources[message.text, message.styles]
        chunks.append(PreviewChunk(message.text, ir.text, spans_of(ir), message.cut))
    return ChannelPreview(channel, settings.plugins.channel(channel).label, formatter.limit, chunks)


def register(plugins: Plugins) -> None:
    plugins.register_method(RENDER_PREVIEW, preview)
