"""Users' blocking code, kept off the event loop."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from laneway.errors import LanewayError


class OwnThread:
    """Runs calls one after another in a daemon thread.

    In a pool, calls that hang would starve the others, and its threads are joined at exit.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=contextvars.copy_context().run, args=(self._serve,), daemon=True).start()

    def __enter__(self) -> "OwnThread":
        return self

    def __exit__(self, *_: object) -> None:
        self._calls.put(None)

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._calls.put((call, future))
        return future

    async def run(self, call: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self.submit(call))

    def _serve(self) -> None:
        for call, future in iter(self._calls.get, None):
            if not future.set_running_or_notify_cancel():
                continue
            with contextlib.suppress(RuntimeError):  # the loop has closed meanwhile
                try:
                    future.set_result(call())
                except BaseException as error:
                    ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
                    future.set_exception(error if ordinary else contained(error))


def contained(error: BaseException) -> LanewayError:
    """An ordinary error in place of one that would stop the event loop, such as `SystemExit`."""
    replacement = LanewayError(f"the code raised {type(error).__name__}")
    replacement.__cause__ = error
    return replacement


def is_async(function: Callable[..., Any]) -> bool:
    """Whether a call only makes a coroutine or an async generator, and so cannot block."""
    return any(
        inspect.iscoroutinefunction(candidate) or inspect.isasyncgenfunction(candidate)
        for candidate in (function, type(function).__call__)
    )


async def call_any(function: Callable[..., Any], /, **arguments: Any) -> Any:
    """Calls an async function here, and a plain one in a thread."""
    try:
        if is_async(function):
            result = function(**arguments)
        else:
            with OwnThread() as thread:
                result = await thread.run(partial(function, **arguments))
        return await result if inspect.isawaitable(result) else result
    except (SystemExit, KeyboardInterrupt) as error:
        raise contained(error) from error
