"""Through real processes: two ingress, which take turns, and two workers in different zones."""

import asyncio
import contextlib
import itertools
import json
import re

import pytest
import pytest_asyncio

from laneway.testing import ModelSimulator, Script, SharedFile, TelegramSimulator
from tests.fleet import Fleet, until

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.real_redis]

STOPPED = "⚙️ Agent was aborted."
_people = itertools.count(2000)


class Scene:
    """The `default` account has the gated handler. Each other account has the agent of its name."""

    def __init__(self, fleet, telegram, model):
        self.fleet, self.telegram, self.model = fleet, telegram, model
        self._ingresses = itertools.cycle(fleet.ingresses)
        self.scripts = {}
        model.script = lambda run: self.scripts.pop(run.text.rpartition("] ")[2], None) or Script("done")

    async def deliver(self, update, account="default"):
        assert await self.telegram.deliver(update, next(self._ingresses).url, account) == 200

    async def say(self, person, *texts, account="default", **fields):
        for text in texts:
            await self.deliver(self.telegram.message(text, sender=person, **fields), account)

    async def hold(self, person, verb="hold", **fields):
        await self.say(person, f"{verb} {person}", **fields)
        await self.reached(person)

    async def reached(self, name):
        await until((self.fleet.folder / f"{name}.reached").exists)

    def release(self, name):
        (self.fleet.folder / f"{name}.open").touch()

    async def seen(self, chat):
        """All that the chat shows once nothing is left to do."""
        await self.fleet.idle()
        return self.telegram.texts(chat)

    async def answers(self, chat, count):
        await self.telegram.wait_for(lambda: len(self.telegram.texts(chat)) >= count)
        return self.telegram.texts(chat)

    def runs_of(self, person):
        return [run for run in self.model.runs if f"id:{person}" in json.dumps(run.body)]


async def start(fleet, telegram, model, *configs, workers):
    handler = "tests.queueing.agents:gated"
    agents = [
        {"id": "gated", "handler": handler},
        {"id": "model", "tools": {"allow": ["wait"]}},
        {"id": "slow", "handler": handler, "lane": "slow"},
        {"id": "recall", "handler": "tests.queueing.agents:recall"},
    ]
    accounts = {"model": {}, "slow": {}, "recall": {"dmHistoryLimit": 2, "dms": {"8": {"historyLimit": 1}}}}
    section = telegram.config(groupPolicy="open", streaming="off", accounts={"default": {}, **accounts})
    config = {
        "plugins": ["tests.queueing.agents:register"],
        "channels": {"telegram": section},
        "agents": {"list": agents, "defaults": {"userTimezone": "Asia/Tokyo", "envelopeTimezone": "user"}},
        "bindings": [{"agentId": name, "match": {"channel": "telegram", "accountId": name}} for name in accounts],
        "commands": {"allowFrom": {"*": ["*"]}},
        "messages": {"queue": {"debounceMs": 50}},
        "worker": {"leaseMs": 20_000},
    }
    await fleet.start_redis("--appendonly", "no")
    fleet.configure(model.config(), config, *configs)
    processes = [fleet.spawn("ingress"), fleet.spawn("ingress")]
    processes += [fleet.spawn("worker", {"TZ": zone}) for zone in ("America/Chicago", "Europe/Berlin")[:workers]]
    await asyncio.gather(*(process.ready() for process in processes))
    return Scene(fleet, telegram, model)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(tmp_path_factory):
    """Each worker has three slots, so a full `main` lane spans both."""
    async with Fleet(tmp_path_factory.mktemp("fleet")) as fleet, TelegramSimulator() as chat, ModelSimulator() as model:
        yield await start(fleet, chat, model, {"worker": {"maxJobs": 3}}, workers=2)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def debouncing(tmp_path_factory):
    """All direct chats share one session."""
    async with Fleet(tmp_path_factory.mktemp("fleet")) as fleet, TelegramSimulator() as chat, ModelSimulator() as model:
        config = {"messages": {"inbound": {"debounceMs": 500}}, "session": {"dmScope": "main"}}
        yield await start(fleet, chat, model, config, workers=1)


@pytest.fixture
def person():
    return str(next(_people))


@pytest.mark.parametrize(
    ("mode", "verb", "answers"),
    [
        ("collect", "hold", ["", "a + b"]),
        ("followup", "hold", ["", "a", "b"]),
        ("steer", "hold", [" + a + b"]),
        ("steer", "late", ["", "a + b"]),
        ("steer-backlog", "hold", [" + a + b", "a", "b"]),
    ],
)
async def test_queue_modes_with_a_handler(scene, person, mode, verb, answers):
    await scene.say(person, f"/queue {mode}")
    await scene.hold(person, verb)
    await scene.say(person, "a", "b")
    scene.release(person)
    assert await scene.seen(person) == [f"Queue mode set to {mode}.", f"{verb} {person}{answers[0]}", *answers[1:]]


