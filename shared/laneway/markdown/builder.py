"""Lays pyromark's events out as an IR.

Most of a reply's formatting time is spent in `build`. It is one loop with its state in locals, and the commonest events
come first, because a call for each event would cost more than the work.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain, filterfalse
from typing import Any

from laneway.markdown.ir import IR, LINK_SCHEMES, Kind, Span
from laneway.markdown.tables import Cell, Tables, as_bullets, as_code

Restore = Callable[[str], str] | None
"""Undoes in the events' text what was done to the source."""

_STYLES: dict[str, Kind] = {"Strong": "bold", "Emphasis": "italic", "Strikethrough": "strikethrough"}
_INLINE = frozenset({*_STYLES, "Link", "Image"})
_STYLE_EVENTS = tuple({edge: tag} for tag in _STYLES for edge in ("Start", "End"))
_CELL_END = {"End": "TableCell"}
_is_target = re.compile(LINK_SCHEMES + r"[^\0-\x20/][^\0-\x1f]*", re.IGNORECASE).fullmatch
_language = re.compile(r"[A-Za-z0-9_+#.-]{1,64}(?![A-Za-z0-9_+#.-])").match
_is_line_break = re.compile(r"<br ?/?>", re.IGNORECASE).fullmatch
_MAX_INDENT = 8
"""Deeper lists are indented no further, which keeps the text linear in the source."""


def build(events: Iterator[Any], tables: Tables, restore: Restore, in_cell: bool = False) -> IR:
    """The IR of a document, or of the rest of a table's cell."""
    parts: list[str] = []
    size = 0
    spans: list[Span] = []  # each is added when it opens, so they need no sorting
    opened: list[Span | None] = []  # None for a tag that adds nothing to those around it
    active: set[str] = set()
    in_link = False
    numbers: list[int | None] = []  # the next number of each open list; None for bullets
    indent = ""
    # Line ends are written as soon as a block closes: `ended` of them stand before `fresh`, where a block may begin.
    fresh, ended = 0, 2
    bullet = False  # whether `fresh` lies after an item's bullet, not at the start of a line
    span: Span | None

    for event in events:
        if "Text" in event:
            text = restore(event["Text"]) if restore else event["Text"]

        elif "Start" in event:
            tag = event["Start"]
            if tag == "Strong" and "bold" not in active:  # the commonest span, ahead of the general case below
                active.add("bold")
                opened.append(span := Span(size, size, "bold"))
                spans.append(span)
                continue
            if tag == "Paragraph":
                if not indent or bullet or "blockquote" in active:
                    continue
                text = indent
            elif tag == "Item":
                if (number := numbers[-1]) is None:
                    text = "• "
                else:
                    text, numbers[-1] = f"{number}. ", number + 1
                if size != fresh or not bullet:
                    text = indent[2:] + text
                fresh, ended, bullet = size + len(text), 0, True
            else:
                if tag.__class__ is str and tag != "HtmlBlock":
                    span = Span(size, size, _STYLES[tag])
                elif "Link" in tag or "Image" in tag:
                    span, text = _link(tag, size, events, restore)
                    if text:
                        parts.append(text)
                        size += len(text)
                        continue
                    if in_link or not span:
                        opened.append(None)
                        continue
                    in_link = True
                else:
                    if size != fresh or (bullet and "List" not in tag and "Heading" not in tag):
                        parts.append("\n")
                        size += 1
                        fresh, ended, bullet = size, 1, False
                    if "List" in tag:
                        numbers.append(tag["List"])
                        indent = "  " * min(len(numbers), _MAX_INDENT)
                    elif "Table" in tag:
                        table = _table(events, tag["Table"], tables, restore)
                        spans += [Span(s.start + size, s.end + size, s.kind, s.value) for s in table.spans]
                        parts += table.text, "\n" if tables == "code" else "\n\n"
                        size += len(table.text) + len(parts[-1])
                        fresh, ended, bullet = size, 2, False
                    if not (span := _block(tag, size)):
                        continue
                if span.kind in active:
                    opened.append(None)
                else:
                    active.add(span.kind)
                    opened.append(span)
                    spans.append(span)
                continue

        elif "End" in event:
            tag = event["End"]
            if tag == "Strong" or (tag.__class__ is str and tag in _INLINE):
                if span := opened.pop():
                    active.remove(span.kind)
                    if span.value:
                        in_link = False
                        if span.start == size:  # without a label it shows its target
                            parts.append(span.value)
                            size += len(span.value)
                    span.end = size
                    if span.start == size:
                        spans.pop()
                continue
            if tag == "Paragraph":
                wanted = 2
            elif tag == "Item":
                wanted = 1
            elif tag == "TableCell":
                break
            elif tag == "HtmlBlock":
                wanted = 2
                if parts[-1].endswith("\n"):
                    fresh, ended, bullet = size, 1, False
            elif "List" in tag:
                numbers.pop()
                indent = "  " * min(len(numbers), _MAX_INDENT)
                wanted = 1 if numbers else 2
            else:
                if span := opened.pop():
                    active.remove(span.kind)
                    span.end = size
                    if tag == "CodeBlock" and span.start < size:
                        if not parts[-1].endswith("\n"):
                            parts.append("\n")
                            span.end = size = size + 1
                        fresh, ended, bullet = size, 1, False
                    elif span.kind == "blockquote":
                        span.end = max(size - ended, 0 if spans[-1] is span else spans[-1].end)
                    if span.start >= span.end:
                        spans.pop()
                wanted = 1 if numbers else 2
            if size != fresh:
                ended = 0
            if ended >= wanted:
                continue
            text = "\n" * (wanted - ended)
            fresh, ended, bullet = size + len(text), wanted, False

        elif "Code" in event:
            text = restore(event["Code"]) if restore else event["Code"]
            if not in_link:  # Telegram would drop one of the two
                spans.append(Span(size, size + len(text), "code"))
        elif event == "Rule":
            text = "───\n\n" if size == fresh else "\n───\n\n"
            fresh, ended, bullet = size + len(text), 2, False
        elif event.__class__ is str:
            text = " " if in_link else "\n" + indent
        elif "TaskListMarker" in event:
            text = "☑ " if event["TaskListMarker"] else "☐ "
            fresh = size + 2
        elif "Number" in event:
            numbers[-1] = event["Number"]
            continue
        else:
            (text,) = event.values()  # HTML is shown as it was written
            if in_cell and not in_link and _is_line_break(text):  # a cell has no other way to say that
                text = "\n"
            elif restore:
                text = restore(text)
        parts.append(text)
        size += len(text)

    end = max(size - ended, spans[-1].end if spans else 0) if size == fresh else size
    return IR("".join(parts)[:end], spans)


