"""Lets a client show replies and offer commands without a parser or a list of its own."""

import asyncio

from laneway.commands import MENU, USAGE
from laneway.markdown import parse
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


async def render_markdown(_call: Call, params: RenderMarkdownParams) -> RenderMarkdownResult:
    ir = await asyncio.to_thread(parse, params.markdown)  # webhooks must not wait for a long text
    return RenderMarkdownResult(ir.text, [PreviewSpan(s.start, s.end, s.kind, s.value) for s in ir.utf16_spans()])


async def list_commands(_call: Call, _params: Empty) -> CommandsListResult:
    return CommandsListResult([ChatCommand(name, about, USAGE.get(name, f"/{name}")) for name, about in MENU])


def register(plugins: Plugins) -> None:
    plugins.register_method(RENDER_MARKDOWN, render_markdown)
    plugins.register_method(COMMANDS_LIST, list_commands)
