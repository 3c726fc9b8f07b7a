"""Hostile text, the content security policy, and tokens."""

import contextlib
import sqlite3

import pytest
from playwright.async_api import expect

from laneway.codec import encode
from laneway.quota import Quota
from tests.console.support import HOSTILE, LAUNCH, READ, SEND, button, enter, session_of, sign_in, visit
from tests.fleet import TOKEN

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]

FITS = """() => [document.documentElement, ...document.querySelectorAll(".page, .transcript")]
    .every((each) => each.scrollWidth <= each.clientWidth)"""


async def test_hostile_text_stays_text_in_every_view_and_fits_a_phone(page, stage):
    async def shown_as_text(selector):
        await expect(page.locator(selector).first).to_contain_text(HOSTILE)
        await expect(page.locator("main :is(img, script)")).to_have_count(0)
        assert await page.evaluate(FITS), selector

    wide = HOSTILE + "W" * 300
    await page.set_viewport_size({"width": 360, "height": 640})
    await enter(page, f"say {wide} [a](javascript:alert(3)) ![b]({stage.url}/pixel.png)\n\n```\n{wide}\n```")
    await shown_as_text(".message.assistant:not(.live) pre")
    await shown_as_text(".message.assistant .line")
    await shown_as_text(".bubble")
    await expect(page.locator(".message a")).to_have_text(["b"])
    await button(page, "Preview on channels").click()
    await shown_as_text(".chunk")

    for text in (f"tool {wide}", f"spend {wide}"):
        await stage.say(text, "1001", HOSTILE)
    await stage.say("hi", "2001", wide)
    stage.telegram.fail("refused")
    await stage.say(wide, "1002", HOSTILE)
    await stage.say(f"fail {wide}", "1003", HOSTILE)
    await stage.redis.hset("laneway:quotas", "acme", encode(Quota("acme", HOSTILE, error=wide)))
    await visit(page, "Fleet")
    await expect(page.get_by_role("row", name="Telegram")).to_be_visible()
    assert await page.evaluate(FITS)
    for view, *selectors in (
        ("Traces", ".verdict"),
        ("Dead letters", ".letter blockquote"),
        ("Pairing", "td bdi"),
        ("Usage", ".provider h3", ".provider .notice", "td"),
        ("Sessions", "td bdi"),
    ):
        await visit(page, view)
        for selector in selectors:
            await shown_as_text(selector)
    await page.get_by_role("row", name=session_of("1001")).get_by_role("link").click()
    await page.get_by_text("Tool result").click()
    for selector in ("h1", ".message bdi", ".step[open] pre"):
        await shown_as_text(selector)


async def test_the_policy_refuses_markup_inline_scripts_and_other_origins(page, stage):
    elsewhere = stage.telegram.url
    before = stage.telegram.requests
    breached = await page.evaluate(
        """(elsewhere) => new Promise((resolve) => {
            const directives = new Set();
            document.addEventListener("securitypolicyviolation", ({ effectiveDirective }) => {
                if (directives.add(effectiveDirective).size === 5) resolve([...directives].sort());
            });
            setTimeout(() => resolve([...directives].sort()), 20_000);
            const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
            try { document.body.innerHTML = "<b>markup</b>"; } catch {}
            const script = document.createElement("script");
            script.append("document.title = 'ran'");
            document.body.append(script);
            add("img", { src: elsewhere });
            add("iframe", { src: elsewhere });
            add("style", { textContent: "body { display: none }" });
            fetch(elsewhere).catch(() => {});
        })""",
        elsewhere,
    )
    assert breached == ["connect-src", "frame-src", "img-src", "require-trusted-types-for", "style-src-elem"]
    assert (await page.title(), stage.telegram.requests) == ("Chat · Laneway", before)
    await expect(page.get_by_role("heading", name="Chat")).to_be_visible()
    page.problems.clear()


async def test_only_the_consoles_files_are_served_and_every_replica_tags_them_alike(context, stage):
    first, second = (ingress.url for ingress in stage.fleet.ingresses)
    index = await context.request.get(first)
    assert "frame-ancestors 'none'" in index.headers["content-security-policy"]
    assert (await context.request.get(second, headers={"if-none-match": index.headers["etag"]})).status == 304
    assert (await context.request.get(f"{first}/console/..%2F__init__.py")).status == 404


async def test_a_read_only_token_sees_all_and_changes_nothing(tab, stage):
    stage.telegram.fail("refused")
    await stage.say("hi", name="Front desk")
    await stage.say("let me in", "2001")
    sent = []
    tab.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    await sign_in(tab, stage.url, READ)
    await expect(tab.locator("textarea")).to_be_disabled()
    await expect(tab.get_by_placeholder("Needs a token with the send scope")).to_be_visible()

    async def refused(label):
        await expect(button(tab, label)).to_be_disabled()
        await button(tab, label).press("Enter")
        await expect(tab.locator("#toasts")).to_have_text("Needs a token with the admin scope. Yours has read.")

    for view, *labels in (("Dead letters", "Retry", "Drop", "Retry all"), ("Pairing", "Approve", "Decline")):
        await visit(tab, view)
        for label in labels:
            await refused(label)
    for view, selector in (("Fleet", ".lane"), ("Traces", ".journey"), ("Usage", ".empty"), ("Sessions", ".cover")):
        await visit(tab, view)
        await expect(tab.locator(selector).first).to_be_visible()
    await tab.get_by_role("link", name="Front desk").click()
    await expect(tab.locator(".bubble")).to_have_text("hi")
    await expect(tab.get_by_label("Queue mode")).to_be_disabled()
    await refused("Pause")
    assert sent and not [frame for frame in sent for verb in ("patch", "retry", "drop", "approve") if verb in frame]

    await button(tab, "Sign out").click()
    await sign_in(tab, stage.url, SEND)
    await enter(tab, "hi")
    await expect(tab.locator(".message.assistant .prose")).to_have_text("re: hi")


async def test_the_token_is_in_no_address_history_or_log_and_goes_with_sign_out(browser, stage, tmp_path):
    addresses, wrong = [], "wrong-token-0123456789"
    async with await browser.browser_type.launch_persistent_context(tmp_path, **LAUNCH) as profile:
        [page] = profile.pages
        page.on("request", lambda request: addresses.append(request.url))
        page.on("websocket", lambda socket: addresses.append(socket.url))
        await page.goto(stage.url)
        await page.get_by_label("Gateway token").fill(wrong)
        await button(page, "Sign in").click()
        await expect(page.get_by_role("alert")).to_have_text("The gateway does not know this token.")
        await sign_in(page, stage.url)
        await visit(page, "Fleet")
        stored = "JSON.stringify([sessionStorage, localStorage, document.cookie])"
        assert (await page.evaluate(stored)).count(TOKEN) == 1
        await button(page, "Sign out").click()
        assert TOKEN not in await page.evaluate(stored)
    with contextlib.closing(sqlite3.connect(tmp_path / "Default/History")) as history:
        visited = [url for (url,) in history.execute("select url from urls")]
    assert f"{stage.url}/#/fleet" in visited and "A wrong token was tried" in stage.fleet.logs
    everything = "\n".join([*addresses, *visited, stage.fleet.logs, stage.nginx.log])
    assert TOKEN not in everything and wrong not in everything
