"""The measurements. Each takes a running gateway and returns its figures."""

import asyncio
import random
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from gateways import Gateway
from world import ANSWER, MARK, Script, refusal

Figures = dict[str, Any]
QUESTION = "Why does my deployment keep restarting? {}"


async def turn(gateway: Gateway, chat: int) -> float:
    """Sends one message and returns the seconds until its answer was shown."""
    mark, update = gateway.world.update(chat, QUESTION)
    sent = time.monotonic()
    await gateway.deliver(update)
    return await asyncio.shield(gateway.world.shown(mark)) - sent


async def send_all(gateway: Gateway, chats: Iterable[int]) -> list[str]:
    updates = dict(gateway.world.update(chat, QUESTION) for chat in chats)
    await asyncio.gather(*map(gateway.deliver, updates.values()))
    return list(updates)


async def tally(gateway: Gateway, marks: list[str], patience: float, settle: float = 1.5) -> Figures:
    """Waits for the answers, then counts the messages never answered and those answered twice."""
    world = gateway.world
    await asyncio.wait([world.shown(mark) for mark in marks], timeout=patience)
    await asyncio.sleep(settle)
    shown = Counter(mark for chat in list(world.chats) for text in world.texts(chat) for mark in MARK.findall(text))
    return {"sent": len(marks), "lost": sum(not shown[m] for m in marks), "twice": sum(shown[m] > 1 for m in marks)}


async def throughput(gateway: Gateway, turns: int = 6000, people: int = 100) -> Figures:
    """Instant model, 100 turns in flight. Each chat gets one turn to warm up, then three that are timed."""
    world, chats = gateway.world, turns // 3
    world.keep_requests = False

    async def play(rounds: int) -> None:
        waiting = (1000 + n % chats for n in range(rounds * chats))

        async def person() -> None:
            for chat in waiting:
                await turn(gateway, chat)

        await asyncio.gather(*(person() for _ in range(people)))

    await play(1)
    began, cpu, own = time.monotonic(), gateway.cpu_s(), time.process_time()
    await play(3)
    seconds, cpu, own = time.monotonic() - began, gateway.cpu_s() - cpu, time.process_time() - own
    whole = sum(text.rstrip().endswith(ANSWER[-20:]) for n in range(chats) for text in world.texts(1000 + n))
    return {
        "turns_per_s": 3 * chats / seconds,
        "cpu_ms_per_turn": 1000 * cpu / (3 * chats),
        "memory_mb": gateway.memory_mb(),
        "right": whole == 4 * chats
        and world.runs[-1].earlier_answers == 3
        and world.calls["sendChatAction"] >= 3 * chats,
        "rig_busy": own / seconds,  # near 1, the rig is the limit: compare cpu_ms_per_turn
    }


