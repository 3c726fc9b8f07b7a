"""Any order of arrivals, commands, worker steps and failures keeps the queue's promises.

`LANEWAY_TEST_EXAMPLES=2000` runs it for longer.
"""

import asyncio
import contextlib
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from laneway.envelope import Attachment
from laneway.errors import LeaseLost
from laneway.events import SendTrace
from laneway.store.jobs import Lease
from tests.queueing.desk import HOUR_MS, Desk, inbound

LANES, ALL_LANES, BACKGROUND = {"main": 2, "slow": 1, "subagent": 8}, 3, 1
MODES = ["collect", "followup", "steer", "steer-backlog", "interrupt"]
CONFIG = {
    "session": {"dmScope": "main"},
    "messages": {"inbound": {"byChannel": {"slack": HOUR_MS}}, "queue": {"cap": 3, "summarizeBudgetBytes": 10}},
    "agents": {"defaults": {"maxConcurrent": ALL_LANES}, "list": [{"id": "main"}, {"id": "slow", "lane": "slow"}]},
    "lanes": {"main": {"maxConcurrent": 2}},
    "bindings": [{"agentId": "slow", "match": {"channel": "telegram", "peer": {"kind": "group", "id": "-9"}}}],
    "commands": {"allowFrom": {"*": ["*"]}},
}
PLACES = [  # the first three share a session, and Slack's are debounced
    {},
    {"sender": "2"},
    {"channel": "slack"},
    {"group": "-1"},
    {"group": "-1", "sender": "2"},
    {"group": "C1", "channel": "slack"},
    {"group": "C1", "channel": "slack", "sender": "2"},
    {"group": "-9"},
    {"group": "-9", "thread": "7"},
]
LASTING = {"sessions", "lanes", "pulse", "traces", "totals", "session", "transcript", "past"}
TURN_FIELDS = {"phase", "lane", "token", "turn", "abort", "unsent", "outbox", "debounced", "quietAt", "quietBy"}
TURN_FIELDS |= {"overflowed", "overflowBytes", "overflowLost", "turnOverflowed", "turnLost", "laneWasFull"}

places, picks = st.sampled_from(PLACES), st.integers(0, 20)
policies = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(MODES),
        "cap": st.integers(1, 3),
        "drop": st.sampled_from(["summarize", "old", "new"]),
        "debounce": st.sampled_from([0, HOUR_MS]),
    }
)


@dataclass
class Held:
    """A job as the worker that claimed it sees it."""

    lease: Lease
    begun: Any = None


def ids_in(items):
    return [json.loads(line)["id"] for item in items for line in item.split("\n")[1:]]


def head_of(item):
    return json.loads(item.partition("\n")[0])


