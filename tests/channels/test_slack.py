import json
from functools import partial
from pathlib import Path

import msgspec
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from laneway.channels.base import Received, Rejected, WebhookRequest
from laneway.channels.outcomes import CredentialsRefused, NotNow, OutcomeUnknown, Refused
from laneway.channels.slack.api import read
from laneway.channels.slack.plugin import plugin
from laneway.config.channel import Group
from laneway.envelope import Attachment, Quote, Target
from laneway.errors import ConfigError
from laneway.http import Response
from laneway.outgoing import Rendered, Text, Upload
from laneway.testing import Bench, Fault, SharedFile, SlackSimulator
from laneway.testing.conformance import checks
from laneway.testing.platforms.slack import BOT

THREAD = Target("slack", "default", "C1", "channel", "1700000000.000100")


@pytest.fixture
async def bench():
    async with Bench(plugin, SlackSimulator()) as bench:
        yield bench


@pytest.fixture
async def socket():
    async with Bench(plugin, SlackSimulator(bridge=True)) as bench:
        yield bench


def with_fields(update, **fields):
    update.payload["event"] |= fields
    return update


@pytest.mark.parametrize("check", checks(plugin, SlackSimulator), ids=str)
async def test_conforms_by_webhook(check):
    await check()


@pytest.mark.parametrize("check", checks(plugin, partial(SlackSimulator, bridge=True)), ids=str)
async def test_conforms_by_socket_mode(check):
    await check()


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"botToken": None}, "channels.slack.botToken is missing"),
        ({"signingSecret": None}, "appToken is missing.*or set signingSecret"),
        ({"mode": "socket"}, "appToken is missing"),
        ({"mode": "http", "appToken": "xapp-1", "signingSecret": None}, "signingSecret is missing"),
        ({"channels": {"#general": {}}}, "channel's id.*#general"),
    ],
)
async def test_bad_settings_name_the_key(bench, config, complaint):
    with pytest.raises(ConfigError, match=complaint):
        bench.connect(**config)


def test_the_channels_map_is_a_group_map():
    entries = {"*": {"requireMention": False}, "C1": {"users": ["U1"]}, "C2": {"allow": False}}
    settings = msgspec.convert({"channels": entries, "groups": {"C3": {"requireMention": True}}}, plugin.settings)
    assert settings.group("C1", "", "") == (Group(require_mention=False, allow_from=("U1",)), True)
    assert not settings.group("C2", "", "")[0].enabled
    assert settings.group("C3", "", "") == (Group(require_mention=True), True)
    assert settings.group("C4", "", "") == (Group(require_mention=False), False)


async def test_the_url_check_is_answered(bench):
    request = bench.simulator.signed(b'{"type":"url_verification","challenge":"<b>abc"}')
    assert await bench.channel.receive(request) == Received(body=b"<b>abc", content_type="text/plain")


async def test_stale_and_altered_requests_are_rejected(bench):
    signed = bench.simulator.signed
    assert await bench.channel.receive(signed(b"{", age_s=200)) == Received(unreadable=1)
    for request in (
        signed(b"{}", age_s=400),
        signed(b"{}", age_s=-400),
        msgspec.structs.replace(signed(b"{}"), body=b"[]"),
    ):
        with pytest.raises(Rejected):
            await bench.channel.receive(request)


async def test_both_secrets_hold_during_a_rotation(bench):
    request = bench.simulator.request_for(bench.simulator.message("hi"))
    rotating = bench.connect(signingSecret="new-secret", previousSigningSecret=bench.simulator.secret)
    assert (await rotating.receive(request)).messages
    timestamp = request.headers["x-slack-request-timestamp"]
    signature = SignatureVerifier("new-secret").generate_signature(timestamp=timestamp, body=request.body)
    renewed = WebhookRequest("POST", request.headers | {"x-slack-signature": signature}, "", request.body)
    assert (await rotating.receive(renewed)).messages
    with pytest.raises(Rejected):
        await bench.channel.receive(renewed)


@pytest.mark.parametrize("how", [{}, {"thread": "7"}, {"attachment": SharedFile()}])
async def test_message_and_app_mention_are_one_message(bench, how):
    simulator = bench.simulator
    posted = simulator.message("hello", group=True, mention=True, **how)
    for update in (posted, simulator.edit(posted, "hello again")):
        one = await bench.connect().receive(simulator.request_for(update))
        other = await bench.connect().receive(simulator.request_for(simulator.app_mention(update)))
        assert one == other
        assert (one.messages[0].mentioned, one.messages[0].text) == (True, update.text)
    assert {call.method for call in simulator.calls} <= {"users.info", "conversations.replies"}


