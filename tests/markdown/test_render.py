import pytest

from laneway.markdown import Formatter
from laneway.outgoing import Rendered, StyleRange
from laneway.testing.dialects import Unreadable, show
from tests.markdown.support import CHANNELS, DIALECTS, entities, messages, seen, wire

NESTED = "use List<int> & ***go*** or **a *b* c**"
LINK = "[Q&A](https://e.com/a_(b)?c=1&d)"
FENCE = "```py\nif a < b:\n    go()\n```\nafter"


@pytest.mark.parametrize(
    ("channel", "markdown", "text"),
    [
        ("telegram", NESTED, "use List&lt;int&gt; &amp; <i><b>go</b></i> or <b>a <i>b</i> c</b>"),
        ("discord", NESTED, "use List<int> & ***go*** or **a *b* c**"),
        ("slack", NESTED, "use List&lt;int&gt; &amp; _*go*_ or *a _b_ c*"),
        ("whatsapp", NESTED, "use List<int> & _*go*_ or *a _b_ c*"),
        ("signal", NESTED, "use List<int> & go or a b c"),
        ("telegram", LINK, '<a href="https://e.com/a_(b)?c=1&amp;d">Q&amp;A</a>'),
        ("discord", LINK, "[Q&A](https://e.com/a_%28b%29?c=1&d)"),
        ("slack", LINK, "<https://e.com/a_(b)?c=1&amp;d|Q&amp;A>"),
        ("whatsapp", LINK, "Q&A (https://e.com/a_(b)?c=1&d)"),
        ("signal", LINK, "Q&A (https://e.com/a_(b)?c=1&d)"),
        ("telegram", FENCE, '<pre><code class="language-py">if a &lt; b:\n    go()\n</code></pre>\nafter'),
        ("discord", FENCE, "```py\nif a < b:\n    go()\n```\n\nafter"),
        ("slack", FENCE, "```\nif a &lt; b:\n    go()\n```\n\nafter"),
        ("whatsapp", FENCE, "```\nif a < b:\n    go()\n```\n\nafter"),
        ("telegram", '[a](<https://e.com/"onclick=x>)', '<a href="https://e.com/&quot;onclick=x">a</a>'),
        ("telegram", "> a\n> > b", "<blockquote>a\n\nb</blockquote>"),
        ("telegram", "see (src/a.py), e.com/a.py", "see (<code>src/a.py</code>), e.com/a.py"),
        ("telegram", "https://e.com/a.md www.a.sh me@a.pl", "https://e.com/a.md www.a.sh me@a.pl"),
        ("slack", "> <@U123> Q&A [x](https://example.com/a_(b))", "> <@U123> Q&amp;A <https://example.com/a_(b)|x>"),
        ("slack", "## **Plan** B", "*Plan B*"),
        ("slack", "<#C1|dev> <https://e.com|a b> <https://e.com>", "<#C1|dev> <https://e.com|a b> <https://e.com>"),
        ("slack", "**a\nb**", "*a*\n*b*"),
        (
            "discord",
            "<https://e.com/a_b_> [me](mailto:a@e.com) <@123>",
            "https://e.com/a_b_ me (mailto:a@e.com) <@123>",
        ),
        ("discord", "\\# a\n\\- b \\*c\\* ||d||", "\\# a\n\\- b \\*c\\* \\|\\|d\\|\\|"),
        ("discord", "3. a\n7. b\n8. c", "3. a\n7\\. b\n8. c"),
        ("discord", "``a`b``", "`` a`b ``"),
        ("signal", "> a\n> b", "> a\n> b"),
    ],
)
def test_wire_format(channel, markdown, text):
    assert wire(channel, markdown) == [text]


