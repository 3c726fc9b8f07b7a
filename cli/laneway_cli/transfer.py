"""What `laneway sessions export` and `import` do. Both hold one page in memory, however large a session is."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from laneway import archive
from laneway.client import Client
from laneway.errors import LanewayError
from laneway.protocol import ProtocolError
from laneway.protocol.operations_messages import PAIRING_ADD, PAIRING_LIST, PairedSender, PairingListParams
from laneway.protocol.operations_sessions import (
    SESSIONS_EXPORT,
    SESSIONS_IMPORT,
    SESSIONS_LIST,
    SessionsExportParams,
    SessionsListParams,
)
from laneway_cli.gateway import open_client, print_json, report
from laneway_cli.tables import counted, one_line


def export_to(path: Path | None, keys: Sequence[str], config: Path | None, *, as_json: bool) -> None:
    try:
        with _draft_of(path) as file:
            count = asyncio.run(_export(open_client(config), file, keys))
    except OSError as error:
        raise LanewayError(f"Cannot write {path or 'to standard output'}: {error.strerror}.") from None
    print(f"Exported {counted(count, 'session')}.", file=sys.stderr)
    if as_json and path:
        print_json({"sessions": count})


@contextmanager
def _draft_of(path: Path | None) -> Iterator[IO[bytes]]:
    """An earlier export is replaced only by a whole one, which its owner alone can read."""
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a device or a pipe
        with path.open("wb") as stream:
            yield stream
    else:
        path = path.resolve()
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)


async def _export(client: Client, file: IO[bytes], keys: Sequence[str]) -> int:
    async with client:
        chosen, count = dict.fromkeys(keys or await _all_keys(client)), 0
        file.write(archive.header_line())
        for key in chosen:
            try:
                await _export_session(client, file, key)
                count += 1
            except ProtocolError as error:
                if keys or error.status != 404:  # else it was deleted since it was listed
                    raise
        paired = [] if keys else (await client.call(PAIRING_LIST, PairingListParams())).approved
        file.write(archive.closing_lines(paired))
        return count


async def _export_session(client: Client, file: IO[bytes], key: str) -> None:
    result = await client.call(SESSIONS_EXPORT, SessionsExportParams(key))
    listed = result.page.session.transcripts
    while result.page.transcript in listed:  # one that a reset has begun since is not in the session's line
        file.write(archive.page_lines(result.page))
        if result.next_cursor is None:
            return
        result = await client.call(SESSIONS_EXPORT, SessionsExportParams(key, result.next_cursor))


async def _all_keys(client: Client) -> list[str]:
    """Those that exist now. One that is written to moves to the front of the list, so the front is read again."""
    params = SessionsListParams(limit=1000)
    page = await client.call(SESSIONS_LIST, params)
    began, known = page.ts, 0
    keys: dict[str, None] = {}
    while True:
        keys |= {entry.key: None for entry in page.sessions if entry.created_at <= began}
        params.cursor = page.next_cursor
        if params.cursor is None:
            if len(keys) == known:
                return list(keys)
            known, params.active_minutes = len(keys), (page.ts - began) // 60_000 + 1
        page = await client.call(SESSIONS_LIST, params)


def import_from(path: Path, config: Path | None, *, as_json: bool) -> None:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as source, tempfile.TemporaryFile() as copy:
            file: IO[bytes] = source
            if not source.seekable():
                shutil.copyfileobj(source, file := copy)
                file.seek(0)
            try:
                for _ in archive.read_export(file):
                    pass
            except LanewayError as error:
                raise LanewayError(one_line(f"{path}, {error} Nothing was imported.")) from None
            file.seek(0)
            asyncio.run(_import(open_client(config), file, as_json))
    except OSError as error:
        raise LanewayError(f"Cannot read {path}: {error.strerror}.") from None


async def _import(client: Client, file: IO[bytes], as_json: bool) -> None:
    counts: Counter[str] = Counter()
    sessions: set[str] = set()
    notes: dict[str, bool] = {}  # each with whether it means that something was left out
    async with client:
        for record in archive.read_export(file):
            try:
                if isinstance(record, PairedSender):
                    counts["paired"] += (await client.call(PAIRING_ADD, record)).changed
                    continue
                result = await client.call(SESSIONS_IMPORT, record)
            except ProtocolError as error:
                if error.retryable or error.status in (401, 403):
                    raise
                notes[str(error)] = True
                continue
            sessions.add(key := record.session.key)
            counts.update(added=result.added, present=result.present)
            if result.differing:
                notes[f"{key}: some messages were left out, since others stand in their place."] = True
            if not result.current:
                notes[f"{key} has begun anew since. It goes on, and keeps the import as earlier transcripts."] = False
    totals = {name: counts[name] for name in ("added", "present", "paired")}
    report(
        {"sessions": len(sessions), **totals, "notes": list(notes)},
        as_json,
        f"Imported {counted(len(sessions), 'session')}: {counted(counts['added'], 'message')} added, "
        f"{counts['present']:,} already there, {counted(counts['paired'], 'sender')} approved.",
    )
    for note in notes:
        print(one_line(note), file=sys.stderr)
    if any(notes.values()):
        raise LanewayError("Not all of the file was imported, as said above.")
