"""Methods that send a message to a chat without a run, and say what became of it."""

from typing import Any, cast

from laneway.clock import now_ms
from laneway.envelope import WEBCHAT, Envelope, Inbound, Quote, Sender, digest
from laneway.outgoing import Part, Template, Upload
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.sends import SEND, SEND_STATUS, SendParams, SendResult, SendStatusParams
from laneway.store.runs import read_receipt
from laneway_ingress.gateway.call import Call
from laneway_ingress.methods.places import agent_of, check_length, find_chat

_SOCKET_WAIT_MS = 10_000  # OpenClaw's clients take the answer for a delivery, and read its `messageId`


async def send(call: Call, params: SendParams) -> SendResult:
    if params.media_url or params.media_urls:
        raise ProtocolError("The gateway fetches no URL. Give the file's bytes in `attachments`, not a `mediaUrl`.")
    check_length(call, params.message)
    extra: list[Part] = [Upload(each.file_name or "file", each.mime_type, each.content) for each in params.attachments]
    if template := params.template:
        extra.append(Template(template.name, template.language, template.components))
    if not (extra or params.message.strip()):
        raise ProtocolError("Give a `message`, an attachment or a `template`.")
    session, target = await find_chat(call, params, params.chat_kind)
    if extra and target.channel == WEBCHAT:
        raise ProtocolError("This session has no chat on a channel, so it takes text only.")
    most_mb = call.admission.doors[target.channel, target.account].style.max_file_mb
    if any(len(each.content) > most_mb * (1 << 20) for each in params.attachments):
        raise ProtocolError(f"An attachment is larger than {most_mb:g} MiB (mediaMaxMb).", status=413)
    run_id, quote = params.idempotency_key, Quote(params.reply_to_id) if params.reply_to_id else None
    message = Inbound(target, "", Sender(target.chat), params.message, now_ms(), quote=quote)
    envelope = Envelope(digest("send", run_id), session, agent_of(call, session), message, receipt=run_id)
    outcome = await call.admission.notify(envelope, extra)
    if outcome == "outbox_full":
        raise ProtocolError("This chat has too many unsent messages (limits.outboxParts).", "UNAVAILABLE")
    wait_ms = (_SOCKET_WAIT_MS if call.link.watcher else 0) if params.wait_ms is None else params.wait_ms
    result = await send_status(call, SendStatusParams(run_id, wait_ms))
    result.duplicate = outcome == "duplicate"
    if result.session_key == session:  # a repeated key may have gone elsewhere the first time
        result.channel, result.chat_id = target.channel, target.chat
    return result


async def send_status(call: Call, params: SendStatusParams) -> SendResult:
    message_id = digest("send", params.run_id)
    receipt = await read_receipt(call.store, message_id)
    if receipt and receipt.is_open and params.wait_ms:
        receipt = await call.wait_for(message_id, params.wait_ms)
    if receipt is None:
        raise ProtocolError("No send has this id. Results are kept for 24 hours.", status=404)
    return SendResult(
        receipt.run,
        cast(Any, receipt.status),
        receipt.session,
        receipt.accepted_at,
        receipt.ended_at,
        receipt.message_id or None,
        receipt.error or None,
    )


def register(plugins: Plugins) -> None:
    plugins.register_method(SEND, send)
    plugins.register_method(SEND_STATUS, send_status)
