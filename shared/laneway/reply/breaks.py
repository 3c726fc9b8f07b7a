"""Finds the places where unfinished Markdown can be cut, so that both sides read as they would have in the whole.

The chunker in `laneway.markdown` can cut anywhere, since it has the parsed text. Here the rest is still unwritten, so
a doubtful place is simply no break: a stretch without one grows, and that chunker divides it in the end.
"""

import re
from typing import NamedTuple

from laneway.markdown.breaks import grapheme_start
from laneway.markdown.literals import BEGUN_FORMULA, mask
from laneway.reply.fences import CONTAINER, OPENER

PARAGRAPH, LINE, SENTENCE, CODE_LINE, SPACE, HARD = range(6)
"""Kinds of break, the best first."""

_ITEM = re.compile(r"[ \t]*(?:[-*+]|(\d{1,9})[.)])[ \t]")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]")
_RULE = re.compile(r"[-=*+\s]*\Z")
_UNSURE_LINE = re.compile(r"[-=+*_#>`~|\d.)\s]*\Z")
_MARK = re.compile(r"\\.|`+|\*+|_+|~+|\|\||\]\(|[][()>]|<(?=[@#!]|[a-z]{2,9}:|\Z)")
_TICKS = re.compile(r"`+")
# What comes after a break must not pass for a block's marker, now that it starts a line.
_SENTENCE = re.compile(r"(?<=[^\W\d]|[)*\"”])[.!?…][\"”')]? +(?=[^\W\d_]|\*\*\w)|[。！？]+[」』”）]?(?=[^\W\d_])")
_SPACE = re.compile(r"(?<=[^\s\\]) +(?=[^\W\d_]|(?:\*\*|`)\w)|[，、；](?=[^\W\d_])")
_HARD = re.compile(r"(?<![!-/:-@\[-`{-~])(?!\d{1,9}[.)])[^\s!-/:-@\[-`{-~]")  # no ASCII punctuation on either side
_STAYS_WHOLE = re.compile(r"://|[&\\_*]")  # an address, an entity, a path, or what `mask` judges by the whole word
_HTML_BLOCK = re.compile(r" {0,3}(?:<!--|</?[A-Za-z][\w-]*+(?:[ >].*)?(?<=>)\s*\Z)")
_DEFINITION = re.compile(r" {0,3}\[[^\]]{1,200}\]:")


class Break(NamedTuple):
    at: int
    kind: int
    close: str = ""
    """Ends a fence before the cut."""
    reopen: str = ""
    """Opens it again after the cut."""