async def test_a_senders_name_is_looked_up_once(bench):
    got = await bench.receive(bench.simulator.message("one"), bench.simulator.message("two"))
    assert [(message.sender.name, message.sender.username) for message in got] == [("User1001", "")] * 2
    assert len(bench.simulator.calls) == 1


@pytest.mark.parametrize("fault", ["refused", "hang_after_storing"])
async def test_messages_do_without_names_that_slack_does_not_give(bench, fault):
    bench.simulator.fail(fault, on="other")
    got = await bench.receive(bench.simulator.message("one"), bench.simulator.message("two", sender="1002"))
    assert [message.sender.name for message in got] == ["", ""]
    assert len(bench.simulator.calls) == 1


async def test_without_authorizations_slack_is_asked_who_the_bot_is(bench):
    direct, mention = bench.simulator.message("hi"), bench.simulator.message("hi", group=True, mention=True)
    del direct.payload["authorizations"], mention.payload["authorizations"]
    assert await bench.receive(direct)
    bench.simulator.fail("server_error", on="other")
    with pytest.raises(NotNow):
        await bench.receive(mention)
    assert [message.mentioned for message in await bench.receive(mention, mention)] == [True, True]
    assert [call.method for call in bench.simulator.calls].count("auth.test") == 2


async def test_follow_ups_in_a_thread(bench):
    top = await bench.inbound(group=True, mention=True)
    assert (top.target.thread, top.follows_bot, bench.channel.typing(top, True)) == ("", False, None)
    await bench.send(top.target, "answer")
    under_bot = await bench.inbound(group=True, reply_to=bench.simulator.bubbles(top.target.chat)[0])
    elsewhere = await bench.inbound(group=True, thread="7")
    assert [(m.mentioned, m.follows_bot) for m in (under_bot, elsewhere)] == [(True, True), (False, True)]


async def test_the_sign_in_page_is_not_taken_for_the_file(bench):
    page = b"<!DOCTYPE html><title>Our plan</title>"
    message = await bench.inbound(attachment=SharedFile(name="plan.html", data=page, mime="text/html"))
    assert await bench.channel.fetch(message.target, message.attachments[0], 999) == page
    with pytest.raises(Refused, match="files:read"):
        await bench.connect(botToken="xoxb-other").fetch(message.target, message.attachments[0], 999)


async def test_a_mention_in_a_thread_quotes_its_first_message(bench):
    say = bench.simulator.message
    parent = say("Q3 < Q2", group=True, sender="1002")
    chatter, *asked = await bench.receive(
        *(say("why?", group=True, reply_to=parent, mention=mention) for mention in (False, True, True))
    )
    assert chatter.quote is None
    assert [message.quote for message in asked] == [Quote(parent.message_id, "Q3 < Q2", "User1002")] * 2
    assert [call.method for call in bench.simulator.calls].count("conversations.replies") == 1


async def test_a_thread_under_the_bots_message_quotes_it_unless_slack_fails(bench):
    target = (await bench.inbound()).target
    for text in ("Disk full", "Disk fine"):
        await bench.send(target, text)
    first, second = bench.simulator.bubbles(target.chat)
    assert (await bench.inbound("which?", reply_to=first)).quote.text == "Disk full"
    bench.simulator.fail("rate_limit", on="other")
    assert (await bench.inbound("good", reply_to=second)).quote is None


async def test_reply_to_mode_opens_a_thread_in_channels_alone(bench):
    bench.channel = bench.connect(replyToMode="all")
    question = bench.simulator.message("hello", group=True, mention=True)
    first, follow_up = await bench.receive(question, bench.simulator.message("more", group=True, reply_to=question))
    assert first.target == follow_up.target
    assert (first.target.thread, (await bench.inbound()).target.thread) == (question.message_id, "")


async def test_an_edited_parent_stays_out_of_its_thread(bench):
    edited = bench.simulator.edit(bench.simulator.message("one", group=True), "two")
    edited.payload["event"]["message"]["thread_ts"] = edited.message_id
    assert [message.target.thread for message in await bench.receive(edited)] == [""]


async def test_the_bots_own_posts_and_edits_are_dropped(bench):
    post = bench.simulator.message("mine", sender=BOT, group=True, from_bot=True)
    assert await bench.receive(post, bench.simulator.edit(post, "mine, and more")) == []


