"""The built-in usage adapters."""

from typing import Any
from urllib.parse import urljoin

import msgspec

from laneway.errors import LanewayError
from laneway.http import Http
from laneway.log import redact
from laneway.models import Endpoint
from laneway.quota.record import Balance, Reading, Window

_ZAI_UNITS = {1: "d", 3: "h", 5: "m", 6: "w"}


async def _get(provider: Endpoint, http: Http, url: str, scheme: str = "Bearer ") -> dict[str, Any]:
    headers = {name.lower(): value for name, value in provider.settings.headers.items()}
    response = await http.request("GET", url, headers={"authorization": f"{scheme}{provider.key}"} | headers)
    if response.status != 200:
        raise LanewayError(f"HTTP {response.status}")
    return msgspec.json.decode(redact(response.body.decode(errors="replace")), type=dict[str, Any])


def _root(provider: Endpoint) -> str:
    """The base URL without the part that chooses a model API."""
    return provider.base_url.removesuffix("/v1").removesuffix("/anthropic")


async def openrouter(provider: Endpoint, http: Http) -> Reading:
    """The key's own limit, which is not the account's balance. A key without one has no percent."""
    data = (await _get(provider, http, f"{_root(provider)}/v1/key"))["data"]
    data.pop("label", None)  # by default it shows both ends of the key
    if data.get("limit") is None or data.get("limit_remaining") is None:
        return Reading(data)
    window = Window.of(data.get("limit_reset") or "key", data["limit_remaining"], data["limit"])
    return Reading(data, (window,), Balance(float(data["limit_remaining"]), "USD"))


async def deepseek(provider: Endpoint, http: Http) -> Reading:
    """A balance for each currency, of which one is usually funded, and no total to take a percent of."""
    raw = await _get(provider, http, f"{_root(provider)}/user/balance")
    balances = [Balance(float(info["total_balance"]), info["currency"]) for info in raw["balance_infos"]]
    return Reading(raw, balance=max(balances, key=lambda balance: balance.amount, default=None))


async def minimax(provider: Endpoint, http: Http) -> Reading:
    """The stated percent beats the counts, which some plans leave at 0. Here `usage_count` is what was used."""
    raw = await _get(provider, http, f"{_root(provider)}/v1/token_plan/remains")
    if code := (raw.get("base_resp") or {}).get("status_code"):
        raise LanewayError(f"MiniMax refused with code {code}")
    plans = raw.get("model_remains") or []
    # Speech, video and music have allowances of their own, which say nothing about chat.
    chat = [plan for plan in plans if plan.get("model_name", "").lower().startswith(("minimax-m", "general"))]
    windows = []
    for plan in (chat or plans)[:1]:
        hours = round((plan["end_time"] - plan["start_time"]) / 3_600_000) if plan.get("start_time") else 0
        for period, label, end in (
            ("interval", f"{hours}h" if hours else "interval", plan.get("end_time")),
            ("weekly", "week", plan.get("weekly_end_time")),
        ):
            if (percent := plan.get(f"current_{period}_remaining_percent")) is not None:
                windows.append(Window.of(label, percent, resets_ms=end))
            elif total := plan.get(f"current_{period}_total_count"):
                windows.append(Window.of(label, total - plan[f"current_{period}_usage_count"], total, end))
    return Reading(raw, tuple(windows))


async def zai(provider: Endpoint, http: Http) -> Reading:
    """`percentage` is what was used, and `usage` is the allowance. The key goes without a scheme."""
    raw = await _get(provider, http, urljoin(provider.base_url, "/api/monitor/usage/quota/limit"), scheme="")
    if raw.get("success") is False:
        raise LanewayError(f"z.ai refused with code {raw.get('code')}")
    windows = []
    for limit in raw["data"]["limits"]:
        unit = _ZAI_UNITS.get(limit.get("unit"))
        label = f"{limit.get('number', 1)}{unit}" if unit else "tokens"
        if limit.get("type") == "TIME_LIMIT":  # counts calls of z.ai's own tools
            continue
        if limit.get("percentage") is not None:
            windows.append(Window.of(label, 100 - limit["percentage"], resets_ms=limit.get("nextResetTime")))
        else:
            windows.append(Window.of(label, limit["remaining"], limit["usage"], limit.get("nextResetTime")))
    return Reading(raw["data"], tuple(windows))
