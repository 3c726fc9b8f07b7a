"""A turn's checkpoints: what earlier tries left, and what this one adds."""

import asyncio
from collections.abc import Sequence

from laneway.clock import now_ms
from laneway.envelope import Envelope, Target
from laneway.outgoing import Part, Upload
from laneway.reply import file_key
from laneway.store.jobs import Lease
from laneway.store.outbox import Parcel, pack
from laneway.store.turns import Begun, Step, Turns
from laneway.transcript import Message, Usage


def as_message(envelope: Envelope, run: str) -> Message:
    inbound = envelope.message
    if envelope.kind == "message":
        return Message.from_inbound(inbound, run)
    return Message(role="user", text=inbound.text, timestamp_ms=inbound.timestamp_ms, run=run)


class Journal:
    _unsaved: tuple[Message, ...] = ()
    _unsaved_text = ""
    _steering: asyncio.Lock | None = None

    def __init__(self, turns: Turns, lease: Lease, begun: Begun, target: Target) -> None:
        self._turns, self._lease, self._target = turns, lease, target
        self._session, self._run = begun.session.key, begun.session.turn
        self._next_step = max(begun.steps, default=-1) + 1
        self.items = begun.items[: begun.session.turn_items]
        """The turn's input so far."""
        self.messages: list[Message] = []
        """What follows the first input in the transcript: steps, their results, and messages that steered."""
        self.usage: list[Usage] = []
        self.said = ""
        """The visible text that `messages` cover."""
        self.delivered = ""
        self.parcels = 0
        self.files: list[str] = []
        self.previews: tuple[str, ...] = ()
        self.preview_unknown = False
        self.state = begun.state
        for _, step in sorted(begun.steps.items()):
            self._take_in(begun.items[len(self.items) : step.items])
            self._apply(step)
        self._take_in(begun.items[len(self.items) :])
        self._saved_usage = len(self.usage)

    def envelopes(self) -> list[Envelope]:
        return [envelope for item in self.items for envelope in item]

    def message_ids(self) -> list[str]:
        return [envelope.id for item in self.items for envelope in item]

    def run_ids(self) -> tuple[str, ...]:
        """As clients know them: see `RunEvent.runs`."""
        return tuple(envelope.receipt or envelope.id for envelope in self.envelopes())

    def resume(self) -> None:
        """Text that was delivered past the last step becomes a partial answer, which the agent goes on from."""
        if partial := self.delivered[len(self.said) :]:
            self.messages.append(
                Message(role="assistant", text=partial, timestamp_ms=now_ms(), run=self._run, partial=True)
            )
            self._unsaved = (self.messages[-1],)
            self._unsaved_text, self.said = partial, self.delivered

    async def add_messages(self, messages: Sequence[Message], *, text: str, state: bytes) -> None:
        """`text` is all the visible text so far."""
        at = now_ms()
        for message in messages:
            message.run, message.timestamp_ms = self._run, message.timestamp_ms or at
        said = text[len(self.said) :] if any(message.role == "assistant" for message in messages) else ""
        step = Step(
            messages=(*self._unsaved, *messages),
            items=len(self.items),
            said=self._unsaved_text + said,
            usage=tuple(self.usage[self._saved_usage :]),
            state=None if state == self.state else state,
        )
        self._unsaved, self._unsaved_text, self._saved_usage = (), "", len(self.usage)
        self.messages += messages
        self.said, self.state = self.said + said, state
        await self._write(step)

    async def take_steering(self) -> list[Message]:
        self._steering = self._steering or asyncio.Lock()
        async with self._steering:
            return self._take_in(await self._turns.take_steering(self._lease, known=len(self.items)))

    async def post(self, parts: Sequence[Part], text: str, previews: Sequence[str]) -> None:
        files = tuple(file_key(part) for part in parts if isinstance(part, Upload))
        step = Step(delivered=text, parcels=len(parts), files=files, previews=tuple(previews))
        parcels = self.pack(parts, holds=True)
        self.parcels += len(parts)
        if await self._write(step, parcels):
            self.previews = tuple(previews)
        else:
            self._lease.interrupt("abort")

    async def mark_preview(self) -> None:
        await self._write(Step(preview_sending=True))

    async def settle_preview(self, previews: tuple[str, ...], *, unknown: bool = False) -> None:
        """Takes the mark off. A preview whose outcome is unknown may stand beside the answer, and is counted."""
        self.previews = previews
        await self._write(Step(previews=previews), duplicate=self._target.channel if unknown else "")

    def pack(self, parts: Sequence[Part], *, holds: bool) -> list[Parcel]:
        return pack(parts, self._target, session=self._session, run=self._run, first=self.parcels, holds=holds)

    async def _write(self, step: Step, parcels: Sequence[Parcel] = (), duplicate: str = "") -> bool:
        index, self._next_step = self._next_step, self._next_step + 1
        conversation = self._target.conversation
        return await self._turns.checkpoint(
            self._lease, index=index, step=step, conversation=conversation, parcels=parcels, duplicate=duplicate
        )

    def _take_in(self, items: Sequence[list[Envelope]]) -> list[Message]:
        steered = [as_message(envelope, self._run) for item in items for envelope in item]
        self.items += items
        self.messages += steered
        return steered

    def _apply(self, step: Step) -> None:
        self.messages += step.messages
        self.usage += step.usage
        self.files += step.files
        self.said += step.said
        self.delivered += step.delivered
        self.parcels += step.parcels
        self.state = self.state if step.state is None else step.state
        if step.preview_sending or step.previews is not None:
            self.preview_unknown = step.preview_sending
            self.previews = self.previews if step.previews is None else step.previews
