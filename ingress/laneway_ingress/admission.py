"""From a normalized message to Redis: access, route, command or run. It returns only once the message is stored.

Every method raises `StoreUnavailable` where the sender must try again.
"""

import asyncio
import secrets
from collections.abc import Sequence

from msgspec.structs import replace

from laneway.channels.base import Failure, Received
from laneway.codec import encode
from laneway.commands import PUBLIC, Command, parse_command
from laneway.config.settings import Settings
from laneway.envelope import WEBCHAT, Envelope, Inbound, Sender, checked_inbound, digest
from laneway.errors import LanewayError, StoreUnavailable
from laneway.events import SendTrace
from laneway.log import get_logger, redact
from laneway.outgoing import Delete, Part, Template, Upload
from laneway.reply import notice_parts
from laneway.reply.style import as_text
from laneway.routing import Address, Router
from laneway.store.client import Store
from laneway.store.inbox import Inbox, item_head
from laneway.store.outbox import pack
from laneway.store.sessions import Patch
from laneway.transcript import Message
from laneway_ingress.commands import Commands, Verdict
from laneway_ingress.doors import Door
from laneway_ingress.memory import MemoryGuard

log = get_logger()

_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # none that is mistaken for another
_QUOTED_CHARS = 300
_UNANSWERED = {"refused", "pairing_pending", "pairing_full", "rate_limited", "dropped", "recorded", "history"}


