"""Tasks that nobody has to await."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_running: set[asyncio.Task[None]] = set()


def detach(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Starts a task and holds it until it ends, since the event loop holds its tasks only weakly."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task
