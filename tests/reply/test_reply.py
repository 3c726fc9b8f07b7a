import asyncio

import pytest

from laneway.agent import File, Reasoning, TextEnd, ToolStep
from laneway.errors import LanewayError, StoreUnavailable
from laneway.outgoing import Delete, Text
from laneway.reply import ReplyTooLong, file_key, notice_parts, reply_style
from tests.reply.support import Chat, block_style, make_agent, make_settings, make_style, preview_style, until

STYLES = [make_style(), block_style(5, 40), preview_style(), preview_style("block"), preview_style("progress")]
THREE = "First paragraph.\n\nSecond paragraph.\n\nThird paragraph."


@pytest.fixture
def chat():
    return Chat()


async def test_a_plain_reply_needs_no_task_or_timer(chat, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("create_task", "call_later", "call_at"):
            patch.delattr(asyncio.BaseEventLoop, name)
        reply = await chat.run(make_style(), "Let me ", "**look**.", TextEnd(), ToolStep("find"), " Found.")
    assert reply.text == "Let me **look**.\n\nFound."
    assert (chat.texts, reply.silent, reply.empty, reply.delivered) == (["Let me look.\n\nFound."], False, False, 0)


@pytest.mark.parametrize("style", STYLES)
async def test_silence_shows_nothing_at_any_time(chat, style):
    reply = chat.reply(style)
    reply.on_text = pytest.fail
    for letter in "<think>no</think>NO_REPLY":
        reply.feed(letter)
        await asyncio.sleep(0.001)
    assert await reply.finish("12 tokens") == []
    assert (reply.silent, reply.empty, chat.calls, chat.parts) == (True, False, 0, [])


@pytest.mark.parametrize("events", [[], [" \n"], ["<think>hmm</think>"], [Reasoning("hmm"), TextEnd()], ["\u200b"]])
async def test_an_empty_reply_gets_no_prefix_footer_or_reasoning(chat, events):
    reply = await chat.run(make_style(responsePrefix="[bot]"), *events, footer="12 tokens", reasoning="on")
    assert (reply.empty, reply.silent, chat.parts) == (True, False, [])


async def test_listeners_may_come_and_go(chat):
    reply, heard, thoughts = chat.reply(make_style()), [], []
    reply.feed("One")
    reply.on_text, reply.on_reasoning = heard.append, thoughts.append
    for event in (" two", Reasoning("a"), "<think>b</think>", "\ud83c", "\udf4b"):
        reply.feed(event)
    reply.on_text = None
    reply.feed(" three")
    assert (heard, thoughts, reply.text) == (["One two", "🍋"], ["a", "b"], "One two🍋 three")


@pytest.mark.parametrize("style", STYLES)
async def test_text_and_files_keep_their_order(chat, style):
    reply = await chat.run(style, "Before", File("a.png", b"1"), File("b", b"2"), "After")
    assert chat.texts == ["Before", "file:a.png", "file:b", "After"]
    assert [part.mime for part in chat.parts[1:3]] == ["image/png", "application/octet-stream"]
    assert (reply.text, chat.covered, reply.delivered) == ("Before\n\nAfter", "Before", 6)


async def test_a_file_alone_is_an_answer(chat):
    reply = await chat.run(make_style(), File("a.txt", b"1"), "NO_REPLY", footer="12 tokens")
    assert (reply.silent, reply.empty, chat.texts) == (False, False, ["file:a.txt", "12 tokens"])


async def test_a_file_over_the_limit_is_refused(chat):
    with pytest.raises(LanewayError, match="mediaMaxMb"):
        chat.reply(make_style(mediaMaxMb=0.001)).feed(File("a", bytes(2000)))


async def test_the_text_up_to_the_reply_limit_stays(chat):
    reply = chat.reply(make_style(config={"limits": {"replyChars": 8}}))
    reply.feed("12345")
    for delta in ("67890", "more"):
        with pytest.raises(ReplyTooLong, match="replyChars"):
            reply.feed(delta)
    chat.apply(await reply.finish())
    assert chat.texts == ["12345678"]


async def test_a_failed_post_is_raised_by_finish(chat):
    async def refuse(*_):
        raise StoreUnavailable("away")

    chat.post = refuse
    reply = chat.reply(make_style(), previews=["7"])
    reply.feed("Here")
    reply.feed(File("a", b"1"))
    with pytest.raises(StoreUnavailable):
        await reply.finish()
    assert (reply.delivered, await reply.abandon()) == (0, [Delete("7")])


async def test_a_file_is_posted_even_if_the_run_fails_next(chat):
    reply = chat.reply(make_style())
    reply.feed(File("a", b"1"))
    assert (await reply.abandon(), chat.texts) == ([], ["file:a"])


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("HEARTBEAT_OK", []),
        ("All is well. HEARTBEAT_OK", []),
        ("HEARTBEAT_OK " + "x" * 21, ["x" * 21]),
        ("The disk is full", ["The disk is full"]),
    ],
)
async def test_a_heartbeat_is_judged_when_it_is_complete(chat, text, sent):
    style = block_style(1, 40, agent={"heartbeat": {"ackMaxChars": 20}})
    reply = await chat.run(style, text, TextEnd(), heartbeat=True)
    assert (chat.texts, reply.silent, chat.covered) == (sent, not sent, "")


async def test_without_an_account_there_is_only_text(chat):
    settings = make_settings(messages={"responsePrefix": "[bot]"})
    style = reply_style(settings, make_agent(blockStreamingDefault="on"), None)
    reply = await chat.run(style, "<think>a</think>**Hi**", File("a", b"1"), footer="12 tokens", reasoning="on")
    assert (reply.text, reply.empty, chat.parts, notice_parts(style, "Sorry")) == ("**Hi**", False, [], [])


