from functools import partial

import pytest
from msgspec.structs import replace

from laneway.channels.base import Received, Rejected
from laneway.channels.outcomes import CredentialsRefused, MessageGone, NotNow, Refused
from laneway.channels.telegram.plugin import plugin
from laneway.commands import MENU
from laneway.envelope import Attachment, Target
from laneway.errors import ConfigError, LanewayError
from laneway.outgoing import Rendered, Template, Text, Upload
from laneway.testing import Bench, SharedFile, TelegramSimulator
from laneway.testing.conformance import checks

DIRECT = Target("telegram", "default", "1001")
OLD, NEW = "-4001", "-1001000004001"


@pytest.fixture
async def bench():
    async with Bench(plugin, TelegramSimulator()) as bench:
        yield bench


@pytest.fixture
async def polling():
    async with Bench(plugin, TelegramSimulator(bridge=True)) as bench:
        yield bench


def with_fields(update, **fields):
    update.payload["message"] |= fields
    return update


def methods(bench):
    return [call.method for call in bench.simulator.calls]


@pytest.mark.parametrize("check", checks(plugin, TelegramSimulator), ids=str)
async def test_conforms_by_webhook(check):
    await check()


@pytest.mark.parametrize("check", checks(plugin, partial(TelegramSimulator, bridge=True)), ids=str)
async def test_conforms_by_polling(check):
    await check()


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"botToken": None}, "channels.telegram.botToken is missing"),
        ({"botToken": "not/a-token"}, "botToken is not a bot token"),
        ({"webhookSecret": None, "webhookUrl": "https://bot.example.com"}, "webhookSecret is missing"),
        ({"webhookSecret": "has spaces"}, "webhookSecret may hold only"),
        ({"webhookUrl": "bot.example.com"}, "webhookUrl must be"),
        ({"webhookPath": "/telegram-webhook"}, "served at /webhooks/telegram/default"),
    ],
)
async def test_bad_settings_name_the_key(bench, config, complaint):
    with pytest.raises(ConfigError, match=complaint) as error:
        bench.connect(**config)
    assert "not/a-token" not in str(error.value)


async def test_both_secrets_hold_during_a_rotation(bench):
    request = bench.simulator.request_for(bench.simulator.message("hi"))
    rotating = bench.connect(webhookSecret="new-secret", previousWebhookSecret=bench.simulator.secret)
    assert (await rotating.receive(request)).messages
    assert (
        await rotating.receive(replace(request, headers={"x-telegram-bot-api-secret-token": "new-secret"}))
    ).messages
    with pytest.raises(Rejected):
        await bench.connect(webhookSecret="new-secret").receive(request)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"{", Received(unreadable=1)),
        (b"\xff\xfe\xfd", Received(unreadable=1)),
        (b'{"message":' + b'{"message_id":1,"reply_to_message":' * 20_000, Received(unreadable=1)),
        (b'{"update_id":1,"callback_query":{}}', Received(ignored=1)),
    ],
    ids=["cut", "binary", "deep", "other"],
)
async def test_what_cannot_be_used_is_counted(bench, body, expected):
    request = bench.simulator.request_for(bench.simulator.message("hi"))
    assert await bench.channel.receive(replace(request, body=body)) == expected


async def test_half_an_emoji_is_mended(bench):
    assert (await bench.inbound("a\ud83c")).text == "a\ufffd"


@pytest.mark.parametrize(
    ("written", "text", "mentioned"),
    [
        ("/model@laneway_BOT fast", "/model fast", True),
        ("/new", "/new", False),
        ("@laneway_bot, hello", "hello", True),
        ("@laneway_bot", "@laneway_bot", True),
        ("🍋 ask @Laneway_bot now", "🍋 ask @Laneway_bot now", True),
        ("@laneway_bot2 hello", "@laneway_bot2 hello", False),
        ("me@laneway_bot.org x.com/@laneway_bot", "me@laneway_bot.org x.com/@laneway_bot", False),
    ],
)
async def test_mentions_in_a_group(bench, written, text, mentioned):
    message = await bench.inbound(written, group=True)
    assert (message.text, message.mentioned) == (text, mentioned)


