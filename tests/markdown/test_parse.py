import pytest

from laneway.markdown import IR, Span, parse, plain_text


def spans(markdown, **options):
    ir = parse(markdown, **options)
    return [(span.kind, ir.text[span.start : span.end], *filter(None, [span.value])) for span in ir.spans]


def test_json_has_utf16_offsets():
    assert parse("Hello **world** — see [docs](https://example.com).").to_json() == {
        "text": "Hello world — see docs.",
        "styles": [{"start": 6, "end": 11, "style": "bold"}],
        "links": [{"start": 18, "end": 22, "href": "https://example.com"}],
    }
    assert parse("🚲 <@U1> ![🚲](https://e.com/i)\n```sh\nls\n```").to_json() == {
        "text": "🚲 <@U1> 🚲\n\nls\n",
        "styles": [{"start": 13, "end": 16, "style": "code_block", "language": "sh"}],
        "links": [],
        "mentions": [{"start": 3, "end": 8, "id": "U1"}],
        "media": [{"start": 9, "end": 11, "href": "https://e.com/i"}],
    }


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("# Title\ntext\n\n---\nmore", "Title\n\ntext\n\n───\n\nmore"),
        ("- a\n  - b\n    c\n- d\n\nafter", "• a\n  • b\n    c\n• d\n\nafter"),
        ("7. a\n\n   b\n8. c", "7. a\n\n  b\n\n8. c"),
        ("1. a\n  - b\n    - c\n2. d\n  - e\n\nend", "1. a\n  • b\n    • c\n\n2. d\n  • e\n\nend"),
        ("1. a\n  - b\n\n2. c\n- d", "1. a\n  • b\n\n2. c\n\n• d"),
        ("- [x] done\n- [ ] open", "• ☑ done\n• ☐ open"),
        ("1. run\n   ```\n   ls\n   ```\n2. look", "1. run\nls\n2. look"),
        ("> a\n>\n> > b\n\nc", "a\n\nb\n\nc"),
        ("```\n  a\n\n\n```", "  a\n\n\n"),
        ("```\nunclosed", "unclosed\n"),
        ("\ufeffa\r\nb\r\n\r\n```\r\nc\r\n```\r\n", "a\nb\n\nc\n"),
        ("\ud83c\udf4b \ud83c \0", "🍋 \ufffd \ufffd"),
    ],
)
def test_layout(markdown, text):
    assert parse(markdown).text == text


@pytest.mark.parametrize(
    "text",
    [
        *["List<int>", "2 * 3 * 4", "2 ** 3", "snake_case_name", "<b>raw</b> &", "<div>\nblock\n</div>", "##"],
        *["<std::vector>", "a || b || c", "https://example.com/a", "https://e.com/pkg/__init__.py", "<!channel>"],
    ],
)
def test_text_stays_text(text):
    assert parse(text, spoilers=True) == IR(text, parse(text).spans)
    assert spans(text, spoilers=True) == []


LOOKALIKES = [
    *["2*3*4 = 24", "a*b + c*d", "(a+b)*(c+d)*2", "width*height*depth", "x**2 + y**2", "2**n - 3**n", "2**-1*4**-1"],
    *["src/*.py and lib/*.js", "a/*/b or c/*/d", "**/*.ts or a/**/*.js", '"~/a" and "~/b"', "(~$5) or (~6)"],
    *["__init__.py", "if __name__ == '__main__'", "a.__len__ and __getitem__(i)"],
    *["COUNT(*) and SUM(*)", '"*.py" or "*.js"', "test_*.py or spec_*.js", "*.a.com,*.b.com", '"*" or "*"'],
    *["^a.*$ or ^b.*$", "a.*b.*c", "(.*) or (.*)", "/* a */ and /* b */", "4111-****-****-1234", "2*\u03c0*r*\u03b2"],
    *["__post_init__ or __getattr__", "__tests__/a.js", "https://e.com/?q=_a_&b=__c__"],
    *[r"C:\Users\me\.config\_old", r"\\server\share\.git", r"C:\Program Files\.git\_x", r"..\..\a", r"%HOME%\.npm"],
    *[r"\(\{a\} *b* c\)", r"$\int _a^b f\,dx$"],
    *[r".\bin\_run.ps1", r"\d+\.\d+", r"¯\_(ツ)_/¯"],
    *[r"\(a_1 * b^*\) and \( \{x\} \)", r"$a^*b^*$", r"$\{a\}_{i} + [b](c)_{j}$", r"$$\|x\|\,y$$", r"\[a = b\]"],
]


