"""The settings of a reply, with the cascade resolved."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from laneway.config.agents import AgentEntry, HumanDelay
from laneway.config.channel import BlockChunk, ChannelSettings
from laneway.config.messages import Notices
from laneway.config.settings import Account, Settings
from laneway.formatting import formatter_for
from laneway.markdown import Formatter

_VARIABLE = re.compile(r"\{(model|modelFull|provider|thinkingLevel)\}")
_MARKUP = re.compile(r"[\\`*_~\[<|&$]")  # not `]`, which would close a formula that `\[` opens


@dataclass(frozen=True, slots=True)
class BlockRule:
    chunk: BlockChunk
    least: int
    """Blocks are held until they add up to this."""
    most: int
    """The longest that blocks may become by being joined."""
    idle_s: float
    streamed: bool
    """False holds everything until the reply is complete."""
    formatter: Formatter
    """Divides a stretch that had no safe break in time."""
    delay_ms: tuple[int, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplyStyle:
    silent_token: str
    max_chars: int
    ack_max_chars: int
    notices: Notices
    max_file_mb: float = ChannelSettings().media_max_mb
    formatter: Formatter | None = None
    """`None` where no platform gets the reply."""
    prefix: str = ""
    reply_to_mode: Literal["off", "first", "all", "batched"] = "off"
    blocks: BlockRule | None = None
    preview_mode: Literal["off", "partial", "block", "progress"] = "off"
    preview_gap_s: float = 1
    preview_steps: BlockChunk | None = None

    def fill_prefix(self, values: Callable[[], Mapping[str, str]]) -> str:
        if not _VARIABLE.search(self.prefix):
            return self.prefix
        known = values()
        return _VARIABLE.sub(lambda name: as_text(known.get(name[1], "")), self.prefix)


def as_text(value: str) -> str:
    """Markdown that shows `value` as it is."""
    return _MARKUP.sub(r"\\\g<0>", value)


def reply_style(settings: Settings, agent: AgentEntry, account: Account | None) -> ReplyStyle:
    """Resolve it once for each agent and account. Without an account, a reply is only its filtered text."""
    messages = settings.config.messages
    style = ReplyStyle(
        silent_token=messages.silent_token,
        max_chars=settings.config.limits.reply_chars,
        ack_max_chars=agent.heartbeat.ack_max_chars,
        notices=messages.notices,
    )
    if account is None:
        return style
    own, plugin = account.settings, account.plugin
    formatter = formatter_for(settings.plugins, plugin.id, own)
    blocks = _block_rule(settings, agent, account, formatter.limit)
    preview_mode = "off" if blocks else own.streaming.mode or plugin.preview_mode
    return replace(
        style,
        max_file_mb=own.media_max_mb,
        formatter=formatter,
        prefix=_prefix(messages.response_prefix if own.response_prefix is None else own.response_prefix, agent),
        reply_to_mode=own.reply_to_mode,
        blocks=blocks,
        preview_mode=preview_mode,
        preview_gap_s=plugin.preview_gap_ms / 1000,
        preview_steps=own.streaming.preview.chunk if preview_mode == "block" else None,
    )


def _prefix(template: str, agent: AgentEntry) -> str:
    name = as_text(agent.identity.name)
    if template == "auto":
        return name and f"[{name}]"
    return template.replace("{identity.name}", name)


def _block_rule(settings: Settings, agent: AgentEntry, account: Account, limit: int) -> BlockRule | None:
    own = account.settings
    choices = (own.streaming.block.enabled, own.block_streaming, agent.block_streaming_default == "on")
    if not next(choice for choice in choices if choice is not None):
        return None
    chunk, shared = agent.block_streaming_chunk, agent.block_streaming_coalesce
    max_chars = min(chunk.max_chars, limit)
    # A cap below minChars must leave a range in which to find a break.
    min_chars = chunk.min_chars if chunk.min_chars <= max_chars else max(max_chars * 2 // 3, 1)
    coalesce = own.streaming.block.coalesce or own.block_streaming_coalesce or shared
    most = min(coalesce.max_chars or shared.max_chars or max_chars, limit)
    least = coalesce.min_chars or shared.min_chars or account.plugin.coalesce_min_chars or min_chars
    return BlockRule(
        chunk=BlockChunk(min_chars=min_chars, max_chars=max_chars, break_preference=chunk.break_preference),
        least=min(least, most),
        most=most,
        idle_s=coalesce.idle_ms / 1000,
        streamed=agent.block_streaming_break == "text_end",
        formatter=formatter_for(settings.plugins, account.plugin.id, own, limit=max_chars),
        delay_ms=_delay_ms(agent.human_delay),
    )


def _delay_ms(delay: HumanDelay) -> tuple[int, int]:
    if delay.mode == "off":
        return 0, 0
    if delay.mode == "natural":
        delay = HumanDelay()
    return delay.min_ms, max(delay.min_ms, delay.max_ms)
