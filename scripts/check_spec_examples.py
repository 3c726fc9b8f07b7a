"""Renders every example of the CommonMark and GFM specs for all five channels.

    python scripts/check_spec_examples.py commonmark/spec.txt gfm/spec.txt

Each message must be valid in its dialect, and every word that the example's HTML shows must be shown, in order.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from html.parser import HTMLParser
from importlib import import_module
from pathlib import Path

from laneway.markdown import Formatter
from laneway.plugins import BUILT_IN_CHANNELS
from laneway.testing.dialects import Unreadable, show

EXAMPLE = re.compile(r"^`{32} example[^\n]*\n(.*?)^\.\n(.*?)^`{32}$", re.MULTILINE | re.DOTALL)
WORD = re.compile(r"[^\W_]+")


class PageText(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.feed(page)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.parts.append(dict(attrs).get("alt") or "")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)


def examples(path: Path) -> Iterator[tuple[str, list[str], bool]]:
    """Each example's Markdown, the words of its HTML, and whether it has a table."""
    for markdown, page in EXAMPLE.findall(path.read_text(encoding="utf-8-sig").replace("→", "\t")):
        yield markdown, WORD.findall(" ".join(PageText(page).parts)), "<thead>" in page


def fault(channel: str, formatter: Formatter, markdown: str, words: list[str], has_table: bool) -> str | None:
    try:
        text = "".join(show(channel, message).text for message in formatter.format(markdown))
    except Unreadable as error:
        return str(error)
    if markdown.strip() and not text:
        return "nothing is sent"
    if has_table and formatter.tables == "bullets":  # which put each header beside its values
        lost = Counter(words) - Counter(WORD.findall(text))
        return f"{list(lost)} lost from {text!r}" if lost else None
    at = 0
    for word in words:
        if (found := text.find(word, at)) < 0:
            return f"{word!r} is lost from {text!r}"
        at = found + len(word)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("specs", nargs="+", type=Path)
    parser.add_argument("--limit", type=int, help="chunk at this length instead of each channel's own")
    arguments = parser.parse_args()
    failed = False
    for path in arguments.specs:
        found = list(examples(path)) if path.is_file() else []
        if not found:
            parser.error(f"{path} is not a file with examples in the format of CommonMark's spec.txt")
        for channel in BUILT_IN_CHANNELS:
            formatter = Formatter(import_module(f"laneway.channels.{channel}.render").DIALECT, limit=arguments.limit)
            passed = 0
            for number, example in enumerate(found, 1):
                if problem := fault(channel, formatter, *example):
                    print(f"{path.name} example {number} on {channel}: {example[0]!r}: {problem}")
                    failed = True
                else:
                    passed += 1
            print(f"{path.name} on {channel}: {passed} of {len(found)}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
