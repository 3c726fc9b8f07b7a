"""Finding, changing and deleting sessions."""

import asyncio
import secrets
from typing import Any

import msgspec

from laneway.clock import now_ms
from laneway.envelope import WEBCHAT
from laneway.errors import LanewayError
from laneway.log import get_logger
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.operations_sessions import (
    SESSIONS_DELETE,
    SESSIONS_GET,
    SESSIONS_LIST,
    SESSIONS_PATCH,
    SESSIONS_RESET,
    ResolvedModel,
    SessionEntry,
    SessionKeyParams,
    SessionResult,
    SessionsDeleteResult,
    SessionSettings,
    SessionsListParams,
    SessionsListResult,
    SessionsPatchParams,
    SessionsResetParams,
)
from laneway.store import directory
from laneway.store.archive import write_page
from laneway.store.directory import Row
from laneway.store.runs import read_history
from laneway.store.sessions import Patch, SessionInfo
from laneway_ingress.gateway.call import Call
from laneway_ingress.methods.places import agent_of

log = get_logger()

_PREVIEW_CHARS = 240
_RENAMED = {"thinking_level": "thinking", "reasoning_level": "reasoning", "response_usage": "usage_footer"}
_ATTRIBUTES = {name: _RENAMED.get(name, name) for name in SessionSettings.__struct_fields__}
"""For each setting, its attribute in `SessionInfo`."""
_STORED = dict(zip(SessionInfo.__struct_fields__, SessionInfo.__struct_encode_fields__, strict=True))


def settings_of(info: SessionInfo) -> dict[str, Any]:
    """The fields of `SessionSettings` that the session sets."""
    values = {name: getattr(info, attribute) for name, attribute in _ATTRIBUTES.items()}
    return {name: value for name, value in values.items() if value not in (None, "") and value is not False}


def patch_of(settings: SessionSettings) -> Patch:
    values = {_STORED[attribute]: getattr(settings, name) for name, attribute in _ATTRIBUTES.items()}
    return {
        name: "" if value is None or value is False else "1" if value is True else str(value)
        for name, value in values.items()
        if value is not msgspec.UNSET
    }


async def existing(call: Call, key: str) -> Row:
    row = await directory.read_row(call.store, call.session_key(key))
    if row is None:
        raise ProtocolError(f"There is no session {key[:200]!r}. `laneway sessions list` shows their keys.", status=404)
    return row


def _entry(row: Row) -> SessionEntry:
    info = row.info
    counts = [count for count in (info.input, info.output, info.cache_read, info.cache_write) if count is not None]
    return SessionEntry(
        **settings_of(info),
        key=info.key,
        session_id=info.id,
        agent_id=info.agent,
        kind=info.kind,
        channel=info.channel,
        account=info.account,
        chat=info.chat,
        thread=info.thread,
        title=info.title,
        parent=info.parent,
        created_at=info.created_at,
        updated_at=info.updated_at,
        phase=info.phase,
        lane=info.lane,
        waiting=row.waiting,
        messages=row.messages,
        input_tokens=info.input,
        output_tokens=info.output,
        cache_read_tokens=info.cache_read,
        cache_write_tokens=info.cache_write,
        total_tokens=sum(counts) if counts else None,
        cost=None if info.cost_micros is None else info.cost_micros / 1e6,
    )


def _effective(call: Call, info: SessionInfo) -> SessionSettings:
    doors = call.admission.doors
    queue = (doors.get((info.channel, info.account)) or doors[WEBCHAT, "default"]).queue
    default = call.settings.catalog.default_for(call.settings.agents.get(info.agent, call.settings.default_agent))
    shared = {"queue_mode": queue.mode, "queue_debounce_ms": queue.debounce_ms, "queue_cap": queue.cap}
    model = default and (info.model or default)  # a handler and the echo agent call none
    return SessionSettings(**{**shared, "queue_drop": queue.drop, **settings_of(info), "model": model or msgspec.UNSET})


