"""The typing indicator of one run."""

import asyncio
from collections.abc import Awaitable, Callable

from laneway.config.agents import AgentEntry, TypingMode
from laneway.config.settings import Settings
from laneway.envelope import TurnKind
from laneway.log import get_logger
from laneway.tasks import detach

log = get_logger()

DEFAULT_INTERVAL_S = 6.0
_RENEW_AT = 0.9  # of the time that the platform shows the indicator, since the call itself takes some
_LEAST_GAP_S = 1.0  # between renewals that tool calls bring forward


def typing_rule(
    settings: Settings,
    agent: AgentEntry,
    *,
    direct_or_mentioned: bool,
    kind: TurnKind,
    session_mode: TypingMode | None,
    session_interval_s: float | None,
    lasts_ms: int | None,
) -> tuple[TypingMode, float]:
    """When typing starts and how often it is renewed. `lasts_ms` is `None` where there is no indicator."""
    shared = settings.config.session
    interval_s = (
        session_interval_s or agent.typing_interval_seconds or shared.typing_interval_seconds or DEFAULT_INTERVAL_S
    )
    if lasts_ms is None or kind in ("heartbeat", "subagent"):
        return "never", interval_s
    unset: TypingMode = "instant" if direct_or_mentioned and kind == "message" else "message"
    mode = session_mode or shared.typing_mode or agent.typing_mode or unset
    return mode, min(interval_s, lasts_ms * _RENEW_AT / 1000)


class Typist:
    """Calls `show` from the mode's signal until `stop`, one call at a time. Nobody ever waits for it."""

    __slots__ = ("_call", "_called_at", "_interval_s", "_mode", "_show", "_timer", "shown")

    def __init__(self, *, mode: TypingMode, interval_s: float, show: Callable[[], Awaitable[None]]) -> None:
        self._mode, self._interval_s, self._show = mode, interval_s, show
        self._call: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._called_at = 0.0
        self.shown = False
        """A call has been made."""

    def started(self) -> None:
        if self._mode == "instant" and self._call is None:
            self._renew()

    def text(self) -> None:
        """For visible text alone, so that a silent reply shows nothing."""
        if self._mode == "message" and self._call is None:
            self._renew()

    def reasoning(self) -> None:
        if self._mode == "thinking" and self._call is None:
            self._renew()

    def tool(self) -> None:
        """Renews an indicator that is on: text before a tool call may have been sent, which clears it."""
        if self._timer and asyncio.get_running_loop().time() - self._called_at >= _LEAST_GAP_S:
            self._renew()

    def stop(self) -> None:
        """No call starts after this. One in flight ends by itself, as cancelling it would close its connection."""
        self._mode = "never"
        self._disarm()

    def _disarm(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _renew(self) -> None:
        self._disarm()
        self._call = detach(self._make_call())

    async def _make_call(self) -> None:
        if self._stopped():
            return
        loop = asyncio.get_running_loop()
        self.shown, self._called_at = True, loop.time()
        try:
            await self._show()
        except Exception as error:
            log.debug("typing failed", error=error)
        if not self._stopped():
            self._timer = loop.call_later(self._called_at + self._interval_s - loop.time(), self._renew)

    def _stopped(self) -> bool:
        return self._mode == "never"