class Admission:
    def __init__(self, settings: Settings, store: Store, memory: MemoryGuard) -> None:
        self._settings, self._memory = settings, memory
        self._inbox = Inbox(store)
        self._commands = Commands(settings, store)
        self._notices = settings.config.messages.notices
        self._triggers = settings.config.session.reset_triggers
        self._max_chars = settings.config.limits.message_chars
        self.router = Router(settings)
        self.doors = {key: Door(settings, account) for key, account in settings.accounts.items()}
        self.doors[WEBCHAT, "default"] = Door(settings, None)

    async def receive(self, door: Door, received: Received) -> None:
        """Takes what a webhook or a bridge brought."""
        envelopes = []
        for message in received.messages:
            try:
                envelopes.append(self.route(checked_inbound(message)))
            except LanewayError as error:
                door.counts.count("unreadable")
                log.error("a channel's Inbound has a wrong field, and is dropped", account=door.key, error=error)
        if len(envelopes) == 1:
            await self._in_order(door, envelopes)
        elif envelopes:
            sessions: dict[str, list[Envelope]] = {}  # not by chat: several may share a session
            for envelope in envelopes:
                sessions.setdefault(envelope.session, []).append(envelope)
            await asyncio.gather(*(self._in_order(door, own) for own in sessions.values()))
        for failure in received.failures:
            door.counts.count(await self._report(door, failure))
        if received.ignored:
            door.counts.count("ignored", received.ignored)
        if received.unreadable:
            door.counts.count("unreadable", received.unreadable)
            log.warning("an authentic update could not be read", channel=door.channel)

    async def submit(self, envelope: Envelope, *, lane: str | None = None, authorized: bool) -> str:
        """Takes a message that an API caller has routed, with no check of access. Returns its outcome."""
        door = self.doors[envelope.message.target.channel, envelope.message.target.account]
        self._memory.check(len(envelope.message.text) + sum(len(each.ref) for each in envelope.message.attachments))
        command = self._command_in(envelope.message)
        outcome = await (
            self._command(door, envelope, command, authorized, lane) if command else self._run(door, envelope, lane)
        )
        door.counts.count(outcome)
        return outcome

    async def notify(self, envelope: Envelope, extra: Sequence[Part] = ()) -> str:
        """Sends the envelope's text, then `extra`, to its target, as the assistant of its session."""
        message = envelope.message
        door = self.doors[message.target.channel, message.target.account]
        parts = [*notice_parts(door.style, message.text, message.quote.message_id if message.quote else ""), *extra]
        parcels = [
            p.stored()
            for p in pack(parts, message.target, session=envelope.session, run=envelope.id, receipt=envelope.id)
        ]
        self._memory.check(sum(map(len, parcels)))
        text = "\n".join(filter(None, [message.text, *map(_described, extra)]))
        entry = Message(role="assistant", text=text, timestamp_ms=message.timestamp_ms, run=envelope.id)
        arrival = door.arrival(envelope, "notification")
        outcome = await self._inbox.notify(
            arrival, address=self._address(envelope), envelope=envelope, entry=entry, parcels=parcels
        )
        door.counts.count(outcome)
        return outcome

    def route(self, message: Inbound) -> Envelope:
        agent = self.router.agent(message)
        session, target = self.router.session_key(agent.id, message), message.target
        return Envelope(
            digest(target.channel, target.account, target.chat, session, message.message_id), session, agent.id, message
        )

    async def _in_order(self, door: Door, envelopes: Sequence[Envelope]) -> None:
        for envelope in envelopes:
            try:
                self._memory.check(len(envelope.message.text))
                outcome = await self._admit(door, envelope)
                if envelope.message.placeholder and outcome.partition(":")[0] in _UNANSWERED:
                    await self._dismiss(door, envelope, outcome)
                door.counts.count(outcome)
            except StoreUnavailable:
                door.counts.count("unavailable")
                raise

    async def _admit(self, door: Door, envelope: Envelope) -> str:
        access, message = door.access, envelope.message
        assert access is not None
        refusal = access.refusal(message)
        if refusal == "stranger":
            if not await self._inbox.is_paired(door.key, message.sender.id):
                return await self._offer_pairing(door, envelope)
        elif refusal:
            return await self._inbox.refuse(door.arrival(envelope), outcome=f"refused:{refusal}")

        command, authorized = self._command_in(message), False
        if command:
            named = access.may_command(message)
            authorized = await self._inbox.is_paired(door.key, message.sender.id) if named is None else named
        too_long, unaddressed = len(message.text) > self._max_chars, False
        if message.target.kind != "direct":
            if access.addresses(self._settings.agents[envelope.agent], message):
                envelope = replace(envelope, message=replace(message, mentioned=True))
            elif not (command and (authorized or command.name in PUBLIC)):
                unaddressed = access.needs_mention(message)

        if message.revision and not too_long:
            return await self._edit(door, envelope, command, authorized)
        if unaddressed:
            limit, follows = 0 if too_long else door.history_limit, message.follows_bot
            outcome = await self._inbox.remember(
                door.arrival(envelope), envelope=envelope, limit=limit, follows=follows
            )
            if outcome != "follows":
                return outcome
        return await (self._command(door, envelope, command, authorized) if command else self._run(door, envelope))

    def _command_in(self, message: Inbound) -> Command | None:
        return parse_command(message.text, self._triggers) if len(message.text) <= self._max_chars else None

    async def _edit(self, door: Door, envelope: Envelope, command: Command | None, authorized: bool) -> str:
        """An edit carries out no command, but its directives are read as the original's were."""
        if command:
            verdict = await self._commands.judge(command, envelope, door.queue, authorized=authorized)
            envelope = verdict.remainder(envelope) if verdict.message else envelope
        return await self._inbox.edit(door.arrival(envelope), envelope=envelope)

    async def _run(self, door: Door, envelope: Envelope, lane: str | None = None, own: Patch | None = None) -> str:
        """`own` is given for text that followed a command, and holds the settings for that text alone."""
        if len(envelope.message.text) > self._max_chars:
            return await self._answer(door, envelope, Verdict(answer=self._notices.message_too_long), "too_long")
        head = item_head(envelope, lane or self._settings.agents[envelope.agent].lane, door.queue, own)
        if envelope.message.target.kind != "direct":
            head["historyLimit"] = door.history_limit
        hold_ms = door.hold_ms(envelope, after_command=own is not None)
        outcome = await self._inbox.admit(
            door.arrival(envelope), address=self._address(envelope), head=head, envelope=envelope, hold_ms=hold_ms
        )
        if outcome == "too_fast":
            await self._say_too_fast(door, envelope)
        return outcome

    async def _command(
        self, door: Door, envelope: Envelope, command: Command, authorized: bool, lane: str | None = None
    ) -> str:
        verdict = await self._commands.judge(command, envelope, door.queue, authorized=authorized)
        outcome = f"command:{command.name}"
        if not verdict.message:
            return await self._answer(door, envelope, verdict, outcome)
        answer, message = verdict, envelope.message
        if message.placeholder and not verdict.answer:  # it cannot wait for a run: the text may be merged or dropped
            answer = Verdict(answer=f"> {as_text(' '.join(verdict.message[:_QUOTED_CHARS].split()))}")
        if answer.answer:  # the dedupe key and the receipt are left for the run that the text starts
            outcome = await self._answer(door, replace(envelope, receipt=""), answer, outcome, "command")
            if outcome in ("too_fast", "rate_limited"):
                return outcome
        if message.placeholder:
            ordinary = replace(message, placeholder="", target=message.target.without_handle())
            envelope = replace(envelope, message=ordinary)
        return await self._run(door, verdict.remainder(envelope), lane, verdict.once)

    async def _answer(self, door: Door, envelope: Envelope, verdict: Verdict, outcome: str, step: str = "") -> str:
        outcome = await self._inbox.answer(
            door.arrival(envelope, step),
            outcome=outcome,
            envelope=envelope,
            text=verdict.answer,
            parcels=door.notice(envelope, verdict.answer, step),
            address=self._address(envelope) if verdict.stop or verdict.reset or verdict.patch else None,
            stop=verdict.stop,
            reset=verdict.reset,
            patch=verdict.patch,
        )
        if outcome == "too_fast" and step != "notice":
            await self._say_too_fast(door, envelope)
        return outcome

    async def _say_too_fast(self, door: Door, envelope: Envelope) -> None:
        await self._answer(door, envelope, Verdict(answer=self._notices.too_fast), "too_fast", "notice")

    async def _dismiss(self, door: Door, envelope: Envelope, outcome: str) -> None:
        message = envelope.message
        (parcel,) = pack([Delete(message.placeholder)], message.target, session=envelope.session, run=envelope.id)
        await self._inbox.answer(
            door.arrival(envelope, "dismiss"), outcome=outcome, envelope=envelope, text="", parcels=[parcel.stored()]
        )

    async def _offer_pairing(self, door: Door, envelope: Envelope) -> str:
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
        parcels = door.notice(envelope, self._notices.pairing.replace("{code}", code))
        outcome = await self._inbox.request_pairing(
            door.arrival(envelope), account=door.key, envelope=envelope, code=code, parcels=parcels
        )
        if outcome == "pairing":
            line = f"laneway pairing approve {door.channel} {code}"
            log.warning(f"A stranger wrote. To let them in, run `{line}`.", sender=envelope.message.sender.id)
        return outcome

    async def _report(self, door: Door, failure: Failure) -> str:
        envelope = self.route(Inbound(failure.target, failure.message_id, Sender(failure.target.chat), "", 0))
        detail = redact(failure.detail)
        trace = SendTrace(run=envelope.id, parcel="", message_id=failure.message_id, detail=detail)
        arrival = replace(door.arrival(envelope, "failure"), trace=encode(trace).decode())
        return await self._inbox.report_failure(arrival, target=failure.target, detail=detail)

    def _address(self, envelope: Envelope) -> Address:
        return self.router.address(envelope.agent, envelope.session, envelope.message, envelope.id)


def _described(part: Part) -> str:
    """What the transcript says of a part that is not text, so that the agent knows what an answer refers to."""
    if isinstance(part, Template):
        values = [component["parameters"] for component in part.components if component.get("parameters")]
        return f"[Sent the template {part.name}{f' with {encode(values).decode()}' if values else ''}]"
    return f"[Sent the file {part.name}] {part.caption}".rstrip() if isinstance(part, Upload) else ""
