import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from laneway.agent import TextEnd
from laneway.channels.discord.render import DIALECT
from laneway.reply.breaks import PARAGRAPH, Survey
from tests.reply.support import Chat, block_style, make_style, settle, split, styled_characters, until

NEVER = {"idleMs": 10**9}


@pytest.fixture
def chat():
    return Chat()


@pytest.mark.parametrize(
    ("default", "channel", "on"),
    [
        ("off", {}, False),
        ("on", {}, True),
        ("on", {"blockStreaming": False}, False),
        ("off", {"blockStreaming": True}, True),
        ("off", {"blockStreaming": False, "streaming": {"block": {"enabled": True}}}, True),
    ],
)
def test_blocks_are_off_by_default_and_replace_previews(default, channel, on):
    style = make_style(agent={"blockStreamingDefault": default}, platform={"preview_mode": "partial"}, **channel)
    assert (style.blocks is not None, style.preview_mode) == (on, "off" if on else "partial")


def test_sizes_are_capped():
    rule = make_style(blockStreaming=True, platform={"coalesce_min_chars": 1500}).blocks
    assert (rule.least, rule.most) == (1200, 1200)
    rule = make_style(blockStreaming=True, textChunkLimit=300, blockStreamingCoalesce={"maxChars": 900}).blocks
    assert (rule.chunk.min_chars, rule.chunk.max_chars, rule.most) == (200, 300, 300)


@pytest.mark.parametrize(
    ("preference", "first"),
    [
        ("paragraph", "One two three. Four five\nsix seven."),
        ("newline", "One two three. Four five"),
        ("sentence", "One two three."),
    ],
)
async def test_a_block_ends_at_the_preferred_break(chat, preference, first):
    style = block_style(10, 60, preference, coalesce={"maxChars": 1})
    await chat.run(style, *"One two three. Four five\nsix seven.\n\nEight")
    assert chat.texts[0] == first


async def test_a_pause_sends_whole_paragraphs_and_keeps_the_rest(chat):
    reply = chat.reply(block_style(5, 100, coalesce={"idleMs": 1}))
    reply.feed("First one.\n\nSecond one.\n\n")
    await until(lambda: chat.texts)
    reply.feed("Third, half")
    await settle()
    assert chat.texts == ["First one.\n\nSecond one."]
    assert reply.text[: reply.delivered] == chat.covered
    reply.feed(" and whole.")
    chat.apply(await reply.finish())
    assert chat.texts[1:] == ["Third, half and whole."]


async def test_a_pause_sends_nothing_below_the_coalescing_minimum(chat):
    reply = chat.reply(block_style(5, 100, coalesce={"idleMs": 1, "minChars": 20}))
    reply.feed("First one.\n\n")
    await settle()
    assert chat.texts == []
    reply.feed("Second one.\n\n")
    await until(lambda: chat.texts)
    reply.cancel()


async def test_without_a_pause_blocks_join_up_to_the_maximum(chat):
    reply = chat.reply(block_style(5, 20, coalesce=NEVER | {"maxChars": 25}))
    reply.feed("Block 1.\n\nBlock 2.\n\nBlock 3.\n\nBlock 4.\n\nBlock")
    await until(lambda: chat.texts)
    assert chat.texts == ["Block 1.\n\nBlock 2."]
    reply.cancel()


async def test_text_end_sends_even_a_short_block(chat):
    reply = chat.reply(block_style(800, 1200, coalesce=NEVER))
    reply.feed("Let me look.")
    reply.feed(TextEnd())
    await until(lambda: chat.texts == ["Let me look."])
    assert (await reply.finish(), reply.empty) == ([], False)


async def test_message_end_holds_everything(chat):
    reply = chat.reply(block_style(5, 30, coalesce={"idleMs": 1}, agent={"blockStreamingBreak": "message_end"}))
    for event in ("First one.\n\nSecond one.", TextEnd(), "Third one."):
        reply.feed(event)
    await settle()
    assert chat.parts == []
    chat.apply(await reply.finish())
    assert chat.texts == ["First one.\n\nSecond one.", "Third one."]