async def test_another_bots_command_is_ignored(bench):
    for file in (None, SharedFile()):
        assert await bench.receive(bench.simulator.message("/stop@other_bot", group=True, attachment=file)) == []


@pytest.mark.parametrize("bridge", [False, True])
async def test_a_rich_message_is_read(bridge):
    async with Bench(plugin, TelegramSimulator(bridge=bridge)) as bench:
        link = {"type": "url", "text": {"type": "bold", "text": "this"}, "url": "https://example.com"}
        update = bench.simulator.rich_message(
            {"type": "paragraph", "text": [f"@{(await bench.channel.probe()).split(',')[0][1:]} read ", link]},
            {"type": "list", "items": [{"label": "1.", "blocks": [{"type": "paragraph", "text": "one"}]}]},
            {"type": "table", "cells": [[{"text": "a"}, {"text": "b"}]]},
            {"type": "pre", "text": "x = 1"},
            {"type": "photo", "photo": [], "caption": {"text": "A cat"}},
            {"type": "yet_unknown", "text": "new", "cells": 7},
            group=True,
        )
        (message,) = await bench.receive(update)
    assert message.text == "read this (https://example.com)\n1. one\na | b\n```\nx = 1\n```\n[photo]\nA cat\nnew"
    assert message.mentioned


async def test_only_a_group_mention_waits_for_the_bots_name(bench):
    await bench.simulator.stop_listening()
    assert (await bench.inbound("/new@laneway_bot")).text == "/new"
    assert not (await bench.inbound("lunch?", group=True)).mentioned
    with pytest.raises(NotNow):
        await bench.inbound("hello", group=True, mention=True)
    await bench.simulator.listen()
    for _ in range(2):
        assert (await bench.inbound("hello", group=True, mention=True)).mentioned
    assert methods(bench) == ["getMe"]


async def test_a_reply_to_the_bot_mentions_it(bench):
    target = (await bench.inbound(group=True)).target
    await bench.send(target, "It is blue.")
    message = await bench.inbound("why?", group=True, reply_to=bench.simulator.bubbles(target.chat)[0])
    assert (message.mentioned, message.quote.text, message.quote.sender_name) == (True, "It is blue.", "Laneway")


async def test_a_topic_is_no_reply_and_a_reply_chain_no_topic(bench):
    topic = await bench.inbound(group=True, thread="500")
    assert (topic.target.thread, topic.thread_kind, topic.quote) == ("500", "topic", None)
    (chain,) = await bench.receive(with_fields(bench.simulator.message("hi", group=True), message_thread_id=9))
    assert chain.target.thread == ""


async def test_an_anonymous_admin_is_no_bot(bench):
    update = bench.simulator.message("hi", group=True, from_bot=True)
    (message,) = await bench.receive(with_fields(update, sender_chat=update.payload["message"]["chat"]))
    assert (message.sender.id, message.sender.name, message.sender.is_bot) == (update.chat, "Team", False)


async def test_a_labelled_link_keeps_its_address(bench):
    link = {"type": "text_link", "offset": 3, "length": 4, "url": "https://example.com"}
    (message,) = await bench.receive(with_fields(bench.simulator.message("🍋 this one"), entities=[link]))
    assert message.text == "🍋 this (https://example.com) one"


