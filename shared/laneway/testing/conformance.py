"""What every channel must do, checked against its simulator. It needs no test framework; with pytest:

@pytest.mark.parametrize("check", checks(plugin, MySimulator), ids=str)
async def test_conformance(check):
    await check()
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from laneway.channels.base import Bridge, ChannelPlugin, Edits, Media, Probe, Rejected, Setup, Typing, Webhook
from laneway.channels.outcomes import CredentialsRefused, MarkupRefused, MessageGone, NotNow, OutcomeUnknown, Refused
from laneway.clock import now_ms
from laneway.config.base import Secret
from laneway.errors import LanewayError, StoreUnavailable
from laneway.markdown import Formatter
from laneway.outgoing import Rendered, Text, Upload
from laneway.testing.bench import Bench
from laneway.testing.simulator import FaultKind, SharedFile, Simulator

E = TypeVar("E", bound=Exception)
Body = Callable[[Bench], Awaitable[None]]

_AWKWARD = 'Q&A: 1 < 2 > 0 &amp; "語" 🍋'
_ABILITIES = {"editing": Edits, "typing": Typing, "media": Media, "set_up": Setup, "probe": Probe}
_CHECKS: list[tuple[Body, set[str]]] = []


@dataclass(frozen=True)
class Check:
    body: Body
    plugin: ChannelPlugin
    simulator: Callable[[], Simulator]

    def __str__(self) -> str:
        return self.body.__name__

    async def __call__(self) -> None:
        """Raises `AssertionError`, or whatever the channel raised."""
        async with Bench(self.plugin, self.simulator()) as bench:
            await self.body(bench)


def checks(plugin: ChannelPlugin, simulator: Callable[[], Simulator]) -> list[Check]:
    """Those that apply, by the channel's Protocols and the simulator's `features`. Each gets a new simulator."""
    sample = simulator()
    sample.url = "http://127.0.0.1"  # never contacted: the channel is only looked at
    channel = Bench(plugin, sample).connect()
    has = {name for name, protocol in _ABILITIES.items() if isinstance(channel, protocol)}
    has |= {"bridge" if sample.bridge else "webhook", *sample.features}
    return [Check(body, plugin, simulator) for body, needs in _CHECKS if needs <= has]


def _check(*needs: str) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        _CHECKS.append((body, set(needs)))
        return body

    return register


def _equal(got: object, expected: object) -> None:
    if got != expected:
        raise AssertionError(f"expected {expected!r}, got {got!r}")


def _expect(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


async def _raises(bench: Bench, expected: type[E], attempt: Awaitable[object]) -> E:
    try:
        await attempt
    except expected as error:
        for field in structs.fields(bench.plugin.settings):
            value = bench.simulator.credentials().get(field.encode_name)
            if value and field.type in (Secret, Secret | None):
                _expect(value not in str(error), f"the error's text holds {field.encode_name}")
        return error
    except Exception as error:
        raise AssertionError(f"expected {expected.__name__}, got {type(error).__name__}") from error
    raise AssertionError(f"expected {expected.__name__}, but nothing was raised")


# Inbound.


@_check()
async def reads_a_direct_message(bench: Bench) -> None:
    _expect(isinstance(bench.channel, Bridge if bench.simulator.bridge else Webhook), "it has no way to receive")
    _expect(getattr(bench.channel, "needs_bridge" if bench.simulator.bridge else "serves_webhook"), "it is turned off")
    update = bench.simulator.message(_AWKWARD)
    (got,) = await bench.receive(update)
    _equal((got.target.channel, got.target.account, got.target.kind), (bench.plugin.id, "default", "direct"))
    _equal((got.target.chat, got.message_id, got.text), (update.chat, update.message_id, _AWKWARD))
    _equal((got.sender.id, got.sender.is_bot, got.revision), (update.sender, False, ""))
    _expect(abs(got.timestamp_ms - now_ms()) < 3_600_000, "the timestamp is not in epoch milliseconds")


@_check()
async def keeps_ids_across_redelivery(bench: Bench) -> None:
    update = bench.simulator.message("same")
    first, again, other = await bench.receive(update, update, bench.simulator.message("same"))
    _equal((again.target, again.message_id, again.revision), (first.target, first.message_id, first.revision))
    _expect(other.message_id != first.message_id, "two messages have one id")


@_check("groups")
async def tells_a_mention_from_chatter(bench: Bench) -> None:
    say = bench.simulator.message
    chatter, mention = await bench.receive(say("lunch?", group=True), say("/status", group=True, mention=True))
    _expect(chatter.target.kind != "direct", "a group's message is taken for a direct one")
    _equal((chatter.mentioned, mention.mentioned, mention.text), (False, True, "/status"))


@_check("edits")
async def gives_each_edit_a_revision(bench: Bench) -> None:
    original = bench.simulator.message("one")
    edited = bench.simulator.edit(original, "two")
    got = await bench.receive(original, edited, bench.simulator.edit(edited, "three"))
    _equal(
        [(m.message_id, m.target, m.text) for m in got],
        [(original.message_id, got[0].target, text) for text in ("one", "two", "three")],
    )
    _equal(len({message.revision for message in got}), 3)


@_check("echoes")
async def marks_or_drops_messages_from_bots(bench: Bench) -> None:
    got = await bench.receive(bench.simulator.message("beep", from_bot=True))
    _expect(all(message.sender.is_bot for message in got), "a bot's message is taken for a person's")


@_check("quotes")
async def reads_and_makes_replies(bench: Bench) -> None:
    original = bench.simulator.message("the question")
    _, got = await bench.receive(original, bench.simulator.message("this one", reply_to=original))
    _equal(got.quote and got.quote.message_id, original.message_id)
    if "quoted_text" in bench.simulator.features:
        _equal(got.quote and got.quote.text, "the question")
    await bench.send(got.target, Text(bench.render("the answer")[0], reply_to=got.message_id))
    _equal([bubble.reply_to for bubble in bench.simulator.bubbles(got.target.chat)], [got.message_id])


@_check("attachments", "media")
async def fetches_attachments_within_a_limit(bench: Bench) -> None:
    file = SharedFile(data=SharedFile.data + bytes(2000))
    got = await bench.inbound("look", attachment=file)
    _equal((got.text, [attachment.kind for attachment in got.attachments]), ("look", ["image"]))
    _equal(await bench.channel.fetch(got.target, got.attachments[0], len(file.data)), file.data)
    for attachment in (got.attachments[0], structs.replace(got.attachments[0], size=None)):
        await _raises(bench, LanewayError, bench.channel.fetch(got.target, attachment, 1000))


@_check("attachments", "media")
async def fetches_from_no_foreign_host(bench: Bench) -> None:
    got = await bench.inbound("look", attachment=SharedFile())
    async with type(bench.simulator)() as foreign:
        moved = got.attachments[0].ref.replace(bench.simulator.url, foreign.url)
        ref = moved if foreign.url in moved else f"{foreign.url}/file"
        await _raises(
            bench, LanewayError, bench.channel.fetch(got.target, structs.replace(got.attachments[0], ref=ref), 1000)
        )
        _equal(foreign.requests, 0)


@_check("webhook")
async def rejects_forged_requests(bench: Bench) -> None:
    request = bench.simulator.request_for(bench.simulator.message("hello"))
    for forged in (None, "", "0" * 64, "é\udcff"):
        headers = {} if forged is None else dict.fromkeys(request.headers, forged)
        attempt = structs.replace(request, headers=headers | {"content-type": "application/json"}, query="")
        error = await _raises(bench, Rejected, bench.channel.receive(attempt))
        _expect(400 <= error.status < 500, f"a forged request gets {error.status}")


@_check("webhook")
async def survives_malformed_payloads(bench: Bench) -> None:
    file = SharedFile() if "attachments" in bench.simulator.features else None
    group = "groups" in bench.simulator.features
    for update in (
        bench.simulator.message("hi", attachment=file),
        bench.simulator.message("hi", group=group, mention=group),
    ):
        for payload in _damaged(update.payload):
            try:
                received = await bench.channel.receive(bench.simulator.request_for(replace(update, payload=payload)))
            except Rejected as error:
                _expect(400 <= error.status < 500, f"a malformed request gets {error.status}")
            else:
                msgspec.json.encode(received.messages)  # what is admitted must be fit to store


def _damaged(value: Any) -> Iterator[Any]:
    """The value with each of its parts missing, or of another type, in turn."""
    yield from (None, [], {}, "", "x\ud83c", -1, 10**30)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: broken} for broken in _damaged(inner))
    elif isinstance(value, list) and value:
        yield from ([broken, *value[1:]] for broken in _damaged(value[0]))


@_check("bridge", "replay")
async def replays_what_was_not_admitted(bench: Bench) -> None:
    simulator, host = bench.simulator, bench.host
    async with bench.bridged() as task:
        await simulator.deliver(simulator.message("stored"))
        await simulator.wait_for(lambda: host.messages)
        host.error = StoreUnavailable("Redis is away")
        await simulator.deliver(simulator.message("refused"))
        await simulator.wait_for(task.done)
    host.error = None
    await simulator.deliver(simulator.message("meanwhile"))
    async with bench.bridged(bench.connect()):
        await simulator.wait_for(lambda: host.messages[-1].text == "meanwhile")
    _equal(list(dict.fromkeys(message.text for message in host.messages)), ["stored", "refused", "meanwhile"])


@_check("bridge", "replay")
async def admits_a_backlog_together_and_in_order(bench: Bench) -> None:
    simulator, host, texts = bench.simulator, bench.host, [str(number) for number in range(250)]
    await bench.inbound()
    before = host.admissions
    for text in texts:
        await simulator.deliver(simulator.message(text))
    async with bench.bridged():
        await simulator.wait_for(lambda: host.messages[-1].text == texts[-1])
    _equal([message.text for message in host.messages if message.text.isdecimal()], texts)
    _expect(host.admissions - before < len(texts), "messages that arrived together are admitted one at a time")


# Outbound.


@_check()
async def answers_in_the_same_chat(bench: Bench) -> None:
    target = (await bench.inbound()).target
    message_id = await bench.send(target, "**Bold**, and x < y & 🍋")
    _equal([(b.id, b.text) for b in bench.simulator.bubbles(target.chat)], [(message_id, "Bold, and x < y & 🍋")])


@_check("threads")
async def answers_in_the_same_thread(bench: Bench) -> None:
    updates = [bench.simulator.message("hello", group=True, thread=thread) for thread in ("71", "72")]
    one, two = await bench.receive(*updates)
    _expect(one.target.conversation != two.target.conversation, "two threads are one conversation")
    await bench.send(one.target, "here")
    _equal([(b.text, b.thread) for b in bench.simulator.bubbles(updates[0].chat)], [("here", updates[0].thread)])


@_check()
async def sends_a_long_reply_whole(bench: Bench) -> None:
    target, words = (await bench.inbound()).target, ["語🍋", "a<b&c", "word"] * (bench.plugin.dialect.hard_limit // 5)
    messages = Formatter(bench.plugin.dialect, limit=bench.plugin.dialect.hard_limit).format(" ".join(words))
    for message in messages:
        await bench.send(target, Text(message))
    _equal(len(bench.simulator.texts(target.chat)), len(messages))
    _expect(" ".join(bench.simulator.texts(target.chat)).split() == words, "the text did not arrive whole")


@_check("uploads")
async def uploads_a_file(bench: Bench) -> None:
    target = (await bench.inbound()).target
    files = [SharedFile(), SharedFile("report.csv", "text/csv", b"a,b\r\n1,2\r\n")]
    for file in files:
        await bench.send(target, Upload(file.name, file.mime, file.data, "x < y"))
    got = [(bubble.file and bubble.file.data, bubble.text) for bubble in bench.simulator.bubbles(target.chat)]
    _equal(got, [(file.data, "x < y") for file in files])
    _equal(sum(not call.step for call in bench.calls), len(files))


@_check("editing")
async def edits_and_deletes(bench: Bench) -> None:
    target, channel = (await bench.inbound()).target, bench.connect()
    message_id, final = await bench.send(target, "draft"), bench.render("*final*")[0]
    for _ in range(2):  # an edit that changes nothing is a success
        await channel.edit(target, message_id, final, bench.request)
    _equal(bench.simulator.texts(target.chat), ["final"])
    await channel.delete(target, message_id, bench.request)
    _equal(bench.simulator.texts(target.chat), [])
    _expect(all(call.idempotent for call in bench.calls[-3:]), "edits and deletes are not marked idempotent")
    await _raises(bench, MessageGone, channel.edit(target, message_id, final, bench.request))
    await _raises(bench, MessageGone, channel.delete(target, message_id, bench.request))


@_check("typing")
async def shows_typing(bench: Bench) -> None:
    threads = "threads" in bench.simulator.features
    message = await bench.inbound(group=threads, thread="71" if threads else None)
    await bench.request(bench.channel.typing(message, True))
    if clear := bench.channel.typing(message, False):
        await bench.request(clear)
    _equal(len(bench.simulator.typing[message.target.chat]), 1)
    _expect(bench.channel.typing_lasts_ms >= 1000, "typing_lasts_ms is not in milliseconds")


@_check()
async def classifies_failures(bench: Bench) -> None:
    target = (await bench.inbound()).target
    outcomes: dict[FaultKind, type[Exception]] = {
        "server_error": NotNow,
        "bad_credentials": CredentialsRefused,
        "refused": Refused,
        "reset_before_storing": OutcomeUnknown,
    }
    for kind, outcome in outcomes.items():
        bench.simulator.fail(kind)
        _equal(type(await _raises(bench, outcome, bench.send(target, "hello"))), outcome)
    bench.simulator.fail("rate_limit", wait_s=7)
    limited = await _raises(bench, NotNow, bench.send(target, "hello"))
    _equal(limited.cause, "rate_limit")
    _expect(limited.wait_ms >= 7000 or "no_wait_hint" in bench.simulator.features, "the platform's wait is cut short")
    _equal(bench.simulator.texts(target.chat), [])


@_check()
async def claims_idempotence_only_where_it_holds(bench: Bench) -> None:
    target = (await bench.inbound()).target
    bench.simulator.fail("reset_after_storing")
    await _raises(bench, OutcomeUnknown, bench.send(target, "once", "same-key"))
    await bench.send(target, "once", "same-key")
    _equal(bench.simulator.texts(target.chat), ["once"] * (1 if bench.calls[-1].idempotent else 2))


@_check("markup")
async def falls_back_to_plain_text(bench: Bench) -> None:
    target, (message,) = (await bench.inbound()).target, bench.render("**x** <b> y")
    bench.simulator.fail("bad_markup")
    await _raises(bench, MarkupRefused, bench.send(target, Text(message)))
    await bench.send(target, Text(Rendered(message.plain, plain=message.plain)))
    _equal(bench.simulator.texts(target.chat), ["x <b> y"])


@_check("set_up")
async def sets_up_again_after_an_outage(bench: Bench) -> None:
    await bench.simulator.stop_listening()
    await _raises(bench, LanewayError, bench.channel.set_up())
    await bench.simulator.listen()
    await bench.channel.set_up()


@_check("probe")
async def says_who_the_bot_is(bench: Bench) -> None:
    await bench.simulator.stop_listening()
    await _raises(bench, LanewayError, bench.channel.probe())
    await bench.simulator.listen()
    if isinstance(bench.channel, Setup):
        await bench.channel.set_up()
    _expect(await bench.channel.probe(), "the probe says nothing")
