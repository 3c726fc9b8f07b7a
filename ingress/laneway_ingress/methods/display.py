"""Lets a client show replies and offer commands without a parser or a list of its own."""

import asyncio

from laneway.commands import MENU, USAGE
from laneway.markdown import IR, parse
from laneway.plugins import Plugins
from laneway.protocol import Empty
from laneway.protocol.display import (
    COMMANDS_LIST,
    RENDER_MARKDOWN,
    ChatCommand,
    CommandsListResult,
    RenderMarkdownParams,
    RenderMarkdownResult,
)
from laneway.protocol.operations_fleet import PreviewSpan
from laneway_ingress.gateway.call import Call


def spans_of(ir: IR) -> list[PreviewSpan]:
    return [PreviewSpan(span.start, span.end, span.kind, span.value) for span in ir.utf16_spans()]


async def render_markdown(_call: Call, params: RenderMarkdownParams) -> RenderMarkdownResult:
    ir = await asyncio.to_thread(parse, params.markdown)  # webhooks must not wait for a long text
    return RenderMarkdownResult(ir.text, spans_of(ir))


async def list_commands(_call: Call, _params: Empty) -> CommandsListResult:
    return CommandsListResult([ChatCommand(name, about, USAGE[name]) for name, about in MENU])


def register(plugins: Plugins) -> None:
    plugins.register_method(RENDER_MARKDOWN, render_markdown)
    plugins.register_method(COMMANDS_LIST, list_commands)
