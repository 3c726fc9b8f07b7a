"""Where CommonMark misreads what models write: `2*3*4`, formulas, paths, `__init__.py`, emphasis in Chinese.

The parser takes a noncharacter for a letter. So one stands in for each character that must not be read as markup, and
`GLUE` beside a delimiter changes what that can open or close. `unmask` undoes both, which also leaves code as it was.
"""

import re
from functools import cache

from laneway.markdown.ir import LINK_SCHEMES

GLUE = "\ufdd0"
_MARKUP = "*_~\\[]<>-+="
_STAND_INS = "".join(chr(ord(GLUE) + 1 + index) for index in range(len(_MARKUP)))
_HIDE, _SHOW = str.maketrans(_MARKUP, _STAND_INS), str.maketrans(_STAND_INS, _MARKUP)
_has_stand_in = re.compile(f"[{_STAND_INS}]").search

# Every pattern begins with a fixed character and then looks back, since the search for that character is quick.
_DUNDERS = (
    "init|main|name|all|dict|class|call|str|repr|eq|lt|hash|len|iter|next|new|a?enter|a?exit|slots|file|doc|future"
    "|(?:get|set|del)(?:attr|attribute|item)|contains|bool|version|pycache|proto|tests|mocks"
)
_OPERAND = "A-Za-z0-9\u0391-\u03c9"
_LITERAL_RUNS = (  # from after the second star
    rf"(?<=[{_OPERAND})\]]\*\*)(?=-?[0-9(]|[a-z]\b)",  # 2**n
    r"/\*(?:(?=\.\w)|(?<=/\*\*/\*)(?=/))",  # **/*.ts
    r"\*(?<![\w)\]\"]\*\*\*)\**+(?:[-./]\*\*++)+",  # ****-****-1234
)
_LITERAL_STARS = (  # from after the star
    rf"(?<=[{_OPERAND})\]]\*)(?![A-Za-z]++\*(?![{_OPERAND}(*]))(?=[{_OPERAND}(])",  # a*b
    r"(?<=/\*)(?=\.\w|/)|(?<!\\\*)(?=\.[a-z][\w.-]*+(?!\*))",  # a/*/b, *.py
    r"(?<=[(\[{]\*)(?=[)\]},])|(?<=\"\*)(?=\")|(?<='\*)(?=')",  # COUNT(*), "*"
    r"(?<= \*)(?=/[\s\d])|(?<=\s/\*)(?= )",  # */5, /* comment */
    r"(?<=\.\*)(?:(?<!\.\.\*)(?=[A-Za-z0-9$?])|(?<=[\s(^]\.\*)|(?<=[\s=(][\"']\.\*))",  # a.*b, (.*)
)
_STARS = re.compile(rf"\*(?<!\*\*)(?:\*(?:{'|'.join(_LITERAL_RUNS)})|(?!\*)(?:{'|'.join(_LITERAL_STARS)}))")
_BOLD_END = r"[^*\n]{0,200}+(?<=\S)\*\*"
_EMPHASIS_OR_STARS = re.compile(  # the stars that close `*un*real` and `**Step**1` are no operators
    rf"{_STARS.pattern}|(?P<kept>\*(?<![{_OPERAND})\]*]\*)(?:(?:[A-Za-z]++|[A-Z][a-z]++(?: [A-Z][a-z]++)++)\*(?!\*)"
    rf"|\*[^\s*]{_BOLD_END}(?!\*|[^\s*](?:[^*\n]|\*(?!\*)){{0,200}}+(?<=\S)\*\*(?![^\W\d]\w{_BOLD_END}))))"
)
_COMPARISON = re.compile(r">(?<!\S>)(?=[=$€£\d])(?!\d++[.)] )")
_TILDE = re.compile(r"~(?<![~\\]~)(?=[/$€£\d.])")
_DUNDER = re.compile(
    rf"__(?<![\w\\]__)(?:(?:{_DUNDERS})__|[a-z]++(?:_[a-z]++)++__"
    r"|[a-z]\w{0,40}(?<=__)(?=\(|\.[a-z])|(?<=[\w)]\.__)[a-z]\w{0,40}(?<=__))"
)
_URL = re.compile(r"://[^\s<>]+")
_URL_UNDERSCORES = re.compile(r"_(?<=[/=.-]_)_*+(?=[^\W_])")
_ESCAPE = re.compile(r"\\[^A-Za-z]")
_WORD_WITH_BACKSLASH = re.compile(r"(?<![^\s`|])(?:\*\*[A-Z]:\\[^*\n`|]{0,200}+(?=\*\*)|[^\s`|\\]*+\\[^\s`|]*+)")
# One backslash that cannot be an escape shows that the others in its word are none: a path, a regex, a shrug.
_NO_ESCAPE = re.compile(
    r"(?<!\\)\\(?:[^\W\d_]|\.[A-Za-z]|\.\.\\(?!\.))|\b[A-Za-z]:\\(?![\\*_\[])|^\\\\[\w.-]++\\[^\W_]|¯\\_"
)
_BACKSLASH = re.compile(r"\\(?:[_\[\]]|\*(?=[\w\\]))?")
# A line like `<details>` would turn all up to the next blank line into raw HTML. An empty element wraps nothing.
_TAG_AROUND_MARKDOWN = re.compile(
    r"<(?<![^\n ]<)(?!script|style|pre|textarea)(?=/?[A-Za-z][\w-]{0,40}+(?:>(?!</)| )"
    r"(?:[^\n<]{0,300}+(?:<|\n(?![ \t]*\n))){0,12}?"
    r"(?:(?<=\n) {0,8}(?:```|#{1,6} |[-*] |1\. )|[^\n<*]{0,300}+\*\*\w|[^\n<`]{0,300}+`|[^\n<\]]{0,300}+\]\(http))"
)
_FOOTNOTE = re.compile(r"\[(?<!\\\[)(?=\^[^\]\s]{1,40}\]:)")


