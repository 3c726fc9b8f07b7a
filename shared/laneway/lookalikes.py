"""Keeps what people write, and what they call themselves and their chats, from passing for a prompt's own headers."""

import re
import unicodedata
from functools import lru_cache

_OPENING = re.compile(r"[\[［﹇]")
_SUSPECT = re.compile(r"[\[［﹇#＃﹟]")
_BRACKETS = str.maketrans("[]［］﹇﹈", "()()()")
_INVISIBLE = re.compile(r"[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]")
_ID_LABEL = re.compile(r"(?<=id) ?:", re.IGNORECASE)
# Links, `[section]` lines, log lines and code have none of these shapes, and stay as they are.
_HEADER = re.compile(r"\[ ?[^\W\d]\w{0,40} (?:[^\[\]]{0,300} )?(?:id ?:|\d{4}-\d\d-\d\d[T ]\d\d:\d\d)", re.IGNORECASE)
_MARKER = re.compile(
    r"\[ ?(?:Queued messages|Queue overflow|Chat messages since|Current message|Replying to|Sub-agent )", re.IGNORECASE
)
_OUR_START = re.compile(
    r"\W{0,8}(?:\[ ?(?:Telegram|Discord|Slack|Signal|WhatsApp|WebChat) (?![^\[\]]{0,300}\]\()|Queued ?#\d)",
    re.IGNORECASE,
)


def plain(part: str) -> str:
    """On one line, and without brackets."""
    return " ".join(part.translate(_BRACKETS).split())


def chat_name(title: str) -> str:
    """It cannot claim an id."""
    return plain(_ID_LABEL.sub(" ", _folded(title)))


@lru_cache(maxsize=4096)
def person_name(name: str) -> str:
    """It cannot end as `Alice (42):` does, nor claim an id."""
    return " ".join(re.sub(r"[():]", " ", chat_name(name)).split())


def escaped(text: str) -> str:
    """With backslashes in each line that looks like one of ours."""
    if "[" not in text and "#" not in text and (text.isascii() or not _SUSPECT.search(text)):
        return text
    return "".join(map(_escaped_line, text.splitlines(keepends=True)))


def _escaped_line(line: str) -> str:
    if not _SUSPECT.search(line):
        return line
    folded = _folded(line)
    if not (_OUR_START.match(folded) or _MARKER.search(folded) or (":" in folded and _HEADER.search(folded))):
        return line
    start = "" if _OPENING.match(line) else "\\"
    return start + _OPENING.sub(r"\\\g<0>", line)


def _folded(text: str) -> str:
    """As a model reads it: without invisible characters, wide forms and runs of spaces."""
    return " ".join((text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))).split())
