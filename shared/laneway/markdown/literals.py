"""Where CommonMark misreads what models write: `2*3*4`, formulas, paths, `__init__.py`, emphasis in Chinese.

The parser takes a noncharacter for a letter. So one stands in for each character that must not be read as markup, and
`GLUE` beside a delimiter changes what that can open or close. `unmask` undoes both, which also leaves code as it was.
"""

import re

GLUE = "\ufdd0"
_MARKUP = "*_~\\[]<-+="
_STAND_INS = "".join(chr(ord(GLUE) + 1 + index) for index in range(len(_MARKUP)))
_HIDE, _SHOW = str.maketrans(_MARKUP, _STAND_INS), str.maketrans(_STAND_INS, _MARKUP)
_has_stand_in = re.compile(f"[{_STAND_INS}]").search

# Every pattern begins with a fixed character and then looks back, since the search for that character is quick.
_DUNDERS = "init|main|name|all|dict|class|call|str|repr|eq|hash|len|iter|next|new|enter|exit|slots|file|doc|future"
_STARS = re.compile(
    r"\*(?:(?<=[A-Za-z0-9)\]]\*)(?:(?![A-Za-z]++\*(?![A-Za-z0-9(*]))(?=[A-Za-z0-9(])|\*(?=-?[0-9(]|[a-z]\b))"  # a*b
    r"|(?<=/\*)(?:\*/\*)?(?=\.\w|/)|\*/\*(?=\.\w))"  # src/*.py, a/*/b, **/*.ts
)
_EMPHASIS_OR_STARS = re.compile(  # the stars that close `*un*real` and `**Step**1` are no operators
    rf"{_STARS.pattern}|(?P<kept>\*(?<![A-Za-z0-9)\]*]\*)(?:[A-Za-z]++\*(?!\*)"
    r"|\*[^\s*][^*\n]{0,200}+(?<=\S)\*\*(?![^\s*](?:[^*\n]|\*(?!\*)){0,200}+(?<=\S)\*\*)))"
)
_TILDE = re.compile(r"~(?<![~\\]~)(?=[/$€£\d.])")
_DUNDER = re.compile(
    rf"__(?<![\w\\]__)(?:(?:{_DUNDERS})__|[a-z]\w{{0,40}}(?<=__)(?=\(|\.[a-z])|(?<=[\w)]\.__)[a-z]\w{{0,40}}(?<=__))"
)
_URL = re.compile(r"://[^\s<>]+")
_URL_UNDERSCORES = re.compile(r"(?<=[/=.-])_++(?=[^\W_])")
_PATH = re.compile(r"\\(?:(?<=\b[A-Za-z]:\\)(?![\\*_\[])|(?<!\S\\)\\[\w.-]++\\(?=[^\W_]))[^\s`|]*")
# A line like `<details>` would turn all up to the next blank line into raw HTML. An empty element wraps nothing.
_TAG_AROUND_MARKDOWN = re.compile(
    r"<(?<![^\n ]<)(?!script|style|pre|textarea)(?=/?[A-Za-z][\w-]{0,40}+(?:>(?!</)| )"
    r"(?:[^\n<]{0,300}+(?:<|\n(?![ \t]*\n))){0,12}?"
    r"(?:(?<=\n) {0,8}(?:```|#{1,6} |[-*] |1\. )|[^\n<*]{0,300}+\*\*\w))"
)
_FOOTNOTE = re.compile(r"\[(?<!\\\[)(?=\^[^\]\s]{1,40}\]:)")


def _formulas(unfinished: str) -> re.Pattern[str]:
    """`unfinished` is what may stand for the closing delimiter. Prices, and escaped brackets, are no formulas."""
    inline, lines = r"(?:[^\n`$*\]]|\*(?!\*)|\](?!\(http))", r"(?:[^\n`$]|\n(?![ \t>]*\n))"
    return re.compile(
        rf"\$(?<![\\$]\$)(?:\$(?=[\n\\]){lines}{{1,1000}}+(?:\$\$(?![^\s.,]){unfinished})"
        rf"|\$(?![*)]){inline}{{1,300}}+(?:\$\${unfinished})"
        rf"|(?![\s*)]){inline}{{1,300}}+(?:(?<![\s\\])\$(?![A-Za-z0-9]){unfinished}))"
        r"|\\(?<![A-Za-z0-9_\\]\\)(?<!\]\(\\)"
        rf"(?:\((?![A-Za-z]{{3}}[A-Za-z ,]{{0,80}}\\\))(?:(?!\\[()]){inline}){{1,300}}+(?:\\\){unfinished})"
        rf"|\[(?=\s|\\[A-Za-z]|[^\n\\]{{1,40}}[=^])(?:(?!(?<!\\)\\[][]){lines}){{1,1000}}+(?:\\\]{unfinished}))"
    )


