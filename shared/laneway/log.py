"""Structured logs. They carry ids, never a message's text, and no secret survives `redact`."""

import logging
import sys
from typing import Any
from urllib.parse import quote

import structlog

from laneway.config.schema import Logging

_SHORTEST_SECRET = 6  # hiding anything shorter would garble ordinary words
_secrets: list[str] = []

get_logger = structlog.stdlib.get_logger


def register_secret(secret: str) -> None:
    """From now on `redact` hides this value, also as it stands in a URL."""
    if len(secret) >= _SHORTEST_SECRET:
        _secrets[:] = sorted({*_secrets, secret, quote(secret, safe="")}, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "[secret]")
    return text


def describe(error: BaseException) -> str:
    """An error as traces and dead letters keep it."""
    return redact(f"{type(error).__name__}: {error}")[:500]


def _redact_values(_logger: Any, _method: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
    return {key: redact(value) if isinstance(value, str) else value for key, value in event.items()}


class _Formatter(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))  # again, for secrets inside lists and objects


def configure(settings: Logging) -> None:
    """Sends our logs, and those of libraries and handlers, to standard error."""
    as_text = settings.format == "text" or (settings.format == "auto" and sys.stderr.isatty())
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
                structlog.processors.format_exc_info,
                _redact_values,
                renderer,
            ],
        )
    )
    # Libraries stay at warning: their debug lines hold URLs, frames and text.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("laneway").setLevel(level)
    structlog.configure(
        processors=[*stamps, _Formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("laneway"),
        wrapper_class=structlog.make_filtering_bound_logger(level),
        cache_logger_on_first_use=True,
    )
