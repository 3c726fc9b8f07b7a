"""Markdown speed: beside telegramify-markdown, and how the time grows up to 1 MB.

    uv pip install --group bench && python benchmarks/markdown.py

Times are the least process CPU time of several alternating rounds. It exits with 1 if a target is missed.
"""

import argparse
import platform
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import product

import telegramify_markdown as peer

from laneway.markdown import Formatter
from laneway.plugins import BUILT_IN_CHANNELS

MIN_SPEEDUP = 3
MAX_GROWTH = 2
"""How much more a character may cost at 1 MB than at 100 KB. Quadratic time would give 10."""

REPLY = """## Why the import is slow

The job spends **most of its time** waiting for the database, not parsing. Each row is written in a transaction of
its own, so 40,000 rows cost 40,000 flushes. The [tuning guide](https://example.com/docs/tuning?v=2&lang=en) calls
this the _most common_ mistake.

1. Wrap each batch in one transaction, with `BEGIN` & `COMMIT` around it.
2. Keep batches small enough to retry: 500 < n < 5,000 works well.
3. Build the indexes **after** the load, not before 🚀.

```python
def load(rows, size=1000):
    for batch in batched(rows, size):
        with db.transaction():
            db.insert_many(batch)
```

> A batch that fails is rolled back whole, so log its first and last id.

If it is still slow after that, send me the output of `EXPLAIN ANALYZE` and I will go through it with you. On a laptop
the whole file should take well under a minute, and most of that is the time that it takes to read it from the disk.
Nothing else in the job needs to change for now.

"""

TABLE = (
    "## The plans compared\n\n| Plan | Price | Notes |\n|---|--:|---|\n"
    + "| Starter | 17.00 | one seat, mail support |\n| Team | 49.00 | ten seats, **most chosen** |\n"
    "| Business | 199.00 | any number of seats |\n" * 7 + "\nPrices are for one month.\n\n"
)
CJK = "这是一个**重要的「提示」**，请注意。**天气：**晴，これは**「赤」**です。普通的句子在这里，没有任何标记。\n\n" * 7
SAMPLES = {"mixed": REPLY, "table": TABLE, "CJK": CJK}
"""About 1 KB each."""

SHAPES: dict[str, Callable[[int], str]] = {
    "reply": lambda size: REPLY * (size // len(REPLY)),
    "one line of words": lambda size: "word " * (size // 5),
    "one endless word": lambda size: "x" * size,
    "emoji and flags": lambda size: "🍋🇩🇪" * (size // 12),
    "CJK emphasis": lambda size: "これは**「赤」**です。" * (size // 31),
    "one code line": lambda size: "```\n" + "x<" * (size // 2),
    "nested quotes": lambda size: ">" * size + "a",
    "nested lists": lambda size: "- " * (size // 2) + "a",
    "nested emphasis": lambda size: "*a " * (size // 6) + "a* " * (size // 6),
    "open brackets": lambda size: "[" * size,
    "formulas": lambda size: "\\(a_1 * b\\) 2*3 $x " * (size // 20),
    "definitions": lambda size: "[a]: https://example.com\n" * (size // 25),
    "links": lambda size: "[a](https://example.com/b) " * (size // 27),
    "table": lambda size: "| a | b |\n|---|---|\n" + "| 大阪 | **1** |\n" * (size // 19),
}


def cpu_seconds(*jobs: Callable[[], object], rounds: int, calls: int = 1) -> list[float]:
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            started = time.process_time()
            for _ in range(calls):
                job()
            best[index] = min(best[index], (time.process_time() - started) / calls)
    return best


def formatter(channel: str) -> Formatter:
    return Formatter(import_module(f"laneway.channels.{channel}.render").DIALECT)


def peer_markup(text: str) -> object:
    """The same job as ours: messages of at most 4,096 units, as markup."""
    return peer.split_markdownv2(*peer.convert(text, latex_escape=False), 4096)


def peer_entities(text: str) -> object:
    """Its fastest path, which writes no markup: text with a list of entities."""
    return peer.split_entities(*peer.convert(text, latex_escape=False), 4096)


def compare() -> bool:
    print(f"Beside telegramify-markdown {version('telegramify-markdown')}: parse, chunk and render for Telegram")
    ours, met = formatter("telegram").format, True
    for (name, sample), copies in product(SAMPLES.items(), (1, 100)):
        text = sample * copies
        jobs = [partial(job, text) for job in (ours, peer_markup, peer_entities)]
        mine, markup, entities = cpu_seconds(*jobs, rounds=15, calls=100 // copies)
        print(
            f"{name:6}{len(text.encode()) / 1000:4.0f} KB  Laneway {mine * 1e6:7.0f} µs"
            f"  its markup {markup * 1e6:7.0f} µs ({markup / mine:.1f}x)"
            f"  its entities {entities * 1e6:7.0f} µs ({entities / mine:.1f}x)"
        )
        met &= markup / mine >= MIN_SPEEDUP
    return met


def growth() -> bool:
    print("Milliseconds at 1 MB, and the cost of a character there over its cost at 100 KB")
    print(" " * 18 + "".join(f"{channel:>14}" for channel in BUILT_IN_CHANNELS))
    met = True
    for name, make in SHAPES.items():
        cells = []
        for channel in BUILT_IN_CHANNELS:
            jobs = [partial(formatter(channel).format, make(size)) for size in (100_000, 1_000_000)]
            small, large = cpu_seconds(*jobs, rounds=2)
            cells.append(f"{large * 1e3:8.0f} {large / small / 10:4.1f}x")
            met &= large / small / 10 <= MAX_GROWTH
        print(f"{name:18}{''.join(cells)}", flush=True)
    return met


def main() -> int:
    parts = {"compare": compare, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(f"Python {platform.python_version()} on {platform.machine()}")
    results = [run() for name, run in parts.items() if only in (None, name)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
