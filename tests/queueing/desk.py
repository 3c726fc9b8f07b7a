"""Admission and the store in this process, with the test playing the worker one step at a time."""

import itertools
import json
import time

import redis

from laneway.channels.base import Received
from laneway.config.load import settings_from
from laneway.config.reader import merge
from laneway.envelope import Envelope, Inbound, Parent, Sender, Target
from laneway.events import SendTrace, TurnTrace
from laneway.reply import notice_parts
from laneway.store.client import Store
from laneway.store.jobs import Jobs, Lease
from laneway.store.outbox import Outbox, pack
from laneway.store.turns import Result, Turns
from laneway.testing import SlackSimulator, TelegramSimulator
from laneway.transcript import Message
from laneway_ingress.admission import Admission
from laneway_ingress.memory import MemoryGuard

HOUR_MS = 3_600_000
NOWHERE = "http://127.0.0.1:9"
_numbers = itertools.count(1)


def settings_with(*configs):
    """Telegram and Slack, open to all."""
    channels = {
        simulator.channel: simulator.config(apiRoot=NOWHERE, groupPolicy="open")
        for simulator in (TelegramSimulator(), SlackSimulator())
    }
    config = {"channels": channels, "worker": {"leaseMs": 600_000}, "messages": {"queue": {"debounceMs": 0}}}
    for extra in configs:
        config = merge(config, extra)
    return settings_from(config)


def inbound(text="hi", sender="1", *, group="", thread="", channel="telegram", account="default", **fields):
    sender = Sender(sender, f"User{sender}") if isinstance(sender, str) else sender
    target = Target(channel, account, group or sender.id, "group" if group else "direct", thread)
    return Inbound(target, str(next(_numbers)), sender, text, 1_768_713_540_000, **fields)


def texts(begun):
    return [envelope.message.text for item in begun.items for envelope in item]


class Desk:
    def __init__(self, url, *configs):
        self.settings = settings_with({"redis": {"url": url}}, *configs)
        self.store = Store(self.settings, patience_s=60)
        self.admission = Admission(self.settings, self.store, MemoryGuard(self.store))
        self.jobs, self.turns, self.outbox = Jobs(self.store), Turns(self.store), Outbox(self.store)
        self.redis = redis.from_url(url, decode_responses=True)

    async def close(self):
        await self.store.close()
        self.redis.close()

    async def receive(self, message):
        """Returns the outcome, as its trace has it."""
        door = self.admission.doors[message.target.channel, message.target.account]
        await self.admission.receive(door, Received((message,)))
        records = self.redis.xrevrange("laneway:traces", count=2)
        return next(fields["outcome"] for _, fields in records if fields["kind"] == "received")

    async def write(self, *arguments, **fields):
        return await self.receive(inbound(*arguments, **fields))

    async def ask(self, *arguments, **fields):
        """Returns what Laneway itself answers."""
        await self.write(*arguments, **fields)
        return "\n".join(await self.deliver_all())

    async def claim(self, queue, most=100):
        claimed, _ = await self.jobs.claim(token=f"t{next(_numbers)}", room={queue: most})
        return [lease for lease, _ in claimed]

    async def begin(self):
        """Starts the one turn that is next."""
        [lease] = await self.claim("turn", 1)
        return lease, await self.turns.begin(lease)

    def result(self, begun, outcome="ok", reply=""):
        """A sub-agent's result goes back to its parent."""
        session, last = begun.session, begun.items[-1][-1]
        target = last.message.target
        parts = notice_parts(self.admission.doors[target.channel, target.account].style, reply) if reply else []
        result = Result(
            outcome=outcome,
            trace=TurnTrace(run=session.turn, ids=(), worker="test", lane=session.lane, queued_ms=0, ran_ms=0),
            conversation=target.conversation,
            messages=[Message.from_inbound(envelope.message) for item in begun.items for envelope in item],
            parcels=pack(parts, target, session=session.key, run=session.turn, holds=True),
        )
        if parent := last.parent:
            report = Inbound(parent.target, "", parent.sender, "result", 0)
            lane = self.settings.agents[parent.agent].lane
            result.announce = Envelope(f"{session.turn}r", parent.session, parent.agent, report, "announce"), lane
        return result

    async def commit(self, lease, begun, reply=""):
        """Returns the outbox's lease, if there is a reply to send."""
        result = self.result(begun, reply=reply)
        sending = Lease("delivery", "delivery", result.conversation, f"{lease.token}d", time.monotonic())
        done = await self.turns.commit(lease, result, send_token=sending.token, pace=None)
        if done == "aborted":
            done = await self.turns.commit(lease, self.result(begun, "aborted"), send_token=sending.token, pace=None)
        return sending if done == "send" else None

    async def spawn(self, lease, begun, name):
        from_message = begun.items[-1][-1]
        message, key = from_message.message, f"agent:{from_message.agent}:subagent:{name}"
        parent = Parent(from_message.session, from_message.agent, message.target, message.sender)
        task = Inbound(Target("webchat", "default", key), name, message.sender, "task", 0)
        address = self.admission.router.address(from_message.agent, key, task, name)
        envelope = Envelope(name, key, from_message.agent, task, "subagent", parent=parent, depth=1)
        return await self.turns.spawn(lease, address=address, envelope=envelope, most=2)

    async def run_all(self):
        """Runs turns until none is due. Returns how each began."""
        turns = []
        while leases := await self.claim("turn", 1):
            if begun := await self.turns.begin(leases[0]):
                turns.append(begun)
                await self.commit(leases[0], begun)
        return turns

    async def turn_texts(self):
        return [texts(begun) for begun in await self.run_all()]

    async def send(self, lease, parcel):
        trace = SendTrace(run=parcel.label.run, parcel=parcel.label.id)
        return await self.outbox.finish(lease, parcel, trace=trace, was_parked=True, cooldown=None, dead=False)

    async def deliver_all(self):
        sent = []
        for lease in await self.claim("delivery"):
            step = await self.outbox.open(lease)
            while step:
                sent.append(step[0].part.message.plain or step[0].part.message.text)
                step = await self.send(lease, step[0])
        return sent

    def end_waits(self):
        """Backdates every debounce and quiet wait."""
        for job in self.redis.zrange("laneway:queue:control", 0, -1):
            session = job.removeprefix("laneway:settle:")
            for field, item in self.redis.hgetall(f"laneway:buffer:{session}").items():
                head, _, rest = item.partition("\n")
                self.redis.hset(
                    f"laneway:buffer:{session}", field, f"{json.dumps(json.loads(head) | {'due': 0})}\n{rest}"
                )
            if self.redis.hexists(f"laneway:session:{session}", "quietAt"):
                self.redis.hset(f"laneway:session:{session}", "quietAt", 1)
            if not self.redis.hexists("laneway:leases", job):
                self.redis.zadd("laneway:queue:control", {job: 0})

    async def pass_time(self):
        self.end_waits()
        for lease in await self.claim("control"):
            await self.jobs.settle(lease)

    def total(self, field):
        return int(self.redis.hget("laneway:totals", field) or 0)
