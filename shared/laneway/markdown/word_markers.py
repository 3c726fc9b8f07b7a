"""The markup that Slack and WhatsApp share: `*bold*`, `_italic_` and `~struck~` around whole words, and no escapes."""

import re

STYLES = {"bold": "*", "italic": "_", "strikethrough": "~"}
WORD_JOINER = "\u2060"

is_boundary = re.compile(r"""[\s!"#$%&'()+,\-./:;<=>?@\[\]^{|}\u2010-\u2027]""").match

_OPENS = {mark: re.compile(rf"(?<![^\W_]){re.escape(mark)}(?=[^\s{re.escape(mark)}])") for mark in "*_~"}
_CLOSES = {mark: re.compile(rf"(?<=[^\s{re.escape(mark)}]){re.escape(mark)}(?![^\W_])") for mark in "*_~"}
_URL_OR_RUN = re.compile(r"https?://[^\s\0]+|([*_~`])\1*")


def defuse(text: str, used: set[str]) -> str:
    """Keeps literal markers literal, by an invisible letter on each side of those that could pair up."""
    risky = {mark for mark in "*_~`" if mark in text and (mark in used or _pairs(text, mark))}
    if not risky:
        return text

    def guard(run: re.Match[str]) -> str:
        before, after = text[run.start() - 1 : run.start()] or " ", text[run.end() : run.end() + 1] or " "
        harmless = (before + after).isspace() or ((before + after).isalnum() and len(run[0]) == 1)
        if run[1] not in risky or (harmless and run[1] != "`" and len(run[0]) < 3):
            return run[0]
        return WORD_JOINER + WORD_JOINER.join(run[0]) + WORD_JOINER

    return _URL_OR_RUN.sub(guard, text)


def _pairs(text: str, mark: str) -> bool:
    if mark == "`":
        return text.count(mark) > 1
    opening = _OPENS[mark].search(text)
    return bool(opening and _CLOSES[mark].search(text, opening.end()))
