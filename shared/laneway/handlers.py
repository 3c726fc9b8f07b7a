"""Turns a user's function, whatever its shape, into an agent."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from laneway.agent import Event, Turn
from laneway.errors import LanewayError
from laneway.log import describe, get_logger
from laneway.threads import OwnThread, call_any, contained, is_async

log = get_logger()
_END = object()


def _checked(value: object) -> Event:
    if not isinstance(value, Event):
        raise LanewayError(
            f"the handler gave a {type(value).__name__}; expected str, Reasoning, ToolStep, File, TextEnd or Usage"
        )
    return value


class Handler:
    """An async generator, a coroutine function, a plain function or a plain generator, as an `Agent`.

    Its hooks are `on_startup` and `on_shutdown`: attributes of the function itself, or else of `module`.
    """

    def __init__(self, function: Callable[[Turn], Any], module: object = None) -> None:
        self._function = function
        self._is_async = is_async(function)
        owners = (function, module or inspect.getmodule(function))
        self.hooks: tuple[Callable[[], Any] | None, ...] = tuple(
            next((getattr(owner, name) for owner in owners if hasattr(owner, name)), None)
            for name in ("on_startup", "on_shutdown")
        )

    async def __call__(self, turn: Turn) -> AsyncIterator[Event]:
        try:
            if self._is_async:
                result = self._function(turn)
            else:
                # One thread for all of a generator's steps, since it may hold things that are bound to a thread.
                with OwnThread() as thread:
                    result = await thread.run(partial(self._function, turn))
                    if isinstance(result, Iterator):
                        try:
                            while (event := await thread.run(partial(next, result, _END))) is not _END:
                                yield _checked(event)
                        finally:
                            if isinstance(result, Generator):
                                thread.submit(result.close)
                        return
            if inspect.isawaitable(result):
                result = await result
            if isinstance(result, AsyncIterator):
                try:
                    async for event in result:
                        yield _checked(event)
                finally:
                    if isinstance(result, AsyncGenerator):
                        await result.aclose()
            elif result is not None:
                yield _checked(result)
        except (SystemExit, KeyboardInterrupt) as error:
            raise contained(error) from error


async def start_handlers(handlers: Iterable[Handler], stack: AsyncExitStack) -> None:
    """Runs the start-up hooks, and leaves the shutdown hooks on `stack`. Hooks that handlers share run once."""
    for on_startup, on_shutdown in dict.fromkeys(handler.hooks for handler in handlers):
        if on_startup:
            try:
                await call_any(on_startup)
            except Exception as error:
                raise LanewayError(f"on_startup in {on_startup.__module__} failed: {describe(error)}") from error
        if on_shutdown:
            stack.push_async_callback(_shut_down, on_shutdown)


async def _shut_down(hook: Callable[[], Any]) -> None:
    try:
        await call_any(hook)
    except Exception as error:
        log.error("on_shutdown failed", module=hook.__module__, error=error, exc_info=error)