@pytest.mark.parametrize("channel", CHANNELS)
class TestEveryChannel:
    @pytest.mark.parametrize("text", ["2 ** 3", "2 * 3 * 4", "snake_case_name", "https://e.com/a_b_c?d=~1", "##"])
    def test_harmless_text_is_untouched(self, channel, text):
        assert wire(channel, text) == [text]

    def test_escaped_markers_stay_visible(self, channel):
        markdown = r"\*a\* \_b\_ \~\~c\~\~ \`d\` **e \* f\***"
        assert seen(channel, markdown) == ["*a* _b_ ~~c~~ `d` e * f*"]
        assert entities(channel, markdown) == [("bold", "e * f*", "")]

    def test_bold_within_words_and_cjk(self, channel):
        found = entities(channel, "un**believ**able **天气：**晴\nこれは**「赤」**です")
        assert [entity[:2] for entity in found] == [("bold", "believ"), ("bold", "天气："), ("bold", "「赤」")]

    def test_local_targets_are_no_links(self, channel):
        markdown = "[plan](./plan.txt), [log](file:///srv/a.log), notes.md"
        assert seen(channel, markdown) == ["plan, log, notes.md"]
        assert entities(channel, markdown) == [("code", "notes.md", "")] * (channel == "telegram")

    def test_nobody_is_pinged(self, channel):
        text = "never type @everyone or <!channel>, @here, <@&1> or <!subteam^S1>"
        assert seen(channel, text) == [text]

    def test_spoilers_are_for_signal_alone(self, channel):
        assert seen(channel, "||a||") == ["a" if channel == "signal" else "||a||"]

    def test_blank_text_is_no_message(self, channel):
        formatter = Formatter(DIALECTS[channel])
        assert formatter.format(" \n\u200b\n") == formatter.format_plain("\n ") == formatter.format("") == []


@pytest.mark.parametrize("channel", ["slack", "whatsapp"])
@pytest.mark.parametrize(
    "markdown",
    [
        "**Run** rm *.tmp",
        "~~old~~ cd ~/src",
        "_See_\nx_@e.com and _tmp",
        "`a`\nit`s",
        "ls *.py\nPrice* varies",
    ],
)
def test_a_marker_without_a_partner_on_its_line_can_be_copied(channel, markdown):
    assert wire(channel, markdown) == [markdown.replace("**", "*").replace("~~", "~")]


def test_signal_ranges_count_utf16_units():
    assert messages("signal", "🚲 go **now**") == [Rendered("🚲 go now", (StyleRange(6, 3, "BOLD"),))]
    [message] = messages("signal", "> [🚲](https://e.com) ||a|| `b`")
    assert message.styles == (StyleRange(21, 1, "SPOILER"), StyleRange(23, 1, "MONOSPACE"))


def test_telegram_has_a_plain_form_that_equals_the_text_only_without_markup():
    assert messages("telegram", "**a** < [b](https://e.com)")[0].plain == "a < b (https://e.com)"
    assert messages("telegram", "a b") == [Rendered("a b", plain="a b")]
    assert messages("telegram", "a & b") == [Rendered("a &amp; b", plain="a & b")]


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        *[("telegram", Rendered(text)) for text in ("a < b", "<b>a", "<b><i>a</b></i>", "<p>a</p>", "&nbsp;", " ")],
        *[("telegram", Rendered(text)) for text in ("<code><b>a</b></code>", "<b>a</b>" * 101, "a" * 4097)],
        ("telegram", Rendered(f'<a href="https://e.com/{"a" * 9500}">a</a>')),
        *[("discord", Rendered(text)) for text in ("a" * 2001, "hi @everyone")],
        *[("slack", Rendered(text)) for text in ("語" * 1334, "<!here>", "a < b")],
        ("whatsapp", Rendered("a" * 4097)),
        ("signal", Rendered("語" * 667)),
        *[("signal", Rendered("🚲", (StyleRange(0, length, "BOLD"),))) for length in (1, 3)],
    ],
)
def test_readers_refuse_what_the_platform_would(channel, message):
    with pytest.raises(Unreadable):
        show(channel, message)