class Survey:
    """One pass over a text that starts at a break.

    Breaks at spaces are many, and are listed only if asked for. So is the one break inside a word, near `hard_at`.
    """

    def __init__(self, text: str, *, spaces: bool = False, hard_at: int = 0) -> None:
        self.text = text
        self.breaks: list[Break] = []
        self.open: list[tuple[int, str]] = []
        """Inline markers of the last paragraph that are not closed yet, with their positions."""
        self.fence = ""
        """The line that would close the fence in which the text ends."""
        self._spaces, self._hard_at = spaces, hard_at
        self._opener = self._marker = self._previous = ""
        self._number: str | None = None
        self._in_list = self._in_html = self._has_code = False
        start = 0
        for line in mask(text).split("\n"):
            whole = start + len(line) < len(text)
            if self.fence:
                self._code_line(line, start, whole)
            elif line.strip() and self._in_html:
                self._previous = line
            elif line.strip():
                self._text_line(line, start, whole)
            elif whole:
                self.open.clear()
                self._previous, self._in_html = "", False
            elif not (line or self._previous or self._in_list):
                self.breaks.append(Break(start, PARAGRAPH))
            start += len(line) + 1
        if "$" in text or "\\" in text:
            self._keep_formulas_whole()

    def _keep_formulas_whole(self) -> None:
        inside: set[int] = set()
        for found in BEGUN_FORMULA.finditer(self.text):
            inside.update(range(found.start() + 1, found.end()))
            # A lone `$` is far more often a price.
            if found.lastindex and found[0][:2] in ("$$", "\\(", "\\[") and not self.fence:
                self.open = [*(mark for mark in self.open if mark[0] < found.start()), (found.start(), found[0][:2])]
        self.breaks = [place for place in self.breaks if place.kind == CODE_LINE or place.at not in inside]

    def _code_line(self, line: str, start: int, whole: bool) -> None:
        bare = line.lstrip(" \t>").rstrip()
        only_markers = not bare.strip(self._marker[0])
        margin = len(self.fence) - len(self._marker)
        if only_markers and len(bare) >= len(self._marker) and line.index(bare) < margin + 4:
            self.fence = self._previous = ""
        elif bare and (whole or not only_markers):
            if line[:margin].strip():
                self._opener = ""  # the list that held the fence may have ended
            if self._opener and self._has_code:
                self.breaks.append(Break(start, CODE_LINE, self.fence, self._opener))
            self._has_code = True

    def _text_line(self, line: str, start: int, whole: bool) -> None:
        margin = CONTAINER.match(line)
        assert margin  # it may be empty
        opener = OPENER.fullmatch(line, margin.end())
        if line.startswith(("    ", "\t")) and not self._in_list:
            opener = None
        item, heading, previous = _ITEM.match(line), _HEADING.match(line), self._previous
        if opener or heading or (item and (self._in_list or item[1] in (None, "1"))):
            self.open.clear()
        # A line without a marker goes on with the item or the quote above it.
        lazy = previous and (self._in_list or previous[0] == ">") and not (item or heading or opener or line[0] == ">")
        # Up to three spaces before a paragraph mean nothing, unless a list is open.
        indented = line[0].isspace() and (self._in_list or previous or line[:4].expandtabs(4)[:4].isspace())
        if indented and item:
            self._in_list = True
        elif not (lazy or indented):
            number = item and item[1]
            counts_on = not number or number != self._number  # a list of "1." alone would start anew
            continues = previous and (self.open or "|" in previous or previous[-1] == "\\" or _RULE.match(line))
            if start and counts_on and not continues and (whole or not _UNSURE_LINE.match(line)):
                self.breaks.append(Break(start, LINE if previous else PARAGRAPH))
            if item or not previous:
                self._in_list, self._number = bool(item), number
        self._previous = line
        if opener:
            self._marker = opener[1] or opener[2]
            self.fence = re.sub(r"[^>\t]", " ", margin[0]) + self._marker
            reopens = margin[0] in ("", " ", "  ", "   ") and len(line) < 100
            self._opener = self.text[start : start + len(line)] + "\n" if reopens else ""
            self._has_code = False
        elif not previous and _DEFINITION.match(line):
            self._previous = ""
        elif _HTML_BLOCK.match(line):
            self._in_html = True
        else:
            # The rest of an indented, quoted or table line would lose its place.
            cuttable = not (heading or item or lazy or line[0] in " \t>" or "|" in line or "|" in previous)
            self._inline(item.end() if item else 0, line, start, cuttable)
            if heading and whole:
                self.open.clear()

    def _inline(self, at: int, line: str, start: int, cuttable: bool) -> None:
        stack = self.open
        while True:
            in_code = bool(stack) and stack[-1][1][0] == "`"
            mark = (_TICKS if in_code else _MARK).search(line, at)
            if cuttable and not stack:
                self._plain(line, start, at, mark.start() if mark else len(line))
            if mark is None:
                return
            at, marker, top = mark.end(), mark[0], stack[-1][1] if stack else ""
            here = start + mark.start()
            if in_code or (marker, top) in (("||", "||"), (")", "("), (">", "<")):
                if not in_code or marker == top:
                    stack.pop()
            elif top in ("(", "<"):
                if marker == top == "(":
                    stack.append((here, marker))
            elif marker[0] in "*_~":
                self._emphasis(marker, here)
            elif marker[0] == "]":
                if top == "[" and start + at < len(self.text) + (marker == "]("):
                    opened, _ = stack.pop()
                    if marker == "](":
                        stack.append((opened, "("))
            elif marker[0] in "`[<|":
                stack.append((here, marker))

    def _emphasis(self, run: str, here: int) -> None:
        stack, end = self.open, here + len(run)
        before, after = self.text[max(here - 1, 0) : here] or " ", self.text[end : end + 1]
        if run[0] == "_" and before.isalnum() and after.isalnum():
            return
        opens = not after.isspace()
        closes = not before.isspace() and (before.isalnum() or not (after.isascii() and after.isalnum()))
        if closes and before.isalnum() and after.isalnum() and stack and stack[-1][1] != run:
            closes = False
        while closes and run and stack and stack[-1][1][0] == run[0]:
            at, opener = stack.pop()
            if len(opener) > len(run):
                stack.append((at, opener[len(run) :]))
            run = run[len(opener) :]
        if run and opens:
            stack.append((end - len(run), run))

    def _plain(self, line: str, start: int, begin: int, end: int) -> None:
        if end - begin > 1:
            reach = min(end + 3, len(line))
            for pattern, kind in ((_SENTENCE, SENTENCE), (_SPACE, SPACE))[: 1 + self._spaces]:
                ends = (found.end() for found in pattern.finditer(line, begin, reach))
                self.breaks += [Break(start + at, kind) for at in ends if at <= end]
        if begin < self._hard_at - start < end - 1:
            at = grapheme_start(line, begin, self._hard_at - start)
            if line[at] == " ":
                at = max(line.rfind(" ", begin, at) + 1, begin)
            word = self.text[start + line.rfind(" ", 0, at) + 1 : start + at]
            if at > begin and _HARD.match(self.text, start + at) and not _STAYS_WHOLE.search(word):
                self.breaks.append(Break(start + at, HARD))

    def settled(self) -> str:
        """The text as a preview may show it: markup that is still open is closed if that is sure, else left out."""
        text = self.text
        line = text[text.rfind("\n") + 1 :]
        if self.fence:
            begun = not self._has_code or not line.strip(" \t>" + self._marker[0])
            return text if not begun or (self._has_code and not line) else text.removesuffix(line)
        closers = ""
        for at, marker in self.open:
            sure = (marker in ("**", "~~") or marker[0] == "`") and not text[at - 1 : at].isalnum()
            if not sure or marker in closers or not text[at:].strip("*_~` \n"):
                text = text[:at]
                break
            closers = marker + closers
        if closers:
            return text.rstrip("` \n" if closers[0] == "`" else None) + closers
        return _without_begun_block(text).removesuffix("\\")


def _without_begun_block(text: str) -> str:
    """Leaves out a last line that is only a marker so far, half a table's row, and a table's head without its rule."""
    *rows, last = text.split("\n")
    is_row = last.startswith("|") and not (rows and last.endswith("|") and last.count("|") == rows[-1].count("|"))
    if last.isdigit() or not (is_row or _UNSURE_LINE.match(last)):
        rows.append(last if last.startswith("|") or last.endswith("||") else last.removesuffix("|"))
    if rows and rows[-1].startswith("|") and not (len(rows) > 1 and "|" in rows[-2]):
        rows.pop()
    return "\n".join(rows)


def reopening(text: str) -> str:
    """What must precede the continuation of a text that was cut at a break."""
    breaks = Survey(text + "    x").breaks
    return breaks[-1].reopen if breaks and breaks[-1].at == len(text) else ""