@pytest.mark.parametrize("end", ["abandon", "cancel"])
async def test_no_block_follows_the_end(chat, end):
    reply = chat.reply(block_style(5, 100, coalesce={"idleMs": 1}))
    reply.feed("First one.\n\nSecond")
    await reply.abandon() if end == "abandon" else reply.cancel()
    await settle()
    assert chat.parts == []


async def test_a_long_fence_streams_with_its_language_and_indentation(chat):
    lines = [f"  select {n};" for n in range(40)]
    reply = chat.reply(block_style(20, 60, coalesce=NEVER, platform={"dialect": DIALECT}))
    for letter in "```sql\n" + "\n".join(lines):
        reply.feed(letter)
    await until(lambda: len(chat.texts) > 3)
    reply.feed("\n```")
    chat.apply(await reply.finish())
    assert all(text.startswith("```sql\n") and text.endswith("```") and len(text) <= 60 for text in chat.texts)
    assert [line for text in chat.texts for line in text.split("\n")[1:-1]] == lines


@pytest.mark.parametrize("text", ["**" + "bold words " * 30 + "end**", "x" * 500, "語" * 500, "word " * 100])
async def test_one_long_line_keeps_its_style_and_the_maximum(chat, text):
    style = block_style(20, 50)
    await chat.run(style, *text)
    assert max(map(len, chat.texts)) <= 50
    assert styled_characters(chat.messages.values()) == styled_characters(style.formatter.format(text))


@pytest.mark.parametrize("unit", ["x", "語", "🇳🇴", "1 2 "])
async def test_a_line_without_a_natural_break_is_cut_while_it_streams(chat, unit):
    reply = chat.reply(block_style(20, 49, coalesce=NEVER))
    reply.feed(unit * 200)
    await until(lambda: len(chat.texts) > 1)
    reply.cancel()
    assert not any(text.replace(unit, "").strip("12 ") for text in chat.texts)


async def test_a_link_that_is_defined_in_a_later_block_keeps_its_target(chat):
    await chat.run(
        block_style(5, 40), "See [the plan][1] for more.\n\nThat is all there is.\n\n[1]: https://example.com/p"
    )
    assert "https://example.com/p" in chat.texts[-1]


async def test_a_link_that_is_defined_in_an_earlier_block_keeps_its_target(chat):
    await chat.run(
        block_style(5, 50),
        "Hello.\n\n[Plan]: https://example.com/p\n\nThat was the start of it all.\n\nSee [it][plan] for more.",
    )
    last = chat.parts[-1].message.text
    assert "https://example.com/p" in last
    assert "[plan]" not in last


@pytest.mark.parametrize("size", [1, 7, 1000])
async def test_no_definition_is_lost_in_whichever_block_it_stands(chat, size):
    parts = ["[a]: https://e.com/a", "See [one][b] and [two][c].", "[b]: https://e.com/b", "Then `[a]` [three][b]."]
    await chat.run(block_style(5, 50), *split("\n\n".join([*parts, "[c]: https://e.com/c"]), [size]))
    shown = " ".join(chat.texts)
    assert all(word in shown for word in ("one", "two", "three (https://e.com/b)", "e.com/c"))
    assert shown.count("https://e.com/a") == 1


@pytest.mark.parametrize(
    ("delay", "low", "high"),
    [({}, 0, 0), ({"mode": "natural", "minMs": 1}, 800, 2500), ({"mode": "custom", "minMs": 5, "maxMs": 9}, 5, 9)],
)
async def test_human_delay_falls_between_blocks(chat, delay, low, high):
    await chat.run(block_style(5, 12, agent={"humanDelay": delay}), "A block.\n\n" * 8)
    first, *later = [part.delay_ms for part in chat.parts]
    assert (first, len(later)) == (0, 7)
    assert all(low <= delay_ms <= high for delay_ms in later)


