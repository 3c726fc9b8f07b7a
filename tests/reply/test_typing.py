import asyncio

import pytest

from laneway.reply import Typist, typing_rule
from tests.reply.support import make_agent, make_settings, settle, until


def rule(agent=None, session=None, **facts):
    usual = {"direct_or_mentioned": True, "kind": "message", "session_mode": None, "session_interval_s": None}
    facts = usual | {"lasts_ms": 25_000} | facts
    return typing_rule(make_settings(session=session or {}), make_agent(**agent or {}), **facts)


def test_the_mode_cascades():
    agent, session = {"typingMode": "thinking"}, {"typingMode": "never"}
    assert rule()[0] == "instant"
    assert rule(direct_or_mentioned=False)[0] == rule(kind="announce")[0] == "message"
    assert rule(agent)[0] == "thinking"
    assert rule(agent, session)[0] == "never"
    assert rule(agent, session, session_mode="message")[0] == "message"
    assert rule(kind="heartbeat", session_mode="instant")[0] == rule(lasts_ms=None)[0] == "never"


def test_the_interval_cascades_and_beats_the_fading():
    agent, session = {"typingIntervalSeconds": 3}, {"typingIntervalSeconds": 4}
    assert [rule()[1], rule(None, session)[1], rule(agent, session)[1]] == [6, 4, 3]
    assert rule(agent, session, session_interval_s=2)[1] == 2
    assert rule(lasts_ms=5000)[1] == 4.5


class Indicator:
    def __init__(self, mode="instant", interval_s=1000, outcome=lambda: asyncio.sleep(0)):
        self.calls, self._outcome = 0, outcome
        self.typist = Typist(mode=mode, interval_s=interval_s, show=self._show)

    async def _show(self):
        self.calls += 1
        await self._outcome()


@pytest.mark.parametrize("signal", ["started", "text", "reasoning", "tool"])
@pytest.mark.parametrize(
    ("mode", "starts_on"), [("never", None), ("instant", "started"), ("message", "text"), ("thinking", "reasoning")]
)
async def test_each_mode_starts_on_its_own_signal_once(mode, starts_on, signal):
    indicator = Indicator(mode)
    for _ in range(3):
        getattr(indicator.typist, signal)()
        await asyncio.sleep(0)
    indicator.typist.stop()
    assert indicator.calls == indicator.typist.shown == (signal == starts_on)


async def test_failing_calls_are_renewed_until_the_stop():
    indicator = Indicator(interval_s=0.001, outcome=lambda: 1 / 0)
    indicator.typist.started()
    await until(lambda: indicator.calls >= 3)
    indicator.typist.stop()
    calls = indicator.calls
    indicator.typist.started()
    indicator.typist.tool()
    await settle()
    assert indicator.calls == calls


async def test_no_call_starts_after_a_stop_in_the_same_step():
    indicator = Indicator()
    indicator.typist.started()
    indicator.typist.stop()
    await settle()
    assert (indicator.calls, indicator.typist.shown) == (0, False)


async def test_a_hanging_call_is_neither_doubled_nor_cancelled():
    answer = asyncio.get_running_loop().create_future()
    indicator = Indicator(interval_s=0.001, outcome=lambda: answer)
    indicator.typist.started()
    await settle()
    indicator.typist.stop()
    await settle()
    assert not answer.cancelled()
    answer.set_result(None)
    await settle()
    assert indicator.calls == 1


async def test_a_tool_call_renews_the_indicator(monkeypatch):
    monkeypatch.setattr("laneway.reply.typing._LEAST_GAP_S", 0)
    indicator = Indicator()
    indicator.typist.started()
    await settle()
    indicator.typist.tool()
    await until(lambda: indicator.calls == 2)
    indicator.typist.stop()
