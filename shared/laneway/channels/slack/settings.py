"""The keys of `channels.slack`."""

from typing import Literal

from laneway.channels.common import required, setting_key
from laneway.config.base import Id, Secret
from laneway.config.channel import ChannelSettings, Group, merge_groups
from laneway.errors import ConfigError

API_ROOT = "https://slack.com/api"


class SlackChannel(Group, frozen=True, kw_only=True):
    allow: bool = True
    """The same as `enabled`."""
    users: tuple[Id, ...] | None = None
    """The same as `allowFrom`."""

    def as_group(self) -> Group:
        allow_from = self.users if self.allow_from is None else self.allow_from
        return Group(enabled=self.enabled and self.allow, require_mention=self.require_mention, allow_from=allow_from)


class SlackSettings(ChannelSettings, frozen=True, kw_only=True):
    api_root: str = API_ROOT
    """The Web API's address, for a proxy or a simulator. A bare origin gets `/api` added."""
    bot_token: Secret | None = None
    """The app's Bot User OAuth Token, `xoxb-…`."""
    app_token: Secret | None = None
    """An app-level token, `xapp-…`. Turns Socket Mode on."""
    signing_secret: Secret | None = None
    """Turns the webhook on, for the Events API."""
    previous_signing_secret: Secret | None = None
    """Still accepted, during a rotation."""
    mode: Literal["socket", "http"] | None = None
    """Uses only Socket Mode, or only the webhook. Default: each one whose secret is set."""
    channels: dict[str, SlackChannel] = {}  # noqa: RUF012 - msgspec copies it
    """By channel id, or `*` for all. The same as `groups`, which it overrides."""

    def group(self, chat: str, parent_chat: str, guild: str) -> tuple[Group | None, bool]:
        own, every = (
            entry.as_group() if (entry := self.channels.get(name)) else self.groups.get(name) for name in (chat, "*")
        )
        return merge_groups(own, every), own is not None

    def checked_token(self, account: str) -> str:
        """Raises `ConfigError` unless the account can both send and receive."""

        def key(name: str) -> str:
            return setting_key("slack", account, name)

        token = required(self.bot_token, key("botToken"), "Copy it from the app's OAuth & Permissions page.")
        if self.mode == "http" or self.previous_signing_secret:
            required(self.signing_secret, key("signingSecret"), "Copy it from the app's Basic Information page.")
        if self.mode == "socket" or not self.signing_secret:
            hint = "Make one with the scope connections:write for Socket Mode, or set signingSecret for the Events API."
            required(self.app_token, key("appToken"), hint)
        if named := next((name for name in (*self.channels, *self.groups) if name.startswith("#")), None):
            raise ConfigError(f"{key('channels')}: use the channel's id, such as C0123ABC, in place of {named}.")
        return token
