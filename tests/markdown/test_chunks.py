import re

import pytest

from laneway.markdown import Dialect, Formatter
from laneway.testing.dialects import show
from tests.markdown.support import CHANNELS, DIALECTS, entities, messages, seen, wire

every_channel = pytest.mark.parametrize("channel", CHANNELS)


@pytest.mark.parametrize(
    ("text", "first", "cut"),
    [
        ("one two three\n\nfour\nfive. Six seven eight", "one two three", "paragraph"),
        ("one two three\nfour five. Six seven eight", "one two three", "line"),
        ("one two three four. Five six seven eight", "one two three four.", "sentence"),
        ("今天的天气很好我们出去走走吧。" + "好" * 20, "今天的天气很好我们出去走走吧。", "sentence"),
        ("one two three four five six seven eight", "one two three four five six", "space"),
        ("hi\n\none two three four five six seven", "hi\n\none two three four five", "space"),
        ("one two three\n\n## Next\n\nfour five six", "one two three", "paragraph"),
        ("one two three\n\nDo this:\n\nfour five six", "one two three", "paragraph"),
        ("see " + "u" * 29, "see", "space"),
        ("see " + "u" * 40, "see " + "u" * 26, "hard"),
    ],
)
def test_order_of_breaks(text, first, cut):
    message = Formatter(Dialect(limit=30, hard_limit=30)).format(text)[0]
    assert (message.text, message.cut) == (first, cut)


@every_channel
def test_fences_reopen_with_their_language(channel):
    code = "".join(f"  SELECT {n} FROM t;\n" for n in range(10))
    found = entities(channel, f"```sql\n{code}```", limit=60)
    assert len(found) > 3
    assert "".join(entity.text for entity in found) == code
    assert {entity.value for entity in found} == {"sql" if channel in ("telegram", "discord") else ""}


@every_channel
def test_backticks_in_code_do_not_close_the_fence(channel):
    code = "Write:\n```sh\nls\n```\n" * 5
    assert "".join(entity.text for entity in entities(channel, f"````md\n{code}````", limit=60)) == code


@every_channel
def test_long_code_line_with_a_language_that_leaves_no_room(channel):
    shown = seen(channel, f"```{'l' * 45}\n{'x' * 300}\n```", limit=50)
    assert "".join(shown).replace("\n", "") == "x" * 300
    assert len(shown) <= 8


@every_channel
def test_a_block_that_fits_a_message_is_not_cut(channel):
    assert seen(channel, "word " * 8 + "\n```\na\n\nb\n" + "c\n" * 10 + "```", limit=60)[1].startswith("a\n\nb")


@every_channel
@pytest.mark.parametrize("markdown", ["a" + "\n" * 60 + "b", "```\na" + "\n" * 60 + "b\n```", "a" + " " * 60 + "b"])
def test_white_space_makes_no_blank_message(channel, markdown):
    assert " ".join(seen(channel, markdown, limit=20)).split() == ["a", "b"]


@every_channel
@pytest.mark.parametrize("text", ["語" * 800, "🍋" * 3000, "a" + "🇩🇪" * 1500, "&" * 5000], ids="cefa")
def test_each_platforms_unit(channel, text):
    shown = seen(channel, text)
    assert "".join(shown) == text
    assert all(len(part) >= 490 and part.count("🇩") == part.count("🇪") for part in shown[:-1])


@every_channel
def test_an_address_longer_than_a_message_is_spelled_out(channel):
    url = "https://e.com/" + "a" * 10_000
    assert "".join(seen(channel, f"[label]({url})")).replace(" ", "") == f"label({url})"


def test_slack_tokens_are_not_cut():
    assert wire("slack", "a <#C123|the team> b", limit=17) == ["a", "<#C123|the team>", "b"]


def test_telegram_entity_count():
    assert [text.count("<b>") for text in wire("telegram", "**a** " * 250)] == [100, 100, 50]


def test_telegram_plain_form_fits_too():
    found = messages("telegram", f"[a](https://e.com/{'b' * 180}) " * 90)
    assert sum(message.plain.count("https://") for message in found) == 90
    assert all(3500 < len(message.plain) <= 4096 for message in found[:-1])


def test_dense_markup_late_in_a_chunk_leaves_no_sliver():
    assert len(seen("slack", "word " * 600 + "[a](https://e.com/some/long/path) " * 400)[0]) > 3000


def test_max_lines_counts_fences():
    found = wire("discord", "```\n" + "a\n" * 40 + "```")
    assert [text.count("\n") + 1 for text in found] == [17, 17, 12]
    assert len(wire("discord", "a\n" * 40, max_lines=50)) == 1


def test_newline_mode_cuts_at_blank_lines_outside_code():
    found = wire("discord", "a\nb\n\n```\nc\n\nd\n```\ne\n\n- f\n- g", chunk_mode="newline")
    assert found == ["a\nb", "```\nc\n\nd\n```", "e", "• f\n• g"]


@every_channel
def test_a_limit_below_one_character_still_ends(channel):
    formatter = Formatter(DIALECTS[channel], limit=1)
    assert [show(channel, message).text for message in formatter.format("**語&**")] == ["語", "&"]


@every_channel
def test_long_reply(channel):
    words = (f"w{n}x" for n in range(10**6))

    def take(count):
        return " ".join(next(words) for _ in range(count))

    blocks = [f"**{take(700)}** 😀 <{take(1)}> & [{take(3)}](https://example.com/?a=1&b=2)"]
    blocks += ["```js\n" + "".join(f"if (a < b) {take(4)}\n" for _ in range(150)) + "```"]
    blocks += ["\n".join(f"- 漢字😀 _{take(5)}_" for _ in range(150)), "> " + take(900)]
    markdown = "\n\n".join(blocks)
    shown = seen(channel, markdown, max_lines=1000)
    assert re.findall(r"w\d+x", " ".join(shown)) == re.findall(r"w\d+x", markdown)
    assert min(map(len, shown[:-1])) >= (600 if channel in ("discord", "signal") else 1200)