def _link(tag: dict[str, Any], at: int, events: Iterator[Any], restore: Restore) -> tuple[Span | None, str]:
    """The span, if the target is one that may be linked. Or the text of something that only looks like an autolink."""
    link = tag.get("Link") or tag["Image"]
    target = "mailto:" + link["dest_url"] if link["link_type"] == "Email" else link["dest_url"]
    if restore:
        target = restore(target)
    allowed = _is_target(target)
    if link["link_type"] == "Autolink" and ("|" in target or not allowed):
        while "End" not in next(events):
            pass
        return None, f"<{target}>"  # such as `<std::vector>`, or a Slack token, which is read later
    return Span(at, at, "link" if "Link" in tag else "media", target.replace(" ", "%20")) if allowed else None, ""


def _block(tag: Any, at: int) -> Span | None:
    if "CodeBlock" in tag:
        language = tag["CodeBlock"] != "Indented" and _language(tag["CodeBlock"]["Fenced"])
        return Span(at, at, "code_block", language[0] if language else "")
    if "Heading" in tag:
        return Span(at, at, "bold")
    return Span(at, at, "blockquote") if "BlockQuote" in tag else None


def _table(events: Iterator[Any], alignments: tuple[str, ...], tables: Tables, restore: Restore) -> IR:
    """Most cells are text alone, or have styles that a code block cannot show. Only the others are built."""
    ignored = _STYLE_EVENTS if tables == "code" else ()
    cells: list[Cell] = []
    while "Start" in next(events):
        for opening in events:
            if "End" in opening:
                break
            text = ""
            for event in events:
                if "Text" in event:
                    text += event["Text"]
                elif event == _CELL_END:
                    cells.append(restore(text) if restore else text)
                    break
                elif event not in ignored:
                    rest = filterfalse(ignored.__contains__, events) if ignored else events
                    cells.append(build(chain(({"Text": text}, event), rest), tables, restore, True))
                    break
    return as_code(cells, alignments) if tables == "code" else as_bullets(cells, len(alignments))