@pytest.mark.parametrize(
    ("prefix", "text", "shown"),
    [
        (None, "Hi", "all: Hi"),
        ("", "Hi", "Hi"),
        ("auto", "Hi", "[*Ada*] Hi"),
        ("{identity.name} {model} {other}", "Hi", "*Ada* _m_ {other} Hi"),
        (None, "all: Hi", "all: Hi"),
        (None, "```\ncode\n```", "all:\n\ncode"),
        (None, "# Title", "all:\n\nTitle"),
    ],
)
async def test_prefix(chat, prefix, text, shown):
    config, agent = {"messages": {"responsePrefix": "all:"}}, {"identity": {"name": "*Ada*"}}
    values = (lambda: {"model": "_m_"}) if "{" in (prefix or "") else None
    await chat.run(make_style(config=config, agent=agent, responsePrefix=prefix), text, prefix_values=values)
    assert [text.strip() for text in chat.texts] == [shown]


async def test_the_prefix_opens_the_first_block_and_the_footer_ends_the_last(chat):
    style = block_style(5, 30, responsePrefix="[b]")
    reply = await chat.run(style, THREE, footer="*12 tokens*")
    assert chat.texts == ["[b] First paragraph.", "Second paragraph.", "Third paragraph.\n\n12 tokens"]
    assert reply.text == THREE


async def test_the_footer_stays_out_of_an_open_fence(chat):
    await chat.run(make_style(), "```\ncode", footer="*12 tokens*")
    assert [style.style for style in chat.parts[0].message.styles] == ["MONOSPACE", "ITALIC"]


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize(
    ("mode", "batched", "tag", "quoted"),
    [
        ("off", True, "", ["", "", ""]),
        ("first", False, "", ["in", "", ""]),
        ("all", False, "", ["in", "in", "in"]),
        ("batched", False, "", ["", "", ""]),
        ("batched", True, "", ["in", "", ""]),
        ("off", False, "[[reply_to_current]]", ["in", "", ""]),
        ("first", False, "[[reply_to:42]]", ["42", "", ""]),
        ("all", False, "[[reply_to:42]]", ["42", "42", "42"]),
    ],
)
async def test_quoting(chat, blocks, mode, batched, tag, quoted):
    style = block_style(5, 20, replyToMode=mode) if blocks else make_style(replyToMode=mode, chunkMode="newline")
    await chat.run(style, tag + THREE, batched=batched)
    assert [part.reply_to for part in chat.parts] == quoted


@pytest.mark.parametrize(("level", "shown"), [("off", False), ("on", True), ("stream", True)])
async def test_reasoning_goes_before_the_answer_where_it_is_asked_for(chat, level, shown):
    reply = await chat.run(make_style(), Reasoning("2*3*4 "), "<think>is 24</think>Yes", reasoning=level)
    assert (chat.texts, reply.text) == (["> Reasoning\n> 2*3*4 is 24"] * shown + ["Yes"], "Yes")


async def test_a_character_split_between_reasoning_events_is_joined(chat):
    reply, thoughts = chat.reply(make_style()), []
    reply.on_reasoning = thoughts.append
    reply.feed(Reasoning("a\ud83c"))
    reply.feed(Reasoning("\udf4b"))
    assert thoughts == ["a", "🍋"]


def test_notices_are_formatted_and_not_filtered():
    parts = notice_parts(make_style(chunkMode="newline", responsePrefix="[b]"), "**Hi**\n\nNO_REPLY", "in")
    assert [(part.message.text, part.reply_to) for part in parts] == [("Hi", "in"), ("NO_REPLY", "")]


@pytest.mark.parametrize("style", STYLES[:3])
@pytest.mark.parametrize(
    ("said", "delivered", "new", "text", "shown"),
    [
        ("One.\n\n", 6, "One.\n\nTwo.", "One.\n\nTwo.", "Two."),
        ("One.\n\n", 6, "Once more.", "One.\n\nOnce more.", "Once more."),
        ("One.\n\n", 6, "One.", "One.\n\n", ""),
        ("One.", 4, "NO_REPLY", "One.", ""),
        ("One.", 4, "Two.", "One.\n\nTwo.", "Two."),
        ("One. Two", 5, " three", "One. Two three", "Two three"),
        ("One. Two", 5, "One. Two three", "One. Two three", "Two three"),
        ("```\na\n", 6, "```\na\n*b*\n```", "```\na\n*b*\n```", "*b*"),
    ],
)
async def test_a_rerun_shows_nothing_twice(chat, style, said, delivered, new, text, shown):
    reply = await chat.run(style, *new, said=said, delivered=delivered)
    assert (reply.text, "".join(chat.texts).strip(), reply.empty, reply.silent) == (text, shown, False, False)


async def test_a_rerun_repeats_no_prefix_quote_or_file(chat):
    style, events = make_style(responsePrefix="[b]", replyToMode="first"), ["One", File("a", b"1"), "Two"]
    first = chat.reply(style)
    for event in events:
        first.feed(event)
    await until(lambda: chat.covered)
    first.cancel()
    await chat.run(style, *events, said=chat.covered, delivered=first.delivered, files=[file_key(chat.parts[1])])
    assert chat.texts == ["[b] One", "file:a", "Two"]
    assert [part.reply_to for part in chat.parts] == ["in", "", ""]


async def test_a_rerun_uses_up_the_previews_that_stand(chat):
    await chat.run(make_style(), "Hi", previews=["7", "8"])
    assert chat.parts == [Text(chat.parts[0].message, "7"), Delete("8")]