@pytest.mark.parametrize(
    ("fields", "text", "kinds"),
    [
        ({"sticker": {"emoji": "👍"}}, "[Sticker 👍]", []),
        ({"location": {"latitude": 35.5, "longitude": 139}}, "[Location 35.5, 139.0]", []),
        ({"contact": {"phone_number": "+15550100", "first_name": "Ana"}}, "[Contact Ana +15550100]", []),
        ({"poll": {"question": "Tea?", "options": [{"text": "Yes"}, {"text": "No"}]}}, "[Poll Tea?: Yes / No]", []),
        ({"dice": {"emoji": "🎲", "value": 3}}, "[Dice 🎲 3]", []),
        ({"story": {"id": 7, "chat": {"id": 5}}}, "[Story]", []),
        ({"voice": {"file_id": "v", "mime_type": "audio/ogg"}}, "", ["audio"]),
        ({"video_note": {"file_id": "v"}}, "", ["video"]),
        ({"document": {"file_id": "d", "mime_type": "image/png"}}, "", ["image"]),
        ({"document": {"file_id": "d"}}, "", ["file"]),
    ],
)
async def test_other_content(bench, fields, text, kinds):
    (message,) = await bench.receive(with_fields(bench.simulator.message(""), **fields))
    assert (message.text, [attachment.kind for attachment in message.attachments]) == (text, kinds)


@pytest.mark.parametrize(("text", "refs"), [("what is this?", ["p"]), ("/stop", [])])
async def test_a_question_about_a_photo_brings_the_photo(bench, text, refs):
    photo = {"message_id": 1, "from": {"id": 5, "first_name": "Other"}, "photo": [{"file_id": "p"}]}
    (message,) = await bench.receive(with_fields(bench.simulator.message(text), reply_to_message=photo))
    assert [attachment.ref for attachment in message.attachments] == refs


async def test_albums_and_split_texts_are_marked(bench):
    assert (await bench.inbound("", attachment=SharedFile(), album="77")).album == "77"
    assert [(await bench.inbound("x" * size)).unfinished for size in (3000, 4090)] == [False, True]


async def test_a_listed_group_stays_listed_after_its_upgrade(bench):
    simulator, groups = bench.simulator, {OLD: {}, "-4002": {}}
    simulator.upgraded[OLD] = NEW
    told, untold = bench.connect(groups=groups), bench.connect(groups=groups)
    notice = with_fields(simulator.message("", chat=NEW), migrate_from_chat_id=int(OLD))
    assert await told.receive(simulator.request_for(notice)) == Received(ignored=1)
    for channel, lookups in ((told, 0), (untold, 2), (untold, 2)):
        (message,) = (await channel.receive(simulator.request_for(simulator.message("hi", chat=NEW)))).messages
        assert (message.target.chat, message.parent_chat, len(simulator.calls)) == (NEW, OLD, lookups)
    (stranger,) = (await untold.receive(simulator.request_for(simulator.message("hi", group=True)))).messages
    assert stranger.parent_chat == ""


async def test_a_reply_follows_its_group_to_the_new_id(bench):
    target = Target("telegram", "default", OLD, "group")
    before = await bench.send(target, "before")
    bench.simulator.upgraded[OLD] = NEW
    after = await bench.send(target, Text(Rendered("draft"), reply_to="5"))
    await bench.connect().edit(target, after, Rendered("final"), bench.request)
    assert [(bubble.text, bubble.reply_to) for bubble in bench.simulator.bubbles(NEW)] == [("final", "")]
    with pytest.raises(MessageGone):
        await bench.channel.edit(target, before, Rendered("final"), bench.request)


async def test_a_reply_outlives_its_topic_and_a_senseless_quote(bench):
    bench.simulator.deleted_topics.add("7")
    await bench.send(Target("telegram", "default", NEW, "group", "7"), Text(Rendered("hi"), reply_to="abc"))
    assert [(bubble.text, bubble.thread) for bubble in bench.simulator.bubbles(NEW)] == [("hi", "")]


async def test_a_picture_that_telegram_cannot_process_goes_as_a_file(bench):
    await bench.send(DIRECT, Upload("a.png", "image/png", b"not a picture", reply_to="4"))
    assert methods(bench) == ["sendPhoto", "sendDocument"]
    (bubble,) = bench.simulator.bubbles("1001")
    assert (bubble.file.name, bubble.reply_to) == ("a.png", "4")


