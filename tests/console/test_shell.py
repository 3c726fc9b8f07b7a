"""What all views share: the keyboard, the themes and the connection."""

import re

import pytest
from playwright.async_api import expect

from tests.console.support import VIEWS, button, enter, sign_in, visit
from tests.fleet import until

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]


async def test_the_keyboard_alone_writes_a_message_and_reaches_every_view(page):
    await expect(page.locator("textarea")).to_be_focused()
    await page.keyboard.type("one")
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.type("two\n")
    await expect(page.locator(".message.assistant:not(.live) .line")).to_have_text(["re: one", "two"])
    for view in VIEWS[1:]:
        for _ in range(20):
            await page.keyboard.press("Shift+Tab")
            if await page.evaluate("(view) => document.activeElement.textContent === view", view):
                break
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading", level=1, name=view)).to_be_focused()
        await expect(page.locator("[aria-current=page]")).to_have_text(view)


async def test_the_theme_follows_the_system_until_it_is_switched(page):
    light, dark, body = "rgb(245, 246, 245)", "rgb(15, 18, 20)", page.locator("body")
    await expect(body).to_have_css("background-color", light)
    await page.emulate_media(color_scheme="dark")
    await expect(body).to_have_css("background-color", dark)
    await button(page, "Switch theme").click()
    await page.reload()
    await expect(body).to_have_css("background-color", light)
    await button(page, "Switch theme").click()
    await expect(body).to_have_css("background-color", dark)


async def test_a_reply_that_ends_during_an_outage_comes_from_another_replica(page, stage):
    async def only_holder():
        by_clients = {await ingress.metric("laneway_gateway_clients"): ingress for ingress in stage.fleet.ingresses}
        return by_clients.keys() == {0, 1} and (by_clients[1], by_clients[0])

    await enter(page, "hold released")
    await expect(page.locator(".live .prose")).to_have_text("Holding.")
    holder, other = await until(only_holder)
    other.freeze()
    holder.kill()
    try:
        await expect(page.get_by_role("alert")).to_contain_text("Reconnecting")
        stage.release()
        await stage.fleet.idle()
        await enter(page, "still there?")
        await expect(page.locator("#toasts")).to_contain_text("not connected")
        await expect(page.locator("textarea")).to_have_value("still there?")
        other.thaw()
        await expect(page.locator(".message.assistant:not(.live) .prose")).to_have_text("Holding. Done.")
        await expect(page.get_by_role("alert")).to_be_empty()
        await page.keyboard.press("Enter")
        await expect(page.locator(".message .prose")).to_have_text(["Holding. Done.", "re: still there?"])
        await expect(page.locator(".bubble")).to_have_text(["hold released", "still there?"])
    finally:
        other.thaw()
        holder.start()
        await holder.ready()


@pytest.mark.real_redis
async def test_a_warning_stands_while_redis_is_away(page, stage):
    stage.fleet.redis_process.freeze()
    try:
        await expect(page.get_by_role("alert")).to_contain_text("Redis")
    finally:
        stage.fleet.redis_process.thaw()
    await expect(page.get_by_role("alert")).to_be_empty()


async def test_a_warning_stands_while_no_worker_runs(page, stage):
    worker = stage.fleet.worker
    await expect(page.locator(".connection")).to_contain_text("Connected")
    await expect(page.get_by_role("alert")).to_be_empty()
    await worker.terminate()
    try:
        await expect(page.get_by_role("alert")).to_contain_text("No worker is running")
        await expect(page.get_by_role("alert").locator("code")).to_have_text("laneway worker")
    finally:
        worker.start()
        await worker.ready()
    await expect(page.get_by_role("alert")).to_be_empty()


@pytest.mark.parametrize(("view", "rows"), [("Sessions", "tbody tr"), ("Traces", "main details")])
async def test_a_search_is_read_again_after_a_reconnect(tab, stage, view, rows):
    """The clock repeats no search, so only the reconnect can bring the new match."""
    sockets = []

    def relay(socket):
        socket.connect_to_server()
        sockets.append(socket)

    await tab.route_web_socket(re.compile(""), relay)
    await stage.say("hi", sender="1002")
    await sign_in(tab, stage.url)
    await visit(tab, view)
    await tab.get_by_role("searchbox").fill("1001")
    await expect(tab.locator(".empty h2")).to_have_text(re.compile("No session matches|No trace found"))
    await stage.say("hi", sender="1001")
    await expect(tab.locator(rows)).to_have_count(0)
    await sockets[-1].close(code=1012)
    await expect(tab.locator(rows)).to_have_count(1)
    await expect(tab.locator(rows)).to_contain_text("1001")
    await expect(tab.get_by_role("searchbox")).to_have_value("1001")
