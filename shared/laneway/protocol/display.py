"""What a chat client needs besides the messages: Markdown as text with spans, and the menu of commands."""

from typing import Annotated

from msgspec import Meta

from laneway.protocol.base import Empty, Method, Shape
from laneway.protocol.operations_fleet import PreviewSpan


class RenderMarkdownParams(Shape):
    markdown: Annotated[str, Meta(max_length=100_000)]


class RenderMarkdownResult(Shape):
    """Tables are code blocks, headings are bold, and lists are lines that begin with a bullet or a number."""

    text: str
    spans: list[PreviewSpan]


class ChatCommand(Shape):
    """`usage` is the command with the words that may follow it."""

    name: str
    description: str
    usage: str


class CommandsListResult(Shape):
    commands: list[ChatCommand]


RENDER_MARKDOWN = Method(
    "render.markdown", RenderMarkdownParams, RenderMarkdownResult, "read", "Markdown as text with spans, in one piece."
)
COMMANDS_LIST = Method("commands.list", Empty, CommandsListResult, "read", "The commands that a chat understands.")
