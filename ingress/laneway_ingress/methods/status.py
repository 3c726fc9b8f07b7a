"""The state of the fleet, and what it has used."""

from laneway import __version__
from laneway.plugins import Plugins
from laneway.protocol import Empty
from laneway.protocol.operations_fleet import (
    STATUS,
    USAGE_STATUS,
    AccountStatus,
    AgentStatus,
    ModelUsage,
    ProviderUsage,
    QuotaBalance,
    QuotaWindow,
    SessionCount,
    StatusResult,
    UsageStatusResult,
)
from laneway.quota import Quota, describe
from laneway.store.fleet import snapshot
from laneway.store.usage import read_quotas
from laneway_ingress.gateway.call import Call


async def status(call: Call, _params: Empty) -> StatusResult:
    settings, fleet = call.settings, await snapshot(call.store)
    accounts = [
        AccountStatus(*key, account.settings.name or account.plugin.label, account.settings.dm_policy)
        for key, account in settings.accounts.items()
    ]
    return StatusResult(
        runtime_version=__version__,
        default_agent_id=settings.default_agent.id,
        agents=[
            AgentStatus(
                agent.id,
                agent.lane,
                agent.handler or settings.catalog.default_for(agent) or "echo",
                agent.label,
            )
            for agent in settings.agents.values()
        ],
        accounts=accounts,
        channel_summary=[f"{each.label}: {each.channel}/{each.account}" for each in accounts],
        sessions=SessionCount(fleet.sessions),
        fleet=fleet,
    )


async def usage(call: Call, _params: Empty) -> UsageStatusResult:
    fleet = await snapshot(call.store)
    models: dict[str, dict[str, int]] = {}
    for field, count in fleet.totals.items():
        if field.startswith("tokens:"):
            _, kind, ref = field.split(":", 2)
            models.setdefault(ref, {})[kind] = count
    return UsageStatusResult(
        updated_at=fleet.ts,
        providers=[_provider(quota) for quota in await read_quotas(call.store)],
        models=[_model(ref, counts) for ref, counts in sorted(models.items())],
    )


def _provider(quota: Quota) -> ProviderUsage:
    return ProviderUsage(
        provider=quota.provider,
        display_name=quota.display_name or quota.provider,
        updated_at=quota.updated_ms,
        summary=describe(quota),
        windows=[
            QuotaWindow(w.label, w.percent_left, round(100 - w.percent_left, 2), w.resets_ms) for w in quota.windows
        ],
        raw=quota.raw,
        percent_left=quota.percent_left,
        balance=QuotaBalance(quota.balance.amount, quota.balance.currency) if quota.balance else None,
        error=quota.error,
    )


def _model(ref: str, counts: dict[str, int]) -> ModelUsage:
    provider, _, model = ref.partition("/")
    cost = counts["costMicros"] / 1e6 if "costMicros" in counts else None
    return ModelUsage(
        provider,
        model,
        counts.get("input"),
        counts.get("output"),
        counts.get("cacheRead"),
        counts.get("cacheWrite"),
        cost,
    )


def register(plugins: Plugins) -> None:
    plugins.register_method(STATUS, status)
    plugins.register_method(USAGE_STATUS, usage)
