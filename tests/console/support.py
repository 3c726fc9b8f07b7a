"""A fleet behind the shipped nginx, and the ways in which tests and people reach it."""

import shutil

from playwright.async_api import expect

from tests.fleet import TOKEN

READ, SEND = "read-token-0123456789", "send-token-0123456789"
VIEWS = ("Chat", "Fleet", "Sessions", "Traces", "Dead letters", "Pairing", "Usage")
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"
CHROMIUM = shutil.which("chromium")
LAUNCH = {
    "executable_path": CHROMIUM,
    "args": [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ],
}


def session_of(sender):
    return f"agent:main:telegram:default:direct:{sender}"


async def sign_in(page, url, token=TOKEN):
    await page.goto(url)
    await page.get_by_label("Gateway token").fill(token)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("navigation", name="Views")).to_be_visible()


async def visit(page, view):
    await page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    await expect(page.get_by_role("heading", level=1)).to_have_text(view)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def enter(page, text):
    """Sends a message from the chat or a session."""
    await page.locator("textarea").fill(text)
    await page.keyboard.press("Enter")


class Stage:
    """`url` is the console's address. Telegram answers senders 1001 to 1003, and gives others a pairing code."""

    def __init__(self, fleet, nginx, telegram):
        self.fleet, self.nginx, self.telegram = fleet, nginx, telegram
        self.redis, self.url = fleet.redis, nginx.private_url

    async def clear(self):
        self.release()
        await self.fleet.idle()
        kept = ("laneway:workers", "laneway:pulse", "laneway:bridge:", "laneway:position:")
        if keys := [key for key in await self.redis.keys() if not key.startswith(kept)]:
            await self.redis.delete(*keys)
        (self.fleet.folder / "released").unlink()
        self.telegram.chats.clear()
        self.telegram.fault = lambda call: None

    def release(self):
        """Ends the turns that were told to `hold released`."""
        (self.fleet.folder / "released").touch()

    async def rpc(self, method, **params):
        status, answer = await self.fleet.rpc(method, params)
        assert status == 200, answer
        return answer["payload"]

    async def write(self, text, sender="1001", name=None):
        update = self.telegram.message(text, sender=sender)
        if name:
            update.payload["message"]["from"]["first_name"] = name
        assert await self.telegram.deliver(update, self.nginx.url) == 200
        return update

    async def say(self, text, sender="1001", name=None):
        """Writes on Telegram, and waits until all that follows from it is done."""
        update = await self.write(text, sender, name)
        await self.fleet.idle()
        return update
