"""Which records are a person's. No index says so, so it is learned from the records themselves. No I/O."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from laneway.envelope import WEBCHAT, Envelope, Quote, Sender, Target, escape_id
from laneway.events import ArrivalTrace
from laneway.routing import verified_names
from laneway.transcript import Message

FORGOTTEN = "[forgotten]"

_DIRECT = re.compile(r"agent:[^:]+:(?:([^:]+):(?:[^:]+:)?)?direct:([^:]+)(?::(?:thread|topic):[^:]+)?")
_MAIN = re.compile(r"agent:[^:]+:main")
_TELLING_TEXT, _TELLING_ID = 12, 5  # shorter ones turn up in others' text by chance

Place = tuple[str, str]
"""A channel, and the id of a sender or a chat there."""


def is_main(session: str) -> bool:
    return bool(_MAIN.fullmatch(session))


class Person:
    def __init__(self, channel: str, peer: str, links: Mapping[str, Sequence[str]]) -> None:
        self._links = links
        self._link_names: set[str] = set()
        self.identities: set[Place] = set()
        self.direct_chats: set[Place] = set()
        self.chats: set[Place] = set()
        """All in which they wrote."""
        self.sessions: set[str] = set()
        """Those that are theirs alone, though their keys do not say so."""
        self.messages: dict[str, Place] = {}
        """The chat of each of their messages, by Laneway's id."""
        self.runs: set[str] = set()
        """Those that answered them."""
        self.quotable: set[tuple[Place, str]] = set()
        """The platform's ids of their messages, and of the replies to them."""
        self._names: set[str] = set()
        self._others_names: set[str] = set()
        self._texts: set[str] = set()
        self._texts_by_start: dict[str, set[str]] = {}
        self._identify(channel, peer)

    @property
    def needles(self) -> set[str]:
        return {name for _, name in self.identities | self.direct_chats}

    @property
    def key_needles(self) -> set[str]:
        """One of these is in the key of each of their direct sessions."""
        return {escape_id(name) for name in self.needles | self._link_names}

    def owns(self, session: str) -> bool:
        """Whether the session is theirs alone, under whichever `dmScope` it was made."""
        if session in self.sessions:
            return True
        if (match := _DIRECT.fullmatch(session)) is None:
            return False
        channel, peer = match.groups()
        if (name := unquote(peer)) in self._links:
            return name in self._link_names
        name = unquote(peer.removeprefix("%00"))
        channel, _, name = (channel, "", name) if channel else name.partition(":")
        return (channel, name) in self.direct_chats

    def is_sender(self, channel: str, sender: Sender) -> bool:
        return any((channel, name) in self.identities for name in verified_names(sender.id, sender.username))

    def is_own_chat(self, target: Target) -> bool:
        return (target.channel, target.chat) in self.direct_chats

    def learn_arrival(self, session: str, arrival: ArrivalTrace) -> bool:
        """Each `learn` returns whether the record is theirs."""
        direct = is_main(session) or _DIRECT.fullmatch(session)
        target = Target(arrival.channel, arrival.account, arrival.chat, "direct" if direct else "group")
        theirs = self._learn(target, Sender(arrival.sender, username=arrival.username), "") or self.is_own_chat(target)
        if theirs:
            self._learn_message(arrival.id, target, arrival.message_id)
        return theirs

    def learn_envelope(self, envelope: Envelope) -> bool:
        message = envelope.message
        if theirs := self._learn(message.target, message.sender, message.text if envelope.kind == "message" else ""):
            self._learn_message(envelope.id, message.target, message.message_id)
        return theirs

    def learn_entry(self, entry: Message) -> bool:
        theirs = bool(entry.sender and entry.source and self._learn(entry.source, entry.sender, entry.text))
        if theirs and entry.run:
            self.runs.add(entry.run)
        return theirs

    def envelope_without(self, envelope: Envelope) -> Envelope | None:
        """Like `entry_without`: `None` if it is theirs, else with nothing of theirs in it."""
        message = envelope.message
        if self.is_sender(message.target.channel, message.sender):
            return None
        if self._is_quoted(message.quote, message.target):
            return replace(envelope, message=replace(message, quote=None))
        return envelope

    def entry_without(self, entry: Message, *, heard: bool) -> Message | None:
        """Where the agent `heard` them, it may have repeated their words to others."""
        if entry.sender and entry.source:
            if self.is_sender(entry.source.channel, entry.sender):
                return None
            return replace(entry, quote=None) if self._is_quoted(entry.quote, entry.source) else entry
        if entry.run in self.runs:
            return None
        if not heard:
            return entry
        return replace(
            entry,
            text=self.scrub(entry.text),
            tool_calls=tuple(
                replace(call, arguments=self._scrub_arguments(call.arguments)) for call in entry.tool_calls
            ),
            replay=entry.replay if self.scrub(entry.replay) == entry.replay else None,  # it is signed
        )

    def scrub(self, value: Any) -> Any:
        """A JSON value without their texts, and without the lines and the fields that have one of their ids."""
        if isinstance(value, dict):
            return {key: self.scrub(each) for key, each in value.items() if self.scrub(key) == key}
        if isinstance(value, list):
            return [self.scrub(each) for each in value]
        if isinstance(value, int) and len(str(value)) >= _TELLING_ID and str(value) in self.needles:
            return None
        if not isinstance(value, str):
            return value
        if value in self.needles:
            return FORGOTTEN
        starts = {value[at : at + _TELLING_TEXT] for at in range(len(value) - _TELLING_TEXT + 1)}
        found = [text for start in starts & self._texts_by_start.keys() for text in self._texts_by_start[start]]
        for text in sorted(found, key=len, reverse=True):
            value = value.replace(text, FORGOTTEN)
        for name in self.needles:
            if len(name) >= _TELLING_ID and name in value:
                naming = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
                value = "\n".join(FORGOTTEN if naming.search(line) else line for line in value.split("\n"))
        return value

    def _scrub_arguments(self, arguments: str) -> str:
        """They must stay JSON, or a provider refuses the history."""
        try:
            value = json.loads(arguments)
        except (ValueError, RecursionError):
            return str(self.scrub(arguments))
        return arguments if (clean := self.scrub(value)) == value else json.dumps(clean)

    def _identify(self, channel: str, name: str) -> None:
        if (channel, name) in self.identities:
            return
        self.identities.add((channel, name))
        self.direct_chats.add((channel, name))  # most platforms name a direct chat after the person
        for link, peers in self._links.items():
            if f"{channel}:{name}" in peers:
                self._link_names.add(link)
                for peer in peers:
                    self._identify(*peer.partition(":")[::2])

    def _learn(self, target: Target, sender: Sender, text: str) -> bool:
        if not self.is_sender(target.channel, sender):
            self._others_names.update((sender.name, sender.username))
            return False
        for name in verified_names(sender.id, sender.username):
            self._identify(target.channel, name)
        self.chats.add((target.channel, target.chat))
        if target.kind == "direct" and target.channel != WEBCHAT:  # a webchat is open to every operator
            self.direct_chats.add((target.channel, target.chat))
        self._names.update({sender.name, sender.username} - {""})
        self._texts.add(text)
        if len(text) >= _TELLING_TEXT:
            self._texts_by_start.setdefault(text[:_TELLING_TEXT], set()).add(text)
        return True

    def _learn_message(self, message: str, target: Target, platform_id: str) -> None:
        self.messages[message] = chat = (target.channel, target.chat)
        self.runs.add(message)  # a run has the id of its first message
        self.quotable.add((chat, platform_id))

    def _is_quoted(self, quote: Quote | None, target: Target) -> bool:
        chat = (target.channel, target.chat)
        if quote is None or chat not in self.chats:
            return False
        if (chat, quote.message_id) in self.quotable:
            return True
        # The quoted message may be gone. Its author's name then tells, unless someone else has that name too.
        name = quote.sender_name
        return name in self._names and (name not in self._others_names or quote.text in self._texts)
