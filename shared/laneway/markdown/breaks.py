"""Where text is best cut: at a paragraph, a line, a sentence, a space, and failing those between graphemes."""

import re

MIN_FILL = 0.4
"""A better kind of break is taken only if the chunk is then at least this full."""

_LAST_SENTENCE = re.compile(r""".*(?:(?:[^\d\s]\.|[!?…।؟])["'”’)\]]*(?= )|[。！？][」』”’）]*+(?=.))""", re.DOTALL)
_LAST_SPACE = re.compile(r".*[ \n\t\u3000](?![\u0300-\u036f\u200d\ufe0f])", re.DOTALL)
_SPACE = re.compile(r"[ \n\t\u3000]")
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_CONTEXT = 64
"""How far back a grapheme is looked for. No real one is as long."""


def find_break(text: str, start: int, stop: int) -> tuple[int, str]:
    """The best place in `(start, stop]` at which the next chunk can begin or, for white space, this one can end."""
    floor = start + max(1, int((stop - start) * MIN_FILL))
    if (at := text.rfind("\n\n", floor, stop + 2)) >= 0:
        return at, "paragraph"
    if (at := text.rfind("\n", floor, stop + 1)) >= 0:
        return at, "line"
    if (found := _LAST_SENTENCE.match(text, max(start, floor - 2), stop + 1)) and found.end() >= floor:
        return found.end(), "sentence"
    if found := _LAST_SPACE.match(text, start + 1, stop + 1):
        at = found.end() - 1
        # A short chunk is the lesser evil if it keeps the next word, often an address, in one piece.
        word_stop = at + 2 + stop - start
        if at >= floor or word_stop > len(text) or _SPACE.search(text, stop, word_stop):
            return at, "line" if text[at] == "\n" else "space"
    return grapheme_start(text, start, stop), "hard"


def grapheme_start(text: str, start: int, at: int) -> int:
    """The start of the grapheme that holds `text[at]`; `at` itself if that grapheme fills the chunk alone."""
    if text[at - 1 : at + 1].isascii():
        return at
    import regex  # slow to load, and needed only for long runs without a space

    origin = max(start, at - _CONTEXT)
    origin -= (origin - start - len(text[start:origin].rstrip(_FLAG_LETTERS))) % 2  # they pair up from a run's start
    found = at + 1 - len(regex.findall(r"\X", text[origin : at + 1])[-1])
    return found if found > origin else at
