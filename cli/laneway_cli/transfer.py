"""What `laneway sessions export` and `import` do. Both hold one page in memory, however large a session is."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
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
from laneway_cli.gateway import open_client
from laneway_cli.tables import counted, one_line


def export_to(path: Path | None, keys: Sequence[str], config: Path | None) -> None:
    try:
        with _draft_of(path) as file:
            count = asyncio.run(_export(open_client(config), file, keys))
    except OSError as error:
        raise LanewayError(f"Cannot write {path or 'to standard output'}: {error.strerror}.") from None
    print(f"Exported {counted(count, 'session')}.", file=sys.stderr)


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
        chosen, count = list(dict.fromkeys(keys)) or [key async for key in _all_keys(client)], 0
        file.write(archive.header_line())
        for key in chosen:
            params = SessionsExportParams(key)
            try:
                while True:
                    result = await client.call(SESSIONS_EXPORT, params)
                    file.write(archive.page_lines(result.page))
                    if (cursor := result.next_cursor) is None:
                        break
                    params = SessionsExportParams(key, cursor)
                count += 1
            except ProtocolError as error:
                if keys or error.status != 404:  # else it was deleted since it was listed
                    raise
        file.write(
            archive.closing_lines([] if keys else (await client.call(PAIRING_LIST, PairingListParams())).approved)
        )
        return count


async def _all_keys(client: Client) -> AsyncIterator[str]:
    """A session that is written to moves to the front of the list, so the front is read again until nothing is new."""
    seen: set[str] = set()
    params = SessionsListParams(limit=1000)
    while True:
        known, began = len(seen), 0
        while True:
            page = await client.call(SESSIONS_LIST, params)
            began = began or page.ts
            for entry in page.sessions:
                if entry.key not in seen:
                    seen.add(entry.key)
                    yield entry.key
            params.cursor = page.next_cursor
            if params.cursor is None:
                break
        if len(seen) == known or began == page.ts:  # a single page is one instant
            return
        params.active_minutes = (page.ts - began) // 60_000 + 1


def import_from(path: Path, config: Path | None) -> None:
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
            asyncio.run(_import(open_client(config), file))
    except OSError as error:
        raise LanewayError(f"Cannot read {path}: {error.strerror}.") from None


async def _import(client: Client, file: IO[bytes]) -> None:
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
    print(
        f"Imported {counted(len(sessions), 'session')}: {counted(counts['added'], 'message')} added, "
        f"{counts['present']:,} already there, {counted(counts['paired'], 'sender')} approved."
    )
    for note in notes:
        print(one_line(note), file=sys.stderr)
    if any(notes.values()):
        raise LanewayError("Not all of the file was imported, as said above.")
