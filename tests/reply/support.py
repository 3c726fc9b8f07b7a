"""A chat in memory behind a real `Reply`, on a platform whose messages show their styles as ranges."""

import asyncio
from pathlib import Path

import msgspec

from laneway.channels.base import ChannelPlugin
from laneway.channels.outcomes import MessageGone
from laneway.channels.signal.render import render
from laneway.config.agents import AgentEntry
from laneway.config.channel import ChannelSettings
from laneway.config.schema import Config
from laneway.config.settings import Account, Settings
from laneway.markdown import Dialect, spell_out_links
from laneway.outgoing import Delete, Rendered, Text
from laneway.plugins import Plugins
from laneway.reply import Reply, reply_style

DIALECT = Dialect(render=render, limit=4000, hard_limit=4000, prepare=spell_out_links, spoilers=True)


def make_settings(**config):
    return Settings(msgspec.convert(config, Config), Plugins(), {}, Path())


def make_agent(**keys):
    return msgspec.convert({"id": "main", **keys}, AgentEntry)


def make_style(*, agent=None, config=None, platform=None, **channel):
    settings = make_settings(**config or {})
    platform = {"dialect": DIALECT, "preview_gap_ms": 1} | (platform or {})
    plugin = ChannelPlugin(id="chat", label="Chat", settings=ChannelSettings, create=None, **platform)
    settings.plugins.register_channel("chat", plugin)
    account = Account(plugin, "default", msgspec.convert(channel, ChannelSettings))
    return reply_style(settings, make_agent(**agent or {}), account)


def block_style(least, most, preference="paragraph", *, coalesce=None, agent=None, **channel):
    chunk = {"minChars": least, "maxChars": most, "breakPreference": preference}
    keys = {"blockStreamingDefault": "on", "blockStreamingChunk": chunk, "blockStreamingCoalesce": coalesce or {}}
    return make_style(agent=keys | (agent or {}), **channel)


def preview_style(mode="partial", **channel):
    return make_style(streaming={"mode": mode, **channel.pop("streaming", {})}, **channel)


class Chat:
    can_edit = True

    def __init__(self):
        self.messages: dict[str, Rendered] = {}
        self.parts = []
        self.covered = ""
        self.updates: list[Rendered] = []
        self.preview_quotes = []
        self.calls = 0
        self.gate = asyncio.Event()
        self.gate.set()
        self.skip = 0
        self._ids = iter(range(1, 10**9))

    def reply(self, style, **options):
        defaults = {"reply_to": "in", "batched": False, "heartbeat": False, "reasoning": "off", "prefix_values": None}
        return Reply(style, self, **defaults | options)

    async def run(self, style, *events, footer="", **options):
        reply = self.reply(style, **options)
        for event in events:
            reply.feed(event)
        self.apply(await reply.finish(footer))
        return reply

    @property
    def texts(self):
        return [message.text for message in self.messages.values()]

    def apply(self, parts):
        self.parts += parts
        for part in parts:
            if isinstance(part, Delete):
                self.messages.pop(part.message_id, None)
            elif isinstance(part, Text):
                self.messages[part.replaces if part.replaces in self.messages else str(next(self._ids))] = part.message
            else:
                self.messages[str(next(self._ids))] = Rendered(f"file:{part.name}")

    async def post(self, parts, text):
        self.apply(parts)
        self.covered += text

    async def preview(self, message_id, message, reply_to):
        self.calls += 1
        await self.gate.wait()
        if self.skip:
            self.skip -= 1
            return None
        if message_id and message_id not in self.messages:
            raise MessageGone("deleted")
        if not message_id:
            message_id = str(next(self._ids))
            self.preview_quotes.append(reply_to)
        self.messages[message_id] = message
        self.updates.append(message)
        return message_id


async def until(condition):
    async with asyncio.timeout(15):
        while not condition():
            await asyncio.sleep(0.001)


async def settle():
    """Lets every timer of these tests' styles run out. Timers fire in order, so a busy machine changes nothing."""
    for _ in range(5):
        await asyncio.sleep(0.003)


def split(text, sizes):
    deltas, at = [], 0
    while at < len(text):
        size = sizes[len(deltas) % len(sizes)]
        deltas.append(text[at : at + size])
        at += size
    return deltas


def styled_characters(messages):
    """Each visible character with its styles. Quote marks are left out, as they repeat on each line."""
    found = []
    for message in messages:
        unit = 0
        for char in message.text:
            if not char.isspace() and char != ">":
                found.append((char, {s.style for s in message.styles if s.start <= unit < s.start + s.length}))
            unit += 1 + (char > "\uffff")
    return found
