"""The README and the pages under docs/, parsed."""

from functools import cache

from markdown_it import MarkdownIt

from tests.fleet import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, *sorted((REPOSITORY / "docs").rglob("*.md"))]


def name(page):
    return str(page.relative_to(REPOSITORY))


@cache
def tokens(page):
    """Blocks and their inline parts, in the order of reading."""
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def fences(page, *languages):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info in languages]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]
