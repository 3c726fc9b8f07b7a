"""Structured logs. They carry ids, never a message's text, and no secret survives `redact`."""

import bisect
import logging
import sys
import threading
import traceback
from functools import partial
from typing import Any
from urllib.parse import quote

import structlog

from laneway.codec import mend
from laneway.config.schema import Logging
from laneway.errors import LanewayError
from laneway.terminal import printable

_SHORTEST_SECRET = 6  # hiding anything shorter would garble ordinary words
_WITHHELD = " (for its text, set logging.errorText)"
_secrets: list[str] = []

get_logger = structlog.stdlib.get_logger


def register_secret(secret: str) -> None:
    """From now on `redact` hides this value, also as it stands in a URL."""
    if len(secret) >= _SHORTEST_SECRET:
        for spelling in (secret, quote(secret, safe="", errors="replace")):
            place = bisect.bisect_left(_secrets, _longest_first(spelling), key=_longest_first)
            if _secrets[place : place + 1] != [spelling]:
                _secrets.insert(place, spelling)


def _longest_first(secret: str) -> tuple[int, str]:
    """So that a secret inside another does not leave the rest of that one showing."""
    return -len(secret), secret


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "[secret]")
    return text


def describe(error: BaseException) -> str:
    """An error as traces and dead letters keep it. A log line takes the exception itself: `error=error`."""
    return redact(mend(f"{type(error).__name__}: {error}"))[:500]


def _without_text(error: BaseException) -> str:
    """Only our own errors promise to quote nobody: `int(turn.command_body)` raises with the whole message."""
    return describe(error) if isinstance(error, LanewayError) else f"{type(error).__name__}{_WITHHELD}"


def _bare_traceback(exc_info: structlog.typing.ExcInfo) -> str:
    """The frames of an exception, of its causes and of a group's members, the earliest first."""
    found, pending = dict[int, BaseException](), list[BaseException | None]([exc_info[1]])
    while pending:
        if (error := pending.pop()) is not None and id(error) not in found:
            found[id(error)] = error
            pending.append(error.__cause__ or (None if error.__suppress_context__ else error.__context__))
            pending += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return "\n\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(error.__traceback__))}{_without_text(error)}"
        for error in reversed(found.values())
    )


def _clean_values(
    error_text: bool, _logger: Any, _method: str, event: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    for key, value in event.items():
        if isinstance(value, BaseException):
            event[key] = describe(value) if error_text else _without_text(value)
        elif isinstance(value, str):
            event[key] = redact(value)
    return event


def _keep_to_its_lines(_logger: Any, _method: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
    """For the text format, which escapes nothing. Later lines are indented, so that none passes for an entry."""
    for key, value in event.items():
        if isinstance(value, str):
            event[key] = printable(value).replace("\n", "\n  ")
    return event


def _withhold(record: logging.LogRecord) -> bool:
    """Takes exceptions' text out of a library's line."""
    if record.name == "asyncio":  # it goes on with the repr of a task, or with a callback's arguments
        record.msg, record.args = record.getMessage().partition("\n")[0].partition("(")[0], ()
    elif isinstance(record.msg, BaseException):
        record.msg = _without_text(record.msg)
    elif isinstance(record.args, tuple):
        record.args = tuple(_without_text(each) if isinstance(each, BaseException) else each for each in record.args)
    return True


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        get_logger().error("a thread failed", exc_info=failure.exc_value)


class _Formatter(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))  # again, for secrets inside lists and objects


def configure(settings: Logging) -> None:
    """Sends our logs, and those of libraries and handlers, to standard error."""
    as_text = settings.format == "text" or (settings.format == "auto" and sys.stderr.isatty())
    error_text = sys.stderr.isatty() if settings.error_text is None else settings.error_text
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    stamps: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback)
        if as_text
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        _Formatter(
            foreign_pre_chain=stamps,
            processors=[
                _Formatter.remove_processors_meta,
                structlog.processors.format_exc_info
                if error_text
                else structlog.processors.ExceptionRenderer(_bare_traceback),
                partial(_clean_values, error_text),
                *([_keep_to_its_lines] if as_text else []),
                renderer,
            ],
        )
    )
    if not error_text:
        handler.addFilter(_withhold)
    threading.excepthook = _thread_failed  # these two would write to standard error by themselves
    logging.captureWarnings(True)
    # Libraries stay at warning: their debug lines hold URLs, frames and text.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("laneway").setLevel(level)
    structlog.configure(
        processors=[*stamps, _Formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("laneway"),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
