"""A steady, varied load for a long time: does any process or Redis hold more than it should?

    python -m benchmarks.soak [--minutes 15] [--rate 30]

The first third is warm-up. It exits with 1 if a process's memory or open files grow after that, or if Redis keeps
anything besides sessions, transcripts, and keys that expire or are bounded.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter

import psutil
import uvloop

from laneway.client import Client
from laneway.protocol.runs import CHAT_SEND, ChatSendParams
from laneway.testing import (
    DiscordSimulator,
    Fault,
    ModelSimulator,
    Script,
    SharedFile,
    SignalSimulator,
    SlackSimulator,
    TelegramSimulator,
    WhatsAppSimulator,
)
from tests.chaos.census import BOUNDED, KEPT, census, leftovers
from tests.fleet import TOKEN, Fleet

SAMPLES = 30
ALLOWED_MB, ALLOWED_FILES = 3, 30
TRACE_RECORDS = 20_000  # low, so that the run shows the bound at work
PARAGRAPH = "Here is **one** way to see it, with `code` and a [link](https://example.com/a). " * 3 + "\n\n"
CONFIG = {
    "agents": {"defaults": {"maxConcurrent": 500}},
    "worker": {"leaseMs": 4000},
    "messages": {"inbound": {"byChannel": {"whatsapp": 300}}},
    "traces": {"maxRecords": TRACE_RECORDS},
}


class Traffic:
    def __init__(self, fleet, platforms):
        self._fleet, self._platforms = fleet, platforms
        self._random, self._serial = random.Random(1), itertools.count()
        self.counts = Counter()

    def answer(self, run):
        (script,) = self._random.choices(
            [
                Script(PARAGRAPH, first_token_s=0.3, delta_chars=20),
                Script(PARAGRAPH * 2, delta_s=0.15, delta_chars=30),  # slow enough for a preview
                Script(PARAGRAPH * 20, delta_chars=200),  # several chunks
                Script(PARAGRAPH, reasoning="Let me think. " * 5),
                Script("NO_REPLY"),
                Script(status=400),
                Script(PARAGRAPH, end_after=3),
            ],
            [80, 8, 3, 5, 2, 1, 1],
        )
        return script

    def fault(self, call):
        if call.action == "send" and self._random.random() < 0.01:
            return Fault(self._random.choice(["rate_limit", "server_error", "reset_after_storing", "refused"]))
        return None

    async def one(self):
        rng, number = self._random, next(self._serial)
        # A third are people never seen before, so anything kept for each chat would show.
        person = str(10_000_000 + (1000 + number if rng.random() < 0.3 else rng.randrange(300)))
        text, platform = f"Question {number}: what would you do about this?", rng.choice(self._platforms)
        (kind,) = rng.choices(["text", "group", "photo", "command", "redelivery", "api"], [76, 8, 3, 5, 5, 3])
        self.counts[kind] += 1
        if kind == "api":
            await self._watched_run(f"agent:main:soak-{person}", text)
            return
        update = platform.message(
            rng.choice(["/new", "/stop", "/help"]) if kind == "command" else text,
            sender=person,
            group=kind == "group",
            mention=kind == "group" and rng.random() < 0.2,
            attachment=SharedFile() if kind == "photo" else None,
        )
        for _ in range(2 if kind == "redelivery" else 1):
            self.counts["refused"] += await platform.deliver(update, self._fleet.url) != 200

    async def _watched_run(self, session, text):
        async with Client(self._fleet.url, TOKEN) as client, client.connect([session]) as connection:
            await client.wait((await connection.call(CHAT_SEND, ChatSendParams(session, text, text))).run_id)


async def stored_turns(redis):
    """The number of turns in all transcripts, and the bytes of their text."""
    turns = text_bytes = 0
    async for key in redis.scan_iter("laneway:transcript:*", count=2000):
        for entry in map(json.loads, await redis.lrange(key, 0, -1)):
            turns += entry["role"] == "assistant"
            text_bytes += len(entry["text"].encode())
    return turns, text_bytes


def judge_process(name, samples):
    """Compares the start and the end of what follows the warm-up, by medians, which ignore a passing peak."""
    steady = samples[len(samples) // 3 :]
    first, last = (
        [statistics.median(column) for column in zip(*part, strict=True)] for part in (steady[:5], steady[-5:])
    )
    print(f"{name:10} {first[0]:7.1f} MB -> {last[0]:7.1f} MB   {first[1]:4.0f} -> {last[1]:4.0f} open files")
    grew = last[0] - first[0] > ALLOWED_MB or last[1] - first[1] > ALLOWED_FILES
    return [f"{name} grew after the warm-up"] if grew else []


async def judge_redis(redis, warm):
    final = await census(redis)
    print(f"\n{'class':12} {'lifetime':9} {'keys':>8} {'KB warm':>9} {'KB at end':>10}")
    for name, found in sorted(final.items(), key=lambda item: -item[1].bytes):
        lifetime = "kept" if name in KEPT else "bounded" if name in BOUNDED else "work" if found.lasting else "expires"
        before = warm[name].bytes if name in warm else 0
        print(f"{name:12} {lifetime:9} {found.keys:8} {before / 1000:9.0f} {found.bytes / 1000:10.0f}")
    turns, text_bytes = await stored_turns(redis)
    sessions, transcripts = final["session"], final["transcript"].bytes
    print(f"\nA stored turn: {transcripts / turns:.0f} bytes, of which {text_bytes / turns:.0f} are its text")
    print(f"A session: {(sessions.bytes + final['sessions'].bytes) / sessions.keys:.0f} bytes")
    print(f"A dedupe key: {final['seen'].bytes / final['seen'].keys:.0f} bytes")
    records = await redis.xlen("laneway:traces")
    print(f"A trace record: {final['traces'].bytes / records:.0f} bytes")
    return await leftovers(redis) + (["the traces passed their bound"] if records > TRACE_RECORDS * 1.05 else [])


async def soak(folder, minutes, rate):
    async with contextlib.AsyncExitStack() as stack:
        kinds = (TelegramSimulator, SlackSimulator, WhatsAppSimulator, DiscordSimulator, SignalSimulator)
        platforms = [await stack.enter_async_context(kind()) for kind in kinds]
        model = await stack.enter_async_context(ModelSimulator())
        fleet = await stack.enter_async_context(Fleet(folder))
        channels = {platform.channel: platform.config(groupPolicy="open") for platform in platforms}
        await fleet.start(model.config(), CONFIG, {"channels": channels})
        traffic = Traffic(fleet, platforms)
        model.script = traffic.answer
        for platform in platforms:
            platform.fault = traffic.fault
        processes = {role: psutil.Process(getattr(fleet, role).popen.pid) for role in ("ingress", "worker")}
        samples = {role: [] for role in processes}
        per_sample, began = max(1, round(minutes * 60 * rate / SAMPLES)), time.monotonic()
        async with asyncio.TaskGroup() as group:
            for sample in range(SAMPLES):
                for number in range(sample * per_sample, (sample + 1) * per_sample):
                    await asyncio.sleep(began + number / rate - time.monotonic())
                    group.create_task(traffic.one())
                for role, process in processes.items():
                    await getattr(fleet, role).get("/metrics")
                    samples[role].append((process.memory_info().rss / 1e6, process.num_fds()))
                sizes = ", ".join(f"{role} {taken[-1][0]:.1f} MB" for role, taken in samples.items())
                print(f"{time.monotonic() - began:5.0f} s: {sizes}", file=sys.stderr)
                model.runs.clear()
                if sample == SAMPLES // 3:
                    warm = await census(fleet.redis)
        await fleet.idle(120)
        print(f"{SAMPLES * per_sample} messages in {minutes:g} minutes: {dict(traffic.counts)}")
        print(f"{await fleet.total('turns:main')} turns\n")
        problems = [problem for role, taken in samples.items() for problem in judge_process(role, taken)]
        return problems + await judge_redis(fleet.redis, warm)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--rate", type=float, default=30, help="messages a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="laneway-soak-") as folder:
        problems = uvloop.run(soak(folder, options.minutes, options.rate))
    print("", *problems or ["Nothing grew that should not."], sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
