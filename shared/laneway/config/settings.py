"""A loaded config, with the cascade resolved and the plugins registered. Both roles start from one."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from laneway.channels.base import Bridge, Channel, ChannelPlugin
from laneway.config.agents import AgentEntry
from laneway.config.channel import ChannelSettings
from laneway.config.schema import Config
from laneway.http import Http
from laneway.models import Catalog
from laneway.plugins import Plugins


@dataclass(frozen=True)
class Account:
    """One bot on one platform."""

    plugin: ChannelPlugin
    id: str
    settings: ChannelSettings
    """The account's keys, over the channel's, over `channels.defaults`."""

    def connect(self, http: Http) -> Channel:
        return self.plugin.create(self.id, self.settings, http)


@dataclass(frozen=True)
class Settings:
    config: Config
    """Each entry of `agents.list` already holds what it takes from `agents.defaults`."""
    plugins: Plugins
    accounts: dict[tuple[str, str], Account]
    """The enabled ones, by channel and account id."""
    folder: Path
    """Where the config file lies, or the working directory. Handlers and plugins are imported from here too."""
    ignored: tuple[str, ...] = ()
    """A line for each key of OpenClaw's that the config holds and Laneway does without."""

    @cached_property
    def agents(self) -> dict[str, AgentEntry]:
        return {entry.id: entry for entry in self.config.agents.entries}

    @cached_property
    def default_agent(self) -> AgentEntry:
        entries = self.config.agents.entries
        return next((entry for entry in entries if entry.default), entries[0])

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.config)

    def find_accounts(self, channel: str | None, account: str | None = None) -> list[tuple[str, str]]:
        """Keys of `accounts`. `None` fits any."""
        return [key for key in self.accounts if channel in (None, key[0]) and account in (None, key[1])]

    @cached_property
    def bridged(self) -> list[tuple[str, str]]:
        """The accounts that need a standing connection."""
        http = Http()  # never used, so it opens nothing
        channels = {key: account.connect(http) for key, account in self.accounts.items()}
        return [key for key, channel in channels.items() if isinstance(channel, Bridge) and channel.needs_bridge]

    @cached_property
    def lanes(self) -> dict[str, int]:
        """The size of each lane across the fleet."""
        defaults = self.config.agents.defaults
        sizes = {entry.lane: 1 for entry in self.config.agents.entries}
        sizes |= {"main": defaults.max_concurrent or 4, "subagent": defaults.subagents.max_concurrent, "heartbeat": 1}
        return sizes | {name: lane.max_concurrent for name, lane in self.config.lanes.items()}

    def lane_setting(self, lane: str) -> str:
        """The key to raise when this lane is full: its own size, or the bound on all lanes if that is as tight."""
        bound = self.config.agents.defaults.max_concurrent
        if bound and self.lanes.get(lane, 1) >= (bound if lane == "main" else max(1, bound // 2)):
            return "agents.defaults.maxConcurrent"
        built_in = {"main": "agents.defaults.maxConcurrent", "subagent": "agents.defaults.subagents.maxConcurrent"}
        return built_in[lane] if lane in built_in and lane not in self.config.lanes else f"lanes.{lane}.maxConcurrent"
