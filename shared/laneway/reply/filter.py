"""Takes out of a model's text what nobody should see: reasoning in tags, the silent tokens and reply tags.

Code is left alone. Every decision looks a bounded way ahead, and text is held until that much has come. So the result
is the same wherever the deltas split, and the time is linear.
"""

import re
from functools import cache

from laneway.codec import mend
from laneway.reply.fences import CONTAINER, OPENER

HEARTBEAT_TOKEN = "HEARTBEAT_OK"
CURRENT = "current"
"""`Filter.quote` after `[[reply_to_current]]`."""

_CODE_REACH = 400  # how far along its line a backtick looks for its match
_TOKEN_REACH = 48  # how much must follow a token before it is judged
_LINE_MEMORY = 40

_NAMES = r"(?:think(?:ing)?|thought|antthinking|reasoning)"
_TAG_BEGUN = r"</?[a-z]{0,11}\Z"
_THOUGHT_END = re.compile(rf"(?P<wait>{_TAG_BEGUN})|</{_NAMES}>", re.I)
_SUSPECT = re.compile(rf"</?{_NAMES}>|\[\[ ?reply_to", re.I)
_NEXT_TAG = rf"<{_NAMES}>|\[\[ ?reply_to"
_ENDS_LINE = re.compile(rf"[ \t]*(?:[\r\n]|\Z|{_NEXT_TAG})", re.I)
_ENDS_TEXT = re.compile(rf"\s*(?:\Z|{_NEXT_TAG})", re.I)
_GLUED_WORD = re.compile(r"[A-Z][^A-Z_]")
_WORD = re.compile(r"[A-Za-z0-9_]")
_TICKS_OR_BREAK = re.compile(r"`+|\n")


def whole_characters(text: str, *, final: bool = False) -> tuple[str, str]:
    """The text with its surrogates mended, and the first half of a pair whose second may come with the next delta."""
    try:
        text.encode()
    except UnicodeEncodeError:
        if not final and "\ud800" <= text[-1] <= "\udbff":
            return mend(text[:-1]), text[-1]
        return mend(text), ""
    return text, ""


def _begun(word: str) -> str:
    """A pattern for every beginning of `word`."""
    return "".join(f"(?:{re.escape(char)}" for char in word) + ")?" * len(word)


@cache
def _marks(token: str, final: bool) -> re.Pattern[str]:
    """Whatever needs a decision. Until the text is final, `wait` matches an end that may grow into one of them."""
    boundary, wrap = r"(?<![A-Za-z0-9_*~/@-])", r"""[*_~`"']{0,3}"""
    marks = [
        rf"""(?P<token>{boundary}(?P<before>\{{\s{{0,4}}"action" ?: ?"|{wrap})"""
        rf"""(?P<word>{re.escape(token)}|(?-i:{HEARTBEAT_TOKEN}))(?P<after>"\s{{0,4}}\}}|[*_~`"'.,:!…。！]{{0,7}}))""",
        rf"(?P<think></?{_NAMES}>)",
        r"(?P<quote>\[\[ ?reply_to(?:_current| ?: ?(?P<id>[\w.:=+/-]{1,140})) ?\]\])",
        r"(?P<run>`{1,32}|~{3,32})",
        r"(?P<escape>\\[\\`<\[])",
    ]
    if not final:
        word = rf"(?:{_begun(token)}|(?-i:{_begun(HEARTBEAT_TOKEN)}))"
        wrapped = rf"""{boundary}(?:\{{[\s"action:]{{0,20}}|{wrap}){word}\Z"""
        marks.insert(0, rf"(?P<wait>{wrapped}|{_TAG_BEGUN}|(?:\[(?:\[[\w .:=+/-]{{0,160}}\]?)?|~~?|\\)\Z)")
    first = re.escape("*_~`\"'{<[\\" + token[0] + HEARTBEAT_TOKEN[0])
    return re.compile(f"(?=[{first}])(?:{'|'.join(marks)})", re.I)