INLINE = [
    *("word", "Two words.", "It ends! Next", "2 * 3", "snake_case", "List<int>", "- dash", "# hash", "1. one", "🍋"),
    *("**bold words. And more**", "*slanted words here*", "_under lined_", "***all of it***", "**a *b c* d**"),
    *("~~struck out~~", "`some * code`", "``a ` b``", "||a secret||", "[a label](https://example.com/a_(b))"),
    *(
        "天气很好。我们走吧，",
        "**天气：**晴",
        r"\*not this\*",
        "<https://example.com|a b>",
        "**over\ntwo lines**",
        "[aside]",
    ),
    *("2*3*4", "x**2 + y**2", r"\(a_1 * b_1, c. Then d\)", "$a^*b^* + c$", r"C:\me\.x\_y", "__init__.py", "[^1]"),
    *("COUNT(*)", '"*.py"', "^a.*$", r"..\..\a", "4111-****-****", ">= 5"),
]
line = st.lists(st.sampled_from(INLINE), min_size=1, max_size=8).map(lambda words: "So " + " ".join(words))
code = st.lists(st.sampled_from(["x = *y*", "    indented", "", "``", "# note"]), min_size=1, max_size=9).map("\n".join)
block = st.one_of(
    st.lists(line, min_size=1, max_size=3).map("\n".join),
    line.map("## {}".format),
    line.map("> {}".format),
    st.tuples(st.sampled_from(["- ", "1. "]), st.lists(line, min_size=1, max_size=4)).map(
        lambda pair: "Then:\n\n" + "\n".join(pair[0] + item for item in pair[1])
    ),
    line.map("Then:\n- a\n  - {}\n\n    more".format),
    code.map("```py\nfirst\n{}\n```".format),
    code.map("````\n```\n{}\n````".format),
    st.just("Then:\n1. run\n   ```sh\n   one two\n   three four\n   ```\n2. done"),
    st.sampled_from(["$$\nE = m\n=\n- 3\\,x\n$$", "<div>\n*a* b. Then c\nd\n</div>", "[^1]: Source", "[Error]: late"]),
    st.sampled_from(["Then:\n\n3. a\n7. b\n8. c", "Then:\n\n1. a\n  - b\n  - c\n2. d"]),
    st.just("| a b | c |\n|---|---|\n| one two | three |\n| four | five six |"),
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(block, min_size=1, max_size=5).map("\n\n".join),
    st.lists(st.integers(1, 40), min_size=1, max_size=4),
    st.integers(1, 60),
    st.integers(25, 120),
    st.sampled_from(["paragraph", "newline", "sentence"]),
)
def test_any_split_shows_what_the_whole_would(text, sizes, least, most, preference):
    async def stream():
        chat, style = Chat(), block_style(least, most, preference, coalesce={"idleMs": 0})
        reply = chat.reply(style)
        for delta in split(text, sizes):
            reply.feed(delta)
            if len(delta) % 2:
                await asyncio.sleep(0)
        chat.apply(await reply.finish())
        assert reply.text == text
        assert chat.covered == text[: reply.delivered]
        assert all(0 < len(shown.strip()) <= most for shown in chat.texts)
        assert styled_characters(chat.messages.values()) == styled_characters(style.formatter.format(text))

    asyncio.run(stream())


@pytest.mark.parametrize(
    ("text", "rests"),
    [
        ("One\n\n Two\n\n   Three", [" Two\n\n   Three", "   Three"]),
        ("One\n\n    code", []),
        ("One\n\n \tcode", []),
        ("- One\n\n  more", []),
        ("One:\n - a\n\n   more", []),
    ],
)
def test_a_slightly_indented_paragraph_is_a_break_outside_a_list(text, rests):
    assert [text[place.at :] for place in Survey(text).breaks if place.kind == PARAGRAPH] == rests
