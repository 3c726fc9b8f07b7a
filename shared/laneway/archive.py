"""The export format: JSON lines that do not depend on how Redis stores things.

A header comes first and an end line last. A session's line is followed by its transcripts, each with its messages.
"""

import codecs
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import IO, Annotated, Any

import msgspec

from laneway.clock import iso_utc, now_ms
from laneway.codec import encode
from laneway.errors import LanewayError
from laneway.protocol.base import Name, Shape
from laneway.protocol.operations_messages import PairedSender
from laneway.protocol.operations_sessions import ArchivedSession, ArchivePage
from laneway.terminal import escape_json
from laneway.transcript import Message

VERSION = 1

_PAGE_MESSAGES, _PAGE_BYTES = 500, 1_000_000
_LINE_BYTES = 20 << 20  # with the rest of its page, it must fit one call
_Instant = Annotated[datetime, msgspec.Meta(tz=True)]


class _Header(Shape, tag="laneway-export", forbid_unknown_fields=False):
    version: int
    exported_at: str = ""


class _SessionLine(Shape, tag="session"):
    session: ArchivedSession


class _TranscriptLine(Shape, tag="transcript"):
    id: Name
    state: Any = None


class _MessageLine(Shape, tag="message"):
    message: dict[str, Any]


class _PairedLine(PairedSender, tag="paired"):
    pass


class _End(Shape, tag="end"):
    """Shows that the file is whole."""


_line = msgspec.json.Decoder(_Header | _SessionLine | _TranscriptLine | _MessageLine | _PairedLine | _End)


def epoch_ms(iso: object) -> int:
    try:
        instant = msgspec.convert(iso, _Instant)
    except msgspec.ValidationError:
        raise LanewayError("Expected a time with its zone, such as 2026-03-01T23:30:00.000Z.") from None
    if not (instant.timestamp() >= 0 and instant.year < 9999):  # it must have a date in every zone
        raise LanewayError("Expected a time between the years 1970 and 9998.")
    return round(instant.timestamp() * 1000)


def exported(stored: bytes) -> dict[str, Any]:
    """A transcript's entry, with its time in ISO 8601."""
    fields: dict[str, Any] = msgspec.json.decode(stored)
    return {"timestamp": iso_utc(fields.pop("timestampMs", 0)), **fields}


def _stored(fields: dict[str, Any]) -> bytes:
    if unknown := fields.keys() - {"timestamp", *Message.__struct_encode_fields__}:
        raise LanewayError(f"A message has no field {min(unknown)!r}.")
    try:
        return encode(msgspec.convert(fields | {"timestampMs": epoch_ms(fields.get("timestamp"))}, Message))
    except msgspec.ValidationError as error:
        raise LanewayError(f"This is not a message: {error}.") from None


def _check_version(version: int) -> None:
    if version != VERSION:
        fix = "Upgrade Laneway" if version > VERSION else "Export it again"
        raise LanewayError(f"This export has format {version}, and this Laneway reads format {VERSION}. {fix}.")


def _check_session(session: ArchivedSession) -> None:
    if not session.key.startswith("agent:"):
        raise LanewayError("A session's key starts with `agent:`.")
    epoch_ms(session.created_at)
    epoch_ms(session.updated_at)


def check_page(page: ArchivePage) -> list[bytes]:
    """The page's messages as they are stored. Raises `LanewayError` if anything in it is wrong."""
    _check_version(page.version)
    _check_session(page.session)
    if page.transcript not in page.session.transcripts:
        raise LanewayError("This transcript is not one of its session's.")
    return [_stored(message) for message in page.messages]


def header_line() -> bytes:
    return encode(_Header(VERSION, iso_utc(now_ms()))) + b"\n"


def page_lines(page: ArchivePage) -> bytes:
    lines: list[Shape] = []
    if page.offset == 0:
        if page.transcript == page.session.transcripts[0]:
            lines.append(_SessionLine(page.session))
        lines.append(_TranscriptLine(page.transcript, page.state))
    return escape_json(b"".join(encode(line) + b"\n" for line in [*lines, *map(_MessageLine, page.messages)]))


def closing_lines(paired: Iterable[PairedSender]) -> bytes:
    lines = [*(_PairedLine(each.channel, each.account, each.sender) for each in paired), _End()]
    return b"".join(encode(line) + b"\n" for line in lines)


def read_export(file: IO[bytes]) -> Iterator[ArchivePage | PairedSender]:
    """Raises `LanewayError` at the first line that is wrong, so read a file to its end before importing any of it."""
    session, page, size, inside, number, began = None, None, 0, False, 0, False
    try:
        for number, raw in enumerate(iter(lambda: file.readline(_LINE_BYTES + 1), b""), 1):  # noqa: B007 - for the error
            if len(raw) > _LINE_BYTES:
                raise LanewayError(f"It is longer than {_LINE_BYTES >> 20} MiB.")
            if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise LanewayError("The file is UTF-16. Save it as UTF-8, or export it with --output.")
            if not (text := raw.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            line, began = _line.decode(text), True
            if inside == isinstance(line, _Header):
                raise LanewayError("The export before this one has no end." if inside else "The header is missing.")
            if isinstance(line, _MessageLine):
                if page is None:
                    raise LanewayError("A message must follow its transcript's line.")
                if len(page.messages) == _PAGE_MESSAGES or size > _PAGE_BYTES:
                    yield page
                    offset, size = page.offset + len(page.messages), 0
                    page = ArchivePage(VERSION, page.session, page.transcript, offset, [])
                size += len(_stored(line.message))
                page.messages.append(line.message)
                continue
            if page is not None:
                yield page
            page, size, inside = None, 0, not isinstance(line, _End)
            if isinstance(line, _Header):
                _check_version(line.version)
            elif isinstance(line, _SessionLine):
                _check_session(session := line.session)
            elif isinstance(line, _PairedLine):
                yield PairedSender(line.channel, line.account, line.sender)
            elif isinstance(line, _TranscriptLine):
                if session is None:
                    raise LanewayError("A transcript must follow its session's line.")
                check_page(page := ArchivePage(VERSION, session, line.id, 0, [], line.state))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LanewayError(f"line {number}: This is not a line of `laneway sessions export`: {error}.") from None
    except LanewayError as error:
        raise LanewayError(f"line {number}: {error}") from None
    if inside or not began:
        raise LanewayError(f"line {number or 1}: The file is cut short. Export it again.")
