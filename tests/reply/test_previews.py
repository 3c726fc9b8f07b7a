import asyncio

import pytest

from laneway.agent import File, Reasoning, ToolStep
from laneway.outgoing import Delete, Text
from laneway.reply import reply as reply_module
from laneway.reply.breaks import Survey
from tests.reply.support import Chat, make_style, preview_style, settle, split, until


@pytest.fixture
def chat():
    return Chat()


async def showing(chat, text, style=None, **options):
    reply = chat.reply(style or preview_style(), **options)
    reply.feed(text)
    await until(lambda: chat.texts)
    return reply


async def test_one_message_grows_and_becomes_the_final_text(chat):
    reply = await showing(chat, "One", preview_style(responsePrefix="[b]", replyToMode="first"))
    reply.feed(" two")
    await until(lambda: chat.texts == ["[b] One two"])
    reply.feed(" three")
    chat.apply(await reply.finish())
    assert (list(chat.messages), chat.texts, chat.preview_quotes) == (["1"], ["[b] One two three"], ["in"])


async def test_a_quick_reply_and_a_channel_without_edits_get_no_preview(chat):
    await chat.run(preview_style(), "Quick")
    chat.can_edit = False
    reply = chat.reply(preview_style())
    reply.feed("Slow")
    await settle()
    assert (chat.calls, len(await reply.finish())) == (0, 1)


async def test_updates_keep_the_gap(chat):
    times, preview = [], chat.preview

    async def timed(*arguments):
        times.append(asyncio.get_running_loop().time())
        return await preview(*arguments)

    chat.preview = timed
    reply = chat.reply(preview_style(platform={"preview_gap_ms": 50}))
    while len(times) < 3:
        reply.feed("word ")
        await asyncio.sleep(0.002)
    reply.cancel()
    assert min(times[1] - times[0], times[2] - times[1]) >= 0.049


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("more", ["", " and more"])
async def test_the_final_text_stands_once(chat, deleted, more):
    reply = await showing(chat, "All of it")
    if deleted:
        chat.messages.clear()
    reply.feed(more)
    await settle()
    chat.apply(await reply.finish())
    assert chat.texts == ["All of it" + more]


async def test_a_slow_preview_holds_up_only_the_end_and_still_gets_its_final_edit(chat):
    chat.gate.clear()
    reply = chat.reply(preview_style())
    reply.feed("All of it")
    await until(lambda: chat.calls)
    finishing = asyncio.create_task(reply.finish())
    await settle()
    assert not finishing.done()
    chat.gate.set()
    (final,) = await finishing  # the person may have deleted the preview while its response was on the way
    assert (final.replaces, final.message.text) == ("1", "All of it")
    assert (chat.texts, chat.calls, reply.empty) == (["All of it"], 1, False)


async def test_a_skipped_update_is_tried_again(chat):
    chat.skip = 2
    (await showing(chat, "Hi")).cancel()
    assert chat.calls == 3


async def test_a_broken_preview_does_not_fail_the_reply(chat):
    chat.gate = None
    reply = chat.reply(preview_style())
    reply.feed("Hi")
    await until(lambda: chat.calls)
    chat.apply(await reply.finish())
    assert chat.texts == ["Hi"]


@pytest.mark.parametrize(
    "text",
    [
        "\n\n".join(f"Paragraph {n} has **bold words** in it." for n in range(12)),
        " ".join(f"word{n}" for n in range(80)),
        "```py\n" + "".join(f"    line({n})\n" for n in range(30)) + "```",
        "x" * 3500,
    ],
)
async def test_previews_roll_over_and_end_as_the_reply_would_have_without_them(chat, text):
    reply = chat.reply(preview_style(textChunkLimit=100))
    for delta in split(text, [len(text) // 20]):
        reply.feed(delta)
        await asyncio.sleep(0.001)
    whole = make_style(textChunkLimit=100).formatter.format(text)
    await until(lambda: "".join("".join(chat.texts).split()) == "".join("".join(m.text for m in whole).split()))
    assert all(len(update.text) <= 100 for update in chat.updates)
    chat.apply(await reply.finish())
    assert list(chat.messages.values()) == whole


@pytest.mark.parametrize("unit", ["Some words. ", "x", "**open ", "| a |\n"])
async def test_an_update_reads_a_few_messages_however_long_the_reply(chat, unit):
    style = preview_style(textChunkLimit=1000)
    sizes, format_whole = [], style.formatter.format
    style.formatter.format = lambda markdown: sizes.append(len(markdown)) or format_whole(markdown)
    (await showing(chat, "Hi " + unit * 50_000, style)).cancel()
    assert max(sizes) <= 3100


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a **bold wo", "a **bold wo**"),
        ("a **bold*", "a"),
        ("a **", "a"),
        ("a `co", "a `co`"),
        ("a *slan", "a"),
        ("a **b `c", "a **b `c`**"),
        ("a [label](https://exa", "a"),
        ("a [label]", "a"),
        ("a ||secr", "a"),
        ("a <@U12", "a"),
        ("a\n\n##", "a"),
        ("a\n-", "a"),
        ("a\n``", "a"),
        ("a\n```py", "a"),
        ("```py\nb *c", "```py\nb *c"),
        ("```py\nb\n``", "```py\nb"),
        ("a\n\n| b | c |\n|--", "a"),
        ("| b |\n|---|\n| c |\n| d", "| b |\n|---|\n| c |"),
        ("2 * 3, a_b, [x] and a < b", "2 * 3, a_b, [x] and a < b"),
        ("a *b\n\nc", "a *b\n\nc"),
        ("42", "42"),
        ("a \\(b_1 *", "a"),
        ("a\n\n$$\nb\n=\n", "a"),
        ("2*3 is $6 or ~7", "2*3 is $6 or ~7"),
    ],
)
def test_half_open_markup_is_closed_or_left_out(text, shown):
    assert Survey(text).settled().rstrip() == shown


