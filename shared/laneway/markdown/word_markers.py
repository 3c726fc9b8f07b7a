"""The markup that Slack and WhatsApp share: `*bold*`, `_italic_` and `~struck~` around whole words, and no escapes."""

import re

from laneway.markdown.markup import SEAM

STYLES = {"bold": "*", "italic": "_", "strikethrough": "~"}
WORD_JOINER = "\u2060"

is_boundary = re.compile(r"""[\s!"#$%&'()+,\-./:;<=>?@\[\]^{|}\u2010-\u2027]""").match

_OPENS = {mark: re.compile(rf"(?<![^\W_]){re.escape(mark)}(?=[^\s{re.escape(mark)}])") for mark in "*_~"}
_CLOSES = {mark: re.compile(rf"(?<=[^\s{re.escape(mark)}]){re.escape(mark)}(?![^\W_])") for mark in "*_~"}
_OPENS["`"] = _CLOSES["`"] = re.compile("`")
_URL_OR_RUN = re.compile(r"https?://[^\s\0]+|([*_~`])\1*")


def defuse(text: str, used: set[str]) -> str:
    """Keeps literal markers literal, by an invisible letter on each side of those that could pair up.

    That letter spoils a command or an address when it is copied, so a marker with no partner on its line gets none.
    """
    if not any(mark in text for mark in _OPENS):
        return text
    return "\n".join([_defuse_line(line, used) for line in text.split("\n")])


def _defuse_line(line: str, used: set[str]) -> str:
    reach = {mark: _reach(line, mark, mark in used) for mark in _OPENS if mark in line}

    def guard(run: re.Match[str]) -> str:
        if not (mark := run[1]):
            return run[0]
        (start, end), (first, last) = run.span(), reach[mark]
        before, after = line[start - 1 : start] or " ", line[end : end + 1] or " "
        if mark == "`":
            risky = first < start or last >= end or end - start > 1
        else:
            opens = not after.isspace() and (end - start > 1 or not before.isalnum())
            closes = not before.isspace() and (end - start > 1 or not after.isalnum())
            touches = mark in used and SEAM in (before, after)
            risky = touches or (opens and last >= end) or (closes and first < start)
        return WORD_JOINER + WORD_JOINER.join(run[0]) + WORD_JOINER if risky else run[0]

    return _URL_OR_RUN.sub(guard, line) if reach else line


def _reach(line: str, mark: str, in_markup: bool) -> tuple[int, int]:
    """The first place at which a style with this marker could open, and the last at which one could close."""
    opening = _OPENS[mark].search(line)
    first = opening.start() if opening else len(line)
    last = max([closing.start() for closing in _CLOSES[mark].finditer(line)], default=-1)
    if in_markup and SEAM in line:
        return min(first, line.index(SEAM)), max(last, line.rindex(SEAM))
    return first, last
