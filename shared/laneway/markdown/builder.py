"""Lays pyromark's events out as an IR. Every reply passes through this loop, so it keeps its state in locals."""

import re
from collections.abc import Iterator
from typing import Any

from laneway.markdown.ir import IR, Kind, Span
from laneway.markdown.tables import Tables, as_bullets, as_code

LINK_SCHEMES = r"(?:https?://|mailto:|tel:)"

_STYLES: dict[str, Kind] = {"Strong": "bold", "Emphasis": "italic", "Strikethrough": "strikethrough"}
_is_target = re.compile(LINK_SCHEMES + r"[^\0-\x20/][^\0-\x1f]*", re.IGNORECASE).fullmatch
_language = re.compile(r"[A-Za-z0-9_+#.-]{1,64}(?![A-Za-z0-9_+#.-])").match
_MAX_INDENT = 8
"""Deeper lists are indented no further, which keeps the text linear in the source."""


def build(events: Iterator[Any], tables: Tables) -> IR:
    """Reads to the end of the document, or of the table cell that it was called for."""
    parts: list[str] = []
    size = 0
    spans: list[Any] = []  # a span's place is taken when it opens, so the list needs no sorting
    opened: list[tuple[int, int, Kind, str] | None] = []  # None for a tag that adds nothing to those around it
    active: set[str] = set()
    numbers: list[int | None] = []  # the next number of each open list; None for bullets
    indent = ""
    # Line ends are written as soon as a block closes: `ended` of them stand before `fresh`, where a block may begin.
    fresh, ended = 0, 2
    bullet = False  # whether `fresh` lies after an item's bullet, not at the start of a line
    kind: Kind

    for event in events:
        if "Text" in event:
            text = event["Text"]
        elif "Start" in event:
            tag = event["Start"]
            if tag == "Paragraph":
                if not indent or bullet or "blockquote" in active:
                    continue
                text = indent
            elif tag == "Item":
                number = numbers[-1]
                if number is None:
                    text = "• "
                else:
                    text, numbers[-1] = f"{number}. ", number + 1
                if size != fresh or not bullet:
                    text = indent[2:] + text
                fresh, ended, bullet = size + len(text), 0, True
            else:
                value = text = ""
                if tag.__class__ is str and tag in _STYLES:
                    kind = _STYLES[tag]
                elif "Link" in tag or "Image" in tag:
                    kind, link = ("link", tag["Link"]) if "Link" in tag else ("media", tag["Image"])
                    value = "mailto:" + link["dest_url"] if link["link_type"] == "Email" else link["dest_url"]
                    if link["link_type"] == "Autolink" and ("|" in value or not _is_target(value)):
                        # Text after all, such as `<std::vector>`, or a Slack token, which is read later.
                        parts.append(f"<{value}>")
                        size += len(value) + 2
                        while "End" not in next(events):
                            pass
                        continue
                    if "link" in active or "media" in active or not _is_target(value):
                        opened.append(None)
                        continue
                    value = value.replace(" ", "%20")
                else:
                    if size != fresh or (bullet and "List" not in tag and "Heading" not in tag):
                        parts.append("\n")
                        size += 1
                        fresh, ended, bullet = size, 1, False
                    if "List" in tag:
                        numbers.append(tag["List"])
                        indent = "  " * min(len(numbers), _MAX_INDENT)
                        continue
                    if "CodeBlock" in tag:
                        kind, info = "code_block", tag["CodeBlock"]
                        if info != "Indented" and (language := _language(info["Fenced"])):
                            value = language[0]
                    elif "Heading" in tag:
                        kind = "bold"
                    elif "BlockQuote" in tag:
                        kind = "blockquote"
                    elif "Table" in tag:
                        table = _table(events, tag["Table"], tables)
                        spans += [Span(s.start + size, s.end + size, s.kind, s.value) for s in table.spans]
                        parts += table.text, "\n" if tables == "code" else "\n\n"
                        size += len(table.text) + len(parts[-1])
                        fresh, ended = size, 2
                        continue
                    else:
                        continue
                if kind in active:
                    opened.append(None)
                else:
                    active.add(kind)
                    opened.append((len(spans), size, kind, value))
                    spans.append(None)
                continue
        elif "End" in event:
            tag = event["End"]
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
            elif tag.__class__ is dict and "List" in tag:
                numbers.pop()
                indent = "  " * min(len(numbers), _MAX_INDENT)
                wanted = 1 if numbers else 2
            else:
                entry = opened.pop()
                if entry:
                    place, start, kind, value = entry
                    active.remove(kind)
                    end = size
                    if kind == "code_block":
                        if start < size:
                            if not parts[-1].endswith("\n"):
                                parts.append("\n")
                                end = size = size + 1
                            fresh, ended, bullet = size, 1, False
                    elif kind == "blockquote":
                        end = max([size - ended, *(span.end for span in spans[place + 1 :] if span)])
                    elif value and start == size:  # a link without a label shows its target
                        parts.append(value)
                        end = size = size + len(value)
                    if start < end:
                        spans[place] = Span(start, end, kind, value)
                if tag.__class__ is str and tag != "CodeBlock":
                    continue
                wanted = 1 if numbers else 2
            if size != fresh:
                ended = 0
            if ended >= wanted:
                continue
            text = "\n" * (wanted - ended)
            fresh, ended, bullet = size + len(text), wanted, False
        elif "Code" in event:
            text = event["Code"]
            if "link" not in active and "media" not in active:  # Telegram would drop one of the two
                spans.append(Span(size, size + len(text), "code"))
        elif event == "Rule":
            text = "───\n\n" if size == fresh else "\n───\n\n"
            fresh, ended, bullet = size + len(text), 2, False
        elif event.__class__ is str:
            text = " " if "link" in active or "media" in active else "\n" + indent
        elif "TaskListMarker" in event:
            text = "☑ " if event["TaskListMarker"] else "☐ "
            fresh = size + 2
        else:
            (text,) = event.values()  # HTML is shown as it was written
        parts.append(text)
        size += len(text)

    text = "".join(parts)
    found = list(filter(None, spans))
    if size == fresh:
        text = text[: max(size - ended, found[-1].end if found else 0)]
    return IR(text, found)


def _table(events: Iterator[Any], alignments: tuple[str, ...], tables: Tables) -> IR:
    rows: list[list[IR]] = []
    for event in events:
        tag = event.get("Start")
        if tag == "TableCell":
            rows[-1].append(build(events, tables))
        elif tag:
            rows.append([])
        elif event["End"] == "Table":
            break
    return as_code(rows, alignments) if tables == "code" else as_bullets(rows)