async def test_notices_and_link_previews_are_ignored(bench):
    say = bench.simulator.message
    unfurled = bench.simulator.edit(say("one"), "two")
    del unfurled.payload["event"]["message"]["edited"]
    others = [
        unfurled,
        bench.simulator.edit(say("same"), "same"),
        with_fields(say("joined"), subtype="channel_join"),
        with_fields(say(""), type="user_change", user={"id": "U1"}),
    ]
    for update in others:
        assert await bench.channel.receive(bench.simulator.request_for(update)) == Received(ignored=1)


@pytest.mark.parametrize(
    ("wire", "text"),
    [
        (f"<@{BOT}>: /new", "/new"),
        (" /stop", "/stop"),
        (f"ask <@{BOT}> or <@U2|ana> in <#C1|ops>, <!here>", f"ask <@{BOT}> or <@U2> in #ops, @here"),
        (
            "<https://a.example/?x=1&amp;y=2|the plan> <https://b.example>",
            "the plan (https://a.example/?x=1&y=2) https://b.example",
        ),
        ("<http://notes.md|notes.md> <mailto:a@b.example|a@b.example>", "notes.md a@b.example"),
        ("&lt;@U2&gt; &amp;lt;", "<@U2> &lt;"),
    ],
)
async def test_text_is_what_the_person_wrote(bench, wire, text):
    assert [m.text for m in await bench.receive(with_fields(bench.simulator.message(""), text=wire))] == [text]


async def test_a_forwarded_message_is_a_quote(bench):
    shared = [{"is_share": True, "ts": "1.2", "text": "Q&amp;A", "author_name": "Ana"}]
    (message,) = await bench.receive(with_fields(bench.simulator.message("see"), attachments=shared))
    assert (message.quote.message_id, message.quote.text, message.quote.sender_name) == ("1.2", "Q&A", "Ana")


@pytest.mark.parametrize("bridge", [False, True])
async def test_slash_commands(bridge):
    async with Bench(plugin, SlackSimulator(bridge=bridge)) as bench:
        slash = bench.simulator.slash
        updates = [slash("stop"), slash("/new"), slash(""), slash("what time is it?"), slash("", command="/new")]
        messages = await bench.receive(*updates)
        assert [message.text for message in messages] == ["/stop", "/new", "/help", "what time is it?", "/new"]
        assert {(m.target, m.mentioned) for m in messages} == {((await bench.inbound()).target, True)}


async def test_plain_text_and_captions_ping_nobody(bench):
    plain = Rendered("<!channel> *x*", plain="<!channel> *x*")
    message_id = await bench.send(THREAD, Text(plain))
    assert bench.simulator.texts("C1") == ["<!channel> *x*"]
    await bench.channel.edit(THREAD, message_id, plain, bench.request)
    assert bench.simulator.calls[-1].params["parse"] == "none"
    await bench.send(THREAD, Upload("a.txt", "text/plain", b"a", "<!here>"))
    assert [(b.source, b.thread) for b in bench.simulator.bubbles("C1")] == [
        ("&lt;!channel&gt; *x*", THREAD.thread),
        ("&lt;!here&gt;", THREAD.thread),
    ]


async def test_the_status_is_cleared_after_a_silent_run(bench):
    message = await bench.inbound(group=True, thread="7")
    await bench.request(bench.channel.typing(message, True))
    assert list(bench.simulator.statuses) == [(message.target.chat, message.target.thread)]
    await bench.request(bench.channel.typing(message, False))
    assert not bench.simulator.statuses


@pytest.mark.parametrize(("stops_at", "uploads"), [("files.completeUploadExternal", 1), ("upload", 3)])
async def test_an_upload_resumes_from_its_checkpoints(bench, stops_at, uploads):
    checkpoints, part = {}, Upload("a.txt", "text/plain", b"abc")

    async def request(call):
        if call.step not in checkpoints:
            checkpoints[call.step] = await bench.request(call)
        return checkpoints[call.step]

    bench.simulator.fault = lambda call: Fault("reset_before_storing") if call.method == stops_at else None
    with pytest.raises(OutcomeUnknown):
        await bench.channel.send(THREAD, part, "key", request)
    bench.simulator.fault = lambda call: None
    if stops_at == "upload":
        bench.simulator.slots.clear()  # the address has lapsed
    await bench.channel.send(THREAD, part, "key", request)
    assert [bubble.file.data for bubble in bench.simulator.bubbles("C1")] == [b"abc"]
    assert sum(call.method == "upload" for call in bench.simulator.calls) == uploads


