"""What stands behind a `Turn`: its prompt, and its methods."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from laneway.agent import Turn
from laneway.clock import now_ms
from laneway.codec import encode, mend
from laneway.config.agents import AgentEntry
from laneway.envelope import Attachment, Envelope, Inbound, Parent, RunOptions, Target, digest
from laneway.errors import LanewayError, no_such
from laneway.prompt import turn_body
from laneway.store.jobs import Lease
from laneway.store.sessions import SessionInfo
from laneway.store.turns import Begun
from laneway.transcript import Message, Usage
from laneway_workers.delivery.line import Line
from laneway_workers.runtime import Runtime
from laneway_workers.turn.journal import Journal
from laneway_workers.turn.spending import checked

_NO_OPTIONS = RunOptions()


def run_options(session: SessionInfo, envelopes: list[Envelope]) -> RunOptions:
    """The session's choices, under those that the turn's messages made."""
    options = RunOptions(session.model, session.thinking, session.reasoning)
    for envelope in envelopes:
        if envelope.options != _NO_OPTIONS:
            options = replace(
                options, **{k: v for k, v in msgspec.structs.asdict(envelope.options).items() if v is not None}
            )
    return options


class Host:
    closed = False
    """The run is over. An agent that ignored its cancellation can change nothing."""
    paused = False

    def __init__(
        self,
        runtime: Runtime,
        lease: Lease,
        journal: Journal,
        *,
        agent: AgentEntry,
        line: Line | None,
        envelope: Envelope,
        text: Callable[[], str],
    ) -> None:
        self._runtime, self._lease, self._journal, self._text = runtime, lease, journal, text
        self._agent, self._line, self._envelope = agent, line, envelope
        self._prompter = runtime.prompters[agent.id]
        self._last_ms = 0
        self._turn_id = ""
        self._state: dict[str, Any] = msgspec.json.decode(journal.state) if journal.state else {}

    def turn(self, begun: Begun, inputs: list[Message], options: RunOptions) -> Turn:
        session, message, prompter = begun.session, self._envelope.message, self._prompter
        history = self._history(begun.history)
        context = [Message.from_inbound(envelope.message) for envelope in begun.context]
        prompter.dress(context)
        self._last_ms = prompter.dress([*history, *inputs, *self._journal.messages])
        self._turn_id = session.turn
        overflowed = sum(map(len, begun.items[: session.turn_overflowed]))
        return Turn(
            id=session.turn,
            session_id=session.turn_session,
            session_key=session.key,
            agent_id=self._agent.id,
            body=turn_body(
                inputs, context=context, queued=session.turn_items > 1, overflowed=overflowed, lost=session.turn_lost
            ),
            command_body="\n".join([each.text for each in inputs if each.text]),
            sender=message.sender,
            target=message.target.without_handle(),
            timestamp_ms=message.timestamp_ms,
            host=self,
            kind=self._envelope.kind,
            attachments=tuple(attachment for each in inputs for attachment in each.attachments),
            history=history,
            resumed=list(self._journal.messages),
            state=self._state,
            options=options,
            date_section=prompter.date_section(begun.now_ms),
        )

    def follow(self, turn: Turn) -> None:
        """Picks up a state that the agent replaced rather than changed."""
        self._state = turn.state

    def state(self) -> bytes:
        """Raises `LanewayError` for a state that cannot be stored."""
        if not self._state and not self._journal.state:
            return b""
        try:
            stored = encode(dict(self._state))
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise LanewayError(f"turn.state must be a dict that JSON can hold: {error}") from None
        if len(stored) > self._runtime.config.limits.state_bytes:
            raise LanewayError(f"turn.state has {len(stored)} bytes, which is over limits.stateBytes")
        return stored

    async def take_steering(self) -> list[Message]:
        self._check_open()
        steered = await self._journal.take_steering()
        self._last_ms = self._prompter.dress(steered, self._last_ms)
        return steered

    async def checkpoint(self, messages: tuple[Message, ...]) -> None:
        self._check_open()
        mended = [replace(message, text=mend(message.text), body="") for message in messages]
        try:  # an entry that cannot be read back would stop every later turn of the session
            msgspec.json.decode(encode(mended), type=list[Message])
        except (TypeError, ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
            raise LanewayError(f"turn.checkpoint was given a message that cannot be stored: {error}") from None
        await self._journal.add_messages(mended, text=self._text(), state=self.state())

    async def read(self, attachment: Attachment) -> bytes:
        line = self._line
        if line is None and attachment.ref:
            return base64.b64decode(attachment.ref)
        if line is None or line.media is None:
            raise LanewayError("This attachment cannot be fetched.")
        max_bytes = round(line.account.settings.media_max_mb * (1 << 20))
        if (attachment.size or 0) > max_bytes:
            raise LanewayError(f"The attachment has {attachment.size} bytes, which is over mediaMaxMb.")
        return await line.media.fetch(self._envelope.message.target, attachment, max_bytes)

    async def spawn(self, task: str, agent_id: str | None, label: str) -> str:
        self._check_open()
        envelope, limits, agent_id = self._envelope, self._agent.subagents, agent_id or self._agent.id
        task, label = mend(task), mend(label)[:100]
        if agent_id not in self._runtime.settings.agents:
            raise LanewayError(no_such("agent", agent_id, self._runtime.settings.agents))
        if envelope.depth >= limits.max_spawn_depth:
            raise LanewayError("No sub-agent can be started from here: subagents.maxSpawnDepth is reached.")
        if len(task) > self._runtime.config.limits.message_chars:
            raise LanewayError("The task is longer than limits.messageChars.")
        child = digest(self._turn_id, agent_id, label, task)
        key, sender = f"agent:{agent_id}:subagent:{child}", envelope.message.sender
        parent = Parent(
            envelope.session,
            envelope.agent,
            envelope.message.target.without_handle(),
            sender,
            label,
            envelope.parent,
        )
        inbound = Inbound(Target.webchat(key), child, sender, task, now_ms(), chat_title=label or "sub-agent")
        outcome = await self._runtime.turns.spawn(
            self._lease,
            address=self._runtime.router.address(agent_id, key, inbound, child),
            envelope=Envelope(child, key, agent_id, inbound, "subagent", parent=parent, depth=envelope.depth + 1),
            most=limits.max_children_per_agent,
        )
        if outcome != "ok":
            full = "This session has as many sub-agents as subagents.maxChildrenPerAgent allows."
            raise LanewayError(full if outcome == "too_many" else "The turn was stopped.")
        return key

    def count(self, usage: Usage) -> None:
        """Also once the run is over: its result is stored only after the agent has had a moment to clean up."""
        self._journal.usage.append(checked(usage))

    def pause(self) -> None:
        self.paused = True

    def _check_open(self) -> None:
        if self.closed:
            raise LanewayError("This turn is over.")

    def _history(self, stored: list[Message]) -> list[Message]:
        history = stored[max(0, len(stored) - self._agent.history_messages) :]
        message = self._envelope.message
        if self._line is None or message.target.kind != "direct":
            return history
        settings = self._line.account.settings
        own = settings.dms.get(message.sender.id)
        limit = settings.dm_history_limit if own is None or own.history_limit is None else own.history_limit
        if not limit:
            return history
        starts = [
            at for at, each in enumerate(history) if each.role == "user" and (not at or history[at - 1].role != "user")
        ]
        return history[starts[-limit] :] if len(starts) > limit else history
