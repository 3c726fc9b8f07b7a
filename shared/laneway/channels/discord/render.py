"""Discord's Markdown. Backslashes count towards the limit, so only what Discord would misread is escaped."""

import re

from laneway.markdown import IR, Dialect, Span, spell_out_links
from laneway.markdown.ir import LINKS
from laneway.markdown.markup import ZERO_WIDTH_SPACE, Markers, fence

_STYLES = {"bold": "**", "italic": "*", "strikethrough": "~~", "spoiler": "||"}
_TARGET_ESCAPES = str.maketrans({character: f"%{ord(character):02X}" for character in "()<>\\*`|"})
_SYNTAX = re.compile(
    r"(?P<url>https?://[^\s<\0]+)"
    r"|(?P<run>\*+|_+|~+|\|+|`+)"
    r"|(?P<crowd>@(?=everyone|here|&\d))"
    r"|\\(?![0-9A-Za-z\s])|(?<=\])\((?=[^\s)])"
    r"|(?:^|(?<=\0))(?P<indent> *)(?=(?:#{1,3}|-#|>|>>>|-) )",
    re.MULTILINE,
)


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
        if found["url"]:
            return found[0]
        if found["crowd"]:
            return "@" + ZERO_WIDTH_SPACE
        if found["indent"] is not None:
            return found[0] + "\\"
        if not (run := found["run"]):
            return "\\" + found[0]
        mark = run[0]
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        if (
            run == "*"
            and after == " "
            and not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip(" \0")
        ):
            return "\\*"  # a list
        if len(run) < 3 and mark not in used and text.count(mark) == len(run):
            return run  # nothing to pair with
        if run == "_" and (before + after).isascii() and before.isalnum() and after.isalnum():
            return run
        if (run == "*" and before == after == " " and mark not in used) or (run in "~|" and mark not in used):
            return run
        return ("\\" + mark) * len(run)

    return _SYNTAX.sub(escape, text)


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
