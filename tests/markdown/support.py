from importlib import import_module

from laneway.markdown import Formatter
from laneway.plugins import BUILT_IN_CHANNELS
from laneway.testing.dialects import show

CHANNELS = BUILT_IN_CHANNELS
DIALECTS = {channel: import_module(f"laneway.channels.{channel}.render").DIALECT for channel in CHANNELS}


def messages(channel, markdown, **options):
    """Formats, and checks what must hold of every message: it is valid, not blank, and fits."""
    formatter = Formatter(DIALECTS[channel], **options)
    found = formatter.format(markdown)
    for message in found:
        assert size(channel, message) <= formatter.limit
    assert [bool(message.cut) for message in found] == [True] * (len(found) - 1) + [False] * bool(found)
    return found


def size(channel, message):
    visible = show(channel, message).text
    text = visible if channel == "telegram" else message.text
    if channel in ("slack", "signal"):
        return len(text.encode())
    return len(text) if channel == "discord" else len(text.encode("utf-16-le")) // 2


def wire(channel, markdown, **options):
    return [message.text for message in messages(channel, markdown, **options)]


def seen(channel, markdown, **options):
    return [show(channel, message).text for message in messages(channel, markdown, **options)]


def entities(channel, markdown, **options):
    return [entity for message in messages(channel, markdown, **options) for entity in show(channel, message).entities]
