"""Times each way in and each feature through real processes: `python -m benchmarks.features [CASE ...]`.

Every case runs an ingress, a worker and Redis against the simulators, sends waves of messages from different people,
and prints the CPU time that the three processes used for each message. Pacing is off; all else is as shipped.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field

from laneway import Message, testing
from laneway.client import Client
from laneway.clock import now_ms
from laneway.envelope import Sender, Target
from laneway.protocol.runs import CHAT_SEND, ChatSendParams
from laneway.testing import ModelSimulator, Script
from tests.fleet import TOKEN, Fleet, until

WORDS = "the quick deploy restarts when a probe fails so check each replica and read its log before you roll".split()


def prose(size, seed):
    """Markdown of about `size` characters, different for each seed."""
    pick, blocks, length = random.Random(seed), [], 0
    while length < size:
        a, b, c = (" ".join(pick.choices(WORDS, k=pick.randint(2, 9))) for _ in range(3))
        shapes = (
            f"{a} **{b}** & {c}.",
            f"- {a}\n- _{b}_ 🚀\n- `{c}`",
            f"```sh\n{a} < {b}\n```",
            f"[{a}](https://example.com/) {b}, {c}.",
        )
        blocks.append(pick.choice(shapes))
        length += len(blocks[-1]) + 2
    return "\n\n".join(blocks)


def lookup(word: str) -> str:
    return word.upper()


def register(plugins):
    plugins.register_tool(lookup)


@dataclass
class Case:
    platform: str = "Telegram"
    """A simulator, or `WebSocket`."""
    bridge: bool = False
    config: dict = field(default_factory=dict)
    channel: dict = field(default_factory=dict)
    people: int = 100
    waves: int = 10
    burst: int = 1
    """Messages from each person in a wave."""
    reply_chars: int = 500
    script: dict = field(default_factory=dict)
    tool_calls: int = 0
    stored: int = 0
    """Entries in each transcript beforehand."""


def queue_case(mode):
    return Case(
        config={"messages": {"queue": {"mode": mode, "debounceMs": 0}}}, burst=3, waves=4, script={"first_token_s": 0.3}
    )


STREAMED = {"reply_chars": 4000, "script": {"delta_s": 0.03, "delta_chars": 40}, "people": 50, "waves": 2}
CASES = {
    "telegram": Case(),
    "telegram-polling": Case(bridge=True),
    "discord": Case("Discord", bridge=True),
    "slack": Case("Slack"),
    "slack-socket": Case("Slack", bridge=True),
    "whatsapp": Case("WhatsApp"),
    "signal": Case("Signal", bridge=True),
    "chat.send": Case("WebSocket"),
    "anthropic": Case(),
    "debounce": Case(config={"messages": {"inbound": {"debounceMs": 300}}}, burst=3, waves=4),
    **{mode: queue_case(mode) for mode in ("collect", "followup", "steer", "steer-backlog", "interrupt")},
    "streamed-whole": Case(**STREAMED),
    "streamed-blocks": Case(channel={"blockStreaming": True}, **STREAMED),
    "streamed-preview": Case(channel={"streaming": {"mode": "partial"}}, **STREAMED),
    "two-tools": Case(
        config={"plugins": ["benchmarks.features:register"], "agents": {"defaults": {"tools": {"allow": ["lookup"]}}}},
        tool_calls=2,
    ),
    "stored-10": Case(stored=10, people=50),
    "stored-200": Case(stored=200, people=50),
    "stored-10000": Case(stored=10_000, people=50),
    "reply-1KB": Case(reply_chars=1000),
    "reply-1MB": Case(reply_chars=1_000_000, script={"delta_chars": 64}, people=2, waves=2),
}


async def fill_transcripts(fleet, count):
    origin = {"sender": Sender("1001", "user1001"), "source": Target("telegram", "default", "1001")}
    began = now_ms() - count * 60_000
    entries = [
        Message("assistant", prose(400, at), began + at * 60_000).stored()
        if at % 2
        else Message("user", prose(100, at), began + at * 60_000, **origin).stored()
        for at in range(count)
    ]
    for key in await fleet.redis.keys("laneway:transcript:*"):
        await fleet.redis.pipeline().delete(key).rpush(key, *entries).execute()


@contextlib.asynccontextmanager
async def way_in(case, fleet, config):
    """Starts the fleet, and yields the function that sends one person's message."""
    if case.platform == "WebSocket":
        await fleet.start(*config)
        keys = map(str, itertools.count())
        async with Client(fleet.url, TOKEN) as client, client.connect() as connection:
            yield lambda person, text: connection.call(CHAT_SEND, ChatSendParams(person, text, next(keys)))
        return
    async with getattr(testing, f"{case.platform}Simulator")(bridge=case.bridge) as platform:
        quiet = {"streaming": {"mode": "off"}}
        await fleet.start(*config, {"channels": {platform.channel: platform.config(**quiet | case.channel)}})
        await asyncio.sleep(2 * case.bridge)
        yield lambda person, text: platform.deliver(platform.message(text, sender=person), fleet.url)


