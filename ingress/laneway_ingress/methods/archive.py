"""Export and import of sessions, a page at a time."""

import msgspec

from laneway import archive
from laneway.clock import iso_utc
from laneway.codec import encode
from laneway.errors import LanewayError, StoreUnavailable
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.operations_sessions import (
    SESSIONS_EXPORT,
    SESSIONS_IMPORT,
    ArchivedSession,
    ArchivePage,
    SessionSettings,
    SessionsExportParams,
    SessionsExportResult,
    SessionsImportResult,
)
from laneway.store.archive import read_page, write_page
from laneway.store.directory import Row
from laneway.store.keys import FORMAT
from laneway.store.sessions import Patch
from laneway_ingress.gateway.call import Call
from laneway_ingress.memory import MemoryGuard
from laneway_ingress.methods.sessions import existing, patch_of, settings_of


async def export(call: Call, params: SessionsExportParams) -> SessionsExportResult:
    row = await existing(call, params.key)
    if row.info.v > FORMAT:
        raise ProtocolError(f"A newer Laneway has written {row.info.key}. Export it with that version.")
    session = _archived(row)
    position, _, transcript = (params.cursor or f"0:{session.transcripts[0]}").partition(":")
    if not (position.isdecimal() and len(position) < 13 and transcript in session.transcripts):
        raise ProtocolError("cursor must be the nextCursor of an earlier answer about this session.")
    offset = int(position)
    messages, length, state = await read_page(call.store, transcript, offset)
    page = ArchivePage(
        version=archive.VERSION,
        session=session,
        transcript=transcript,
        offset=offset,
        messages=[archive.exported(message) for message in messages],
        state=msgspec.json.decode(state) if state else None,
    )
    if offset + len(messages) < length:
        return SessionsExportResult(page, f"{offset + len(messages)}:{transcript}")
    later = session.transcripts[session.transcripts.index(transcript) + 1 :]
    return SessionsExportResult(page, f"0:{later[0]}" if later else None)


async def import_page(call: Call, page: ArchivePage) -> SessionsImportResult:
    session, memory = page.session, MemoryGuard(call.store)
    await memory.look()  # afresh, since pages fill Redis much faster than messages do
    memory.check(0)
    try:
        messages = archive.check_page(page)
        done = await write_page(
            call.store,
            session.key,
            fields=_fields(session),
            transcripts=session.transcripts,
            transcript=page.transcript,
            offset=page.offset,
            state=b"" if page.state is None else encode(page.state),
            messages=messages,
        )
    except StoreUnavailable:
        raise
    except LanewayError as error:
        raise ProtocolError(str(error)) from None
    return SessionsImportResult(done.added, done.present, done.differing, done.session_id == session.transcripts[-1])


def _archived(row: Row) -> ArchivedSession:
    info = row.info
    usage = {
        "input": info.input,
        "output": info.output,
        "cacheRead": info.cache_read,
        "cacheWrite": info.cache_write,
        "costMicros": info.cost_micros,
    }
    return ArchivedSession(
        key=info.key,
        agent_id=info.agent,
        kind=info.kind,
        channel=info.channel,
        account=info.account,
        chat=info.chat,
        created_at=iso_utc(info.created_at),
        updated_at=iso_utc(info.updated_at),
        transcripts=[*row.past, info.id],
        settings=SessionSettings(**settings_of(info)),
        thread=info.thread,
        title=info.title,
        parent=info.parent,
        parent_run=info.parent_run,
        usage={name: count for name, count in usage.items() if count is not None},  # type: ignore[misc]
    )


def _fields(session: ArchivedSession) -> Patch:
    return {
        "agent": session.agent_id,
        "kind": session.kind,
        "channel": session.channel,
        "account": session.account,
        "chat": session.chat,
        "thread": session.thread,
        "title": session.title,
        "parent": session.parent,
        "parentRun": session.parent_run,
        "createdAt": str(archive.epoch_ms(session.created_at)),
        "updatedAt": str(archive.epoch_ms(session.updated_at)),
        **{str(name): str(count) for name, count in session.usage.items()},
        **patch_of(session.settings),
    }


def register(plugins: Plugins) -> None:
    plugins.register_method(SESSIONS_EXPORT, export)
    plugins.register_method(SESSIONS_IMPORT, import_page)