async def list_sessions(call: Call, params: SessionsListParams) -> SessionsListResult:
    after = None
    if params.cursor:
        score, _, key = params.cursor.partition(":")
        if not (score.isdecimal() and len(score) < 16):
            raise ProtocolError("cursor must be the nextCursor of an earlier answer.")
        after = int(score), key
    page = await directory.list_sessions(
        call.store,
        limit=params.limit,
        after=after,
        search=params.search.strip(),
        agent=params.agent_id,
        label=params.label,
        active_ms=params.active_minutes and params.active_minutes * 60_000,
    )
    cursor = f"{page.next[0]}:{page.next[1]}" if page.next else None
    entries = [_entry(row) for row in page.rows]
    if params.include_last_message:
        await asyncio.gather(*(_add_preview(call, entry) for entry in entries))
    return SessionsListResult(page.now_ms, len(entries), page.total, entries, cursor)


async def _add_preview(call: Call, entry: SessionEntry) -> None:
    for message in (await read_history(call.store, entry.session_id, 1, 0))[0]:
        entry.last_message_preview = message.text[:_PREVIEW_CHARS]


async def get(call: Call, params: SessionKeyParams | SessionsPatchParams) -> SessionResult:
    row = await existing(call, params.key)
    effective = _effective(call, row.info)
    resolved = ResolvedModel(*effective.model.split("/", 1)) if effective.model else ResolvedModel()
    return SessionResult(True, row.info.key, _entry(row), effective, row.past, resolved)


async def _change(call: Call, key: str, change: Patch, *, reset: bool = False) -> None:
    """A client may set up a session of its own before its first message. A channel's begins only with a message."""
    key = call.session_key(key)
    if await directory.change_session(call.store, key, change, reset=reset) or key.count(":") != 2:
        return
    now = now_ms()
    transcript = f"{now // 1000}-{secrets.token_hex(10)}"
    fields = {"agent": agent_of(call, key), "kind": "direct", "channel": WEBCHAT, "account": "default", "chat": key}
    fields |= {"createdAt": str(now), "updatedAt": str(now)}
    await write_page(
        call.store,
        key,
        fields=fields,
        transcripts=[transcript],
        transcript=transcript,
        offset=0,
        state=b"",
        messages=(),
    )
    await directory.change_session(call.store, key, change)


async def patch(call: Call, params: SessionsPatchParams) -> SessionResult:
    if params.verbose_level not in (None, "off"):
        raise ProtocolError("verboseLevel is always off. Tool steps come as `agent` events.")
    if params.send_policy not in (None, "allow"):
        raise ProtocolError("sendPolicy is always allow. To silence a session's agent, set `paused`.")
    if params.group_activation is not None:
        raise ProtocolError("groupActivation is not a session's setting. Set the group's requireMention in the config.")
    if isinstance(params.model, str):
        catalog = call.settings.catalog
        try:
            params.model = catalog.find(params.model) or catalog.resolve(params.model).ref
        except LanewayError as error:
            raise ProtocolError(f"model: {error}") from None
    await _change(call, params.key, patch_of(params))
    return await get(call, params)


async def reset(call: Call, params: SessionsResetParams) -> SessionResult:
    await _change(call, params.key, {}, reset=True)
    return await get(call, params)


async def delete(call: Call, params: SessionKeyParams) -> SessionsDeleteResult:
    key = call.session_key(params.key)
    if deleted := await directory.delete_session(call.store, key):
        log.info("a session was deleted", session=key, caller=call.caller)
    return SessionsDeleteResult(True, key, deleted)


def register(plugins: Plugins) -> None:
    plugins.register_method(SESSIONS_LIST, list_sessions)
    plugins.register_method(SESSIONS_GET, get)
    plugins.register_method(SESSIONS_PATCH, patch)
    plugins.register_method(SESSIONS_RESET, reset)
    plugins.register_method(SESSIONS_DELETE, delete)
