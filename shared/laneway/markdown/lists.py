"""Lists as they were meant, where CommonMark would renumber their items or take their bullets out from under them."""

import re
from collections.abc import Iterator
from typing import Any

from pyromark import Markdown

_NUMBERED_LINE = re.compile(r"\n[ >]*+([0-9]{1,9})[.)] ")
_RESTART = re.compile(r"\n[0-9]{1,9}[.)] .*+(?:\n++ .*+)*+\n++1[.)] ")
_ITEM_NUMBER = re.compile(rb"[ \t>]*+([0-9]+)")
_SHALLOW_BULLET = re.compile(r"\n[0-9](?:[0-9][.)] .*+\n++ {2,3}|[.)] .*+\n++  )[-*+] ")
_INDENTED_BULLET = re.compile(rb" {2,3}[-*+]")


def list_events(parser: Markdown, source: str) -> Iterator[Any]:
    """The parser's events. Asking it for their places is slow, so that is done only if a list looks odd."""
    lines = "\n" + source
    numbers = _NUMBERED_LINE.findall(lines)
    if not numbers or not (_skips(numbers, lines) or _SHALLOW_BULLET.search(lines)):
        return parser.events(source)
    data = source.encode()
    return _with_numbers(_nest_bullets(parser.events_with_range(source), data), data)


def _skips(numbers: list[str], lines: str) -> bool:
    """A guess at whether a list does not simply count on: the answers to questions 3 and 7, years, a countdown."""
    before, restarts = -1, False
    for number in map(int, numbers):
        if number == 1:
            restarts = restarts or before > 1
        elif before >= 0 and number - before not in (0, 1):
            return True
        before = number
    return restarts and _RESTART.search(lines) is not None  # most often that is just the next list


def _nest_bullets(events: Iterator[Any], data: bytes) -> Iterator[Any]:
    """Bullets two spaces deep under `1.` are one space short of nesting. That list's end waits until they are over."""
    depth, end = 0, None
    for entry in events:
        event, place = entry
        if end and not depth:
            line = data.rfind(b"\n", 0, place["start"] + 1) + 1
            if not (event == {"Start": {"List": None}} and _INDENTED_BULLET.match(data, line)):
                yield end
                end = None
        if "Start" in event and "List" in event["Start"]:
            depth += 1
        elif "End" in event and "List" in event["End"]:
            depth -= 1
            if not depth and event["End"]["List"] and data[place["start"] : place["start"] + 1].isdigit():
                end = entry
                continue
        yield entry
    if end:
        yield end


def _with_numbers(events: Iterator[Any], data: bytes) -> Iterator[Any]:
    """Adds the number that was written before each item, unless it repeats the last. The parser gives the first."""
    last: list[bytes] = []  # for each open list
    for event, place in events:
        if event == {"Start": "Item"}:
            if (number := _ITEM_NUMBER.match(data, place["start"])) and number[1] != last[-1]:
                last[-1] = number[1]
                yield {"Number": int(number[1])}
        elif "Start" in event and "List" in event["Start"]:
            last.append(b"")
        elif "End" in event and "List" in event["End"]:
            last.pop()
        yield event