async def test_steering_reaches_the_model_after_its_tool_call(scene, person):
    scene.scripts["plan"] = Script(tool_calls=[("wait", {"name": person})])
    await scene.say(person, "/queue steer", "plan", account="model")
    await scene.reached(person)
    await scene.say(person, "in blue", account="model")
    scene.release(person)
    assert (await scene.seen(person))[1:] == ["done"]
    _, second = scene.runs_of(person)
    assert (second.tool_results, second.text.rpartition("] ")[2]) == (["done"], "in blue")


async def test_interrupt_from_another_ingress_closes_the_models_stream(scene, person):
    scene.scripts["essay"] = Script("word " * 100, gate=asyncio.Event(), gate_after=5)
    await scene.say(person, "/queue interrupt", "essay", account="model")
    [run] = await scene.model.wait_for(lambda: [run for run in scene.runs_of(person) if run.deltas == 5])
    await scene.say(person, "shorter", account="model")
    assert (await scene.seen(person))[1:] == ["done"]
    assert run.hung_up
    assert scene.runs_of(person)[1].text.endswith("] shorter")


async def test_overflow_in_followup_mode_runs_the_summary_and_every_kept_message(scene, person):
    gate = asyncio.Event()
    scene.scripts["busy"] = Script("done", gate=gate)
    await scene.say(person, "/queue followup cap:2", "busy", account="model")
    await scene.model.wait_for(lambda: scene.runs_of(person))
    await scene.say(person, *"abcd", account="model")
    gate.set()
    await scene.fleet.idle()
    prompts = [run.text for run in scene.runs_of(person)[1:]]
    assert [re.findall(r"\] (\w)$", prompt, re.MULTILINE) for prompt in prompts] == [["a", "b"], ["c"], ["d"]]
    assert "[Queue overflow] 2 messages came past the queue's cap." in prompts[0]


async def test_a_mention_brings_the_groups_history_and_a_reply_to_the_bot_is_a_mention(scene, person):
    group = {"chat": f"-{person}", "group": True, "account": "model"}
    await scene.say("5", "lunch at noon", **group)
    await scene.say("6", "beep", from_bot=True, mention=True, **group)
    await scene.say(person, "when?", mention=True, **group)
    await scene.fleet.idle()
    await scene.say(person, "thanks", reply_to=scene.telegram.bubbles(f"-{person}")[0], **group)
    await scene.say(person, "/whoami@Other_bot", "/whoami@Laneway_bot", **group)
    assert sum("User id" in text for text in await scene.seen(f"-{person}")) == 1
    first, second = scene.runs_of(f"-{person}")
    assert re.search(r"User5 \(5\): lunch at noon\n\n\[Current message - respond to this\]\n.*when\?$", first.text)
    assert "thanks\n[Replying to Laneway: done]" in second.text


async def test_commands_are_answered_while_every_lane_is_full_across_workers(scene):
    people, background = [str(next(_people)) for _ in range(6)], [str(next(_people)) for _ in range(2)]
    await scene.hold(background[0], account="slow")
    await scene.say(background[1], "behind", account="slow")
    for person in people[:4]:
        await scene.hold(person)
    await scene.say(people[4], "fifth")
    await scene.say(people[5], "sixth")

    await scene.say(people[0], "/status")
    await scene.say(people[4], "/status", "/help", "/model", "/whoami", "/queue", "/new")
    assert "(running, 0 waiting)" in (await scene.answers(people[0], 1))[0]
    assert "(queued, 1 waiting)" in (await scene.answers(people[4], 6))[0]
    assert await scene.fleet.redis.hgetall("laneway:lanes") == {"main": "4", "slow": "1"}
    assert not scene.telegram.texts(people[5])

    await scene.fleet.redis.hincrby(
        f"laneway:session:agent:gated:telegram:default:direct:{people[4]}", "queuedAt", -2000
    )
    scene.release(people[0])
    assert await scene.answers(people[5], 1) == ["sixth"]
    assert scene.telegram.texts(people[4])[-1] == "fifth"
    [line] = [
        json.loads(line) for line in scene.fleet.logs.splitlines() if re.search(f":{people[4]}.*queued for", line)
    ]
    assert {"lane": "main", "depth": 1, "advice": "raise agents.defaults.maxConcurrent"}.items() <= line.items()
    for person in (*people, *background):
        scene.release(person)
    assert await scene.seen(background[1]) == ["behind"]


