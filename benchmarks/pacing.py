"""Pacing: the share of each platform's rate that four workers reach, against simulators that enforce it.

    python benchmarks/pacing.py [--seconds 10] [--latency-ms 0] [CASE ...]

It needs redis-server or valkey-server on PATH, and exits with 1 after a 429 or below 90% of a rate.
"""

import argparse
import asyncio
import math
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parent.parent))

from laneway.testing import DiscordSimulator, Simulator, SlackSimulator, TelegramSimulator, WhatsAppSimulator
from tests.channels.stage import staged

LEAST_SHARE = 0.9


class Case(NamedTuple):
    simulator: type[Simulator]
    count: int
    per_s: float
    chats: int
    """Enough of them that only this rate binds."""


CASES = {
    "telegram-bot": Case(TelegramSimulator, 30, 1, 150),
    "telegram-chat": Case(TelegramSimulator, 1, 1, 1),
    "discord-bot": Case(DiscordSimulator, 50, 1, 150),
    "discord-chat": Case(DiscordSimulator, 5, 5, 1),
    "slack-chat": Case(SlackSimulator, 1, 1, 1),
    "whatsapp-bot": Case(WhatsAppSimulator, 80, 1, 150),
}


async def measure(case: Case, seconds: float, latency_s: float) -> tuple[float, int]:
    """The share of the rate that was reached, and the number of 429s."""
    simulator = case.simulator(enforce_rates=True)
    simulator.travel_s = lambda call: latency_s
    channel = {"chunkMode": "newline", "streaming": {"mode": "off"}}
    each = math.ceil(case.count * (seconds / case.per_s + 1) / case.chats)

    def configure() -> dict[str, object]:
        return {"channels": {simulator.channel: simulator.config(**channel)}, "worker": {"leaseMs": 4000}}

    with tempfile.TemporaryDirectory() as folder:
        async with staged(folder, [simulator], configure, workers=4) as stage:
            cue = stage.cue("A paragraph.\n\n" * each)
            await asyncio.gather(*(stage.say(simulator, cue) for _ in range(case.chats)))
            await simulator.wait_for(lambda: sum(map(len, simulator.chats.values())) == each * case.chats, 20 * seconds)
    times = sorted(bubble.at for chat in simulator.chats.values() for bubble in chat.values())
    # Sends that are `count` apart are a window apart at the full rate. The first burst thus earns nothing.
    windows = [later - earlier for earlier, later in zip(times, times[case.count :], strict=False)]
    return case.per_s * len(windows) / sum(windows), sum(call.fault == "rate_limit" for call in simulator.calls)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--seconds", type=float, default=10, help="how long each case sends")
    parser.add_argument("--latency-ms", type=float, default=0, help="added to every request")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    passed = True
    print(f"{'case':<16}{'rate':>12}{'reached':>10}{'429s':>6}")
    for name in arguments.cases or CASES:
        case = CASES[name]
        share, refusals = asyncio.run(measure(case, arguments.seconds, arguments.latency_ms / 1000))
        print(f"{name:<16}{f'{case.count} in {case.per_s} s':>12}{share:>10.1%}{refusals:>6}", flush=True)
        passed = passed and share >= LEAST_SHARE and not refusals
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
