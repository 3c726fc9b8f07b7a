"""Turns an event or a slash command into what the person wrote."""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from laneway.channels.base import IGNORED, UNREADABLE, Received
from laneway.channels.common import call_once
from laneway.channels.outcomes import Accepted, NotNow, SendError
from laneway.channels.slack.api import Api, read
from laneway.channels.slack.events import Callback, Event, SlashCommand
from laneway.channels.slack.lookups import Lookups
from laneway.clock import now_ms
from laneway.commands import MENU
from laneway.envelope import Attachment, Inbound, Quote, Sender, Target, kind_of
from laneway.http import Http, Response

_WRITTEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_COMMANDS = {name for name, _ in MENU}
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


class Reader:
    def __init__(self, account: str, api: Api, http: Http, *, opens_threads: bool) -> None:
        self._account, self._api, self._http, self._opens_threads = account, api, http, opens_threads
        self._bot = ""
        self._lookups = Lookups(api, http)

    async def identify(self) -> str:
        """Learns the bot's user id, and says who it is."""

        def classify(response: Response) -> Accepted:
            answer = read(response)
            self._bot = answer.user_id
            return Accepted(f"@{answer.user} in {answer.team}")

        return await call_once(self._http, self._api.call("auth.test", {}, classify), timeout_s=2)

    async def event(self, payload: object) -> Received:
        """Raises `NotNow` where a channel's message cannot be judged until Slack says who the bot is."""
        try:
            callback = msgspec.convert(payload, Callback)
            if callback.type == "url_verification":
                return Received(body=callback.challenge.encode())
            if callback.event.get("type") not in ("message", "app_mention"):
                return IGNORED
            event = msgspec.convert(callback.event, Event)
        except msgspec.ValidationError:
            return UNREADABLE
        message = _written(event)
        if message is None:
            return IGNORED
        if not (event.channel and message.ts and (message.user or message.bot_id)):
            return UNREADABLE
        bot = next((grant.user_id for grant in callback.authorizations if grant.is_bot), self._bot)
        if bot and message.user == bot:  # each post and edit echoes, and is worth no trip to Redis
            return IGNORED
        if not (bot or _is_direct(event.channel)):
            try:
                await self.identify()
            except SendError as error:
                raise NotNow(f"a channel's message waits for Slack: {error}", cause="server") from None
        inbound = self._normalize(event, message, await self._name(message), bot or self._bot, callback.team_id)
        if inbound.follows_bot and not inbound.quote and (inbound.mentioned or inbound.target.kind == "direct"):
            # A thread is a session of its own, which has not seen the message that it is about.
            parent = await self._lookups.parent(event.channel, message.thread_ts)
            if parent and parent.text:
                inbound = replace(inbound, quote=Quote(parent.ts, _readable(parent.text), await self._name(parent)))
        return Received((inbound,))

    async def _name(self, message: Event) -> str:
        name = message.user_profile.name if message.user_profile else ""
        return name if name or message.bot_id or not message.user else await self._lookups.name(message.user)

    def command(self, fields: Mapping[str, object]) -> Received:
        """`/laneway new` is `/new`, as is a slash command registered under that name. Other words are a message."""
        try:
            slash = msgspec.convert(fields, SlashCommand)
        except msgspec.ValidationError:
            return IGNORED if "ssl_check" in fields else UNREADABLE
        text = _readable(slash.text).strip()
        if slash.command[1:] in _COMMANDS:
            text = f"{slash.command} {text}".strip()
        elif not text or text.split(maxsplit=1)[0].lower() in _COMMANDS:
            text = f"/{text or 'help'}"
        sender = Sender(slash.user_id, slash.user_name)
        target = self._target(slash.channel_id, "")
        return Received(
            (Inbound(target, slash.trigger_id, sender, text, now_ms(), mentioned=True, team=slash.team_id),)
        )

    def _target(self, channel: str, thread: str) -> Target:
        return Target("slack", self._account, channel, "direct" if _is_direct(channel) else "channel", thread)

    def _normalize(self, event: Event, message: Event, name: str, bot: str, team: str) -> Inbound:
        """`message` and `app_mention` for one `ts` must come out alike, so that the second is a duplicate."""
        in_thread = message.thread_ts not in ("", message.ts)  # a parent gets its own ts with the first reply
        opens = self._opens_threads and not _is_direct(event.channel)
        text = message.text.strip()
        mention = re.search(rf"<@{re.escape(bot)}(\|[^<>]*)?>[,:]?", text)
        if mention and not mention.start():
            text = text[mention.end() :].lstrip() or text
        sender = Sender(
            message.user or message.bot_id or "",
            name,
            is_bot=bool(message.bot_id) or message.user in (bot, "USLACKBOT"),
        )
        shared = message.forwarded
        return Inbound(
            self._target(event.channel, message.thread_ts if in_thread else message.ts if opens else ""),
            message.ts,
            sender,
            _readable(text),
            int(float(message.ts) * 1000),
            tuple(
                Attachment(kind_of(file.mimetype), file.url_private_download, file.mimetype, file.name or "", file.size)
                for file in message.files
            ),
            Quote(str(shared.ts), _readable(shared.text), shared.author_name) if shared else None,
            mentioned=bool(
                mention or event.type == "app_mention" or (in_thread and bot and message.parent_user_id == bot)
            ),
            revision=message.edited.ts if message.edited else "",
            follows_bot=in_thread,
            team=team,
        )


def _is_direct(channel: str) -> bool:
    """By the id, since `app_mention` has no `channel_type`."""
    return channel.startswith("D")


def _written(event: Event) -> Event | None:
    """The message in an event, unless it is a notice, or a change that nobody typed, such as a link's preview."""
    message: Event | None = event
    if event.subtype == "message_changed":
        message, before = event.message, event.previous_message
        if message is None or message.edited is None or (before and before.text == message.text):
            return None
    said_something = message and message.subtype in _WRITTEN and (message.text or message.files or message.forwarded)
    return message if said_something else None


def _readable(text: str) -> str:
    """Undoes Slack's escapes and links. A user stays `<@U1>`, which an agent can use to mention them."""
    return _TOKEN.sub(_spell, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _spell(token: re.Match[str]) -> str:
    address, label = token.groups()
    if address[0] == "@":
        return f"<{address}>"
    if address[0] == "#":
        return f"#{label or address[1:]}"
    if address[0] == "!":
        return label or f"@{address[1:]}"
    if label and address.partition(":")[2].removeprefix("//") != label and address != label:
        return f"{label} ({address})"
    return label or address  # Slack links a bare `example.com` itself
