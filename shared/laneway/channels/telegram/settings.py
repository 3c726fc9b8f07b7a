"""The keys of `channels.telegram`."""

import re
from urllib.parse import urlsplit

from laneway.channels.common import required, setting_key
from laneway.config.base import Secret
from laneway.config.channel import ChannelSettings
from laneway.errors import ConfigError


class TelegramSettings(ChannelSettings, frozen=True, kw_only=True):
    api_root: str = "https://api.telegram.org"
    """The Bot API's address, for a proxy or a simulator."""
    bot_token: Secret | None = None
    """From @BotFather. `tokenFile` names a file that holds it."""
    webhook_secret: Secret | None = None
    """Turns the webhook on; without it Laneway polls. 1 to 256 letters, digits, `_` and `-`."""
    previous_webhook_secret: Secret | None = None
    """Still accepted, during a rotation."""
    webhook_url: str = ""
    """The webhook's public address, registered at start. A bare origin gets the account's path added."""
    webhook_path: str = ""
    """If set, it must be `/webhooks/telegram/<account>`, the one path that is served."""
    link_preview: bool = True
    """Whether Telegram shows a preview of a reply's first link."""
    command_menu: bool = True
    """False leaves the bot's command menu as it is."""

    def checked_token(self, account: str) -> str:
        key = setting_key("telegram", account, "botToken")
        token = required(self.bot_token, key, "Get one from @BotFather.")
        if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
            raise ConfigError(f"{key} is not a bot token. One looks like 123456:ABC-def, and comes from @BotFather.")
        return token

    def checked_webhook_url(self, account: str) -> str:
        """The address to register, or nothing. Raises `ConfigError` if the webhook's keys do not fit together."""
        path, secret_key = f"/webhooks/telegram/{account}", setting_key("telegram", account, "webhookSecret")
        if self.webhook_url or self.previous_webhook_secret:
            required(self.webhook_secret, secret_key, "A webhook needs it; make one with `openssl rand -hex 32`.")
        if self.webhook_secret and not re.fullmatch(r"[\w-]{1,256}", self.webhook_secret, re.ASCII):
            raise ConfigError(f"{secret_key} may hold only letters, digits, _ and -, and at most 256 of them.")
        if self.webhook_path not in ("", path):
            key = setting_key("telegram", account, "webhookPath")
            raise ConfigError(f"{key}: this webhook is served at {path}. Remove the key and point webhookUrl there.")
        if not self.webhook_url:
            return ""
        if not re.match(r"https?://[\w.-]+(:\d+)?(/|$)", self.webhook_url):
            key = setting_key("telegram", account, "webhookUrl")
            raise ConfigError(f"{key} must be an address such as https://bot.example.com{path}.")
        origin = self.webhook_url.rstrip("/")
        return self.webhook_url if urlsplit(origin).path else origin + path
