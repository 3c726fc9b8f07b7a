import pytest
from playwright.async_api import expect

from laneway.transcript import Message
from tests.console.support import button, enter, session_of, visit

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]


async def test_a_person_takes_over_a_session_and_hands_it_back(page, stage):
    await stage.say("hi", name="Front desk")
    await visit(page, "Sessions")
    await page.get_by_role("link", name="Front desk").click()
    await expect(page.locator("textarea")).to_be_disabled()
    await button(page, "Pause").click()
    await expect(page.locator("textarea")).to_be_enabled()
    await stage.say("anyone there?", name="Front desk")
    await expect(page.locator(".bubble")).to_have_text(["hi", "anyone there?"])
    await enter(page, "Yes, a **person**.")
    await expect(page.locator("#toasts")).to_have_text("Delivered.")
    await expect(page.locator(".message strong")).to_have_text("person")

    await page.get_by_label("Queue mode").select_option("interrupt")
    await expect(page.get_by_text("stops it and takes its place")).to_be_visible()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Front desk")
    await button(page, "Resume").click()
    await expect(page.locator("textarea")).to_be_disabled()
    await stage.say("thanks")
    assert stage.telegram.texts("1001") == ["re: hi", "Yes, a person.", "re: thanks"]
    assert (await stage.rpc("sessions.get", key=session_of("1001")))["effective"]["queueMode"] == "interrupt"


async def test_a_long_transcript_is_in_the_viewers_zone_and_pages_back(page, stage):
    await stage.say("hi")
    [key] = await stage.redis.keys("laneway:transcript:*")
    march_1_at_23_30_utc = 1_772_407_800_000
    await stage.redis.lpush(key, *(Message("user", f"old {n}", march_1_at_23_30_utc).stored() for n in range(60)))
    await page.goto(f"{stage.url}/#/sessions?key={session_of('1001')}")
    await expect(page.locator(".message")).to_have_count(50)
    await expect(page.locator(".day").first).to_contain_text("2 March 2026")
    await expect(page.locator(".message time").first).to_have_text("08:30")
    await page.set_viewport_size({"width": 360, "height": 480})
    await expect(page.locator(".message").last).to_be_in_viewport()
    await button(page, "Show earlier messages").click()
    await expect(page.locator(".bubble")).to_have_text([*(f"old {n}" for n in reversed(range(60))), "hi"])
    await expect(button(page, "Show earlier messages")).to_be_hidden()

    await page.goto(f"{stage.url}/#/sessions?key={session_of('4040')}")
    await expect(page.get_by_text("There is no such session")).to_be_visible()


async def test_the_list_pages_by_keyboard_and_a_search_reaches_the_oldest(page, stage):
    async with stage.redis.pipeline(transaction=False) as pipe:
        for number in range(1200):
            title = "Depot" if number < 30 else "Shop"
            fields = {"v": 1, "id": number, "kind": "direct", "channel": "telegram", "title": f"{title} {number}"}
            pipe.hset(f"laneway:session:{session_of(number)}", mapping=fields)
            pipe.zadd("laneway:sessions", {session_of(number): number})
        await pipe.execute()
    await visit(page, "Sessions")
    names, pages = page.locator("tbody bdi"), page.get_by_role("navigation", name="Pages")
    await button(page, "Older").press("Enter")
    await expect(pages).to_contain_text("26–50 of 1,200")
    await page.keyboard.press("Enter")
    await expect(names).to_have_text([f"Shop {number}" for number in range(1149, 1124, -1)])

    search = page.get_by_role("searchbox")
    await search.fill("depot")
    await expect(pages).to_contain_text("1–25 of the matches")
    await button(page, "Older").press("Enter")
    await expect(names).to_have_text([f"Depot {number}" for number in range(4, -1, -1)])
    await expect(button(page, "Newer")).to_be_focused()
    await search.fill("nobody")
    await expect(page.get_by_text("No session matches")).to_be_visible()


async def test_a_row_that_changes_keeps_the_focus(page, stage):
    await stage.say("hi", "1001", "Front desk")
    await stage.say("hi", "1002", "Depot")
    await visit(page, "Sessions")
    await page.get_by_role("link", name="Front desk").focus()
    await stage.say("again", "1001", "Front desk")
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # sooner than the next poll
    await expect(page.locator("tbody bdi")).to_have_text(["Front desk", "Depot"])
    await expect(page.get_by_role("link", name="Front desk")).to_be_focused()
