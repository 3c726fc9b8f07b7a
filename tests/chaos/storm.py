"""The chaos run: a whole fleet behind nginx, under load, while its processes are killed, frozen and restarted.

The seed fixes who writes when, and the order, victims and lengths of the faults. The scheduler decides the rest.
"""

import asyncio
import contextlib
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from laneway.testing import DiscordSimulator, ModelSimulator, SlackSimulator, TelegramSimulator, WhatsAppSimulator
from tests.chaos.balancer import balancer
from tests.chaos.census import leftovers
from tests.chaos.checker import Outage, Verdict, check
from tests.chaos.crowd import Crowd
from tests.fleet import until

FAULTS = (
    *("kill worker", "freeze worker") * 2,
    "kill ingress",
    "freeze ingress",
    "kill redis",
    "restart redis",
    "freeze redis",
    "roll",
)
_GAP_S = 1.5
_AT_ONCE = 2
_PATIENCE_S = 90
_CONFIG = {
    "agents": {"defaults": {"maxConcurrent": 200}},
    "worker": {"drainSeconds": 0.3},  # a roll must hand runs over, not wait them out
    "messages": {
        "queue": {"debounceMs": 200, "byChannel": {"slack": "followup"}},
        "inbound": {"byChannel": {"whatsapp": 150}},
    },
}


@dataclass
class Report:
    verdict: Verdict
    chats: list
    outages: list
    faults: Counter
    statuses: Counter
    """Of webhooks, as the platforms got them from nginx."""
    platform_faults: Counter
    totals: dict
    counted: dict
    """`possible_duplicates` by channel."""


class Saboteur:
    def __init__(self, fleet, seed):
        self._fleet, self._random = fleet, random.Random(seed)
        self._lease_s = fleet.config["worker"]["leaseMs"] / 1000
        self._busy = defaultdict(asyncio.Lock)
        self.outages, self.done, self.problems = [], Counter(), []

    def plan(self, count, kinds):
        """Deals from shuffled decks, so that even a short run has every kind."""
        rng, fleet, deck = self._random, self._fleet, []
        groups = {"worker": fleet.workers, "ingress": fleet.ingresses, "redis": [fleet.redis_process], "": [None]}
        for _ in range(count):
            deck = deck or rng.sample(kinds, len(kinds))
            kind = deck.pop()
            yield kind, rng.choice(groups[kind.partition(" ")[2]]), rng.uniform(0.3, 2.2) * self._lease_s

    async def strike(self, kind, victim, seconds):
        if kind == "roll":
            for process in (*self._fleet.ingresses, *self._fleet.workers):
                await self._hit("restart", process, 0)
        else:
            await self._hit(kind.partition(" ")[0], victim, seconds)
        self.done[kind] += 1

    async def _hit(self, how, victim, seconds):
        fleet = self._fleet
        async with self._busy[victim]:
            if not victim.alive:
                self.problems.append(f"{victim.log_path.stem} ended by itself")
            began = time.monotonic()
            if how == "freeze":
                victim.freeze()
                await asyncio.sleep(seconds)
                victim.thaw()
            else:
                if how == "kill":
                    victim.kill()
                elif status := await victim.terminate():
                    self.problems.append(f"{victim.log_path.stem} ended with status {status} on SIGTERM")
                await asyncio.sleep(seconds / 2)
                victim.start()
            if victim is fleet.redis_process:
                await fleet.redis_ready()
            if victim is fleet.redis_process or (victim in fleet.workers and how != "restart"):
                self.outages.append(Outage(began, time.monotonic()))
            if victim is not fleet.redis_process:
                await victim.ready()


async def storm(fleet, *, seed, messages, faults, kinds=FAULTS, worker=None, unknown_share=0.02, progress=None):
    """`worker` holds settings of that section. `unknown_share` is the share of sends that get no response."""
    async with contextlib.AsyncExitStack() as stack:
        simulators = (TelegramSimulator, SlackSimulator, WhatsAppSimulator, DiscordSimulator, ModelSimulator)
        *platforms, model = [await stack.enter_async_context(simulator()) for simulator in simulators]
        people = max(40, messages // 25)
        crowd = Crowd(platforms, model, people=people, seed=seed, failure_share=0.03, unknown_share=unknown_share)
        timing = {"worker": {"leaseMs": 2000} | (worker or {})}
        await fleet.start(model.config(), crowd.config(), _CONFIG, timing, ingresses=2, workers=3)
        crowd.url = await stack.enter_async_context(balancer(fleet))
        await stack.enter_async_context(crowd)
        # Discord replays what a connection missed, but nothing from before the first one.
        await until(lambda: fleet.redis.exists("laneway:position:discord:default"), what="Discord is connected")

        saboteur, striking = Saboteur(fleet, seed), set()
        batch = messages // (faults + 1)
        await crowd.write(messages - faults * batch, _GAP_S)
        async with asyncio.TaskGroup() as group:
            for fault in saboteur.plan(faults, kinds):
                task = group.create_task(saboteur.strike(*fault))
                striking.add(task)
                task.add_done_callback(striking.discard)
                await crowd.write(batch, _GAP_S)
                while len(striking) >= _AT_ONCE or (striking and set(kinds) == {"roll"}):
                    await crowd.write(max(1, batch // 20), _GAP_S / 10)  # a fault always meets traffic
                    await asyncio.sleep(_GAP_S / 10)
                await until(lambda: crowd.written - crowd.acknowledged < 3 * batch + 200, _PATIENCE_S)
                if progress:
                    progress(f"{saboteur.done.total()} faults, {crowd.acknowledged} messages")
        with contextlib.suppress(TimeoutError):  # the checker says better what is missing
            await asyncio.wait_for(crowd.delivered(), _PATIENCE_S)
            await until(lambda: not crowd.unasked(), _PATIENCE_S)
            await fleet.idle(_PATIENCE_S)
        await asyncio.sleep(0.5)  # for requests that a platform still holds

        totals = {field: int(value) for field, value in (await fleet.redis.hgetall("laneway:totals")).items()}
        counted = {each.channel: totals.get(f"possible_duplicates:{each.channel}", 0) for each in platforms}
        chats = await crowd.evidence(fleet.redis)
        verdict = check(chats, saboteur.outages, counted)
        verdict.problems += saboteur.problems + await leftovers(fleet.redis) + _ailments(fleet)
        if crowd.acknowledged < crowd.written:
            verdict.problems.append(f"{crowd.written - crowd.acknowledged} messages were never acknowledged")
        met = Counter(call.fault for each in platforms for call in each.calls if call.fault)
        return Report(verdict, chats, saboteur.outages, saboteur.done, crowd.statuses, met, totals, counted)


def _ailments(fleet):
    processes = (*fleet.ingresses, *fleet.workers)
    ended = [f"{process.log_path.stem} ended by itself" for process in processes if not process.alive]
    return ended + [f"{process.log_path.name} has a traceback" for process in processes if "Traceback" in process.log]
