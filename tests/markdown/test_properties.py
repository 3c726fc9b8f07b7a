"""What holds for any reply, on every channel and at every limit."""

import re

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from laneway.markdown import IR, Formatter, Span, parse
from laneway.reply.style import as_text
from laneway.testing.dialects import show
from tests.markdown.support import CHANNELS, DIALECTS, entities, messages, seen

WORDS = ["a", "word", "snake_case", "Q&A", "List<int>", "2 * 3", "end.", "天气。", "🍋", "🇩🇪", "e\u0301", "x" * 45]
SYNTAX = [
    *["*", "**", "_", "__", "~", "~~", "`", "``", "||", "|", "\\", "\\*", "\\_", "\\`", "[", "]", "(", ")", "<", ">"],
    *[" ", " ", " ", "\n", "\n", "\n\n", "\t", "    ", "\n- ", "\n  - ", "\n1. ", "\n> ", "\n# ", "\n---\n", "- [ ] "],
    *["\n```\n", "\n```py\n", "\n````\n", "&amp;", "<b>", "<@U1>", "<!here>", "@everyone", "notes.md", "\r\n", "\0"],
    *["**bold**", "*it*", "`co de`", "[la bel](https://e.com/?a=1&b) ", "![](https://e.com/i.png) ", "[x](./y)"],
    *["$", "$$", "\\(", "\\)", "C:\\", "__init__", "\n7. ", "\n\n[x]: y\n", "\n<p>\n"],
    "\n\n| h | i |\n|---|--:|\n| 大阪 | `c` |\n",
]
soup = st.lists(st.sampled_from(WORDS + SYNTAX), max_size=50).map("".join)
limits = st.integers(12, 200) | st.none()
seeded = settings(derandomize=True, deadline=None, max_examples=120, database=None)
every_channel = pytest.mark.parametrize("channel", CHANNELS)


def ink(text):
    """Without white space, and without `>`, which also marks each line of a quote on Signal."""
    return re.sub(r"[\s>]", "", text)


def assert_well_formed(ir):
    open_ends, last = [len(ir.text)], 0
    for span in ir.spans:
        while len(open_ends) > 1 and open_ends[-1] <= span.start:
            open_ends.pop()
        assert last <= span.start < span.end <= open_ends[-1]
        open_ends.append(span.end)
        last = span.start


@seeded
@given(soup, st.booleans(), st.sampled_from(["code", "bullets", "off"]))
def test_spans_are_sorted_and_nested(markdown, spoilers, tables):
    ir = parse(markdown, spoilers=spoilers, tables=tables)
    assert_well_formed(ir)
    assert not re.search("[\ufdd0-\ufdef]", ir.text + "".join(span.value for span in ir.spans))


@seeded
@given(soup)
def test_escaped_text_is_shown_as_it_is(text):
    line = " ".join(["So", *text.replace("\0", "").split()])
    assert parse(as_text(line), spoilers=True).text == line


@seeded
@given(st.lists(st.tuples(st.integers(-2, 12), st.integers(-2, 12)), max_size=6))
def test_any_spans_can_be_nested_without_changing_what_they_cover(ranges):
    ir = IR("0123456789").with_spans(Span(start, end, "link", str(n)) for n, (start, end) in enumerate(ranges))
    assert_well_formed(ir)
    for n, (start, end) in enumerate(ranges):
        covered = [at for span in ir.spans if span.value == str(n) for at in range(span.start, span.end)]
        assert covered == list(range(max(start, 0), min(end, 10)))


@every_channel
@seeded
@given(soup, limits, st.sampled_from(["length", "newline"]), st.none() | st.integers(1, 6))
def test_nothing_visible_is_lost_repeated_or_reordered(channel, markdown, limit, chunk_mode, max_lines):
    shown = seen(channel, markdown, limit=limit, chunk_mode=chunk_mode, max_lines=max_lines)
    wanted = Formatter(DIALECTS[channel]).parse(markdown).text

    def without_targets(text):  # whether a target is spelled out depends on the channel and the limit
        return ink(text).replace("(https://e.com/?a=1&b)", "")

    assert without_targets("".join(shown)) == without_targets(wanted)
    assert bool(shown) == bool(markdown.strip())
    assert all(len(text.strip("\n").split("\n")) <= (max_lines or 10**6) for text in shown)


@every_channel
@seeded
@given(soup, limits)
def test_plain_text_is_shown_as_it_is(channel, text, limit):
    shown = [show(channel, message) for message in Formatter(DIALECTS[channel], limit=limit).format_plain(text)]
    assert ink("".join(message.text for message in shown)) == ink(text.replace("\0", "\ufffd"))
    assert not [entity for message in shown for entity in message.entities]


@every_channel
@seeded
@given(st.lists(st.tuples(st.sampled_from(["", "**", "*", "~~", "`"]), st.integers(1, 9)), max_size=20), limits)
def test_every_word_keeps_its_style_across_cuts(channel, runs, limit):
    kinds = {"**": "bold", "*": "italic", "~~": "strikethrough", "`": "code"}
    phrases = [(mark, " ".join(f"w{n}x{i}" for i in range(count))) for n, (mark, count) in enumerate(runs)]
    found = entities(channel, " ".join(mark + phrase + mark for mark, phrase in phrases), limit=limit)
    wanted = [(kinds[mark], word) for mark, phrase in phrases if mark for word in phrase.split()]
    assert [(entity.kind, word) for entity in found for word in entity.text.split()] == wanted


@every_channel
@seeded
@given(st.lists(st.sampled_from(["word", "longer", "end.", "**a b**", "x&y", "\n", "\n\n"]), max_size=200), limits)
def test_prose_fills_its_messages_and_keeps_its_words(channel, words, limit):
    markdown, limit = " ".join(words).replace("\n ", "\n"), (limit or 0) + 60
    shown = seen(channel, markdown, limit=limit, max_lines=1000)
    assert " ".join(shown).split() == parse(markdown).text.split()
    assert all(len(text) >= limit // 6 for text in shown[:-1])


@every_channel
@seeded
@given(
    st.lists(st.sampled_from(["🍋", "🇩🇪", "🇫🇷", "👩‍👩‍👧", "e\u0301", "👍🏽", "語", "a"]), max_size=60),
    st.integers(20, 60),
)
def test_graphemes_stay_whole(channel, graphemes, limit):
    found = messages(channel, "".join(graphemes), limit=limit)
    assert [grapheme for message in found for grapheme in regex.findall(r"\X", message.text)] == graphemes


@every_channel
@seeded
@given(
    st.lists(st.sampled_from(["x = a < b", "    return *p;", "  y", "z" * 70, "a b " * 20, "q\n"]), min_size=1), limits
)
def test_code_keeps_every_character(channel, lines, limit):
    code = "\n".join(lines).rstrip("\n") + "\n"
    found = messages(channel, f"```\n{code}```", limit=(limit or 0) + 24)
    pieces = [entity.text for message in found for entity in show(channel, message).entities]
    assert len(pieces) == len(found)
    if channel not in ("telegram", "signal"):  # a closing fence needs a line of its own, also after a cut in a line
        cut_in_line = [message.cut not in ("", "line", "paragraph") for message in found]
        pieces = [piece[:-1] if cut else piece for piece, cut in zip(pieces, cut_in_line, strict=True)]
    assert "".join(pieces) == code