def test_no_beginning_of_a_reply_shows_markup():
    text = (
        "# A **title**\n\nSome **bold *and* more**, ***both***, _this_, ~~not~~, `code` and [a link](https://e.com).\n"
        "* an item with ||a secret||\n* **another**: yes\n\n```py\nprint(1)\n```\n\n---\n\n> **Quote** `x`"
    )
    formatter = make_style().formatter
    for end in range(len(text) + 1):
        shown = "".join(message.text for message in formatter.format(Survey(text[:end]).settled()))
        assert not set(shown) & set("*_~`[]#|"), text[:end]


async def test_a_block_preview_grows_by_whole_steps(chat):
    style = preview_style("block", streaming={"preview": {"chunk": {"minChars": 5, "maxChars": 50}}})
    reply = await showing(chat, "First step.\n\nSecond, half", style)
    assert chat.texts == ["First step."]
    reply.feed(" and whole.\n\nThird")
    await until(lambda: chat.texts == ["First step.\n\nSecond, half and whole."])
    reply.cancel()


async def test_progress_shows_a_status_until_the_answer(chat):
    reply = await showing(chat, ToolStep("web_*search*"), preview_style("progress"))
    reply.feed("Found it")
    await settle()
    assert chat.texts == ["Working…\n\n• web_*search*"]
    chat.apply(await reply.finish())
    assert (list(chat.messages), chat.texts) == (["1"], ["Found it"])


async def test_silence_takes_the_status_back(chat):
    reply = await showing(chat, ToolStep("find"), preview_style("progress"))
    reply.feed("NO_REPLY")
    assert await reply.finish() == [Delete("1")]


async def test_streamed_reasoning_gives_way_to_the_answer(chat):
    reply = await showing(chat, Reasoning("hmm"), reasoning="stream")
    assert chat.texts == ["> Reasoning\n> hmm"]
    reply.feed("Blue")
    chat.apply(await reply.finish())
    assert chat.texts == ["Blue"]


async def test_a_file_settles_the_preview_before_it_and_another_follows(chat):
    chat.gate.clear()
    reply = chat.reply(preview_style())
    reply.feed("Befo")
    await until(lambda: chat.calls)
    for event in ("re", File("a", b"1"), "After"):
        reply.feed(event)
    chat.gate.set()
    await until(lambda: chat.texts == ["Before", "file:a", "After"])
    chat.apply(await reply.finish())
    assert list(chat.messages) == ["1", "2", "3"]


async def test_a_late_reply_tag_needs_a_new_message(chat):
    reply = await showing(chat, "Yes")
    reply.feed(" [[reply_to:42]]")
    text, delete = await reply.finish()
    assert (text, delete) == (Text(text.message, reply_to="42"), Delete("1"))


async def test_a_rerun_edits_the_preview_that_stands(chat):
    (await showing(chat, "First try")).cancel()
    reply = chat.reply(preview_style(), previews=["1"])
    reply.feed("Second try")
    await until(lambda: chat.texts == ["Second try"])
    reply.cancel()


async def test_abandon_takes_back_a_preview_that_was_on_its_way(chat):
    chat.gate.clear()
    reply = chat.reply(preview_style())
    reply.feed("Hi")
    await until(lambda: chat.calls)
    asyncio.get_running_loop().call_soon(chat.gate.set)
    assert await reply.abandon() == [Delete("1")]


@pytest.mark.parametrize("end", ["abandon", "cancel"])
async def test_a_hanging_preview_is_given_up(chat, end, monkeypatch):
    monkeypatch.setattr(reply_module, "_ABANDON_WAIT_S", 0.01)
    chat.gate.clear()
    reply = chat.reply(preview_style())
    reply.feed("Hi")
    await until(lambda: chat.calls)
    reply.feed(" there")
    await reply.abandon() if end == "abandon" else reply.cancel()
    chat.gate.set()
    await settle()
    assert (chat.calls, chat.texts) == (1, [])
