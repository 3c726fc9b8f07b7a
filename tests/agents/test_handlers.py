import asyncio
import sys
import threading
from functools import partial

import pytest

from laneway import File, LanewayError
from laneway.config.load import settings_from
from laneway.errors import ConfigError
from laneway.testing import AgentChat
from laneway_workers.agents import Agents


async def async_generator(turn):
    yield "got "
    yield turn.command_body


async def coroutine(turn):
    return f"got {turn.command_body}"


def function(turn):
    assert threading.current_thread() is not threading.main_thread()
    return f"got {turn.command_body}"


def generator(turn):
    thread = threading.current_thread()
    yield "got "
    assert threading.current_thread() is thread is not threading.main_thread()
    yield turn.command_body


class Bot:
    async def __call__(self, turn):
        yield f"got {turn.command_body}"


@pytest.mark.parametrize(
    "handler",
    [async_generator, coroutine, function, generator, Bot(), partial(coroutine), lambda turn: async_generator(turn)],
)
async def test_every_shape_is_an_agent(handler):
    assert (await AgentChat(handler).send("it")).text == "got it"


async def exits(turn):
    yield "bye"
    sys.exit(3)


@pytest.mark.parametrize(
    ("handler", "problem"),
    [
        (exits, "SystemExit"),
        (lambda turn: sys.exit(3), "SystemExit"),
        (lambda turn: next(iter(())), "StopIteration"),
        (lambda turn: {"text": "hi"}, "gave a dict"),
    ],
)
async def test_a_faulty_handler_fails_its_own_turn(handler, problem):
    with pytest.raises(LanewayError, match=problem):
        await AgentChat(handler).send("go")


async def test_hung_threads_starve_nobody_and_are_closed_when_they_return():
    release, closed = threading.Event(), threading.Semaphore(0)
    waiting = []

    def hang(turn):
        try:
            waiting.append(threading.current_thread())
            release.wait()
            yield "late"
        finally:
            closed.release()

    turns = [asyncio.create_task(AgentChat(hang).send("go")) for _ in range(50)]
    while len(waiting) < 50:
        await asyncio.sleep(0.01)
    assert (await AgentChat(function).send("it")).text == "got it"
    assert all(thread.daemon for thread in waiting)
    for turn in turns:
        turn.cancel()
    await asyncio.wait(turns)
    release.set()
    for thread in waiting:
        assert closed.acquire(timeout=30)
        thread.join()


async def test_the_kit_keeps_history_and_state_and_serves_files_and_steering():
    async def agent(turn):
        turn.state["turns"] = turn.state.get("turns", 0) + 1
        if turn.command_body == "fail":
            raise ValueError
        files = [await turn.read(attachment) for attachment in turn.attachments]
        return f"{[m.text for m in turn.history]} {files} {[m.body for m in await turn.steering()]}"

    chat = AgentChat(agent)
    assert (await chat.send("a")).text == "[] [] []"
    with pytest.raises(ValueError):
        await chat.send("fail")
    chat.steer("left")
    assert (await chat.send("b", files=[File("n.txt", b"1")])).text == "['a', '[] [] []'] [b'1'] ['left']"
    assert chat.state == {"turns": 2}


@pytest.fixture
def load(tmp_path, http, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def make(source, *handlers):
        (tmp_path / "hooked_bot.py").write_text(source)
        entries = [{"id": f"a{index}", "handler": f"hooked_bot:{name}"} for index, name in enumerate(handlers)]
        return Agents(settings_from({"agents": {"list": [*entries, {"id": "echo"}]}}, tmp_path), http, print)

    yield make
    sys.modules.pop("hooked_bot", None)


HOOKED = """
calls = []
async def on_startup(): calls.append("up")
def on_shutdown(): calls.append("down")
def one(turn): return repr(calls)
def two(turn): return None
"""


async def test_a_modules_hooks_run_once(load):
    agents = load(HOOKED, "one", "two")
    await agents.start()
    assert (await AgentChat(agents.get("a0")).send("go")).text == "['up']"
    assert (await AgentChat(agents.get("a1")).send("go")).events == []
    assert (await AgentChat(agents.get("echo")).send("hello")).text == "hello"
    await agents.stop()
    assert sys.modules["hooked_bot"].calls == ["up", "down"]


INJECTED = """
import functools
def needs_more(turn, more): return more
agent = functools.wraps(needs_more)(lambda turn: needs_more(turn, "injected"))
"""


async def test_a_decorator_may_pass_a_handler_further_arguments(load):
    assert (await AgentChat(load(INJECTED, "agent").get("a0")).send("go")).text == "injected"


async def test_a_failed_start_undoes_the_others(load):
    agents = load(HOOKED + "two.on_startup = lambda: 1 / 0", "one", "two")
    with pytest.raises(LanewayError, match="on_startup in hooked_bot failed: ZeroDivisionError"):
        await agents.start()
    assert sys.modules["hooked_bot"].calls == ["up", "down"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("", "cannot load"),
        ("agent = 3", "not a function"),
        ("{}['KEY']", "KeyError"),
        ("async def agent(): pass", "one argument"),
        ("def agent(turn, more): pass", "one argument"),
    ],
)
async def test_a_handler_that_cannot_be_loaded_is_named(load, source, problem):
    with pytest.raises(ConfigError, match=rf"agents.list\[0\].handler: .*{problem}"):
        load(source, "agent")