@pytest.mark.parametrize("text", LOOKALIKES)
def test_products_paths_and_formulas_are_no_markup(text):
    assert parse(text) == IR(text, [])
    assert spans(f"**see {text} now** `{text}`") == [("bold", f"see {text} now"), ("code", text)]
    assert parse(f"```\n{text}\n```").text == text + "\n"


@pytest.mark.parametrize(
    "text",
    [
        *["$$\nE = mc^2\n=\n- 3\\,x\n$$", "\\[\n\\frac{a}{b} \\\\\n+ c\n\\]", "-", "[^1]: Source"],
        *["[Error]: timeout", "[Ann]: hi\n\n[Bob]: hello\n\n[Ann]: bye", "[Ann]: hi\n[Ann]: bye now"],
        *["Sources:\n\n[1]: https://e.com/a\n[2]: https://e.com/b", "3. a\n7. b\n8. c", "3. a\n2. b\n1. c"],
        *["1. a\n2. b\n1. c\n2. d", ">= 5 seats", ">50% agree"],
    ],
)
def test_lines_that_commonmark_would_hide_or_change_are_shown(text):
    assert parse(text) == IR(text, [])


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("**$5** or **$10**, *$3* and **$A**/**$B**", "$5 or $10, $3 and $A/$B"),
        ("- **A** ($$)\n- **B** ($$)", "• A ($$)\n• B ($$)"),
        (r"\[1\] \(see above\) C:\\dir", r"[1] (see above) C:\dir"),
        ("*un*real, re*do*, **Step**1, **2*3**, **/start**, __bold__", "unreal, redo, Step1, 2*3, /start, bold"),
        ("**Note:**this", "Note:this"),
        ("$5 for *one*, _two_ for 8$", "$5 for one, two for 8$"),
        ("*Food*: $$ and *Wine*: $$", "Food: $$ and Wine: $$"),
        ('$HOME is *not* "$@"', '$HOME is not "$@"'),
        ("$20 at <https://e.com> or [here](tel:+1) ($)", "$20 at https://e.com or here ($)"),
        (r"**D:\** or **C:\Program Files\**.", r"D:\ or C:\Program Files\."),
        ('*.travis.yml*, Long.**of**(1), *He said "no".* (*Go.*)', '.travis.yml, Long.of(1), He said "no". (Go.)'),
        ("***(a)***/***b***", "(a)/b"),
        (">1. a\n>2. b", "1. a 2. b"),
        ("*Blade Runner*(1982)", "Blade Runner(1982)"),
        ("用**Python**3和**Java**8", "用Python3和Java8"),
        (r"1\. Done\. a\_b \.\.\.", "1. Done. a_b ..."),
        ("> $$\n> a^*b^*\n> $$", "$$ a^*b^* $$"),
        ("[a][1] [b]\n\n[1]: https://e.com\n[B]: ./b.txt", "a b"),
        ("1. a\n1. b\n   1. c\n   5. d\n1. e", "1. a\n2. b\n  1. c\n  5. d\n3. e"),
        ("<details>\n<summary>Log</summary>\n```\na\n\nb\n```\nc", "<details>\n<summary>Log</summary>\na\n\nb\nc"),
        ("<note>\nRun `ls` first.\n</note>", "<note> Run ls first. </note>"),
        ("<note>\nSee [this](https://e.com).\n</note>", "<note> See this. </note>"),
        ("<answer>\n**Blue**\n</answer>", "<answer>\nBlue\n\n</answer>"),
    ],
)
def test_markup_beside_its_lookalikes_is_still_read(markdown, text):
    assert parse(markdown).text.split() == text.split()


def test_links_work_when_their_definitions_are_shown():
    markdown = "See [it][1].\n\n[1]: https://e.com/a?b&amp;amp;c\n[2]: https://e.com/b"
    assert spans(markdown) == [("link", "it", "https://e.com/a?b&amp;c")]
    assert parse(markdown).text.endswith("\n[2]: https://e.com/b")


