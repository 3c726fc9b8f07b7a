"""How people's messages are shown to agents: envelopes, group history and collected messages.

Times are stored as UTC and put into a zone only here.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import tzlocal
from msgspec import Struct

from laneway.config.agents import AgentSettings
from laneway.transcript import Message

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_QUOTE_CHARS = 1000
_OPENING = re.compile(r"[\[［﹇]")
_SUSPECT = re.compile(r"[\[［﹇#＃﹟]")
_BRACKETS = str.maketrans("[]［］﹇﹈", "()()()")
_INVISIBLE = re.compile(r"[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]")
_ID_LABEL = re.compile(r"(?<=id) ?:", re.IGNORECASE)
# Links, `[section]` lines, log lines and code have none of these shapes, and stay as they are.
_LOOKS_LIKE_OURS = re.compile(
    r"""
    \[\ ?[^\W\d]\w{0,40}\ (?:[^\[\]]{0,300}\ )?(?:id\ ?:|\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d)  # a header, anywhere
    | \[\ ?(?:Queued\ messages|Queue\ overflow|Chat\ messages\ since|Current\ message|Replying\ to|Sub-agent\ )
    | ^\W{0,8}\[\ ?(?:Telegram|Discord|Slack|Signal|WhatsApp|WebChat)\ (?![^\[\]]{0,300}\]\()  # the start of one
    | ^\W{0,8}Queued\ ?\#\d
    """,
    re.VERBOSE | re.IGNORECASE,
)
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
        text = _escaped(message.text)
        if quote := message.quote:
            author = _person(quote.sender_name) or "a message"
            text += f"\n[Replying to {author}: {_plain(quote.text[:_QUOTE_CHARS]) or 'no text'}]"
        name, direct = _person(sender.name or sender.username), source.kind == "direct"
        where = f"{name} id:{_plain(sender.id)}" if direct else f"{_title(message.chat_title)} id:{_plain(source.chat)}"
        shows_elapsed = agent.envelope_elapsed == "on" and 0 < previous_ms <= message.timestamp_ms
        header = Header(
            self._label(source.channel),
            where.lstrip(),
            _elapsed(message.timestamp_ms - previous_ms) if shows_elapsed else "",
            _stamp(message.timestamp_ms // 60_000, self._zone) if agent.envelope_timestamp == "on" else "",
            "" if direct else f"{name} ({_plain(sender.id)})".lstrip(),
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
            name = _person(message.sender.name) if message.sender else ""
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
def _plain(part: str) -> str:
    return " ".join(part.translate(_BRACKETS).split())


@lru_cache(maxsize=4096)
def _title(title: str) -> str:
    """It cannot claim an id."""
    return _plain(_ID_LABEL.sub(" ", _folded(title)))


@lru_cache(maxsize=4096)
def _person(name: str) -> str:
    """It cannot end as `Alice (42):` does, nor claim an id."""
    return " ".join(re.sub(r"[():]", " ", _title(name)).split())


def _folded(text: str) -> str:
    """As a model reads it: without invisible characters, wide forms and runs of spaces."""
    return " ".join((text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))).split())


def _escaped(text: str) -> str:
    return "".join(map(_escaped_line, text.splitlines(keepends=True))) if _SUSPECT.search(text) else text


def _escaped_line(line: str) -> str:
    if not (_SUSPECT.search(line) and _LOOKS_LIKE_OURS.search(_folded(line))):
        return line
    start = "" if _OPENING.match(line) else "\\"
    return start + _OPENING.sub(r"\\\g<0>", line)


def _elapsed(ms: int) -> str:
    seconds = (ms + 500) // 1000
    minutes = (seconds + 30) // 60
    hours = (minutes + 30) // 60
    if seconds < 30:
        return f"+{seconds}s"
    return f"+{minutes}m" if minutes < 60 else f"+{hours}h" if hours < 48 else f"+{(hours + 12) // 24}d"


@lru_cache(maxsize=16384)
def _stamp(minute: int, zone: tzinfo) -> str:
    at = datetime.fromtimestamp(minute * 60, zone)
    weekday = _WEEKDAYS[at.weekday()][:3]
    if zone is UTC:
        return f"{weekday} {at:%Y-%m-%dT%H:%M}Z"
    name, offset = at.tzname() or "", (at.utcoffset() or timedelta()) // timedelta(minutes=1)
    if _NAMED_OFFSETS.get(name) != offset / 60:
        hours, minutes = divmod(abs(offset), 60)
        name = f"GMT{'-' if offset < 0 else '+'}{hours}{f':{minutes:02}' if minutes else ''}"
    return f"{weekday} {at:%Y-%m-%d %H:%M} {name}"


@lru_cache(maxsize=64)
def _date_section(minute: int, zone: tzinfo, time_format: str, with_time: bool) -> str:
    at = datetime.fromtimestamp(minute * 60, zone)
    lines = ["## Current Date & Time", f"Time zone: {zone}", f"Date: {_WEEKDAYS[at.weekday()]}, {at:%Y-%m-%d}"]
    if with_time:
        half = f"{(at.hour - 1) % 12 + 1}:{at:%M} {'AM' if at.hour < 12 else 'PM'}"
        lines.append(f"Time: {half if time_format == '12' else f'{at:%H:%M}'}")
    lines.append(f"Time format: {'as is usual in this zone' if time_format == 'auto' else f'{time_format}-hour'}")
    return "\n".join(lines)
