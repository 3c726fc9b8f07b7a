import pytest
from playwright.async_api import expect

from tests.console.support import button, enter

pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.xdist_group("console")]

FIRST, SECOND = "The **first** paragraph is here.", "And [the second](https://example.com/a)."


async def test_a_reply_streams_while_the_next_message_waits_and_both_outlast_a_reload(page, stage):
    await expect(page.get_by_text("Talk to main")).to_be_visible()
    await enter(page, "hold released")
    await expect(page.locator(".live .prose")).to_have_text("Holding.")
    await expect(page.get_by_role("img", name="main is typing")).to_be_visible()
    await enter(page, "and then")
    await expect(page.locator(".message.user").last).to_contain_text("Waiting")
    stage.release()
    said = ["hold released", "Holding. Done.", "and then", "re: and then"]
    await expect(page.locator(".message > :is(.bubble, .prose)")).to_have_text(said)
    await expect(button(page, "Stop")).to_be_hidden()
    await expect(page.locator(".live")).to_have_count(0)
    await page.reload()
    await expect(page.locator(".message > :is(.bubble, .prose)")).to_have_text(said)


async def test_stop_ends_the_run_and_a_failure_gives_a_notice(page, stage):
    await enter(page, "hold released")
    await expect(page.locator(".live .prose")).to_have_text("Holding.")
    await button(page, "Stop").click()
    await expect(page.locator(".live")).to_have_count(0)
    await expect(page.locator("textarea")).to_be_focused()
    assert [trace["outcome"] for trace in await stage.fleet.traces("turn")] == ["aborted"]
    await enter(page, "fail an internal detail")
    await expect(page.locator(".message").last).to_contain_text(stage.fleet.settings.config.messages.notices.failed)


async def test_commands_are_offered_and_answered_and_each_agent_has_its_own_chat(page):
    await button(page, "Say hello").click()
    await expect(page.locator(".message.assistant .prose")).to_have_text("re: Hello!")
    await page.locator("textarea").fill("/st")
    await expect(page.get_by_role("listbox").locator("code")).to_have_text(["/stop", "/status"])
    for key in ("ArrowDown", "Enter", "Enter"):
        await page.keyboard.press(key)
    await expect(page.locator(".message.command")).to_contain_text("collect")
    await button(page, "New chat").click()
    await expect(page.locator(".message .bubble")).to_have_text(["/new"])

    await page.get_by_role("combobox", name="Agent").select_option("parrot")
    await expect(page.get_by_text("Talk to 🦜 Parrot")).to_be_visible()
    await enter(page, "a cracker")
    await expect(page.locator(".message.assistant")).to_contain_text(["a cracker"])
    await expect(page.locator(".message.assistant bdi")).to_have_text("parrot")


async def test_the_preview_shows_each_channels_chunks_and_wire_text(page):
    await enter(page, f"say {FIRST}\n\n{SECOND}")
    preview = page.get_by_role("complementary", name="Channel preview")
    await expect(preview.locator(".chunk strong")).to_have_text("first")
    await expect(preview.get_by_role("link", name="the second")).to_have_attribute("href", "https://example.com/a")
    await preview.get_by_label("Limit").fill("40")
    await page.keyboard.press("Enter")
    await expect(preview.locator("figcaption")).to_contain_text(["cut between paragraphs", "2 of 2"])
    await preview.get_by_text("As sent").click()
    await expect(preview.locator(".wire").first).to_have_text("The <b>first</b> paragraph is here.")
    await preview.get_by_text("Slack").click()
    await expect(preview.locator(".wire")).to_have_text(
        ["The *first* paragraph is here.", "And <https://example.com/a|the second>."]
    )

    await page.set_viewport_size({"width": 360, "height": 640})
    await expect(preview).to_be_hidden()  # it would cover the chat
    await button(page, "Preview on channels").press("Enter")
    await expect(preview).to_be_visible()
    await page.keyboard.press("Escape")
    await expect(button(page, "Preview on channels")).to_be_focused()
