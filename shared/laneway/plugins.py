"""The plugin API. A plugin is a function that takes `Plugins` and registers things on it.

It is found through the entry point group `laneway.plugins`, or named in the config's `plugins` list.
"""

import pkgutil
from collections.abc import Awaitable, Callable, Iterable
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from laneway.envelope import WEBCHAT
from laneway.errors import ConfigError, no_such

if TYPE_CHECKING:
    from laneway.channels.base import ChannelPlugin
    from laneway.markdown import Measure, Renderer, Transform
    from laneway.prompt import EnvelopeFormat
    from laneway.protocol.base import Method, P, R
    from laneway.quota import UsageAdapter
    from laneway.tools import Tool

BUILT_IN_CHANNELS = ("telegram", "discord", "slack", "whatsapp", "signal")
BUILT_IN_USAGE_ADAPTERS = ("openrouter", "deepseek", "minimax", "zai")


def resolve(name: str, key: str) -> Any:
    """Imports `module:attribute`. `key` says where the name came from."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise ConfigError(f"{key}: cannot load {name!r}: {error}") from error


class Plugins:
    def __init__(self) -> None:
        self._channels: dict[str, ChannelPlugin | str] = {}
        self.envelope_format: EnvelopeFormat | None = None
        self.tools: dict[str, Tool | Callable[..., Any]] = {}
        self.usage_adapters: dict[str, UsageAdapter | str] = {}
        self.ir_transforms: list[tuple[str | None, Transform]] = []
        self.renderers: dict[str, Renderer] = {}
        self.measures: dict[str, Measure] = {}
        self.methods: dict[str, tuple[Method[Any, Any], Callable[[Any, Any], Awaitable[Any]]]] = {}

    @classmethod
    def load(cls, names: Iterable[str] = ()) -> "Plugins":
        """The built-in plugins, then the installed ones, then those named. A later one replaces an earlier."""
        plugins = cls()
        for channel in BUILT_IN_CHANNELS:
            plugins.register_channel(channel, f"laneway.channels.{channel}.plugin:plugin")
        for provider in BUILT_IN_USAGE_ADAPTERS:
            plugins.register_usage_adapter(provider, f"laneway.quota.adapters:{provider}")
        for point in entry_points(group="laneway.plugins"):
            resolve(point.value, f"entry point {point.name}")(plugins)
        for index, name in enumerate(names):
            register: Callable[[Plugins], None] = resolve(name, f"plugins[{index}]")
            register(plugins)
        return plugins

    def register_channel(self, channel: str, plugin: "ChannelPlugin | str") -> None:
        """Given as `module:attribute`, the plugin is imported only if the channel is used."""
        self._channels[channel] = plugin

    def register_tool(self, tool: "Tool | Callable[..., Any]") -> None:
        """A typed function, under its own name, or a `Tool`. Agents get it only through `tools.allow`."""
        self.tools[tool.__name__ if callable(tool) else tool.name] = tool

    def register_usage_adapter(self, provider: str, adapter: "UsageAdapter | str") -> None:
        """Reads this provider's quota. Given as `module:attribute`, it is imported at the first poll."""
        self.usage_adapters[provider] = adapter

    def register_method(self, method: "Method[P, R]", handler: "Callable[[Any, P], Awaitable[R]]") -> None:
        """Adds a gateway method. The handler gets a `laneway_ingress.gateway.call.Call` and the checked params."""
        self.methods[method.name] = (method, handler)

    def register_envelope_format(self, format_envelope: "EnvelopeFormat") -> None:
        """Replaces the way that a user's message is shown to agents."""
        self.envelope_format = format_envelope

    def register_ir_transform(self, transform: "Transform", channel: str | None = None) -> None:
        """Changes every reply's IR before it is chunked, on one channel or on all. Transforms run in this order."""
        self.ir_transforms.append((channel, transform))

    def register_channel_renderer(self, channel: str, render: "Renderer") -> None:
        """Replaces the function that writes a chunk in the channel's markup."""
        self.renderers[channel] = render

    def register_measure(self, channel: str, measure: "Measure | str") -> None:
        """Sets the unit of `textChunkLimit`: `characters`, `utf16`, `bytes`, or a function that counts, say, tokens."""
        from laneway.markdown.measures import MEASURES

        if isinstance(measure, str) and measure not in MEASURES:
            raise ConfigError(f"There is no measure {measure!r}. Give a function, or one of: {', '.join(MEASURES)}.")
        self.measures[channel] = MEASURES[measure] if isinstance(measure, str) else measure

    @property
    def channel_ids(self) -> list[str]:
        return list(self._channels)

    @property
    def channel_ids_with_webchat(self) -> list[str]:
        """All that a session's channel may be."""
        return [*self._channels, WEBCHAT]

    def channel(self, channel: str) -> "ChannelPlugin":
        plugin = self._channels.get(channel)
        if plugin is None:
            raise ConfigError(no_such("channel", channel, self._channels))
        found: ChannelPlugin = resolve(plugin, f"channel {channel}") if isinstance(plugin, str) else plugin
        return found
