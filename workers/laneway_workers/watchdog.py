"""Names the code that blocks the event loop, from a thread, while it still does. Ends a process that stays blocked."""

import contextlib
import faulthandler
import sys
import threading
import time
import traceback
from collections.abc import Iterator

from laneway.log import get_logger
from laneway.monitor import LAG_TICK_S, Pulse

log = get_logger()

_LOOK_S = 0.5
_SPARE_S = 8  # more than `isolation` gives a subprocess, so that the worker can name the cause


@contextlib.contextmanager
def watch_loop(pulse: Pulse, longest_turn_s: float) -> Iterator[None]:
    """No timeout can end a turn that blocks the loop, so the process exits, and the turn counts as interrupted."""
    loop_thread, done = threading.get_ident(), threading.Event()

    def watch() -> None:
        reported_at, looked_at = 0.0, time.monotonic()
        while not done.wait(_LOOK_S):
            previous, looked_at, beat = looked_at, time.monotonic(), pulse.at
            if beat > previous:  # faulthandler needs no GIL, which a regular expression never lets go of
                faulthandler.dump_traceback_later(longest_turn_s + _SPARE_S, exit=True)
            was_frozen = looked_at - previous > 2 * _LOOK_S  # then this thread stood still as well
            if looked_at - beat > LAG_TICK_S + _LOOK_S and beat != reported_at and not was_frozen:
                reported_at = beat
                stack = traceback.extract_stack(sys._current_frames()[loop_thread])
                log.warning(
                    "the event loop is blocked, and every turn with it. Blocking code belongs in a plain function",
                    where=[f"{frame.name} ({frame.filename}:{frame.lineno})" for frame in stack[::-1][:12]],
                )
        faulthandler.cancel_dump_traceback_later()

    pulse.at = time.monotonic()
    faulthandler.dump_traceback_later(longest_turn_s + _SPARE_S, exit=True)
    threading.Thread(target=watch, name="laneway-watchdog", daemon=True).start()
    try:
        yield
    finally:
        done.set()
