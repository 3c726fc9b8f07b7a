"""What the two model APIs have in common: a prompt goes in, and a reader takes the stream apart."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from laneway.agent import Event, Reasoning
from laneway.codec import decode, mend
from laneway.models import ResolvedModel
from laneway.tools import Tool
from laneway.transcript import Message, ToolCall, Usage

_OBJECT = msgspec.json.Decoder(dict[str, Any])


@dataclass(frozen=True, slots=True)
class Image:
    mime: str
    base64: str


@dataclass(slots=True)
class Prompt:
    system: str
    messages: list[Message]
    """They open and end with the user's side, and each tool call is followed by its result."""
    current: int
    """The index of this turn's first message, which the images belong to."""
    images: Sequence[Image]
    tools: Sequence[Tool]
    must_answer: bool
    """The step limit is reached, so no tool may be called."""
    thinking: str | None
    session_id: str


class Reader(ABC):
    """Follows one response. With `keep` it also holds what a checkpoint of tool calls needs."""

    __slots__ = ("_keep", "_model", "ended", "error", "finished", "truncated")

    def __init__(self, model: ResolvedModel, *, keep: bool) -> None:
        self._model, self._keep = model, keep
        self.finished = False
        """The model has said why it stopped, so the answer is whole."""
        self.truncated = False
        """It stopped for want of tokens."""
        self.ended = False
        """No more events will follow."""
        self.error: Any = None
        """What an error event held."""

    @abstractmethod
    def feed(self, events: list[bytes]) -> list[Event]:
        """Takes the events of one read, and joins their deltas. Raises `msgspec.DecodeError`."""

    @abstractmethod
    def usage(self) -> Usage: ...

    @abstractmethod
    def tool_calls(self) -> list[ToolCall]: ...

    @abstractmethod
    def replay(self) -> dict[str, Any]:
        """What this model wants back with its tool calls."""


def joined(reasoning: list[str], text: list[str]) -> list[Event]:
    events: list[Event] = [Reasoning("".join(reasoning))] if reasoning else []
    if text:
        events.append("".join(text))
    return events


def replay_for(model: ResolvedModel, message: Message) -> dict[str, Any]:
    """Signatures mean nothing to another model, which may refuse them."""
    return message.replay.get(model.ref, {}) if message.replay else {}


def parse_arguments(arguments: str) -> dict[str, Any] | None:
    """A tool call's arguments, or `None` if the model did not write a JSON object."""
    try:
        return decode(_OBJECT, mend(arguments).encode().strip() or b"{}")
    except (msgspec.DecodeError, RecursionError):
        return None