class Queueing(RuleBasedStateMachine):
    def __init__(self, desk, run):
        super().__init__()
        self.desk, self.redis, self.run = desk, desk.redis, run
        self.redis.flushall()
        self.sent, self.origins = [], {}
        self.acknowledged = {}  # id -> its session
        self.streams = {}  # id -> the groups within which it has to keep its order
        self.may_repeat = set()
        self.policies = defaultdict(lambda: {"mode": "collect", "cap": 3, "drop": "summarize"})
        self.reasons = defaultdict(set)  # session -> for what its messages may be dropped by now
        self.answered, self.dropped, self.drop_counts = Counter(), Counter(), Counter()
        self.held, self.owner, self.open_turn = [], {}, {}
        self.used, self.latest = set(), {}
        self.unsent, self.waiting, self.slots, self.last_trace = {}, {}, set(), "0"
        self.consistent = True

    # What people do.

    @initialize(chosen=st.lists(policies, min_size=2, max_size=2))
    def choose_policies(self, chosen):
        self.change_policy(PLACES[0], chosen[0])
        self.change_policy(PLACES[3], chosen[1])

    @rule(place=places, count=st.integers(1, 4), photo=st.booleans())
    def write(self, place, count, photo):
        for number in range(count):
            files = (Attachment("image", "ref"),) if photo and number == count - 1 else ()
            message = inbound("word " * 50, **place, mentioned=True, attachments=files)
            envelope = self.desk.admission.route(message)
            session, policy = envelope.session, self.policies[envelope.session]
            self.acknowledged[envelope.id] = session
            own = (message.target, message.sender.id)
            self.streams[envelope.id] = [own] if "channel" in place else [own, session]
            self.sent.append(message)
            self.origins[envelope.id] = place
            # A debounced burst takes the policy of its last message, and applies it whenever it is flushed.
            self.reasons[session] |= {policy["drop"], policy["mode"]} & {"old", "new", "interrupt"}
            if policy["mode"] == "steer-backlog":
                burst = ids_in(self.redis.hvals(f"laneway:buffer:{session}"))
                self.may_repeat.update([envelope.id], burst)
            if self.run(self.desk.receive(message)) == "queued":
                assert self.under_the_cap(session) <= policy["cap"]

    @rule(first=picks)
    def crowd(self, first):
        """More sessions than the lane has slots, so that a line forms."""
        for number in range(first, first + 4):
            self.write({"group": f"-10{number % 5}"}, 1, photo=False)

    @rule(place=places, text=st.sampled_from(["/stop", "/new"]))
    def write_then_command(self, place, text):
        self.write(place, 2, photo=False)
        self.command(place, text)

    @rule(pick=picks, count=st.integers(1, 4), mode=st.sampled_from(["steer", "steer-backlog", None]))
    def write_during_a_run(self, pick, count, mode):
        self.start_turns(twice=False)
        running = [self.origins.get(each.begun.items[0][0].id) for each in self.held if each.begun]
        if running := [place for place in running if place is not None]:
            place = running[pick % len(running)]
            if mode:
                self.change_policy(place, {"mode": mode, "cap": 3, "drop": "summarize", "debounce": 0})
            self.write(place, count, photo=True)
        if mode:
            self.steer(twice=False)

    @rule(pick=picks)
    def redeliver(self, pick):
        if self.sent:
            assert self.run(self.desk.receive(self.sent[-1 - pick % len(self.sent)])) == "duplicate"

    @rule(place=places, policy=policies)
    def change_policy(self, place, policy):
        self.command(place, "/queue {mode} cap:{cap} drop:{drop} debounce:{debounce}".format(**policy))
        self.policies[self.desk.admission.route(self.sent[-1]).session] = policy

    @rule(place=places, text=st.sampled_from(["/new", "/stop"]))
    def command(self, place, text):
        message = inbound(text, **place)
        self.sent.append(message)
        assert self.run(self.desk.receive(message)).startswith("command:")
        self.read_traces(stopping=text == "/stop")

    # What workers do. `twice` repeats a call whose reply was lost.

    @rule(steps=st.lists(picks, min_size=1, max_size=6), twice=st.booleans())
    def work(self, steps, twice):
        self.claim()
        for pick in steps:
            if self.held:
                self.step(self.held[pick % len(self.held)], twice=twice)

    @rule(twice=st.booleans())
    def start_turns(self, twice):
        self.claim()
        for held in [each for each in self.held if each.lease.queue == "turn" and not each.begun]:
            self.step(held, twice=twice)

    @rule(pick=picks)
    def run_sub_agent(self, pick):
        """Its result arrives while its parent still runs."""
        self.start_turns(twice=False)
        if running := [each for each in self.held if each.begun and not each.begun.session.parent]:
            with self.fenced(held := running[pick % len(running)]):
                self.spawn(held)
        self.start_turns(twice=False)
        for held in [each for each in self.held if each.begun and each.begun.session.parent]:
            self.step(held)

    @rule(twice=st.booleans())
    def steer(self, twice):
        for held in [each for each in self.held if each.begun]:
            with self.fenced(held):
                items = self.call(twice, self.desk.turns.take_steering, held.lease, known=len(held.begun.items))
                held.begun.items.extend(items)
                self.note_input(held.begun)

    @rule(pick=picks)
    def park(self, pick):
        sending = [each for each in self.held if each.lease.queue == "delivery"]
        if sending:
            held = sending[pick % len(sending)]
            with self.fenced(held):
                if step := self.run(self.desk.outbox.open(held.lease)):
                    trace = SendTrace(run="", parcel="")
                    self.run(self.desk.outbox.defer(held.lease, *step, outcome="parked", trace=trace, park_ms=HOUR_MS))
                self.let_go(held)

    # What time does.

    @rule()
    def end_waits(self):
        self.desk.end_waits()
        for conversation in self.redis.smembers("laneway:parked"):
            if not self.redis.hexists("laneway:leases", job := f"laneway:delivery:{conversation}"):
                self.redis.zadd("laneway:queue:delivery", {job: 0}, xx=True)

    @rule(pick=picks, dies=st.booleans())
    def expire_lease(self, pick, dies):
        """A worker that does not die was only frozen, and goes on with its stale token."""
        if self.held:
            held = self.held[pick % len(self.held)]
            if self.owner.get(job := self.desk.jobs.job_id(held.lease)) == held.lease.token:
                self.redis.zadd(f"laneway:queue:{held.lease.queue}", {job: 0}, xx=True)
            if dies:
                self.held.remove(held)

    @rule(pick=picks)
    def take_over(self, pick):
        self.expire_lease(pick, dies=False)
        self.start_turns(twice=False)

    # The steps.

    def call(self, twice, function, *arguments, **named):
        first = self.run(function(*arguments, **named))
        if twice:
            with contextlib.suppress(LeaseLost):  # the first call may have removed the job
                self.run(function(*arguments, **named))
        return first

    def claim(self):
        for queue in ("turn", "delivery", "control"):
            for lease in self.run(self.desk.claim(queue)):
                self.hold(lease)

    def hold(self, lease):
        self.held.append(Held(lease))
        self.owner[self.desk.jobs.job_id(lease)] = lease.token

    def let_go(self, held):
        self.held.remove(held)
        self.owner.pop(self.desk.jobs.job_id(held.lease), None)

    @contextlib.contextmanager
    def fenced(self, held):
        """A call goes through if and only if its token is the job's latest."""
        current = self.owner.get(self.desk.jobs.job_id(held.lease)) == held.lease.token
        try:
            yield
        except LeaseLost:
            assert not current, "the owner was turned away"
            self.held.remove(held)
        else:
            assert current, "a stale token was obeyed"

    def step(self, held, *, twice=False):
        desk, lease = self.desk, held.lease
        with self.fenced(held):
            if lease.queue == "control":
                self.call(twice, desk.jobs.settle, lease)
                self.let_go(held)
            elif lease.queue == "delivery":
                step = self.run(desk.outbox.open(lease))
                if step is None or self.call(twice, desk.send, lease, step[0]) is None:
                    self.let_go(held)
            elif held.begun:
                self.commit(held, twice)
            else:
                self.begin(held, twice)

    def begin(self, held, twice):
        self.read_traces()
        held.begun = self.call(twice, self.desk.turns.begin, held.lease)
        if held.begun is None:
            self.let_go(held)
        else:
            assert held.lease.subject not in self.unsent.values(), "a turn began before the last reply was out"
            self.note_input(held.begun)

    def spawn(self, held):
        name = f"{held.begun.session.turn}s"
        if self.call(True, self.desk.spawn, held.lease, held.begun, name) == "ok":
            self.acknowledged[name] = f"agent:{held.begun.session.agent}:subagent:{name}"

    def note_input(self, begun):
        envelopes = [envelope for item in begun.items for envelope in item]
        ids, key = [envelope.id for envelope in envelopes], begun.session.key
        earlier = self.open_turn.get(key, [])
        assert ids[: len(earlier)] == earlier, "two turns of one session overlap"
        self.open_turn[key] = ids
        assert len({envelope.message.target for envelope in envelopes}) == 1
        for envelope in envelopes:
            if envelope.id not in self.used:
                self.used.add(envelope.id)
                for stream in self.streams.get(envelope.id, ()):
                    assert self.latest.get(stream, 0) < int(envelope.message.message_id), "out of order"
                    self.latest[stream] = int(envelope.message.message_id)

    def commit(self, held, twice):
        session = held.begun.session
        reports = session.parent and self.redis.sismember(f"laneway:children:{session.parent}", session.key)
        aborted = self.redis.hexists(f"laneway:session:{session.key}", "abort")
        sending = self.call(twice, self.desk.commit, held.lease, held.begun, "" if session.parent else "answer")
        self.let_go(held)
        self.answered.update(self.open_turn.pop(session.key))
        if reports:
            self.acknowledged[f"{session.turn}r"] = session.parent
        if not (aborted or session.parent):
            self.unsent[f"{session.turn}0"] = session.key
        if sending:
            self.hold(sending)

    def read_traces(self, stopping=False):
        for self.last_trace, record in self.redis.xrange("laneway:traces", f"({self.last_trace}"):  # noqa: B020
            why, data = record["outcome"], json.loads(record["data"])
            if record["kind"] == "dropped":
                assert why in self.reasons[record["session"]] or (why == "stop" and stopping), f"dropped for {why}"
                assert why == "stop" or set(data["ids"]) <= self.streams.keys(), "a sub-agent's result was dropped"
                self.dropped.update(data["ids"])
                self.drop_counts[f"dropped:{why}"] += len(data["ids"])
            elif record["kind"] == "send" and why in ("delivered", "purged"):
                self.unsent.pop(data["parcel"], None)

    def under_the_cap(self, session):
        past = int(self.redis.hget(f"laneway:session:{session}", "overflowed") or 0)
        return sum(
            head_of(item)["kind"] == "message" for item in self.redis.lrange(f"laneway:inbox:{session}", past, -1)
        )

    # What must hold.

    @invariant()
    def promises_hold(self):
        self.consistent = False
        self.read_traces()
        self.each_message_is_in_one_place()
        self.lanes_are_exact()
        self.consistent = True

    def each_message_is_in_one_place(self):
        pipe = self.redis.pipeline(transaction=False)
        for session in {session for name, session in self.acknowledged.items() if self.is_open(name)}:
            pipe.hvals(f"laneway:buffer:{session}")
            pipe.lrange(f"laneway:inbox:{session}", 0, -1).lrange(f"laneway:taken:{session}", 0, -1)
        found = self.answered + self.dropped + Counter(ids_in(item for items in pipe.execute() for item in items))
        assert found.keys() == self.acknowledged.keys()
        for name, times in found.items():
            assert times <= 1 + (name in self.may_repeat)

    def is_open(self, name):
        return name in self.may_repeat or not (name in self.answered or name in self.dropped)

    def lanes_are_exact(self):
        pipe = self.redis.pipeline(transaction=False).zrange("laneway:queue:turn", 0, -1).hgetall("laneway:lanes")
        for lane in LANES:
            pipe.zrange(f"laneway:waiting:{lane}", 0, -1, withscores=True)
        jobs, counted, *lines = pipe.execute()
        for job in jobs:
            pipe.hmget(f"laneway:session:{job.removeprefix('laneway:turn:')}", "lane", "queuedAt")
        slots = {(job, *fields) for job, fields in zip(jobs, pipe.execute(), strict=True)}
        taken = Counter(lane for _, lane, _ in slots)
        assert +Counter({lane: int(count) for lane, count in counted.items()}) == taken, "a slot leaked"
        background = taken.total() - taken["main"]
        assert taken.total() <= ALL_LANES
        assert background <= BACKGROUND
        for lane, line in zip(LANES, lines, strict=True):
            assert taken[lane] <= LANES[lane]
            full = (
                taken[lane] == LANES[lane]
                or taken.total() == ALL_LANES
                or (lane != "main" and background == BACKGROUND)
            )
            assert full or not line, "a session waits for a free slot"
            before = self.waiting.get(lane, [])
            if stayed := [entry for entry in before if entry in line]:
                ahead = {f"laneway:turn:{session}" for session, _ in before[: before.index(stayed[0])]}
                assert {job for job, its_lane, _ in slots - self.slots if its_lane == lane} <= ahead, "overtaken"
            self.waiting[lane] = line
        self.slots = slots

    def teardown(self):
        """Left alone, the fleet finishes everything and leaves nothing behind."""
        if not self.consistent:
            return
        for _ in range(500):
            self.end_waits()
            self.claim()
            if not self.held:
                break
            for held in list(self.held):
                self.step(held)
        self.promises_hold()
        assert self.answered.keys() | self.dropped.keys() == self.acknowledged.keys()
        assert not self.unsent
        totals = self.redis.hgetall("laneway:totals")
        assert {name: int(n) for name, n in totals.items() if name.startswith("dropped:")} == self.drop_counts
        stored = 0
        for key in self.redis.keys("*"):
            kind = key.split(":")[1]
            if kind == "session":
                assert not TURN_FIELDS & set(self.redis.hkeys(key))
            elif kind == "transcript":
                stored += self.redis.llen(key)
            elif kind not in (*LASTING, "seen"):
                assert self.redis.pttl(key) != -1, f"a stray key: {key}"
        assert stored == self.answered.total()


@pytest.mark.real_redis
def test_every_message_is_answered_once_in_order_or_counted_as_dropped(redis_url):
    options = settings(
        max_examples=int(os.environ.get("LANEWAY_TEST_EXAMPLES", 80)),
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    with asyncio.Runner() as runner:
        desk = Desk(redis_url, CONFIG)
        try:
            run_state_machine_as_test(lambda: Queueing(desk, runner.get_loop().run_until_complete), settings=options)
        finally:
            runner.run(desk.close())