@cache
def _fence_end(marker: str) -> re.Pattern[str]:
    margin, char = r"\n[ \t>]{0,24}", marker[0]
    return re.compile(
        rf"(?P<wait>{margin}{char}{{0,64}}[ \t\r]{{0,16}}\Z)|{margin}{marker}{char}{{0,32}}[ \t\r]{{0,16}}(?=\n)"
    )


class Filter:
    # Defaults on the class keep the many replies that need none of this cheap to set up.
    _held = ""
    _half_pair = ""
    _last = "\n"
    """The character before `_held`, for the patterns to look back at."""
    _line = ""
    """The end of the visible line so far."""
    _fence = ""
    _thinking = False
    _doubted: list[str] | None = None
    """A tag in the middle of a sentence, and what follows it. Unless it is closed, it was only spoken of."""
    _fresh = True
    """Nothing of this stretch is visible yet."""
    _after_mark = False
    _said_any = False
    _ack_first = False
    _ack_last = False
    lead = ""
    """The white space that was dropped before the first visible text."""
    quote = ""
    """The message that the model asked to quote."""
    silenced = False
    """A silent or heartbeat token was taken out."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._visible: list[str] = []
        self._thoughts: list[str] = []
        self.gap: list[str] = []
        """White space after the visible text, which counts only if more follows."""

    @property
    def acknowledged(self) -> bool:
        """The heartbeat token began or ended the text."""
        return self._ack_first or self._ack_last

    def feed(self, delta: str, *, final: bool = False) -> tuple[str, str]:
        """Returns the visible text and the reasoning that are now certain. `final` ends a stretch of text."""
        if self._half_pair or not delta.isascii():
            delta, self._half_pair = whole_characters(self._half_pair + delta, final=final)
        if final and self._is_plain(delta):
            self._show(delta)
        else:
            self._scan(self._last + self._held + delta, final)
        if final:
            while self._doubted:
                tag, *rest = self._doubted
                self._doubted, self._thinking = None, False
                self._show(tag)
                self._scan(">" + "".join(rest), final, closable=False)
            self._fresh, self._thinking, self._fence, self._line, self._last = True, False, "", "", "\n"
            self.gap.clear()
        result = "".join(self._visible), "".join(self._thoughts)
        self._visible.clear()
        self._thoughts.clear()
        return result

    def _is_plain(self, text: str) -> bool:
        return not (
            self._held
            or self._thinking
            or HEARTBEAT_TOKEN in text
            or self._token.lower() in text.lower()
            or (("<" in text or "[[" in text) and _SUSPECT.search(text))
        )

    def _scan(self, text: str, final: bool, *, closable: bool = True) -> None:
        at = 1
        while at < len(text):
            if self._thinking:
                pattern, keep = _THOUGHT_END, (self._doubted or self._thoughts).append
            else:
                pattern, keep = _fence_end(self._fence) if self._fence else _marks(self._token, final), self._show
            mark = pattern.search(text, at)
            if mark is None or (final and mark.lastgroup == "wait"):
                keep(text[at:])
                at = len(text)
                break
            keep(text[at : mark.start()])
            at = mark.start()
            end = None if mark.lastgroup == "wait" else self._decide(mark, final, closable)
            if end is None:
                break
            at = end
        self._last, self._held = text[at - 1], text[at:]

    def _decide(self, mark: re.Match[str], final: bool, closable: bool) -> int | None:
        """Deals with a mark, and returns where to go on, or `None` if that depends on text to come."""
        kind = mark.lastgroup
        if self._thinking:
            if self._doubted:
                self._thoughts += self._doubted[1:]
            self._thinking, self._doubted, self._after_mark = False, None, True
        elif self._fence or kind == "escape":
            self._fence = ""
            self._show(mark[0])
        elif kind == "token":
            return self._token_mark(mark, final)
        elif kind == "run":
            return self._code(mark.string, mark.start(), mark[0], final)
        elif kind == "quote":
            self.quote, self._after_mark = mark["id"] or CURRENT, True
        elif mark[0][1] == "/":
            self._after_mark = True
        else:
            following = mark.string[mark.end() : mark.end() + 1]
            if not following and not final:
                return None
            in_sentence = self._line.endswith(" ") and not self._line.isspace() and following in " .,;:?"
            if in_sentence and not closable:
                self._show(mark[0])
            else:
                self._thinking, self._doubted = True, [mark[0]] if in_sentence else None
        return mark.end()

    def _code(self, text: str, start: int, run: str, final: bool) -> int | None:
        """Passes over a fence's first line, a code span, or backticks that open neither."""
        end = start + len(run)
        reach = end + _CODE_REACH
        decided = final or len(text) > reach
        if len(run) >= 3 and CONTAINER.fullmatch(self._line):
            line_end = text.find("\n", end, reach)
            if line_end < 0 and not decided:
                return None
            if line_end >= 0 and OPENER.fullmatch(text, start, line_end):
                self._show(text[start:line_end])
                self._fence = run
                return line_end
        if run[0] == "`":
            for found in _TICKS_OR_BREAK.finditer(text, end, reach):
                if found[0] in (run, "\n") and (decided or found[0] == "\n" or found.end() < len(text)):
                    end, decided = found.end() if found[0] == run else end, True
                    break
        if not decided and (run[0] == "`" or end == len(text)):
            return None
        self._show(text[start:end])
        return end

    def _token_mark(self, mark: re.Match[str], final: bool) -> int | None:
        text, end = mark.string, mark.end()
        if len(text) < mark.end("word") + _TOKEN_REACH and not final:
            return None
        ahead = text[end : mark.end("word") + _TOKEN_REACH]
        before, word, after = mark.group("before", "word", "after")
        quoted = bool(before.strip("*_~"))
        if word == HEARTBEAT_TOKEN:
            first = not self._said_any and not _WORD.match(ahead)
            last = not quoted and bool(_ENDS_TEXT.match(ahead))
            self._ack_first |= first
            self._ack_last |= last
            hidden = first or last
        elif not _ENDS_LINE.match(ahead):
            hidden = self._fresh and mark[0] == self._token and bool(_GLUED_WORD.match(ahead))
        elif self._line.strip():
            # At the end of a sentence it is a word, unless a sentence has ended before it.
            bare = not after.strip("*_~") or self._line.rstrip()[-1] in ".!?。！？"
            hidden = bare and not quoted and (word == self._token or not word.isalpha())
        else:
            hidden = self._fresh or not quoted
        if hidden:
            self.silenced = self._after_mark = True
            return end
        if ticks := before[: len(before) - len(before.lstrip("`"))]:
            return self._code(text, mark.start(), ticks, final)
        self._show(text[mark.start()])
        return mark.start() + 1

    def _show(self, text: str) -> None:
        if self._after_mark:  # leave no double space where a mark was
            if self._line[-1:] in " ":
                text = text.lstrip(" ")
            self._after_mark = not text
        if not text:
            return
        line_start = text.rfind("\n") + 1
        self._line = (text[line_start:] if line_start else self._line + text)[-_LINE_MEMORY:]
        body = text.rstrip()
        if body:
            if self._fresh:
                self._begin(body)
            else:
                self._visible += self.gap
                self._visible.append(body)
            self.gap.clear()
            self._ack_last = False
        if len(body) < len(text):
            self.gap.append(text[len(body) :])

    def _begin(self, body: str) -> None:
        """A stretch starts a paragraph, and keeps only indentation that makes it code."""
        words = body.lstrip()
        space = "".join(self.gap) + body[: len(body) - len(words)]
        indent = space.rpartition("\n")[2]
        if not indent.startswith(("    ", "\t")):
            indent = ""
        if self._said_any:
            self._visible.append("\n\n")
        else:
            self.lead = space.removesuffix(indent)
        self._visible.append(indent + words)
        self._fresh, self._said_any = False, True
