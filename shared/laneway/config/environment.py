"""The config that the environment alone gives, for running without a file."""

import os
from typing import Any

from laneway.errors import ConfigError
from laneway.plugins import Plugins

DEFAULT_MODELS = {"openai": "gpt-5.4-mini", "anthropic": "claude-sonnet-5-6"}


def channels_from_environment() -> dict[str, Any]:
    """A section for each channel whose first variable is set. The loader fills in the credentials."""
    plugins = Plugins.load()
    firsts = {name: next(iter(plugins.channel(name).env.values()), "") for name in plugins.channel_ids}
    return {name: {} for name, variable in firsts.items() if os.environ.get(variable)}


def model_from_environment() -> dict[str, Any]:
    """The `agents` section, or nothing where there is no key, which leaves the echo agent."""
    name, base_url = os.environ.get("LANEWAY_MODEL", ""), os.environ.get("OPENAI_BASE_URL")
    usable = [provider for provider in DEFAULT_MODELS if os.environ.get(f"{provider.upper()}_API_KEY")]
    if base_url:  # its models' own names may hold a slash
        model = f"openai/{name.removeprefix('openai/') or DEFAULT_MODELS['openai']}"
    elif "/" in name:
        model = name
    elif usable:
        provider = "anthropic" if name.startswith("claude") else usable[0]
        model = f"{provider}/{name or DEFAULT_MODELS[provider]}"
    elif name:
        raise ConfigError("LANEWAY_MODEL needs OPENAI_API_KEY, OPENAI_BASE_URL or ANTHROPIC_API_KEY beside it.")
    else:
        return {}
    return {"agents": {"defaults": {"model": model}}}
