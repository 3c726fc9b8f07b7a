import copy

import pytest

from tests.chaos.balancer import NGINX
from tests.chaos.checker import Seen, check
from tests.chaos.storm import FAULTS, storm

pytestmark = [pytest.mark.real_redis, pytest.mark.skipif(not NGINX, reason="needs nginx"), pytest.mark.timeout(400)]


async def test_every_acknowledged_message_is_answered_whatever_dies(fleet):
    kinds = sorted(set(FAULTS))
    report = await storm(fleet, seed=1, messages=500, faults=len(kinds), kinds=kinds, worker={"sendTimeoutSeconds": 6})

    assert report.verdict.problems == []
    assert sum(len(chat.acknowledged) for chat in report.chats) >= 500
    assert sorted(report.faults) == kinds
    assert {"rate_limit", "server_error", "reset_after_storing"} <= set(report.platform_faults)


async def test_a_rolling_restart_repeats_nothing_and_fails_no_webhook(fleet):
    # With a lease this long, a job that was dropped and not handed over would never be finished.
    worker = {"leaseMs": 600_000}
    report = await storm(fleet, seed=2, messages=120, faults=1, kinds=["roll"], worker=worker, unknown_share=0)

    assert report.verdict.problems == []
    assert set(report.statuses) == {200}
    assert report.verdict.extra.total() == sum(report.counted.values()) == report.totals.get("takeovers", 0) == 0

    def problems_after(tamper):
        chats = copy.deepcopy(report.chats)
        tamper(next(chat.bubbles for chat in chats if chat.bubbles))
        return " ".join(check(chats, report.outages, report.counted).problems)

    assert "never shown" in problems_after(list.pop)
    assert "0 were counted" in problems_after(lambda bubbles: bubbles.append(Seen(bubbles[0].text, bubbles[-1].at)))
