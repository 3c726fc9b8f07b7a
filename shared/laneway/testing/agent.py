"""Runs an agent as a worker would, with no Redis and no account."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from mimetypes import guess_type
from typing import Any, Self
from uuid import uuid4

from laneway.agent import Event, File, TextEnd, Turn
from laneway.clock import now_ms
from laneway.codec import encode
from laneway.envelope import WEBCHAT, Attachment, Sender, Target
from laneway.handlers import Handler, start_handlers
from laneway.transcript import Message, Usage


@dataclass
class AgentReply:
    """All that an agent did in one turn."""

    events: list[Event] = field(default_factory=list)
    checkpoints: list[Message] = field(default_factory=list)
    """Those of this try, with the steering that it took."""
    spawned: list[str] = field(default_factory=list)
    """The tasks given to sub-agents, which are not run."""
    paused: bool = False

    @property
    def text(self) -> str:
        return _text(self.events)

    @property
    def files(self) -> list[File]:
        return [event for event in self.events if isinstance(event, File)]

    @property
    def usage(self) -> list[Usage]:
        return [event for event in self.events if isinstance(event, Usage)]


def _text(events: list[Event]) -> str:
    stretches = [""]
    for event in events:
        if isinstance(event, str):
            stretches[-1] += event
        elif isinstance(event, TextEnd):
            stretches.append("")
    return "\n\n".join(filter(None, stretches))


class _Host:
    def __init__(self, steering: list[Message]) -> None:
        self.reply = AgentReply()
        self.stored_events = 0
        self._steering = steering

    async def take_steering(self) -> list[Message]:
        taken, self._steering[:] = list(self._steering), []
        self.reply.checkpoints += taken
        return taken

    async def checkpoint(self, messages: tuple[Message, ...]) -> None:
        encode(messages)  # what cannot be stored fails here too
        self.reply.checkpoints += messages
        if any(message.role == "assistant" for message in messages):
            self.stored_events = len(self.reply.events)

    async def read(self, attachment: Attachment) -> bytes:
        return b64decode(attachment.ref)

    async def spawn(self, task: str, agent_id: str | None, label: str) -> str:
        self.reply.spawned.append(task)
        return f"agent:{agent_id or 'main'}:subagent:{len(self.reply.spawned)}"

    def count(self, usage: Usage) -> None:
        self.reply.events.append(usage)

    def pause(self) -> None:
        self.reply.paused = True


def _attachment(file: File) -> Attachment:
    return Attachment.inline(file.data, file.mime or guess_type(file.name)[0] or "", file.name)


class AgentChat:
    """One session with a handler of any shape. `async with` runs its hooks."""

    def __init__(self, agent: Callable[[Turn], Any], *, sender: Sender | None = None) -> None:
        self.agent = agent
        self._handler = Handler(agent)
        self._hooks = AsyncExitStack()
        self._steering: list[Message] = []
        self.sender = sender or Sender("1", "Tester")
        self.session_id = uuid4().hex
        self.history: list[Message] = []
        self.state: dict[str, Any] = {}
        self.last = AgentReply()
        """The latest turn, also while it runs and after it has raised."""

    async def __aenter__(self) -> Self:
        await start_handlers([self._handler], self._hooks)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._hooks.aclose()

    def steer(self, text: str) -> None:
        """Leaves a message for the agent's next `turn.steering()`."""
        self._steering.append(Message("user", text, now_ms(), sender=self.sender, body=text))

    async def send(self, text: str, *, files: Iterable[File] = (), **fields: Any) -> AgentReply:
        """Runs one turn. `fields` replace those of the `Turn`, such as `id`, `options` or `resumed`.

        What the agent raises is raised here, and leaves the history and the state as they were.
        """
        host = _Host(self._steering)
        defaults: dict[str, Any] = {
            "id": uuid4().hex,
            "session_id": self.session_id,
            "session_key": f"agent:main:{WEBCHAT}:direct:{self.sender.id}",
            "agent_id": "main",
            "body": text,
            "command_body": text,
            "sender": self.sender,
            "target": Target.webchat(self.sender.id),
            "timestamp_ms": now_ms(),
            "attachments": tuple(map(_attachment, files)),
            "history": list(self.history),
            "state": json.loads(encode(self.state)),
        }
        turn = Turn(host=host, **defaults | fields)
        self.last = reply = host.reply
        async for event in self._handler(turn):
            reply.events.append(event)
        self.state = json.loads(encode(turn.state))
        self.history += [
            Message(
                "user", text, turn.timestamp_ms, turn.id, turn.sender, attachments=turn.attachments, body=turn.body
            ),
            *turn.resumed,
            *reply.checkpoints,
            Message("assistant", _text(reply.events[host.stored_events :]), now_ms(), turn.id),
        ]
        return reply