def _formulas(unfinished: str) -> re.Pattern[str]:
    """`unfinished` is what may stand for the closing delimiter. Prices, and escaped brackets, are no formulas."""
    inline = r"(?:[^\n`$*\]]|\*(?!\*)|\](?!\(http))"
    prose = rf"(?<=[ (])[*_][^\W\d_](?:[^\W\d_]|[*_])|(?:<|\]\(){LINK_SCHEMES}"
    dollars = rf"(?:(?!{prose}){inline})"
    lines = r"(?:[^\n`$]|\n(?![ \t>]*\n))"
    return re.compile(
        rf"\$(?<![\\$]\$)(?:\$(?=[\n\\]){lines}{{1,1000}}+(?:\$\$(?![^\s.,]){unfinished})"
        rf"|\$(?![*)]){dollars}{{1,300}}+(?:\$\${unfinished})"
        rf"|(?![\s*)]){dollars}{{1,300}}+(?:(?<![\s\\])\$(?![A-Za-z0-9]){unfinished}))"
        r"|\\(?<![A-Za-z0-9_\\]\\)(?<!\]\(\\)"
        rf"(?:\((?![A-Za-z]{{3}}[A-Za-z ,]{{0,80}}\\\))(?:(?!\\[()]){inline}){{1,300}}+(?:\\\){unfinished})"
        rf"|\[(?=\s|\\[A-Za-z]|[^\n\\]{{1,40}}[=^])(?:(?!(?<!\\)\\[][]){lines}){{1,1000}}+(?:\\\]{unfinished}))"
    )


_FORMULA = _formulas("")
BEGUN_FORMULA = _formulas(r"|([\\$]?)\Z")
"""A formula, or what may become one when the text goes on, in which case a group is set."""

_CJK = "[\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
_LETTER, _PUNCTUATION = r"[^\W_]", rf"[^*~\w\s\\{_STAND_INS}]"


@cache  # compiling the CJK ranges takes longer than loading the rest of the package
def _joints(mark: str) -> list[tuple[re.Pattern[str], str]]:
    """Substitutions for a delimiter between a letter and punctuation, of which one is CJK or the latter a colon.

    Each takes only the delimiter's character that touches the punctuation: a fixed replacement needs no call.
    """

    sizes = range(1, 4) if mark == "*" else range(2, 3)

    def after(character: str) -> str:
        return "|".join(f"(?<={character}[{mark}]{{{size}}})" for size in sizes)

    rest = f"[{mark}]{{{sizes[0] - 1},{sizes[-1] - 1}}}+"
    opening = rf"[{mark}](?=[^*~\w\s])(?:{after(_LETTER)})(?:(?={_CJK})|{after(_CJK)})"
    closing = rf"[{mark}](?<={_PUNCTUATION}.)(?={rest}{_LETTER})(?:(?<={_CJK}.)|(?={rest}{_CJK})|(?<=\w:\*)(?=\*))"
    return [(re.compile(opening), mark + GLUE), (re.compile(closing), GLUE + mark)]


def hide(text: str) -> str:
    return text.translate(_HIDE)


def mask(source: str) -> str:
    """Hides what only looks like markup. The length stays the same."""
    if "$" in source or "\\" in source:
        source = _FORMULA.sub(_hide_formula, source)
        if _ESCAPE.search(source):
            source = _WORD_WITH_BACKSLASH.sub(_hide_backslashes, source)
    if "*" in source and _STARS.search(source):
        source = _EMPHASIS_OR_STARS.sub(lambda found: found["kept"] or hide(found[0]), source)
    if "_" in source:
        source = _DUNDER.sub(_hide, source)
        if _URL_UNDERSCORES.search(source):
            source = _URL.sub(lambda url: _URL_UNDERSCORES.sub(_hide, url[0]), source)
    if ">" in source:
        source = _COMPARISON.sub(_hide, _TAG_AROUND_MARKDOWN.sub(_hide, source))
    if "~" in source:
        source = _TILDE.sub(_hide, source)
    return _FOOTNOTE.sub(_hide, source) if "^" in source else source


def glue(source: str) -> str:
    """CommonMark wants a space beside `**` that touches punctuation. Chinese has none, nor has `**Note:**this`."""
    if source.isascii() and ":**" not in source:
        return source
    for mark in "*~":
        if mark in source:
            for pattern, glued in _joints(mark):
                source = pattern.sub(glued, source)
    return source


def unglue(text: str) -> str:
    return text.replace(GLUE, "")


def unmask(text: str) -> str:
    text = unglue(text)
    return text.translate(_SHOW) if _has_stand_in(text) else text


def _hide(found: re.Match[str]) -> str:
    return hide(found[0])


def _hide_backslashes(word: re.Match[str]) -> str:
    if not _NO_ESCAPE.search(word[0]):
        return word[0]
    ends_cell = word.string.startswith("\\|", word.end() - 1)
    return _BACKSLASH.sub(_hide, word[0][:-1]) + "\\" if ends_cell else _BACKSLASH.sub(_hide, word[0])


def _hide_formula(formula: re.Match[str]) -> str:
    """What may be a fence or a quote stays, and so does what keeps a bar from ending a table's cell."""
    hidden = hide(formula[0]).replace(hide("~"), "~").replace(hide(">"), ">")
    if "|" in hidden and "| " in formula.string[max(formula.start() - 200, 0) : formula.start()].rpartition("\n")[2]:
        return hidden.replace(hide("\\|"), "\\|")
    return hidden
