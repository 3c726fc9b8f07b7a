"""The long chaos run: nginx, two ingress, three workers and Redis, killed, frozen and restarted under load.

    python -m benchmarks.chaos [--seed 1] [--messages 20000] [--faults 100] [--rolling]

It exits with 1, and keeps the logs and Redis's data, if any guarantee was broken.
"""

import argparse
import asyncio
import gc
import shutil
import sys
import tempfile
from functools import partial

from laneway.store.embedded import find_server
from tests.chaos.balancer import NGINX
from tests.chaos.storm import storm
from tests.fleet import Fleet


async def run(folder, options):
    async with Fleet(folder) as fleet:
        size = {"seed": options.seed, "messages": options.messages, "faults": options.faults}
        gentle = {"kinds": ["roll"], "unknown_share": 0} if options.rolling else {}
        return await storm(fleet, **size, **gentle, progress=partial(print, file=sys.stderr))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=20_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--rolling", action="store_true", help="only rolling restarts, which may fail no webhook")
    options = parser.parse_args()
    if not (NGINX and find_server()):
        parser.error("this needs nginx, and redis-server or valkey-server, on PATH")
    folder = tempfile.mkdtemp(prefix="laneway-chaos-")
    # This process plays the platforms, and a stall of its own would be an unknown outcome that the checker knows
    # nothing of. So no full collections of its growing record, and not uvloop, which accepts one connection a pass.
    gc.set_threshold(20_000, 20, 1 << 30)
    report = asyncio.run(run(folder, options))
    verdict, chats = report.verdict, report.chats
    if options.rolling and set(report.statuses) != {200}:
        verdict.problems.append("a rolling restart failed a webhook")
    figures = {
        "Seed": options.seed,
        "Messages acknowledged": sum(len(chat.acknowledged) for chat in chats),
        "Turns": verdict.turns,
        "Runs of the model": sum(len(chat.answers) for chat in chats),
        "Bubbles": sum(len(chat.bubbles) for chat in chats),
        "Faults of processes": dict(report.faults),
        "Faults of platforms": dict(report.platform_faults),
        "Webhook statuses": dict(report.statuses),
        "Takeovers": report.totals.get("takeovers", 0),
        "Extra bubbles": dict(verdict.extra),
        "Possible duplicates": report.counted,
        "Dead letters": sum(len(chat.dead) for chat in chats),
        "Problems": len(verdict.problems),
    }
    print(*(f"{name:22} {value}" for name, value in figures.items()), *verdict.problems, sep="\n")
    if verdict.problems:
        print(f"The logs and Redis's data are in {folder}")
    else:
        shutil.rmtree(folder)
    return bool(verdict.problems)


if __name__ == "__main__":
    sys.exit(main())
