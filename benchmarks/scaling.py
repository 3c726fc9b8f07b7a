"""Do four workers finish four times the turns of one, when a slow model makes their slots the limit?

    python -m benchmarks.scaling [--workers 4] [--slots 20] [--seconds 20]

It exits with 1 if the gain is below 90% of the number of workers, or if a worker's share is 10% off the mean.
"""

import argparse
import asyncio
import json
import random
import sys
import tempfile
from collections import Counter

import uvloop

from laneway.testing import ModelSimulator, Script, TelegramSimulator
from tests.fleet import Fleet

FASTEST_S, SLOWEST_S = 0.8, 1.2  # varied, or the turns would end in waves
WARM_UP_S = 3
TOLERANCE = 0.1


async def turns_by_worker(folder, workers, slots, seconds):
    """What each worker finished in that time, with a backlog that never ran out."""
    rng, gate = random.Random(1), asyncio.Event()

    def answer(run):
        return Script("A short answer.", first_token_s=rng.uniform(FASTEST_S, SLOWEST_S), gate=gate)

    async with TelegramSimulator() as telegram, ModelSimulator(answer) as model, Fleet(folder) as fleet:
        limits = {"agents": {"defaults": {"maxConcurrent": 100_000}}, "worker": {"maxJobs": slots, "leaseMs": 4000}}
        await fleet.start(model.config(), limits, {"channels": {"telegram": telegram.config()}}, workers=workers)
        for person in range(round(workers * slots * (3 + (WARM_UP_S + seconds) / FASTEST_S))):
            if await telegram.deliver(telegram.message("Hello", sender=str(1000 + person)), fleet.url) != 200:
                sys.exit(f"A message was refused.\n{fleet.logs}")
        gate.set()
        await asyncio.sleep(WARM_UP_S)
        began_ms = (await fleet.redis.time())[0] * 1000 + 1000
        await asyncio.sleep(seconds + 1)
        turns = await fleet.redis.xrange("laneway:traces", began_ms, began_ms + seconds * 1000)
        return Counter(json.loads(turn["data"])["worker"] for _, turn in turns if turn["outcome"] == "ok")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--slots", type=int, default=20, help="worker.maxJobs")
    parser.add_argument("--seconds", type=int, default=20)
    options = parser.parse_args()
    shares = []
    for workers in (1, options.workers):
        with tempfile.TemporaryDirectory(prefix="laneway-scaling-") as folder:
            shares.append(uvloop.run(turns_by_worker(folder, workers, options.slots, options.seconds)))
        print(f"With {workers}: {shares[-1].total()} turns in {options.seconds} s {sorted(shares[-1].values())}")
    one, many = shares
    gain, mean = many.total() / one.total(), many.total() / options.workers
    uneven = max(abs(turns / mean - 1) for turns in many.values())
    print(f"{gain:.2f} times the turns. No worker is more than {uneven:.1%} off the mean.")
    return gain < options.workers * (1 - TOLERANCE) or uneven > TOLERANCE or len(many) < options.workers


if __name__ == "__main__":
    sys.exit(main())
