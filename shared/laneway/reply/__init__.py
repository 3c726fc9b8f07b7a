"""An agent's events become the parts of a reply: filter, blocks, previews and typing. No Redis and no HTTP."""

from laneway.reply.outlet import Outlet
from laneway.reply.reply import Reply, ReplyTooLong, file_key, notice_parts
from laneway.reply.style import ReplyStyle, reply_style
from laneway.reply.typing import Typist, typing_rule

__all__ = [
    "Outlet",
    "Reply",
    "ReplyStyle",
    "ReplyTooLong",
    "Typist",
    "file_key",
    "notice_parts",
    "reply_style",
    "typing_rule",
]
