"""WhatsApp's markup, which has no labelled links and no languages on fences."""

from laneway.markdown import Dialect, Span, spell_out_links, utf16_units
from laneway.markdown.markup import Markers, fence
from laneway.markdown.word_markers import STYLES, WORD_JOINER, defuse, is_boundary


def _special(span: Span, text: str) -> tuple[str, str | None] | None:
    if span.kind == "code_block":
        return fence(text), None
    if span.kind == "code" and "`" not in text:
        return f"`{text}`", None
    return None


def _escape(text: str, used: set[str]) -> str:
    """A line that begins with `> ` would be shown as a quote."""
    return ("\n" + defuse(text, used)).replace("\n> ", f"\n{WORD_JOINER}> ")[1:]


DIALECT = Dialect(
    render=Markers(styles=STYLES, special=_special, escape=_escape, is_boundary=is_boundary),
    limit=4000,
    hard_limit=4096,
    measure=utf16_units,  # Meta does not name the unit; this one is never below the count of characters
    prepare=spell_out_links,
    tables="bullets",
)
