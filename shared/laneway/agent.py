"""What an agent is given and what it may yield."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from msgspec import Struct

from laneway.clock import iso_utc
from laneway.envelope import Attachment, RunOptions, Sender, Target, TurnKind
from laneway.transcript import Message, Usage


class Reasoning(Struct, frozen=True):
    """A piece of the model's thinking. People see it only where the session asks for it."""

    text: str


class ToolStep(Struct, frozen=True):
    """A tool call began or ended."""

    name: str
    call_id: str = ""
    phase: Literal["start", "end", "error"] = "start"


class File(Struct, frozen=True):
    """A file for the chat, sent in order with the text around it."""

    name: str
    data: bytes
    mime: str = ""
    """Guessed from the name if empty."""
    caption: str = ""


class TextEnd(Struct, frozen=True):
    """One stretch of text is complete, as before a tool call. What follows starts a new paragraph."""


Event = str | Reasoning | ToolStep | File | TextEnd | Usage


class TurnHost(Protocol):
    """What stands behind a turn's methods: a worker, or the test kit."""

    async def take_steering(self) -> list[Message]: ...
    async def checkpoint(self, messages: tuple[Message, ...]) -> None: ...
    async def read(self, attachment: Attachment) -> bytes: ...
    async def spawn(self, task: str, agent_id: str | None, label: str) -> str: ...
    def count(self, usage: Usage) -> None: ...
    def pause(self) -> None: ...


@dataclass(slots=True, kw_only=True)
class Turn:
    """One run of an agent, on one message or on several that collected."""

    id: str
    """The same in every try of this turn, so it can key side effects."""
    session_id: str
    """Changes when the session is reset."""
    session_key: str
    agent_id: str
    body: str
    """The whole prompt: envelopes, pending group history and the collected messages."""
    command_body: str
    """What the person wrote, and nothing else."""
    sender: Sender
    target: Target
    timestamp_ms: int
    host: TurnHost = field(repr=False)
    kind: TurnKind = "message"
    attachments: tuple[Attachment, ...] = ()
    history: list[Message] = field(default_factory=list)
    """The end of the transcript before this turn, oldest first."""
    resumed: list[Message] = field(default_factory=list)
    """What earlier tries of this turn checkpointed. Text that was already delivered comes last, as `partial`."""
    state: dict[str, Any] = field(default_factory=dict)
    """JSON that lasts as long as the session. Changes are saved with the reply."""
    options: RunOptions = field(default_factory=RunOptions)
    """This run's choices, over the session's."""
    date_section: str = ""
    """The "Current Date & Time" section for a system prompt."""

    @property
    def raw_body(self) -> str:
        """Another name for `command_body`."""
        return self.command_body

    @property
    def timestamp_utc(self) -> str:
        return iso_utc(self.timestamp_ms)

    async def steering(self) -> list[Message]:
        """Takes the messages that came in a steering mode since the turn began. Ask between steps.

        They become part of this turn. Those that nobody asks for become the next turn.
        """
        return await self.host.take_steering()

    async def checkpoint(self, *messages: Message) -> None:
        """Stores finished steps, which a rerun finds in `resumed` and the transcript keeps.

        An assistant message here must hold the text yielded since the last one.
        """
        await self.host.checkpoint(messages)

    async def read(self, attachment: Attachment) -> bytes:
        """Fetches an attachment from its platform. Raises `LanewayError` if it is too large or gone."""
        return await self.host.read(attachment)

    async def spawn(self, task: str, *, agent_id: str | None = None, label: str = "") -> str:
        """Starts a sub-agent and returns its session key. Its result comes back to this session as a turn.

        Raises `LanewayError` past the limits on depth and count. A rerun that asks again starts no second one.
        """
        return await self.host.spawn(task, agent_id, label)

    def count(self, usage: Usage) -> None:
        """Does what yielding `usage` does. It also works in a `finally`, when the turn is stopped or has timed out."""
        self.host.count(usage)

    def pause(self) -> None:
        """Hands the session to a human once this reply is stored: later messages are recorded and start no run."""
        self.host.pause()


Agent = Callable[[Turn], AsyncIterator[Event]]
