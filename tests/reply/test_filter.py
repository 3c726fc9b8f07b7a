import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from laneway.reply.filter import Filter
from tests.reply.support import split


def run(deltas, token="NO_REPLY"):
    tags = Filter(token)
    results = [*(tags.feed(delta) for delta in deltas[:-1]), tags.feed("".join(deltas[-1:]), final=True)]
    visible, thoughts = map("".join, zip(*results, strict=True))
    return visible, thoughts, tags.quote, tags.silenced, tags.acknowledged


def every_split(text):
    return [[text], [*text, ""], *([text[:at], text[at:], ""] for at in range(len(text)))]


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("NO_REPLY", ""),
        ("  no_reply\n", ""),
        ("**NO_REPLY**", ""),
        ("`NO_REPLY`", ""),
        ("No_Reply.", ""),
        ('{"action": "NO_REPLY"}', ""),
        ('{\n  "action": "NO_REPLY"\n}', ""),
        ("<think>not for me</think>\nNO_REPLY", ""),
        ("Saved.\n\nNO_REPLY", "Saved."),
        ("Saved. no_reply.", "Saved."),
        ("Saved NO_REPLY [[reply_to_current]]", "Saved"),
        ("NO_REPLY\n\nOn second thoughts: yes", "On second thoughts: yes"),
        ("NO_REPLYThe lamp is on", "The lamp is on"),
        ("HEARTBEAT_OK", ""),
        ("**HEARTBEAT_OK**! The disk is full", "The disk is full"),
        ("The disk is full. HEARTBEAT_OK.", "The disk is full."),
        ("<think>hmm</think>Blue", "Blue"),
        ("<THINKING>\nhmm\n</THINKING>\n\nBlue", "Blue"),
        ("Red <thought>or not</thought> and blue", "Red and blue"),
        ("Red <think> or not </think> and blue", "Red and blue"),
        ("<think>cut off", ""),
        ("Red <think>cut off", "Red"),
        ("Blue</think>", "Blue"),
        ("It`s <think>hmm</think>blue", "It`s blue"),
        ("<think>`</think>Blue `x`", "Blue `x`"),
        ("<think>a</think>```\n<think>\n```", "```\n<think>\n```"),
        ("```\na\n```\n<think>hmm</think>Blue", "```\na\n```\nBlue"),
        ("[[reply_to_current]] Yes", "Yes"),
        ("Yes [[ reply_to: 17.2 ]] indeed", "Yes indeed"),
        ("\ud83c\udf4b and \ud83c", "🍋 and \ufffd"),
    ],
)
def test_hidden_wherever_the_deltas_split(text, visible):
    assert {run(deltas)[0] for deltas in every_split(text)} == {visible}


@pytest.mark.parametrize(
    "text",
    [
        "NO",
        "NO_",
        "NOTE: ok",
        "NO_REPLYING",
        "Write to no_reply@example.com",
        "NO_REPLY is the token",
        "The token is NO_REPLY.",
        "The token is `NO_REPLY`",
        "It says HEARTBEAT_OK when all is well",
        "heartbeat_ok",
        "Models put `<think>` before `</think>`, and ``a ` <think>``.",
        "The <think> tag holds reasoning",
        r"\<think>ok",
        "```xml\n<think>\nNO_REPLY\n[[reply_to_current]]\n```",
        "````\n```\n<think>\n````",
        "- ~~~\n  <think>\n  ~~~",
        "List<int> a < b <thin [[wiki]] [",
        "    indented code",
    ],
)
def test_text_stays_text(text):
    assert {run(deltas) for deltas in every_split(text)} == {(text, "", "", False, False)}


def test_a_token_that_is_a_word_may_end_a_sentence():
    assert [run([text], "SKIP")[0] for text in ("skip", "You can skip", "Done SKIP")] == ["", "You can skip", "Done"]


def test_ordinary_text_is_not_held():
    tags = Filter("NO_REPLY")
    assert [tags.feed(delta)[0] for delta in ("Run", " it", " now.", " NO", "TE")] == [
        "Run",
        " it",
        " now.",
        "",
        " NOTE",
    ]


def test_reasoning_comes_out_as_it_arrives():
    tags = Filter("NO_REPLY")
    assert [tags.feed(delta) for delta in ("<thi", "nk>hmm</th", "ink>Blue")] == [("", ""), ("", "hmm"), ("Blue", "")]


FRAGMENTS = [
    *("<think>", "</think>", "<", "</", "NO_REPLY", "no_reply", "NO", "HEARTBEAT_OK", '{"action":"', '"}', '"'),
    *("`", "``", "```", "~~~", "~", "\\", "**", "_", "[[reply_to_current]]", "[[reply_to:7]]", "[", "- ", "> "),
    *("\n", "\n\n", "\r\n", " ", "    ", ".", "word", "The", "é", "\ud83c", "\udf4b", "x" * 395, " " * 45, "`" * 31),
]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=16), st.lists(st.integers(1, 12), min_size=1, max_size=5))
def test_any_split_gives_the_result_of_the_whole(fragments, sizes):
    text = "".join(fragments)
    assert run([*split(text, sizes), ""]) == run([text])
