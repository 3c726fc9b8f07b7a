"""LINE as a Laneway channel."""

from laneway.plugins import Plugins


def register(plugins: Plugins) -> None:
    plugins.register_channel("line", "laneway_line.channel:plugin")