@pytest.mark.parametrize(
    ("markdown", "found"),
    [
        ("**天气：**晴", [("bold", "天气：")]),
        ("これは**「赤」**です", [("bold", "「赤」")]),
        ("**중요(필수)**입니다 `a：**晴`", [("bold", "중요(필수)"), ("code", "a：**晴")]),
        ("见**[文档](https://e.com)**。", [("bold", "文档"), ("link", "文档", "https://e.com")]),
        ("~~旧：~~新", [("strikethrough", "旧：")]),
        ("## **Plan** B", [("bold", "Plan B")]),
        ("[a](./a) [b](file:///b) [c](javascript:alert(1)) [d](tg://user?id=1) [e](http://)", []),
        ("[a](tel:+1) <b@e.com>", [("link", "a", "tel:+1"), ("link", "b@e.com", "mailto:b@e.com")]),
        ("[![alt](https://e.com/i)](https://e.com)", [("link", "alt", "https://e.com")]),
        ("![](https://e.com/i)", [("media", "https://e.com/i", "https://e.com/i")]),
        ("<https://e.com|a> <https://e.com|b c>", [("link", "a", "https://e.com"), ("link", "b c", "https://e.com")]),
        ("<#C1|general> `<@U1>` <@&1>", [("mention", "<#C1|general>", "C1"), ("code", "<@U1>")]),
        ('```c++ title="x"\na\n```', [("code_block", "a\n", "c++")]),
    ],
)
def test_spans(markdown, found):
    assert spans(markdown) == found


def test_spoilers_are_read_only_when_asked_for():
    assert spans("||a **b**|| `||c||`", spoilers=True) == [("spoiler", "a b"), ("bold", "b"), ("code", "||c||")]
    assert parse("||a||").text == parse(r"\|\|a\|\|", spoilers=True).text == "||a||"
    assert spans("||a\n\nb||", spoilers=True) == []


TABLE = "| City | Open | Note |\n|---|:-:|--:|\n| 大阪 | ✅ | |\n| **Rio** | no | [map](https://e.com) |\n| | | 7 |"


def test_table_as_code_lines_up_by_display_width():
    assert spans(TABLE) == [
        (
            "code_block",
            "| City | Open |                Note |\n"
            "| ---- | ---- | ------------------- |\n"
            "| 大阪 |  ✅  |                     |\n"
            "| Rio  |  no  | map (https://e.com) |\n"
            "|      |      |                   7 |\n",
        )
    ]


def test_table_as_bullets_loses_no_value():
    ir = parse(TABLE, tables="bullets")
    assert ir.text == "City: 大阪\n• Open: ✅\n\nCity: Rio\n• Open: no\n• Note: map\n\n• Note: 7"
    assert spans(TABLE, tables="bullets") == [("bold", "大阪"), ("bold", "Rio"), ("link", "map", "https://e.com")]
    assert parse("| a | b |\n|-|-|", tables="bullets").text == "a | b"


def test_a_break_in_a_cell_starts_a_line():
    table = "| A | B |\n|-|-|\n| x | one<br>two<br/>2*3*4 |"
    assert parse(table).text == "| A   | B     |\n| --- | ----- |\n| x   | one   |\n|     | two   |\n|     | 2*3*4 |\n"
    assert parse(table, tables="bullets").text == "A: x\n• B: one\n  two\n  2*3*4"
    assert parse("one<br>two").text == "one<br>two"


def test_table_is_left_as_written_when_off_or_when_a_row_has_too_many_cells():
    table = "| a | b |\n|---|---|\n| 1 | 2 |"
    assert parse(table, tables="off").text == table
    assert parse(table + " 3 |").text == table + " 3 |"
    assert spans(f"```\n{table} 3 |\n```\n{table}")[1][0] == "code_block"


@pytest.mark.parametrize("tables", ["code", "bullets"])
def test_one_huge_cell_does_not_multiply(tables):
    markdown = f"| a | {'h' * 20_000} |\n|-|-|\n" + "| 1 | 2 |\n" * 500
    assert len(parse(markdown, tables=tables).text) < 5 * len(markdown)


@pytest.mark.parametrize("markdown", [">" * 20_000 + "a", "- " * 10_000 + "a", "*a " * 5000 + "a* " * 5000], ids="qle")
def test_deep_nesting_stays_flat(markdown):
    ir = parse(markdown)
    assert len(ir.spans) <= 1
    assert len(ir.text) <= len(markdown)


def test_plain_text_keeps_targets_once():
    markdown = "> [docs](https://e.com/d), [e.com](https://www.e.com/), <https://e.com>, <a@e.com>"
    assert plain_text(parse(markdown)) == "> docs (https://e.com/d), e.com, https://e.com, a@e.com"


def test_edits_move_spans():
    ir = IR("one two three", [Span(0, 3, "bold"), Span(4, 7, "italic"), Span(8, 13, "code")])
    assert ir.edit([(0, 0, "> "), (3, 3, "!"), (4, 7, ""), (9, 10, "HH")]) == IR(
        "> one!  tHHree", [Span(2, 5, "bold"), Span(8, 14, "code")]
    )