async def latency(gateway: Gateway, seconds: float = 8) -> Figures:
    """Instant model, one message at a time at random moments: what the gateway adds. Then it idles."""
    pause, samples, end = random.Random(1), [], time.monotonic() + seconds
    while time.monotonic() < end or len(samples) < 10:
        samples.append(1000 * await turn(gateway, 1000 + len(samples)))
        await asyncio.sleep(pause.uniform(0.005, 0.03))
    samples = sorted(samples[len(samples) // 3 :])
    await asyncio.sleep(1)
    cpu = gateway.cpu_s()
    await asyncio.sleep(3)
    return {
        "p50_ms": statistics.median(samples),
        "p99_ms": samples[int(len(samples) * 0.99)],
        "idle_cpu_percent": (gateway.cpu_s() - cpu) / 3 * 100,
        "idle_memory_mb": gateway.memory_mb(),
        "start_s": gateway.start_s,
    }


async def crowd(gateway: Gateway, people: int = 2000) -> Figures:
    """2,000 people write at once to a model that thinks for 3 s, then streams for about 4 s."""
    gateway.world.keep_requests = False
    gateway.world.script = lambda marks: Script(first_token_s=3, delta_s=0.1)
    began, cpu, peak = time.monotonic(), gateway.cpu_s(), 0.0
    tasks = [asyncio.create_task(turn(gateway, 1000 + n)) for n in range(people)]
    while (await asyncio.wait(tasks, timeout=1))[1] and time.monotonic() - began < 40:
        peak = max(peak, gateway.memory_mb())
    times = sorted(task.result() for task in tasks if not task.cancel())
    return {
        "answered": len(times),
        "slowest_s": times[-1] if times else None,
        "cpu_ms_per_turn": 1000 * (gateway.cpu_s() - cpu) / len(times) if times else None,
        "peak_memory_mb": peak,
    }


async def burst(gateway: Gateway, people: int = 10) -> Figures:
    """Each person sends 6 messages while the model is busy, and each is delivered twice."""
    world = gateway.world
    world.script = lambda marks: Script(first_token_s=0.5)

    async def person(chat: int) -> list[str]:
        updates = dict(world.update(chat, QUESTION) for _ in range(6))
        for update in updates.values():
            await asyncio.gather(gateway.deliver(update), gateway.deliver(update))
            await asyncio.sleep(0.1)
        return list(updates)

    sent = await asyncio.gather(*(person(1000 + n) for n in range(people)))
    figures = await tally(gateway, [mark for marks in sent for mark in marks], 40)
    shown = [MARK.findall(" ".join(world.texts(1000 + n))) for n in range(people)]
    return figures | {"chats_out_of_order": sum(s != sorted(s, key=m.index) for s, m in zip(shown, sent, strict=True))}


async def crash(gateway: Gateway, people: int = 20, patience: float = 40) -> Figures:
    """kill -9 of the process that runs agents, with every message acknowledged and none answered."""
    world = gateway.world
    world.script = lambda marks: Script(first_token_s=3600)
    marks = await send_all(gateway, range(1000, 1000 + people))
    for _ in range(600):
        if len(world.runs) > people:
            break
        await asyncio.sleep(0.1)
    gateway.kill("worker")
    killed = time.monotonic()
    world.script = lambda marks: Script()
    gateway.start("worker")
    figures = await tally(gateway, marks, patience, settle=11)  # outlasts a lease, to see late repeats
    times = [world.shown(mark).result() for mark in marks if world.shown(mark).done()]
    return figures | {"recovered_s": max(times) - killed if times else None}


async def flood(gateway: Gateway, people: int = 20) -> Figures:
    """Telegram answers each chat's first two sends with 429 and retry_after 1."""
    refused: dict[int, list[float]] = {}
    early = 0

    def fault(method: str, params: dict[str, Any]) -> Any:
        nonlocal early
        if method not in ("sendMessage", "sendRichMessage"):
            return None
        times = refused.setdefault(int(params["chat_id"]), [])
        early += bool(times) and time.monotonic() - times[-1] < 0.99
        if len(times) == 2:
            return None
        times.append(time.monotonic())
        return refusal(429, "Too Many Requests: retry after 1", retry_after=1)

    gateway.world.fault = fault
    marks = await send_all(gateway, range(1000, 1000 + people))
    return await tally(gateway, marks, 30) | {"retried_too_early": early}


async def long_reply(gateway: Gateway) -> Figures:
    """One answer of about 40,000 characters: every word must arrive, once and in order."""
    words = (f"w{n}x" for n in range(10**6))

    def take(count: int) -> str:
        return " ".join(next(words) for _ in range(count))

    blocks = [f"**{take(700)}** 😀 <{take(1)}> & [{take(3)}](https://example.com/?a=1&b=2)"]
    blocks += ["```js\n" + "".join(f"if (a < b) {take(4)}\n" for _ in range(300)) + "```"]
    blocks += ["\n".join(f"- 漢字😀 _{take(5)}_" for _ in range(200)), "> " + take(2000)]
    text = "\n\n".join([*blocks, "The end zq0qz"])
    world = gateway.world
    world.script = lambda marks: Script(text=text, delta_chars=64)
    await turn(gateway, 1000)
    await asyncio.wait([world.shown("zq0qz")], timeout=30)
    texts = world.texts(1000)
    wanted, shown, whole = (re.findall(r"w\d+x", t) for t in (text, "".join(texts), " ".join(texts)))
    return {
        "complete": shown == wanted,
        "words_cut_in_two": len(shown) - len(whole),
        "messages": len(texts),
        "slivers": sum(len(t) < 1000 for t in texts[:-1]),
        "refused": sum(n for call, n in world.calls.items() if call.startswith("refused")),
    }


SCENARIOS = {f.__name__: f for f in (throughput, latency, crowd, burst, crash, flood, long_reply)}
