"""Methods about the gateway itself."""

from laneway.clock import now_ms
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.handshake import EVENTS_WATCH, EventsWatchParams, EventsWatchResult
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
from laneway_ingress.gateway.hub import ALL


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
        channel_labels={channel: settings.plugins.channel(channel).label for channel in channels},
        default_agent_id=settings.default_agent.id,
        agents=list(settings.agents),
        error=error,
    )


async def echo(_call: Call, params: SystemEchoParams) -> SystemEchoResult:
    return SystemEchoResult(ok=True, text=params.text)


async def watch(call: Call, params: EventsWatchParams) -> EventsWatchResult:
    if (watcher := call.link.watcher) is None:
        raise ProtocolError("Events come only on the WebSocket.")
    keys = None if params.session_keys is None else list(dict.fromkeys(map(call.session_key, params.session_keys)))
    await call.hub.watch(watcher, [ALL] if keys is None else keys)
    if await call.link.is_gone():
        call.hub.leave(watcher)
    return EventsWatchResult(keys)


def register(plugins: Plugins) -> None:
    plugins.register_method(HEALTH, health)
    plugins.register_method(SYSTEM_ECHO, echo)
    plugins.register_method(EVENTS_WATCH, watch)
