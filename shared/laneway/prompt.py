"""How people's messages are shown to agents: envelopes, group history and collected messages.

Times are stored as UTC and put into a zone only here.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import tzlocal
from msgspec import Struct

from laneway.config.agents import AgentSettings
from laneway.lookalikes import chat_name, escaped, person_name, plain
from laneway.transcript import Message

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_QUOTE_CHARS = 1000
# Other abbreviations are ambiguous or little known, so the offset stands in their place.
_NAMED_OFFSETS = {"UTC": 0, "GMT": 0, "EST": -5, "CST": -6, "MST": -7, "PST": -8, "AKST": -9, "HST": -10}
_NAMED_OFFSETS |= {"EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7, "AKDT": -8}


class Header(Struct, frozen=True):
    """The parts of an envelope. None holds a bracket or a line break, and those that are turned off are empty."""

    channel: str
    source: str
    """`Alice id:42`, or the group's title and id."""
    elapsed: str
    time: str
    speaker: str
    """In a group, `Alice (42)`."""


EnvelopeFormat = Callable[[Header, str, Message], str]
"""Takes the header, the text with lines that could pass for a header escaped, and the message itself."""


def default_format(header: Header, text: str, message: Message) -> str:
    parts = " ".join(filter(None, (header.channel, header.source, header.elapsed, header.time)))
    return f"[{parts}] {header.speaker}: {text}" if header.speaker else f"[{parts}] {text}"


def user_zone(agent: AgentSettings) -> tzinfo:
    return ZoneInfo(agent.user_timezone) if agent.user_timezone else tzlocal.get_localzone()


class Prompter:
    """Formats for one agent."""

    def __init__(self, agent: AgentSettings, label: Callable[[str], str], envelope: EnvelopeFormat | None) -> None:
        self._agent, self._label, self._format = agent, label, envelope or default_format
        self._user_zone = user_zone(agent)
        name = agent.envelope_timezone
        named = {"utc": lambda: UTC, "user": lambda: self._user_zone, "local": tzlocal.get_localzone}
        self._zone: tzinfo = named[name.lower()]() if name.lower() in named else ZoneInfo(name)

    def dress(self, messages: Sequence[Message], previous_ms: int = 0) -> int:
        """Fills in each message's `body`. Returns the time of the last user's message, to go on from."""
        for message in messages:
            if message.role == "user":
                message.body = self._envelope(message, previous_ms)
                previous_ms = message.timestamp_ms
            else:
                message.body = message.text
        return previous_ms

    def date_section(self, now_ms: int) -> str:
        """Has the minute only if envelopes lack it: a system prompt that changes each minute is never cached."""
        with_time = self._agent.envelope_timestamp == "off"
        return _date_section(now_ms // 60_000, self._user_zone, self._agent.time_format, with_time)

    def _envelope(self, message: Message, previous_ms: int) -> str:
        source, sender, agent = message.source, message.sender, self._agent
        if source is None or sender is None:
            return message.text  # Laneway's own words
        text = escaped(message.text)
        if quote := message.quote:
            author = person_name(quote.sender_name) or "a message"
            text += f"\n[Replying to {author}: {plain(quote.text[:_QUOTE_CHARS]) or 'no text'}]"
        group = None if source.kind == "direct" else source.chat
        where, speaker = _origin(sender.id, sender.name or sender.username, group, message.chat_title)
        shows_elapsed = agent.envelope_elapsed == "on" and 0 < previous_ms <= message.timestamp_ms
        header = Header(
            self._label(source.channel),
            where,
            _elapsed(message.timestamp_ms - previous_ms) if shows_elapsed else "",
            _stamp(message.timestamp_ms // 60_000, self._zone) if agent.envelope_timestamp == "on" else "",
            speaker,
        )
        return self._format(header, text, message)


def turn_body(
    messages: Sequence[Message],
    *,
    context: Sequence[Message] = (),
    queued: bool = False,
    overflowed: int = 0,
    lost: int = 0,
) -> str:
    """The prompt of a turn, from dressed messages. The first `overflowed` of them were past the queue's cap."""
    if overflowed or queued:
        blocks = ["[Queued messages while agent was busy]"]
        if overflowed:
            head = f"[Queue overflow] {_counted(overflowed + lost)} came past the queue's cap."
            head += f" {lost} of them could not be kept." if lost else ""
            blocks.append("\n".join([head, "Summary:", *(f"- {m.body}" for m in messages[:overflowed])]))
        for number, message in enumerate(messages[overflowed:], 1):
            name = person_name(message.sender.name) if message.sender else ""
            blocks.append(f"---\nQueued #{number}{f' (from {name})' if name else ''}\n{message.body}")
        body = "\n\n".join(blocks)
    else:
        body = "\n".join([message.body for message in messages])
    if not context:
        return body
    history = "\n".join([m.body + "".join([f" <{each.kind}>" for each in m.attachments]) for m in context])
    return (
        f"[Chat messages since your last reply - for context]\n{history}\n\n[Current message - respond to this]\n{body}"
    )


def _counted(count: int) -> str:
    return "1 message" if count == 1 else f"{count} messages"


@lru_cache(maxsize=4096)
def _origin(sender_id: str, name: str, group: str | None, title: str) -> tuple[str, str]:
    """A header's source and speaker. Every turn needs them for each message of its history."""
    name, sender_id = person_name(name), plain(sender_id)
    if group is None:
        return f"{name} id:{sender_id}".lstrip(), ""
    return f"{chat_name(title)} id:{plain(group)}".lstrip(), f"{name} ({sender_id})".lstrip()


def _elapsed(ms: int) -> str:
    if (seconds := (ms + 500) // 1000) < 30:
        return f"+{seconds}s"
    if (minutes := (seconds + 30) // 60) < 60:
        return f"+{minutes}m"
    hours = (minutes + 30) // 60
    return f"+{hours}h" if hours < 48 else f"+{(hours + 12) // 24}d"


@lru_cache(maxsize=16384)
def _stamp(minute: int, zone: tzinfo) -> str:
    at = datetime.fromtimestamp(minute * 60, zone)
    weekday = _WEEKDAYS[at.weekday()][:3]
    if zone is UTC:
        return f"{weekday} {at.isoformat()[:16]}Z"
    return f"{weekday} {at.isoformat(' ')[:16]} {_zone_name(at.tzname() or '', at.utcoffset() or timedelta())}"


@lru_cache(maxsize=64)
def _zone_name(abbreviation: str, offset: timedelta) -> str:
    ahead = offset // timedelta(minutes=1)
    if _NAMED_OFFSETS.get(abbreviation) == ahead / 60:
        return abbreviation
    hours, minutes = divmod(abs(ahead), 60)
    return f"GMT{'-' if ahead < 0 else '+'}{hours}{f':{minutes:02}' if minutes else ''}"


@lru_cache(maxsize=64)
def _date_section(minute: int, zone: tzinfo, time_format: str, with_time: bool) -> str:
    at = datetime.fromtimestamp(minute * 60, zone)
    lines = ["## Current Date & Time", f"Time zone: {zone}", f"Date: {_WEEKDAYS[at.weekday()]}, {at:%Y-%m-%d}"]
    if with_time:
        half = f"{(at.hour - 1) % 12 + 1}:{at:%M} {'AM' if at.hour < 12 else 'PM'}"
        lines.append(f"Time: {half if time_format == '12' else f'{at:%H:%M}'}")
    lines.append(f"Time format: {'as is usual in this zone' if time_format == 'auto' else f'{time_format}-hour'}")
    return "\n".join(lines)
