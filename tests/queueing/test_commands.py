import pytest

from laneway.commands import MENU, parse_command
from tests.queueing.desk import HOUR_MS, NOWHERE, inbound, texts

PROVIDER = {"baseUrl": NOWHERE, "apiKey": "unused-key", "models": [{"id": "small"}, {"id": "Large"}]}
OWNER = {
    "commands": {"allowFrom": {"telegram": [1]}},
    "models": {"providers": {"sim": PROVIDER}},
    "agents": {"defaults": {"model": "sim/small"}},
}
STARTED, STILL_BUSY = "✅ New session started.", "I'm still answering what you wrote before. Send /stop to drop that."
DEFAULTS = "Current queue settings: mode=collect, debounce=0ms, cap=20, drop=summarize."


@pytest.mark.parametrize("text", ["/etc/hosts is empty", "/status/200", "/stop.sh", "/unknown", "/", "stop", "a /stop"])
def test_text_that_only_looks_like_a_command(text):
    assert parse_command(text, ("/new",)) is None


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        (" /STOP\n", "stop", ""),
        ("/queue@Some_bot: steer", "queue", "steer"),
        ("/fresh a\nb", "new", "a\nb"),
        ("!Start over hello", "new", "hello"),
    ],
)
def test_the_forms_of_a_command(text, name, arguments):
    command = parse_command(text, ("/fresh", "!start", "!start over"))
    assert (command.name, command.arguments) == (name, arguments)


async def test_queue_sets_shows_and_resets(open_desk):
    desk = open_desk(OWNER)
    assert await desk.ask("/queue coalesce") == "Queue mode set to collect."
    for word in ("default", "reset"):
        await desk.ask("/queue: cap=3 Steer+Backlog drop:old debounce:1.5s")
        assert "mode=steer-backlog, debounce=1500ms, cap=3, drop=old" in await desk.ask("/queue")
        assert [await desk.ask(f"/queue {word}"), await desk.ask("/queue")] == [
            "Queue mode reset to default.",
            DEFAULTS,
        ]


async def test_bad_arguments_get_the_usage_line_and_change_nothing(open_desk):
    desk = open_desk(OWNER)
    options = [
        "cap:0",
        "cap:x",
        "cap:1001",
        "drop:all",
        "debounce:-1",
        "debounce:2d",
        "debounce:",
        "debouce:2s",
        "steer",
    ]
    bad = ["/queue fast", "/model none", "/think hard", "/usage all", "/status 1", "/think high /queue cap:0"]
    for text in [*bad, *(f"/queue followup {option}" for option in options)]:
        assert (await desk.ask(text)).startswith("Usage: /"), text
    assert (await desk.ask("/queue"), await desk.turn_texts()) == (DEFAULTS, [])
    assert not desk.redis.keys("laneway:session:*")


async def test_the_public_gets_five_commands(open_desk):
    desk = open_desk(OWNER)
    refused = {name for name, _ in MENU if "may not" in await desk.ask(f"/{name}", "2")}
    assert {name for name, _ in MENU} - refused == {"stop", "new", "reset", "help", "whoami"}
    assert "may not" in await desk.ask("/model large go", "2")
    assert "may not" in await desk.ask("/model", channel="slack")
    assert ["/model" in await desk.ask("/help", sender) for sender in "12"] == [True, False]
    await desk.write("/new large go", "2")
    assert [(texts(begun), begun.session.model) for begun in await desk.run_all()] == [(["large go"], None)]


async def test_a_directive_lasts_when_sent_alone_and_else_holds_for_its_text(open_desk):
    desk = open_desk(OWNER)
    await desk.write("/model Large /think low Why\nnot?")
    [begun] = await desk.run_all()
    options = begun.items[0][0].options
    assert (texts(begun), options.model, options.thinking) == (["Why\nnot?"], "sim/Large", "low")
    assert "Model: sim/small" in await desk.ask("/status")
    await desk.ask("/think high /model 2")
    assert "Model: sim/Large (thinking: high)" in await desk.ask("/status")
    await desk.ask("/model default")
    assert "Model: sim/small" in await desk.ask("/model")


async def test_new_parts_what_came_before_from_what_comes_right_after(open_desk):
    desk, command = open_desk(OWNER), inbound("/new large c")
    await desk.write("a")
    turn = await desk.begin()
    await desk.write("b")
    await desk.receive(command)
    await desk.write("d")
    assert await desk.receive(command) == "duplicate"
    await desk.commit(*turn)
    old, new = await desk.run_all()
    assert [(texts(each), len(each.history)) for each in (old, new)] == [(["b"], 1), (["c", "d"], 0)]
    assert (new.session.model, await desk.deliver_all()) == ("sim/Large", [f"{STARTED} {STILL_BUSY}"])


async def test_new_says_that_an_answer_is_to_come_only_if_one_is(open_desk):
    desk = open_desk({"messages": {"inbound": {"byChannel": {"slack": HOUR_MS}}}})
    assert await desk.ask("/new") == STARTED
    await desk.write("buffered", channel="slack")
    assert STILL_BUSY in await desk.ask("/new", channel="slack")
    await desk.write("a")
    await desk.begin()
    assert STILL_BUSY in await desk.ask("/new")
    await desk.ask("/stop")
    assert await desk.ask("/new") == STARTED


async def test_reset_triggers_take_the_place_of_new_and_reset(open_desk):
    desk = open_desk({"session": {"resetTriggers": ["!fresh"]}})
    listed = [line.split()[0] for line in (await desk.ask("/help")).splitlines()]
    assert listed == ["/help", "!fresh", "/stop", "/whoami"]
    assert (await desk.ask("!fresh"), await desk.write("!freshly"), await desk.write("/new")) == (
        STARTED,
        *["queued"] * 2,
    )


async def test_status_names_the_agent_and_counts_what_is_debounced(open_desk):
    agent = {"id": "home", "name": "Home", "identity": {"emoji": "🦞"}}
    desk = open_desk(OWNER, {"agents": {"list": [agent]}, "messages": {"inbound": {"debounceMs": HOUR_MS}}})
    await desk.write("a")
    status = await desk.ask("/status")
    assert "Agent: 🦞 Home\n" in status
    assert "(idle, 1 waiting)" in status


@pytest.mark.parametrize("claimed", [False, True])
async def test_a_stop_right_after_a_message_drops_that_one_and_no_later_one(open_desk, claimed):
    desk, stop = open_desk(), inbound("/stop")
    await desk.write("a")
    leases = await desk.claim("turn") if claimed else []
    await desk.receive(stop)
    assert [await desk.turns.begin(lease) for lease in leases] == [None] * claimed
    await desk.write("b")
    await desk.receive(stop)
    assert (await desk.turn_texts(), desk.total("dropped:stop")) == ([["b"]], 1)
    assert await desk.deliver_all() == ["⚙️ Agent was aborted."]
