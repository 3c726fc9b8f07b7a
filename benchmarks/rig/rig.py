#!/usr/bin/env -S uv run --quiet --script
# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp", "psutil", "uvloop"]
# ///
"""Runs chat gateways through the same scenarios and prints one JSON line for each pair."""

import argparse
import asyncio
import json
import os
import resource
import signal
from typing import Any

import uvloop
from gateways import CPUS, GATEWAYS
from scenarios import SCENARIOS
from world import World


async def measure(gateway: str, scenario: str, **options: Any) -> dict[str, Any]:
    async with asyncio.timeout(300), World() as world, GATEWAYS[gateway](world) as running:
        figures = await SCENARIOS[scenario](running, **options)
    return {name: round(value, 2) if isinstance(value, float) else value for name, value in figures.items()}


def prepare() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    os.sched_setaffinity(0, {CPUS[-1]})
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # so that gateways are stopped
    signal.signal(signal.SIGINT, signal.default_int_handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)} (default: all)")
    parser.add_argument("-g", "--gateway", action="append", choices=GATEWAYS, help="may be repeated")
    parser.add_argument("-o", "--option", action="append", default=[], metavar="NAME=N", help="such as people=50")
    args = parser.parse_args()
    options = {name: int(value) for name, value in (option.split("=") for option in args.option)}
    prepare()
    for scenario in args.scenarios or SCENARIOS:
        for gateway in args.gateway or ["laneway"]:
            figures = uvloop.run(measure(gateway, scenario, **options))
            print(json.dumps({"scenario": scenario, "gateway": gateway} | figures), flush=True)
