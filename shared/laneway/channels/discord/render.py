"""Discord's Markdown. Backslashes count towards the limit, so only what Discord would misread is escaped."""

import re

from laneway.markdown import IR, Dialect, Span, spell_out_links
from laneway.markdown.ir import LINKS
from laneway.markdown.markup import ZERO_WIDTH_SPACE, Markers, fence

_STYLES = {"bold": "**", "italic": "*", "strikethrough": "~~", "spoiler": "||"}
_TARGET_ESCAPES = str.maketrans({character: f"%{ord(character):02X}" for character in "()<>\\*`|"})
_INLINE = re.compile(r"https?://[^\s<\0]+|\*\**|__*|~~*|\|\|*|``*|@(?=everyone|here|&\d)|\\(?![0-9A-Za-z\s])|\]\(")
_SNAKE = re.compile(r"[0-9A-Za-z]_[0-9A-Za-z]")
_NUMBERED = re.compile(r"\n( *)([0-9]{1,9})(?=\. )")
_BLOCK = re.compile(r"\n[ \0]*+(?=(?:#{1,3}|-#|>|>>>|-|\*) )")


def _special(span: Span, text: str) -> tuple[str, str | None] | None:
    if span.kind == "code_block":
        return fence(text, span.value), None
    if span.kind == "code" and "``" not in text:
        return f"`` {text} ``" if "`" in text else f"`{text}`", None
    if span.kind in LINKS:
        return "[", f"]({span.value.translate(_TARGET_ESCAPES)})"
    return None


def _escape(text: str, used: set[str]) -> str:
    def escape(found: re.Match[str]) -> str:
        run, mark = found[0], found[0][0]
        if mark == "h":  # Discord reads no markup in an address, and would show a backslash
            return run
        if mark == "@":
            return run + ZERO_WIDTH_SPACE
        if mark in "\\]":
            return run[:-1] + "\\" + run[-1]
        around = text[found.start() - 1 : found.end() + 1]
        inert = run in ("~", "|") or around == " * " or _SNAKE.fullmatch(around)
        if mark not in used and (inert or 3 > len(run) == text.count(mark)):
            return run  # it has nothing to pair with
        return ("\\" + mark) * len(run)

    return _keep_numbers(_BLOCK.sub(r"\g<0>\\", "\n" + _INLINE.sub(escape, text)))[1:]


def _keep_numbers(text: str) -> str:
    """Discord numbers a list itself, so an item that does not count on must not pass for one."""
    last: dict[str, int] = {}  # by indentation

    def keep(item: re.Match[str]) -> str:
        before, number = last.get(item[1]), int(item[2])
        last[item[1]] = number
        return item[0] if before is None or number in (1, before + 1) else item[0] + "\\"

    return _NUMBERED.sub(keep, text)


def _spell_out_unmaskable(ir: IR) -> IR:
    """Discord shows the markup of a link that is not to the web, or whose label holds an address or a bracket."""

    def unmaskable(link: Span) -> bool:
        label = ir.text[link.start : link.end]
        return link.value[:4].lower() != "http" or "://" in label or "[" in label or "]" in label

    return spell_out_links(ir, unmaskable)


DIALECT = Dialect(
    render=Markers(styles=_STYLES, special=_special, escape=_escape),
    limit=2000,
    hard_limit=2000,
    prepare=_spell_out_unmaskable,
    max_lines=17,
)