async def test_a_long_caption_follows_its_file(bench):
    await bench.send(DIRECT, Upload("a.txt", "text/plain", b"a", "x" * 5000))
    assert bench.simulator.texts("1001") == ["", "x" * 4096, "x" * 904]
    assert [call.step for call in bench.calls] == ["file", "caption1", ""]


async def test_refusals_for_good(bench):
    for part in (Template("welcome", "en"), Text(Rendered("x" * 4097)), Text(Rendered(" "))):
        with pytest.raises(Refused) as error:
            await bench.send(DIRECT, part)
        assert type(error.value) is Refused
    with pytest.raises(LanewayError, match="invalid file_id"):
        await bench.channel.fetch(DIRECT, Attachment("file", "gone"), 100)


async def test_link_previews_can_be_turned_off(bench):
    await bench.connect(linkPreview=False).send(DIRECT, Text(Rendered("hi")), "key", bench.request)
    assert bench.simulator.calls[0].params["link_preview_options"] == {"is_disabled": True}


async def test_set_up_registers_the_webhook_and_the_menu(bench):
    await bench.connect(webhookUrl="https://bot.example.com/").set_up()
    webhook = bench.simulator.webhook
    assert webhook["url"] == "https://bot.example.com/webhooks/telegram/default"
    assert (webhook["secret_token"], webhook["allowed_updates"]) == (
        bench.simulator.secret,
        ["message", "edited_message"],
    )
    assert [(entry["command"], entry["description"]) for entry in bench.simulator.commands] == list(MENU)


async def test_the_probe_names_the_fix(bench):
    bench.simulator.webhook.clear()
    with pytest.raises(LanewayError, match="Set webhookUrl"):
        await bench.channel.probe()
    with pytest.raises(CredentialsRefused, match="Check botToken"):
        await bench.connect(botToken="1:wrong").probe()


async def test_polling_removes_a_webhook_and_keeps_what_waited(polling):
    polling.simulator.webhook = {"url": "https://old.example.com"}
    await polling.simulator.deliver(polling.simulator.message("waited"))
    assert [message.text for message in await polling.receive()] == ["waited"]
    assert methods(polling)[:3] == ["getWebhookInfo", "deleteWebhook", "getUpdates"]


async def test_polling_leaves_a_webhook_that_a_newer_replica_set(polling):
    await polling.channel.set_up()
    await polling.connect(webhookSecret="new-secret", webhookUrl="https://bot.example.com").set_up()
    with pytest.raises(NotNow, match="webhook is active"):
        await polling.channel.bridge(polling.host)
    assert polling.simulator.webhook["secret_token"] == "new-secret"


async def test_polling_gives_way_to_another_poller(polling):
    async with polling.bridged() as first:
        await polling.simulator.wait_for(lambda: polling.simulator.long_polls)
        async with polling.bridged(polling.connect()):
            with pytest.raises(NotNow, match="another program"):
                await first


async def test_polling_passes_an_unreadable_update_and_another_bots_position(polling):
    polling.host.position = "123:999999"
    update = polling.simulator.message("broken")
    messages = await polling.receive(with_fields(update, chat="?"), polling.simulator.message("fine"))
    assert [message.text for message in messages] == ["fine"]
    assert polling.host.received[0] == Received(unreadable=1)
    assert polling.host.position.startswith("7000001:")


async def test_the_simulator_enforces_the_rates_that_the_channel_states():
    async with Bench(plugin, TelegramSimulator(enforce_rates=True)) as bench:
        for chat in ("1001", NEW):
            target = Target("telegram", "default", chat)
            await bench.send(target, "one")
            enforced = {(name == chat, n, 1000 * s) for name, n, s in bench.simulator.rates(bench.simulator.calls[-1])}
            assert {(r.scope == "chat", r.count, r.per_ms) for r in bench.channel.rates(target)} == enforced