@pytest.mark.parametrize(
    ("status", "body", "outcome", "words"),
    [
        (200, b'{"ok":false,"error":"internal_error"}', OutcomeUnknown, "internal_error"),
        (200, b'{"ok":false,"error":"ratelimited"}', NotNow, "ratelimited"),
        (200, b'{"ok":false,"error":"token_revoked"}', CredentialsRefused, "Check botToken"),
        (200, b'{"ok":false,"error":"not_in_channel"}', Refused, "Invite the bot"),
        (200, b'{"ok":false,"error":"missing_scope","needed":"files:write"}', Refused, "files:write"),
        (200, b"<html>", OutcomeUnknown, "cannot be read"),
        (503, b"<html>", NotNow, "503"),
    ],
)
def test_errors(status, body, outcome, words):
    with pytest.raises(outcome, match=words):
        read(Response(status, {}, body))


async def test_the_token_goes_to_no_other_host(bench):
    async with SlackSimulator() as other:
        with pytest.raises(Refused, match="own hosts"):
            await bench.channel.fetch(THREAD, Attachment("file", f"{other.url}/files-pri/F1"), 100)
        assert other.requests == 0


async def test_socket_mode_acknowledges_everything_that_it_stored(socket):
    simulator = socket.simulator
    async with socket.bridged() as task:
        await simulator.sockets[0].send_str("not JSON")
        await simulator.deliver(with_fields(simulator.message(""), type="reaction_added"))
        await simulator.deliver(simulator.message("hello"))
        await simulator.wait_for(lambda: not simulator.unacknowledged)
        assert [(r.unreadable, r.ignored, len(r.messages)) for r in socket.host.received] == [
            (1, 0, 0),
            (0, 1, 0),
            (0, 0, 1),
        ]
        await simulator.send_frame({"type": "disconnect", "reason": "refresh_requested"})
        assert await task is None


async def test_socket_mode_failures(socket):
    async with socket.bridged() as task:
        await socket.simulator.send_frame({"type": "disconnect", "reason": "link_disabled"})
        with pytest.raises(CredentialsRefused, match="Turn it on"):
            await task
    with pytest.raises(CredentialsRefused):
        await socket.connect(appToken="xapp-wrong").bridge(socket.host)
    async with socket.bridged() as task:
        await socket.simulator.stop_listening()
        with pytest.raises(NotNow) as error:
            await task
    assert "ticket" not in str(error.value)


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus")  # its successor serves only declared agents
async def test_slacks_own_sdk_makes_the_same_requests(bench):
    simulator = bench.simulator
    request = simulator.request_for(simulator.message("é"))
    assert SignatureVerifier(simulator.secret).is_valid_request(request.body, request.headers)

    ts = await bench.send(THREAD, "one")
    await bench.channel.edit(THREAD, ts, Rendered("two"), bench.request)
    await bench.request(bench.channel.typing(msgspec.structs.replace(await bench.inbound(), target=THREAD), True))
    await bench.channel.delete(THREAD, ts, bench.request)
    await bench.send(THREAD, Upload("a.txt", "text/plain", b"abc", "see"))
    ours, simulator.calls = simulator.calls, []

    sdk, thread = AsyncWebClient(simulator.token, base_url=f"{simulator.url}/api/"), THREAD.thread
    quiet = {"mrkdwn": True, "unfurl_links": False, "unfurl_media": False}
    ts = (await sdk.chat_postMessage(channel="C1", text="one", thread_ts=thread, **quiet))["ts"]
    await sdk.chat_update(channel="C1", ts=ts, text="two", parse="none", link_names=False)
    await sdk.users_info(user="U1001")
    await sdk.assistant_threads_setStatus(channel_id="C1", thread_ts=thread, status="is typing…")
    await sdk.chat_delete(channel="C1", ts=ts)
    await sdk.files_upload_v2(channel="C1", thread_ts=thread, filename="a.txt", content=b"abc", initial_comment="see")
    assert [(call.method, set(call.params)) for call in simulator.calls] == [(c.method, set(c.params)) for c in ours]
    with pytest.raises(SlackApiError, match="message_not_found"):
        await sdk.chat_delete(channel="C1", ts=ts)


def test_the_manifest_asks_for_what_the_channel_uses():
    manifest = json.loads((Path(__file__).parents[2] / "docs/channels/slack-manifest.json").read_text())
    scopes, events = (
        manifest["oauth_config"]["scopes"]["bot"],
        manifest["settings"]["event_subscriptions"]["bot_events"],
    )
    needed = {f"{event.removeprefix('message.')}:history" for event in events if event.startswith("message.")}
    assert set(scopes) == needed | {
        "app_mentions:read",
        "chat:write",
        "commands",
        "files:read",
        "files:write",
        "users:read",
    }
