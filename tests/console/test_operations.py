"""The fleet, traces, dead letters, pairing and usage."""

import re

import pytest
from playwright.async_api import expect

from laneway.codec import encode
from laneway.quota import Quota, Window
from tests.console.support import button, session_of, visit

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]


async def test_each_empty_view_says_what_comes_next(page):
    for view, words in {
        "Sessions": "Start a chat",
        "Traces": "Send one in the chat",
        "Dead letters": "retry or drop it",
        "Pairing": "Write to your bot",
        "Usage": "send a message in the chat",
    }.items():
        await visit(page, view)
        await expect(page.locator(".empty").last).to_contain_text(words)


async def test_the_fleet_follows_a_lane_that_fills_and_drains(page, stage):
    for sender in ("1001", "1002", "1003"):
        await stage.write("hold released", sender)
    await visit(page, "Fleet")
    lane = page.get_by_role("article", name="Lane main")
    figures = lane.locator("figcaption b")
    await expect(figures).to_have_text(["1", "2", re.compile(r"^[1-9][\d.]* m?s"), re.compile(".")])
    await expect(lane.locator(".badge")).to_have_text("Full")
    await expect(page.get_by_role("row").filter(has_text="Running")).to_contain_text("of 5,000")
    await expect(page.get_by_role("row", name="Discord Community")).to_contain_text("Bridge: connected")
    await expect(page.get_by_role("row", name="Telegram")).to_contain_text("Webhook")
    stage.release()
    await expect(figures).to_have_text(["0", "0", "0 s", re.compile("^[1-9]")])
    await expect(lane).to_contain_text("3 turns")
    line = await lane.get_by_role("img", name="Waiting in main").locator(".stroke").get_attribute("d")
    heights = [float(y) for y in re.findall(r" ([\d.]+)", line)]
    assert min(heights) < heights[-1]


async def test_a_trace_is_found_by_sender_session_or_message_id(page, stage):
    answered = await stage.say("hi", "1001")
    await stage.say("fail no such order", "1002")
    await visit(page, "Traces")
    journeys, search = page.locator(".journey"), page.get_by_role("searchbox")
    await expect(journeys).to_contain_text(["no such order", "It got its reply"])
    for query, status in (("1001", "Answered"), (session_of("1002"), "Failed"), (answered.message_id, "Answered")):
        await search.fill(query)
        await search.press("Enter")
        await expect(journeys.locator(".badge")).to_have_text([status])
    steps = page.get_by_role("list", name="Timeline").get_by_role("listitem")
    await expect(steps).to_contain_text(["Received", "Started on", "The turn ended", "Delivered"])
    await page.get_by_role("link", name="Open the session").click()
    await expect(page.locator(".bubble")).to_have_text("hi")
    await page.go_back()
    await expect(search).to_have_value(answered.message_id)
    await search.fill("nobody")
    await expect(page.get_by_text("never reached Laneway")).to_be_visible()


async def test_dead_letters_are_retried_and_dropped(page, stage):
    stage.telegram.fail("refused", times=2)
    await stage.say("one", "1001")
    await stage.say("two", "1002")
    await visit(page, "Dead letters")
    letters = page.locator(".letter")
    await expect(letters).to_contain_text(["re: two", "re: one"])
    await expect(letters.first).to_contain_text("blocked by the user")
    await button(letters.last, "Retry").click()
    await expect(page.get_by_role("link", name="Dead letters").locator(".count")).to_have_text("1")

    await button(letters, "Drop").click()
    await page.keyboard.press("Enter")  # Cancel has the focus
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert (await stage.rpc("deadLetters.list"))["total"] == 1
    await button(letters, "Drop").click()
    await button(page.get_by_role("dialog"), "Drop").click()
    await expect(page.get_by_text("No dead letters")).to_be_visible()
    await stage.fleet.idle()
    assert (stage.telegram.texts("1001"), stage.telegram.texts("1002")) == (["re: one"], [])


async def test_strangers_are_approved_declined_and_revoked(page, stage):
    await stage.say("let me in", "2001", "Depot")
    await stage.say("me too", "2002", "Kiosk")
    await visit(page, "Pairing")
    depot = page.get_by_role("row", name="Depot")
    assert await depot.locator("code").inner_text() in stage.telegram.texts("2001")[0]
    await button(page.get_by_role("row", name="Kiosk"), "Decline").click()
    await button(depot, "Approve").click()
    await expect(page.get_by_text("Nobody is waiting")).to_be_visible()
    await stage.say("hi", "2001")
    assert stage.telegram.texts("2001")[-1] == "re: hi"
    await button(page, "Revoke").click()
    await button(page.get_by_role("dialog"), "Revoke").click()
    await expect(page.get_by_text("Nobody has been approved")).to_be_visible()
    assert await stage.rpc("pairing.list") == {"pending": [], "approved": []}


async def test_usage_shows_what_is_left_when_it_was_read_and_the_tokens(page, stage):
    await stage.say("spend small-v1")
    quotas = [
        Quota("acme", "Acme", (Window("5h", 75.0),), 75.0, updated_ms=1_772_407_800_000),
        Quota("quiet", "Quiet", error="no answer in 5 s"),
    ]
    await stage.redis.hset("laneway:quotas", mapping={quota.provider: encode(quota) for quota in quotas})
    await visit(page, "Usage")
    await expect(page.locator(".quota > b")).to_have_text(["75%", "Unknown"])
    await expect(page.get_by_role("tooltip")).to_have_count(0)
    await page.locator(".quota").first.focus()
    await expect(page.get_by_role("tooltip")).to_contain_text("AcmeUpdated 2 Mar 2026, 08:30:00")
    cells = page.get_by_role("row", name="small-v1").get_by_role("cell")
    await expect(cells).to_have_text(["small-v1acme", "1,200", "34", "–", "–", "–"])