async def test_workers_in_two_zones_show_the_users_time_and_store_utc(scene):
    people, gate = [str(next(_people)) for _ in range(4)], asyncio.Event()
    for person in people:  # more than one worker has slots for
        scene.scripts[person] = Script("done", gate=gate)
        update = scene.telegram.message(person, sender=person)
        update.payload["message"]["date"] = 1_772_407_800  # 2026-03-01T23:30:00Z
        await scene.deliver(update, "model")
    await scene.model.wait_for(lambda: all(map(scene.runs_of, people)))
    gate.set()
    await scene.fleet.idle()
    for person in people:
        [run] = scene.runs_of(person)
        assert run.text == f"[Telegram User{person} id:{person} Mon 2026-03-02 08:30 GMT+9] {person}"
        assert "Time zone: Asia/Tokyo" in run.system
        name = await scene.fleet.redis.hget(f"laneway:session:agent:model:telegram:model:direct:{person}", "id")
        stored = await scene.fleet.redis.lindex(f"laneway:transcript:{name}", 0)
        assert json.loads(stored)["timestampMs"] == 1_772_407_800_000
        assert "08:30" not in stored
    assert len({record["data"]["worker"] for record in (await scene.fleet.traces("turn"))[-4:]}) == 2


@pytest.mark.parametrize(("person", "prompt"), [("7", "b | c | Telegram: d"), ("8", "c | Telegram: d")])
async def test_a_direct_chats_history_limit_and_a_plugins_envelope(scene, person, prompt):
    for text in "abcd":
        await scene.say(person, text, account="recall")
        await scene.fleet.idle()
    assert scene.telegram.texts(person)[-1] == prompt


async def test_an_album_is_one_turn(scene, person):
    pieces = [
        scene.telegram.message(text, sender=person, attachment=SharedFile(), album="9") for text in ("us", "", "")
    ]
    with frozen(scene.fleet.workers):
        for update in pieces:
            await scene.deliver(update)
            await asyncio.sleep(0.08)
    assert await scene.seen(person) == ["us (3 files)"]


async def test_a_photo_takes_the_text_before_it_along_and_waits_for_no_window(debouncing, person):
    with frozen(debouncing.fleet.workers):
        await debouncing.say(person, "check this")
        await debouncing.say(person, "photo", attachment=SharedFile())
        assert [record["outcome"] for record in await debouncing.fleet.traces("received")][-2:] == [
            "debounced",
            "queued",
        ]
    assert await debouncing.seen(person) == ["check this + photo (1 files)"]


async def test_steady_typing_is_answered_by_the_longest_wait(debouncing, person):
    words = []
    while len(debouncing.telegram.texts(person)) < 2:
        assert len(words) < 45, "only the size of a burst would end this one"
        words.append(f"w{len(words)}")
        await debouncing.say(person, words[-1])
        await asyncio.sleep(0.3)
    assert " + ".join(await debouncing.seen(person)).split(" + ") == words


async def test_stop_from_another_ingress_aborts_the_run_and_clears_the_buffer(debouncing, person):
    scene, gate = debouncing, asyncio.Event()
    scene.scripts["essay"] = Script("word " * 100, gate=gate, gate_after=5)
    await scene.say(person, "essay", account="model")
    [run] = await scene.model.wait_for(lambda: scene.runs_of(person))
    with frozen(scene.fleet.workers):
        await scene.say(person, "buffered", "/stop", account="model")
    await scene.model.wait_for(lambda: run.hung_up)
    gate.set()
    assert await scene.seen(person) == [STOPPED]
    assert (scene.runs_of(person), await scene.fleet.total("dropped:stop")) == ([run], 1)


async def test_two_threads_of_one_session_get_a_reply_each(debouncing, person):
    await debouncing.hold(person)
    await debouncing.say(person, "a", thread="11")
    await debouncing.say(person, "b", thread="12")
    await until(lambda: waiting(debouncing.fleet, "agent:gated:main", 2))
    debouncing.release(person)
    await debouncing.fleet.idle()
    assert [(each.text, each.thread) for each in debouncing.telegram.bubbles(person)[1:]] == [("a", "11"), ("b", "12")]


async def waiting(fleet, session, count):
    return await fleet.redis.llen(f"laneway:inbox:{session}") == count


@contextlib.contextmanager
def frozen(processes):
    """No window ends while the workers stand still, however slow this machine is."""
    for process in processes:
        process.freeze()
    try:
        yield
    finally:
        for process in processes:
            process.thaw()
