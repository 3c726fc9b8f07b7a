"""How soon a message in `interrupt` mode, or /stop, closes the model's stream: `python -m benchmarks.interrupt`.

The run starts through one ingress and is interrupted through another, with two workers and a Redis that syncs each
write. The time is from posting the webhook until the simulated model sees its connection close. It exits with 1 if
any try took longer than 200 ms.
"""

import argparse
import asyncio
import itertools
import statistics
import sys
import tempfile
import time

from laneway.testing import ModelSimulator, Script, TelegramSimulator
from tests.fleet import Fleet

MAX_MS = 200
_people = map(str, itertools.count(1))


async def closed_after_ms(fleet, telegram, model, text):
    person, earlier = next(_people), len(model.runs)
    first, second = (ingress.url for ingress in fleet.ingresses)
    assert await telegram.deliver(telegram.message("essay", sender=person), first) == 200
    [run] = await model.wait_for(lambda: [run for run in model.runs[earlier:] if run.deltas == 5])
    posted = time.monotonic()
    assert await telegram.deliver(telegram.message(text, sender=person), second) == 200
    await model.wait_for(lambda: run.hung_up and run.ended)
    await fleet.idle()
    return (run.ended - posted) * 1000


async def measure(folder, tries):
    async with Fleet(folder) as fleet, TelegramSimulator() as telegram, ModelSimulator() as model:
        stalled = Script("word " * 100, gate=asyncio.Event(), gate_after=5)
        model.script = lambda run: stalled if run.text.endswith("essay") else Script("done")
        config = {"channels": {"telegram": telegram.config()}, "messages": {"queue": {"mode": "interrupt"}}}
        await fleet.start(model.config(), config, ingresses=2, workers=2)
        return {
            name: [await closed_after_ms(fleet, telegram, model, text) for _ in range(tries)]
            for name, text in (("interrupt", "shorter"), ("/stop", "/stop"))
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tries", type=int, default=50)
    with tempfile.TemporaryDirectory() as folder:
        times = asyncio.run(measure(folder, parser.parse_args().tries))
    for name, each in times.items():
        print(f"{name:>9}: median {statistics.median(each):.1f} ms, slowest {max(each):.1f} ms of {len(each)}")
    return int(max(map(max, times.values())) > MAX_MS)


if __name__ == "__main__":
    sys.exit(main())
