import asyncio

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from laneway.clock import now_ms
from laneway.config.load import settings_from
from laneway.quota import Quota, Reading, Window, describe, poll, poll_quotas
from laneway.quota.headers import quota_from_headers
from tests.agents.scripts import resolved

KEY = "sk-quota-0123456789"
PATHS = {
    "openrouter": ("/api/v1", "/api/v1/key"),
    "deepseek": ("/v1", "/user/balance"),
    "minimax": ("/anthropic", "/v1/token_plan/remains"),
    "zai": ("/api/coding/paas/v4", "/api/monitor/usage/quota/limit"),
}
PLAN = {"model_name": "general", "start_time": 1000, "end_time": 18_001_000}
COUNTED = PLAN | {"current_interval_total_count": 200, "current_interval_usage_count": 50}
STATED = PLAN | {"current_interval_remaining_percent": 72, "current_weekly_remaining_percent": 9}
VIDEO = {"model_name": "video", "current_interval_remaining_percent": 0}
ZAI = [{"type": "TIME_LIMIT", "percentage": 100}, {"type": "TOKENS_LIMIT", "unit": 3, "number": 5, "percentage": 25}]
BALANCES = [{"currency": "CNY", "total_balance": "0.00"}, {"currency": "USD", "total_balance": "12.5"}]


@pytest.mark.parametrize(
    ("provider", "answer", "percent", "text"),
    [
        (
            "openrouter",
            {"data": {"limit": 200, "limit_remaining": 150}},
            75,
            "key 75% left (150 of 200), 150.00 USD left",
        ),
        ("openrouter", {"data": {"limit": None, "usage": 50}}, None, "no limit reported"),
        ("deepseek", {"balance_infos": BALANCES, "note": KEY}, None, "12.50 USD left"),
        ("minimax", {"model_remains": [COUNTED]}, 75, "5h 75% left (150 of 200)"),
        ("minimax", {"model_remains": [VIDEO, STATED]}, 9, "5h 72% left, week 9% left"),
        ("minimax", {"base_resp": {"status_code": 1004}}, None, "unknown (MiniMax refused with code 1004)"),
        ("zai", {"data": {"limits": ZAI}}, 75, "5h 75% left"),
        ("zai", {"other": 1}, None, "unknown (KeyError: 'data')"),
    ],
)
async def test_each_way_of_counting_becomes_percent_left(http, monkeypatch, provider, answer, percent, text):
    async def serve(request):
        allowed = request.headers["authorization"] == (KEY if provider == "zai" else f"Bearer {KEY}")
        return web.json_response(answer, status=200 if allowed else 401)

    base, path = PATHS[provider]
    app = web.Application()
    app.router.add_get(path, serve)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    async with TestServer(app) as server:
        entry = {"baseUrl": str(server.make_url(base)), "apiKey": "sk-outranked"}
        (quota,) = await poll_quotas(settings_from({"models": {"providers": {provider: entry}}}), http)
    assert (quota.provider, quota.percent_left, describe(quota)) == (provider, percent, text)
    assert bool(quota.raw) != bool(quota.error)
    stored = msgspec.json.encode(quota)
    assert msgspec.json.decode(stored, type=Quota) == quota
    assert KEY.encode() not in stored


async def test_only_providers_in_use_with_a_key_are_asked_and_a_slow_one_hides_nothing(http, monkeypatch):
    async def answers(provider, http):
        return Reading({"left": 1}, (Window.of("day", 1, 4),))

    async def hangs(provider, http):
        await asyncio.Event().wait()

    monkeypatch.setattr(poll, "TIMEOUT_S", 0.05)
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    keyless = {"baseUrl": "http://127.0.0.1:1"}
    providers = {"slow": keyless | {"apiKey": KEY}, "mine": keyless | {"apiKey": KEY}, "keyless": keyless}
    settings = settings_from({"models": {"providers": providers}})
    for name in ("slow", "mine", "keyless", "deepseek"):
        settings.plugins.register_usage_adapter(name, hangs if name == "slow" else answers)
    assert {quota.provider: describe(quota) for quota in await poll_quotas(settings, http)} == {
        "slow": "unknown (no answer in 0.05 s)",
        "mine": "day 25% left (1 of 4)",
    }


def test_rate_limit_headers():
    provider = resolved("openai/model").provider
    before = now_ms()
    openai = {"x-ratelimit-limit-tokens": "200", "x-ratelimit-remaining-tokens": "150"}
    (window,) = quota_from_headers(provider, openai | {"x-ratelimit-reset-tokens": "6m0.5s"}).windows
    assert window.percent_left == 75
    assert before <= window.resets_ms - 360_500 <= now_ms()
    anthropic = {"limit": "50", "remaining": "5", "reset": "1970-01-01T00:00:02Z"}
    headers = {f"anthropic-ratelimit-input-tokens-{field}": value for field, value in anthropic.items()}
    assert quota_from_headers(provider, headers).windows == (Window("input tokens", 10, 2000, (5, 50)),)
    assert quota_from_headers(provider, openai | {"x-ratelimit-limit-tokens": "-1"}) is None
