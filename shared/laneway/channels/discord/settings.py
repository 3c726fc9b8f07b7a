"""`channels.discord`."""

from typing import Annotated

from msgspec import Meta

from laneway.config.base import Count, Id, Secret, Section
from laneway.config.channel import ChannelSettings, Group, Retry, merge_groups

PublicKey = Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")]


class DiscordRetry(Retry, frozen=True, kw_only=True):
    min_delay_ms: Count = 500
    """The first wait; each later one doubles."""


class Place(Group, frozen=True, kw_only=True):
    users: tuple[Id, ...] | None = None
    """The same as `allowFrom`."""

    def as_group(self, *, enabled: bool = True) -> Group:
        return Group(
            enabled=enabled and self.enabled,
            require_mention=self.require_mention,
            allow_from=self.users if self.allow_from is None else self.allow_from,
        )


class GuildChannel(Place, frozen=True, kw_only=True):
    allow: bool = True
    """The same as `enabled`."""


class Guild(Place, frozen=True, kw_only=True):
    channels: dict[str, GuildChannel] = {}  # noqa: RUF012 - msgspec copies it
    """By channel id, or `*` for all. If there are any, the server's other channels are ignored."""


class Commands(Section, frozen=True, kw_only=True):
    native: bool = True
    """Registers the chat commands as slash commands."""


class DiscordSettings(ChannelSettings, frozen=True, kw_only=True):
    token: Secret | None = None
    """The bot's token, from the Bot page of the Developer Portal."""
    public_key: PublicKey | None = None
    """The application's public key. With it, slash commands can come to the webhook."""
    message_content_intent: bool = True
    """False connects without this privileged intent. The bot then reads only direct messages and mentions."""
    guilds: dict[str, Guild] = {}  # noqa: RUF012
    """By server id, or `*` for all."""
    commands: Commands = Commands()
    api_root: str = "https://discord.com"
    """The platform's address, for a proxy or a simulator."""
    history_limit: Count | None = 20
    """Overrides `messages.groupChat.historyLimit`."""
    retry: DiscordRetry = DiscordRetry()

    def group(self, chat: str, parent_chat: str, guild: str) -> tuple[Group | None, bool]:
        """The most particular entry decides: the thread's, the channel's, the server's, then those for all."""
        own, every = self.guilds.get(guild), self.guilds.get("*")
        server = own or every
        if server is None or chat in self.groups or parent_chat in self.groups:
            entry, listed = super().group(chat, parent_chat, guild)
            shut_out = entry is None and self.guilds and self.group_policy != "open"
            return Group(enabled=False) if shut_out else entry, listed
        channels = [server.channels[key] for key in (chat, parent_chat, "*") if key in server.channels]
        enabled = server.enabled and bool(channels or not server.channels)
        entry = merge_groups(
            *[channel.as_group(enabled=enabled and channel.allow) for channel in channels],
            server.as_group(enabled=enabled),
            every.as_group() if every else None,
            self.groups.get("*"),
        )
        return entry, own is not None or chat in server.channels or parent_chat in server.channels
