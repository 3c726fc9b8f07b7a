"""Publishes a run's events for the clients that watch it. A run that nobody watches has no `Audience`."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any, Literal

from laneway.agent import ToolStep
from laneway.clock import now_ms
from laneway.codec import encode, mend
from laneway.events import RunEvent
from laneway.store.client import Store

_GAP_S = 0.15
_CHARS_PER_S = 200_000  # each event holds the whole text, so a long one is sent less often

Stream = Literal["text", "reasoning"]


class Audience:
    def __init__(self, store: Store, *, session: str, runs: tuple[str, ...], text: Callable[[], str]) -> None:
        self._store, self._session, self._text = store, session, text
        self.runs = runs
        self._seq = itertools.count(1)
        self._thoughts: list[str] = []
        self._sent: dict[Stream, int] = {"text": 0, "reasoning": 0}
        self._timer: asyncio.TimerHandle | None = None
        self._next_at = 0.0
        self._typing = False

    def text_grew(self) -> None:
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(max(0.0, self._next_at - loop.time()), self.flush)

    def reasoning(self, delta: str) -> None:
        self._thoughts.append(delta)
        self.text_grew()

    def tool(self, step: ToolStep) -> None:
        if self._timer:
            self.flush()
        self.publish("tool", tool=mend(step.name), call_id=mend(step.call_id), phase=step.phase)

    def typing(self, active: bool) -> None:
        if active or self._typing:
            self._typing = active
            self.publish("typing", phase="start" if active else "stop")

    def close(self) -> None:
        """The agent is done; what is still to come is a last `flush`, and `end`."""
        if self._timer:
            self._timer.cancel()
        self.typing(False)

    def publish(self, kind: Any, **fields: Any) -> None:
        seq = 0 if kind == "typing" else next(self._seq)  # clients get no number for typing, and would see a gap
        event = RunEvent(kind=kind, session=self._session, runs=self.runs, seq=seq, ts=now_ms(), **fields)
        self._store.publish_event(self._session, encode(event))

    def flush(self) -> None:
        texts: dict[Stream, str] = {"reasoning": mend("".join(self._thoughts)), "text": self._text()}
        if self._timer:
            self._timer.cancel()
        self._timer = None
        for stream, text in texts.items():
            if len(text) > self._sent[stream]:
                self.publish(stream, text=text, delta=text[self._sent[stream] :])
                self._sent[stream] = len(text)
        self._next_at = asyncio.get_running_loop().time() + max(_GAP_S, sum(self._sent.values()) / _CHARS_PER_S)
