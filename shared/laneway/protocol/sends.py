"""Sending a message to a chat without a run."""

from typing import Any, Literal

from laneway.envelope import ChatKind
from laneway.protocol.base import Method, Name, Shape
from laneway.protocol.runs import Files, WaitMs


class MessageTemplate(Shape):
    """A template that WhatsApp has approved. `components` go to the Cloud API as they are."""

    name: Name
    language: Name
    components: tuple[dict[str, Any], ...] = ()


class SendParams(Shape):
    """`message` is Markdown. Without `to`, it goes to the chat of `sessionKey`.

    `waitMs` is 10 s on a WebSocket and 0 over HTTP, unless given. `mediaUrl` and `mediaUrls` must be empty.
    """

    idempotency_key: Name
    message: str = ""
    to: Name | None = None
    channel: Name | None = None
    account_id: Name | None = None
    thread_id: Name | None = None
    chat_kind: ChatKind | None = None
    reply_to_id: Name | None = None
    session_key: Name | None = None
    attachments: Files = ()
    template: MessageTemplate | None = None
    wait_ms: WaitMs | None = None
    media_url: str | None = None
    media_urls: tuple[str, ...] = ()


class SendStatusParams(Shape):
    run_id: Name
    wait_ms: WaitMs = 0


class SendResult(Shape):
    """`messageId` is the platform's id of the last part. Only `send` gives `channel` and `chatId`."""

    run_id: str
    status: Literal["accepted", "delivered", "failed", "aborted"]
    session_key: str
    accepted_at: int
    ended_at: int | None = None
    message_id: str | None = None
    error: str | None = None
    channel: str | None = None
    chat_id: str | None = None
    duplicate: bool = False


SEND = Method("send", SendParams, SendResult, "send", "Sends a message to a chat, through its outbox.")
SEND_STATUS = Method("send.status", SendStatusParams, SendResult, "read", "Whether a send was delivered.")
