"""Methods about the gateway itself."""

from laneway.clock import now_ms
from laneway.plugins import Plugins
from laneway.protocol.system import (
    HEALTH,
    SYSTEM_ECHO,
    ChannelHealth,
    HealthParams,
    HealthResult,
    SystemEchoParams,
    SystemEchoResult,
)
from laneway_ingress.gateway.call import Call


async def health(call: Call, _params: HealthParams) -> HealthResult:
    began, settings = now_ms(), call.settings
    error = await call.store.unreachable()
    channels: dict[str, ChannelHealth] = {}
    for channel, account in settings.accounts:
        channels.setdefault(channel, ChannelHealth([])).accounts.append(account)
    return HealthResult(
        ok=error is None,
        ts=began,
        duration_ms=now_ms() - began,
        channels=channels,
        channel_order=list(channels),
        default_agent_id=settings.default_agent.id,
        agents=list(settings.agents),
        error=error,
    )


async def echo(_call: Call, params: SystemEchoParams) -> SystemEchoResult:
    return SystemEchoResult(ok=True, text=params.text)


def register(plugins: Plugins) -> None:
    plugins.register_method(HEALTH, health)
    plugins.register_method(SYSTEM_ECHO, echo)