_FORMULA = _formulas("")
BEGUN_FORMULA = _formulas(r"|([\\$]?)\Z")
"""A formula, or what may become one when the text goes on, in which case a group is set."""

_CJK = "[\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
_LETTER, _PUNCTUATION = r"[^\W_]", rf"[^\w\s*~\\{_STAND_INS}]"


def _joints(mark: str, sizes: range) -> list[tuple[re.Pattern[str], str]]:
    """Substitutions for a delimiter between a letter and punctuation, of which one is CJK or the latter a colon.

    Each takes only the delimiter's character that touches the punctuation: a fixed replacement needs no call.
    """

    def after(character: str) -> str:
        return "|".join(f"(?<={character}[{mark}]{{{size}}})" for size in sizes)

    rest = f"[{mark}]{{{sizes[0] - 1},{sizes[-1] - 1}}}+"
    opening = rf"[{mark}](?=[^\w\s*~])(?:{after(_LETTER)})(?:(?={_CJK})|{after(_CJK)})"
    closing = rf"[{mark}](?<={_PUNCTUATION}.)(?={rest}{_LETTER})(?:(?<={_CJK}.)|(?={rest}{_CJK})|(?<=\w:\*)(?=\*))"
    return [(re.compile(opening), mark + GLUE), (re.compile(closing), GLUE + mark)]


_JOINTS = {"*": _joints("*", range(1, 4)), "~": _joints("~", range(2, 3))}


def hide(text: str) -> str:
    return text.translate(_HIDE)


def mask(source: str) -> str:
    """Hides what only looks like markup. The length stays the same."""
    if "$" in source or "\\" in source:
        source = _PATH.sub(_hide_backslashes, _FORMULA.sub(_hide_formula, source))
    if "*" in source and _STARS.search(source):
        source = _EMPHASIS_OR_STARS.sub(lambda found: found["kept"] or hide(found[0]), source)
    if "_" in source:
        source = _DUNDER.sub(_hide, source)
        if "/_" in source:
            source = _URL.sub(lambda url: _URL_UNDERSCORES.sub(_hide, url[0]), source)
    if ">" in source:
        source = _TAG_AROUND_MARKDOWN.sub(_hide, source)
    if "~" in source:
        source = _TILDE.sub(_hide, source)
    return _FOOTNOTE.sub(_hide, source) if "^" in source else source


def glue(source: str) -> str:
    """CommonMark wants a space beside `**` that touches punctuation. Chinese has none, nor has `**Note:**this`."""
    for mark, joints in _JOINTS.items():
        if mark in source:
            for pattern, glued in joints:
                source = pattern.sub(glued, source)
    return source


def unglue(text: str) -> str:
    return text.replace(GLUE, "")


def unmask(text: str) -> str:
    text = unglue(text)
    return text.translate(_SHOW) if _has_stand_in(text) else text


def _hide(found: re.Match[str]) -> str:
    return hide(found[0])


def _hide_backslashes(path: re.Match[str]) -> str:
    return path[0].replace("\\", hide("\\")).replace(hide("\\") + "_", hide("\\_"))


def _hide_formula(formula: re.Match[str]) -> str:
    """Tildes stay, as they may be a fence, and so does what keeps a bar from ending a table's cell."""
    hidden = hide(formula[0]).replace(hide("~"), "~")
    if "|" in hidden and "| " in formula.string[max(formula.start() - 200, 0) : formula.start()].rpartition("\n")[2]:
        return hidden.replace(hide("\\|"), "\\|")
    return hidden
