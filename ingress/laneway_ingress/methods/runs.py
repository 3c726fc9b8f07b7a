"""Methods that start, await and stop runs, and read the transcript."""

from typing import Any, cast

from laneway.clock import now_ms
from laneway.envelope import WEBCHAT, Attachment, Envelope, Inbound, RunOptions, Sender, Target, digest
from laneway.errors import no_such
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol import runs as shapes
from laneway.store.runs import Receipt, abort, read_history, read_receipt, run_message_id
from laneway.store.sessions import read_session
from laneway.transcript import Message
from laneway_ingress.gateway.call import Call
from laneway_ingress.gateway.translate import usage_of
from laneway_ingress.methods.places import agent_of, chat_of, check_length, find_chat

_NO_RUN = "No run has this id. Results are kept for 24 hours."


async def chat_send(call: Call, params: shapes.ChatSendParams) -> shapes.ChatSendResult:
    session, run_id = call.session_key(params.session_key), params.idempotency_key
    target = await chat_of(call, session) if params.deliver else Target.webchat(session)
    options = RunOptions(thinking=params.thinking, timeout_ms=params.timeout_ms or None)
    earlier = await _start(call, params, session, agent_of(call, session), target, options)
    if earlier is None:
        return shapes.ChatSendResult(run_id, session, "started")
    return shapes.ChatSendResult(run_id, earlier.session, "in_flight" if earlier.is_open else cast(Any, earlier.status))


async def agent(call: Call, params: shapes.AgentParams) -> shapes.AgentResult:
    run_id, lanes = params.idempotency_key, call.settings.lanes
    if params.lane is not None and params.lane not in lanes:
        raise ProtocolError(no_such("lane", params.lane, lanes))
    check_length(call, params.extra_system_prompt or "")
    options = RunOptions(
        model=params.model and _model(call, params.model),
        thinking=params.thinking,
        extra_system_prompt=params.extra_system_prompt,
        timeout_ms=params.timeout * 1000 if params.timeout else None,
    )
    if params.to or params.deliver or params.channel not in (None, WEBCHAT):
        session, chat = await find_chat(call, params, agent=params.agent_id)
        target = Target.webchat(session) if params.deliver is False else chat
    else:
        session = call.session_key(params.session_key or "main", params.agent_id)
        target = Target.webchat(session)
    agent_id = agent_of(call, session, params.agent_id)
    earlier = await _start(call, params, session, agent_id, target, options, params.lane)
    accepted = shapes.AgentResult(
        run_id, "accepted", earlier.session if earlier else session, earlier.accepted_at if earlier else now_ms()
    )
    if not params.wait:
        return accepted
    call.link.acknowledge(accepted)
    while (receipt := await call.wait_for(run_message_id(run_id), 30_000)) and receipt.is_open:
        pass
    if receipt is None:
        raise ProtocolError(_NO_RUN, status=404)
    return _result(receipt)


async def agent_wait(call: Call, params: shapes.AgentWaitParams) -> shapes.AgentResult:
    receipt = await call.wait_for(run_message_id(params.run_id), params.timeout_ms)
    return _result(receipt) if receipt else shapes.AgentResult(params.run_id, "timeout", error=_NO_RUN)


async def chat_abort(call: Call, params: shapes.ChatAbortParams) -> shapes.ChatAbortResult:
    run_ids = await abort(call.store, call.session_key(params.session_key), params.run_id)
    return shapes.ChatAbortResult(True, bool(run_ids), run_ids)


async def chat_history(call: Call, params: shapes.ChatHistoryParams) -> shapes.ChatHistoryResult:
    info = await read_session(call.store, call.session_key(params.session_key))
    if not info.id:
        return shapes.ChatHistoryResult(info.key, [], False)
    messages, has_more = await read_history(call.store, info.id, params.limit, params.offset)
    shown = [_show(message, params.max_chars) for message in messages]
    return shapes.ChatHistoryResult(info.key, shown, has_more, info.id, info.thinking)


async def _start(
    call: Call,
    params: shapes.ChatSendParams | shapes.AgentParams,
    session: str,
    agent_id: str,
    target: Target,
    options: RunOptions,
    lane: str | None = None,
) -> Receipt | None:
    """Returns the receipt of an earlier call with the same key, if there was one."""
    check_length(call, params.message)
    if not (params.attachments or params.message.strip()):
        raise ProtocolError("`message` is empty, and there is no attachment.")
    message_id = run_message_id(params.idempotency_key)
    # A caller that runs turns in many chats is a sender in each, with a daily budget in each.
    sender = Sender("gateway" if target.channel == WEBCHAT else f"gateway-{digest(target.conversation)}")
    files = tuple(Attachment.inline(each.content, each.mime_type, each.file_name or "") for each in params.attachments)
    message = Inbound(target, "", sender, params.message, now_ms(), files, mentioned=target.kind != "direct")
    envelope = Envelope(message_id, session, agent_id, message, options=options, receipt=params.idempotency_key)
    call.hub.expect(message_id, session)
    outcome = await call.admission.submit(envelope, lane=lane, authorized=call.scope == "admin")
    if outcome != "duplicate":
        return None
    receipt = await read_receipt(call.store, message_id)
    if receipt is None:  # `forget` deletes receipts, and leaves the keys that tell a repeat
        raise ProtocolError("This idempotencyKey was used before, and its result is gone. Choose a new one.")
    if not receipt.is_open:
        call.hub.forget(message_id)
    return receipt


def _model(call: Call, name: str) -> str:
    catalog = call.settings.catalog
    if (model := catalog.find(name)) is None:
        raise ProtocolError(no_such("model", name, catalog.choices))
    return model


def _result(receipt: Receipt) -> shapes.AgentResult:
    if receipt.is_open:
        return shapes.AgentResult(receipt.run, "timeout", receipt.session, receipt.accepted_at)
    return shapes.AgentResult(
        receipt.run,
        cast(Any, receipt.status),
        receipt.session,
        receipt.accepted_at,
        receipt.started_at,
        receipt.ended_at,
        summary="completed" if receipt.status == "ok" else receipt.status,
        error=receipt.error or None,
        result=shapes.AgentReply(receipt.text, usage_of(receipt)),
    )


def _show(message: Message, max_chars: int | None) -> shapes.HistoryMessage:
    text, sender = message.text[:max_chars], message.sender
    return shapes.HistoryMessage(
        message.role,
        [shapes.TextContent(text)],
        message.timestamp_ms,
        message.timestamp_ms,
        message.timestamp_utc,
        channel=message.source.channel if message.source else "",
        sender_id=sender.id if sender else "",
        sender_name=sender.name if sender else "",
        attachments=tuple(shapes.FileInfo(each.kind, each.mime, each.name) for each in message.attachments),
        tool_calls=tuple(shapes.ToolUse(each.id, each.name, each.arguments) for each in message.tool_calls),
        tool_call_id=message.tool_call_id,
        is_error=message.is_error,
        usage=usage_of(message.usage),
        partial=message.partial,
        truncated=len(text) < len(message.text),
    )


def register(plugins: Plugins) -> None:
    plugins.register_method(shapes.CHAT_SEND, chat_send)
    plugins.register_method(shapes.CHAT_ABORT, chat_abort)
    plugins.register_method(shapes.CHAT_HISTORY, chat_history)
    plugins.register_method(shapes.AGENT, agent)
    plugins.register_method(shapes.AGENT_WAIT, agent_wait)
