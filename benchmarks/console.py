"""Times the console's lists in Chromium on a full store, from the click or the Enter until the result is drawn.

python -m benchmarks.console [sessions] [trace records]
"""

import asyncio
import statistics
import sys
import tempfile

from playwright.async_api import Page, async_playwright

from benchmarks.operations import FIRST_ID, fill
from laneway.store.client import Store
from tests.console.support import LAUNCH, sign_in
from tests.fleet import Fleet

ROUNDS = 5
# Runs in the page, so that the driver's round trips and polling are not counted.
TIMED = """({ press, type, until }) => new Promise((resolve) => {
    const began = performance.now();
    const look = () => {
        const main = document.querySelector("main");
        const done = !main.querySelector(".slot[aria-busy]") && main.textContent.includes(until);
        if (done) resolve(performance.now() - began);
        else requestAnimationFrame(look);
    };
    const target = document.querySelector(press ?? "[type=search]");
    if (press) target.click();
    else Object.assign(target, { value: type }).dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    requestAnimationFrame(look);
})"""
STEPS = {
    "fleet": {"press": "[href='#/fleet']", "until": "Oldest wait"},
    "sessions, first page": {"press": "[href='#/sessions']", "until": "1–25 of"},
    "sessions, next page": {"press": ".pager button:last-child", "until": "26–50 of"},
    "sessions, common name": {"type": "someone", "until": "of the matches"},
    "sessions, the oldest by id": {"type": str(FIRST_ID), "until": f"direct:{FIRST_ID}"},
    "a transcript": {"press": ".cover", "until": "Where is my order?"},
    "traces, the latest": {"press": "[href='#/traces']", "until": "Answered"},
    "traces, the oldest by sender": {"type": str(FIRST_ID), "until": f"@user{FIRST_ID}"},
}


async def report(page: Page) -> None:
    rounds = [[await page.evaluate(TIMED, step) for step in STEPS.values()] for _ in range(ROUNDS)]
    print(f"{'':30}{'median':>10}{'worst':>10}")
    for name, times in zip(STEPS, zip(*rounds, strict=True), strict=True):
        print(f"{name:30}{statistics.median(times):10.0f}{max(times):10.0f}")


async def main(folder: str, sessions: int = 100_000, records: int = 250_000) -> None:
    async with Fleet(folder) as fleet, async_playwright() as playwright:
        await fleet.start_redis("--appendonly", "no")
        await fleet.start(workers=0)
        store = Store(fleet.settings, patience_s=60)
        await fill(store, sessions, records)
        await store.close()
        async with await playwright.chromium.launch(**LAUNCH) as browser:
            page = await browser.new_page(locale="en-GB")
            await sign_in(page, fleet.url)
            print(f"{sessions:,} sessions, {records:,} trace records, {ROUNDS} rounds. Times in ms.")
            await asyncio.wait_for(report(page), 600)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(temporary, *map(int, sys.argv[1:])))
