"""What the previews of a reply show at a given moment."""

from laneway.outgoing import Rendered
from laneway.reply.composer import Composer, reasoning_markdown
from laneway.reply.previews import Pages
from laneway.reply.style import ReplyStyle, as_text

_TOOLS_SHOWN = 5
_THOUGHT_CHARS = 600


class Draft:
    """The text since the last file. Until there is some, or all along in `progress`, a status stands in for it."""

    def __init__(self, style: ReplyStyle, composer: Composer, reopen: str = "") -> None:
        assert style.formatter
        self._style, self._composer, self._formatter = style, composer, style.formatter
        self._progress = style.preview_mode == "progress"
        self._pages = Pages(style.formatter, style.preview_steps, reopen)
        self._tools: list[str] = []
        self._thought = ""

    def add(self, text: str) -> None:
        if not self._progress:
            self._pages.add(text)

    def think(self, text: str) -> None:
        self._thought = (self._thought + text)[-_THOUGHT_CHARS:]

    def tool(self, name: str) -> None:
        self._tools = [*self._tools, as_text(" ".join(name[:64].split()))][-_TOOLS_SHOWN:]

    def view(self, first: int) -> tuple[list[Rendered], bool]:
        """The messages from number `first` on, and whether that one is full."""
        full = self._pages.full
        growing = self._pages.growing(self._composer.dress) if first >= len(full) else []
        if first < len(full):
            return [full[first]], True
        return growing if growing or full else self._status(), False

    def _status(self) -> list[Rendered]:
        sections = []
        if self._progress:
            sections += [self._style.notices.working, "\n".join(f"- {name}" for name in self._tools)]
        if self._thought.strip():
            sections.append(reasoning_markdown(self._style, self._thought))
        return self._formatter.format("\n\n".join(sections))[:1] if sections else []