async def measure(name, case):
    replies = [prose(case.reply_chars, seed) for seed in range(min(case.people, 20))]

    def script(run):
        if case.tool_calls and not run.tool_results:
            return Script(tool_calls=[("lookup", {"word": word}) for word in WORDS[: case.tool_calls]])
        return Script(replies[run.number % len(replies)], **{"delta_chars": 12} | case.script)

    with tempfile.TemporaryDirectory() as folder:
        async with Fleet(folder) as fleet, ModelSimulator(script) as model:
            room = {"agents": {"defaults": {"maxConcurrent": 1000}}, "worker": {"leaseMs": 4000}}
            async with way_in(
                case, fleet, (model.config("anthropic" if name == "anthropic" else "openai"), room, case.config)
            ) as send:
                sent = 0

                async def person(number):
                    for _ in range(case.burst):
                        await send(str(1000 + number), " ".join(random.choices(WORDS, k=9)))
                        await asyncio.sleep(0.1 * (case.burst > 1))

                async def admitted():
                    return await fleet.ingress.metric("laneway_admissions_total") >= sent

                async def wave():
                    nonlocal sent
                    sent += case.people * case.burst
                    await asyncio.gather(*map(person, range(case.people)))
                    await fleet.idle(120)
                    if case.bridge:  # a bridge's messages may still be on their way
                        await until(admitted)
                        await fleet.idle(120)

                await wave()
                if case.stored:
                    await fill_transcripts(fleet, case.stored)
                    await asyncio.sleep(2)  # Redis rewrites its append-only file
                processes = {"ingress": fleet.ingress, "worker": fleet.worker, "redis": fleet.redis_process}
                before, first = {role: process.cpu_s() for role, process in processes.items()}, sent
                for _ in range(case.waves):
                    await wave()
                cost = {
                    role: (process.cpu_s() - before[role]) * 1000 / (sent - first)
                    for role, process in processes.items()
                }
                outcomes = {record["outcome"] for record in await fleet.traces("turn")}
                assert outcomes <= {"ok", "aborted"} and not await fleet.redis.exists("laneway:dead"), fleet.logs
    return {"cpu_ms_per_message": round(sum(cost.values()), 2)} | {role: round(ms, 2) for role, ms in cost.items()}


def start_up_ms(*arguments):
    def once():
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "laneway_cli", *arguments], input=b"**hi**", capture_output=True, check=True
        )
        return 1000 * (time.perf_counter() - began)

    return round(statistics.median(once() for _ in range(11)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}, start-up (default: all)")
    for name in parser.parse_args().cases or [*CASES, "start-up"]:
        if name == "start-up":
            figures = {"help_ms": start_up_ms("--help"), "render_ms": start_up_ms("render", "--channel", "slack")}
        else:
            figures = asyncio.run(measure(name, CASES[name]))
        print(json.dumps({"case": name} | figures), flush=True)
