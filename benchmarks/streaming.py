"""Streaming speed: the cost of a delta and of a short reply, and how the time grows up to 1 MB in every mode.

    python benchmarks/streaming.py

Times are the least process CPU time of several rounds. It exits with 1 if the time is not linear.
"""

import argparse
import asyncio
import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import msgspec

from laneway.channels.base import ChannelPlugin
from laneway.channels.telegram.render import DIALECT
from laneway.config.channel import ChannelSettings
from laneway.config.load import settings_from
from laneway.config.settings import Account
from laneway.outgoing import Part, Rendered
from laneway.reply import Reply, reply_style

MAX_GROWTH = 2
"""How much more a character may cost at 1 MB than at 100 KB. Quadratic time would give 10."""
DELTA_CHARS = 8
DELTAS_PER_PAUSE = 64
"""At each pause a preview is updated and blocks are sent: far more often than a platform would allow."""

PARAGRAPH = """The job spends **most of its time** waiting for the database. See the [guide](https://example.com/a).

1. Wrap each batch in `BEGIN` and `COMMIT`.
2. Build the indexes _after_ the load 🚀.

```python
for batch in batched(rows, size):
    db.insert_many(batch)
```

"""

SHAPES: dict[str, tuple[str, str]] = {  # a start, and what repeats after it
    "reply": ("", PARAGRAPH),
    "one line of words": ("", "word "),
    "one endless word": ("", "x"),
    "endless fence": ("```py\n", "    value = compute(1)\n"),
    "one code line": ("```\n", "x<"),
    "endless bold": ("**", "word "),
    "endless reasoning": ("<think>", "word "),
    "white space": ("a", " \n"),
    "near misses": ("", "<thi NO_ [[re ` "),
}

MODES: dict[str, dict[str, Any]] = {
    "whole": {"streaming": {"mode": "off"}},
    "listener": {"streaming": {"mode": "off"}},
    "blocks": {"blockStreaming": True, "blockStreamingCoalesce": {"idleMs": 0}},
    "partial": {"streaming": {"mode": "partial"}},
    "block": {"streaming": {"mode": "block"}},
    "progress": {"streaming": {"mode": "progress"}},
}


class Sink:
    can_edit = True

    async def post(self, parts: list[Part], text: str) -> None:
        pass

    async def preview(self, message_id: str, message: Rendered, reply_to: str) -> str:
        return "1"


def starter(mode: str) -> Callable[[], Reply]:
    """Makes replies in Telegram's dialect, for a platform that takes every update at once."""
    settings = settings_from({})
    plugin = ChannelPlugin(
        id="sink", label="Sink", settings=ChannelSettings, create=NotImplemented, dialect=DIALECT, preview_gap_ms=0
    )
    settings.plugins.register_channel(plugin.id, plugin)
    account = Account(plugin, "default", msgspec.convert(MODES[mode], ChannelSettings))
    style = reply_style(settings, settings.default_agent, account)

    def start() -> Reply:
        reply = Reply(style, Sink(), reply_to="", batched=False, heartbeat=False, reasoning="off", prefix_values=dict)
        if mode == "listener":
            reply.on_text = lambda delta: None
        return reply

    return start


async def stream(start: Callable[[], Reply], text: str, replies: int = 1) -> tuple[float, float]:
    """The CPU seconds of one reply: for its deltas, and in all."""
    deltas = [text[at : at + DELTA_CHARS] for at in range(0, len(text), DELTA_CHARS)]
    first, *later = [deltas[at : at + DELTAS_PER_PAUSE] for at in range(0, len(deltas), DELTAS_PER_PAUSE)]
    began = time.process_time()
    running = [start() for _ in range(replies)]
    ready = time.process_time()
    for reply in running:
        for delta in first:
            reply.feed(delta)
        for burst in later:
            for _ in range(3):  # a timer fires, and then its task runs
                await asyncio.sleep(0)
            for delta in burst:
                reply.feed(delta)
    fed = time.process_time()
    for reply in running:
        await reply.finish()
    return (fed - ready) / replies, (time.process_time() - began) / replies


async def short() -> bool:
    deltas = 45
    print(f"A reply of {deltas} deltas, formatting included")
    text = ("Some **plain** words, as in most answers. " * deltas)[: deltas * DELTA_CHARS]
    for mode in MODES:
        start = starter(mode)
        feeding, total = min([await stream(start, text, 200) for _ in range(20)], key=sum)
        print(f"{mode:10}{feeding / deltas * 1e6:6.2f} µs a delta {total * 1e6:6.0f} µs in all")
    return True


async def growth() -> bool:
    print("Milliseconds at 1 MB, and the cost of a character there over its cost at 100 KB")
    print(" " * 18 + "".join(f"{mode:>14}" for mode in MODES))
    met = True
    for name, (head, unit) in SHAPES.items():
        cells = []
        for mode in MODES:
            start = starter(mode)
            texts = [head + unit * (size // len(unit)) for size in (100_000, 1_000_000)]
            small, large = [min([(await stream(start, text))[1] for _ in range(2)]) for text in texts]
            cells.append(f"{large * 1e3:8.0f} {large / small / 10:4.1f}x")
            met &= large / small / 10 <= MAX_GROWTH
        print(f"{name:18}{''.join(cells)}", flush=True)
    return met


def main() -> int:
    parts = {"short": short, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(f"Python {platform.python_version()} on {platform.machine()}")
    results = [asyncio.run(run()) for name, run in parts.items() if only in (None, name)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
