"""Text in direct chats and groups, through LINE's Messaging API."""

import base64
import hmac
import uuid
from collections.abc import Sequence

import msgspec

from laneway import codec
from laneway.channels.base import Call, ChannelPlugin, Rate, Received, Rejected, Request, WebhookRequest
from laneway.channels.common import error_for, matches_any, read_body
from laneway.channels.outcomes import Accepted, Refused
from laneway.config.base import Secret
from laneway.config.channel import ChannelSettings
from laneway.envelope import Inbound, Record, Sender, Target
from laneway.http import JSON, Http, Response
from laneway.markdown import Dialect, utf16_units
from laneway.outgoing import Part, Text


class LineSettings(ChannelSettings, frozen=True, kw_only=True):
    api_root: str = "https://api.line.me"
    channel_access_token: Secret
    channel_secret: Secret


class Mentionee(Record, frozen=True):
    index: int
    length: int
    is_self: bool = False


class Mention(Record, frozen=True):
    mentionees: tuple[Mentionee, ...] = ()


class Message(Record, frozen=True):
    id: str
    text: str = ""
    mention: Mention = Mention()


class Source(Record, frozen=True):
    user_id: str = ""
    group_id: str = ""
    room_id: str = ""


class Event(Record, frozen=True):
    type: str
    timestamp: int
    source: Source = Source()
    message: Message | None = None


class Batch(Record, frozen=True):
    events: tuple[Event, ...]


class Answer(Record, frozen=True):
    message: str = ""
    sent_messages: tuple[Message, ...] = ()


_batch, _answer = msgspec.json.Decoder(Batch), msgspec.json.Decoder(Answer)


def classify(response: Response) -> Accepted:
    answer = read_body(_answer, response)
    if response.status in (200, 202, 409):  # 409: an earlier try with this retry key was accepted
        return Accepted(answer.sent_messages[0].id if answer.sent_messages else "")
    raise error_for(response, answer.message)


class Line:
    serves_webhook = True
    typing_lasts_ms = 10_000

    def __init__(self, account: str, settings: LineSettings, http: Http) -> None:
        self.account, self.settings = account, settings
        self.headers = JSON | {"authorization": f"Bearer {settings.channel_access_token}"}

    async def receive(self, request: WebhookRequest) -> Received:
        digest = hmac.digest(self.settings.channel_secret.encode(), request.body, "sha256")
        if not matches_any(request.headers.get("x-line-signature", ""), [base64.b64encode(digest).decode()]):
            raise Rejected("the signature is missing or wrong")
        try:
            events = codec.decode(_batch, request.body).events
        except msgspec.DecodeError:
            return Received(unreadable=1)
        messages = [message for event in events if (message := self.normalize(event))]
        return Received(messages, ignored=len(events) - len(messages))

    def normalize(self, event: Event) -> Inbound | None:
        message, user, group = event.message, event.source.user_id, event.source.group_id or event.source.room_id
        if not (event.type == "message" and message and message.text and user):
            return None
        text, ours = message.text, [mention for mention in message.mention.mentionees if mention.is_self]
        if ours and ours[0].index == 0:
            text = text.encode("utf-16-le")[2 * ours[0].length :].decode("utf-16-le", "replace").lstrip() or text
        target = Target("line", self.account, group or user, "group" if group else "direct")
        return Inbound(target, message.id, Sender(user), text, event.timestamp, mentioned=bool(ours))

    async def send(self, target: Target, part: Part, key: str, request: Request) -> str:
        if not isinstance(part, Text):
            raise Refused("this channel sends only text")
        body = {"to": target.chat, "messages": [{"type": "text", "text": part.message.text}]}
        retry_key = str(uuid.uuid5(uuid.NAMESPACE_OID, key))  # with it, LINE shows a repeated request once
        return await request(self.call("message/push", body, {"x-line-retry-key": retry_key}))

    def typing(self, message: Inbound, active: bool) -> Call | None:
        body = {"chatId": message.target.chat, "loadingSeconds": 10}
        return self.call("chat/loading/start", body, {}) if active and message.target.kind == "direct" else None

    def rates(self, target: Target) -> Sequence[Rate]:
        return (Rate("bot", 2000, 1000),)

    def call(self, path: str, body: object, headers: dict[str, str]) -> Call:
        url, content = f"{self.settings.api_root}/v2/bot/{path}", codec.encode(body)
        return Call(url=url, classify=classify, content=content, headers=self.headers | headers, idempotent=True)


plugin = ChannelPlugin(
    id="line",
    label="LINE",
    settings=LineSettings,
    create=Line,
    dialect=Dialect(limit=5000, hard_limit=5000, measure=utf16_units, tables="bullets"),
    env={"channelAccessToken": "LINE_CHANNEL_ACCESS_TOKEN", "channelSecret": "LINE_CHANNEL_SECRET"},
)
