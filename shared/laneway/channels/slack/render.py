"""Slack's mrkdwn."""

from laneway.markdown import Dialect, Span, utf8_bytes
from laneway.markdown.ir import LINKS
from laneway.markdown.markup import Markers, escape_angles, fence
from laneway.markdown.word_markers import STYLES, defuse, is_boundary


def _special(span: Span, text: str) -> tuple[str, str | None] | None:
    if span.kind == "code_block":
        return fence(escape_angles(text)), None
    if span.kind == "code" and "`" not in text:
        return f"`{escape_angles(text)}`", None
    if span.kind == "mention" and text.startswith(("<@", "<#")) and text.endswith(">"):
        return f"<{escape_angles(text[1:-1])}>", None
    if span.kind in LINKS:
        target = escape_angles(span.value).replace("|", "%7C")
        return (f"<{target}>", None) if text == span.value else (f"<{target}|", ">")
    return None


def _escape(text: str, used: set[str]) -> str:
    """Escaping `<` also disarms `<!channel>` and its kin."""
    return escape_angles(defuse(text, used))


DIALECT = Dialect(
    render=Markers(styles=STYLES, special=_special, escape=_escape, is_boundary=is_boundary),
    limit=4000,
    hard_limit=4000,  # longer posts are split by Slack, and longer edits refused
    measure=utf8_bytes,
)
