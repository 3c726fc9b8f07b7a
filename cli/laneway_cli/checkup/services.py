"""Checks that ask a platform or a model."""

import asyncio

from laneway.channels.base import Probe
from laneway.config.settings import Account, Settings
from laneway.errors import ConfigError, LanewayError
from laneway.http import Http
from laneway.log import describe
from laneway.models import model_refs, probe_model
from laneway_cli.checkup.finding import Finding, fault, ok, warning

_CHANNEL_S, _MODEL_S = 20, 60  # a local model may have to be loaded first


async def check_channel(account: Account, http: Http) -> Finding | None:
    check, path = f"{account.plugin.id}:{account.id}", f"channels.{account.plugin.id}"
    try:
        channel = account.connect(http)
    except ConfigError:
        return None  # the config's own checks have said so
    if not isinstance(channel, Probe):
        return ok(check, "is configured; this channel has no check of its credentials")
    try:
        async with asyncio.timeout(_CHANNEL_S):
            return ok(check, await channel.probe())
    except Exception as error:
        return fault(check, _said(error), f"Check the credentials and the addresses in {path}.")


def models_in_use(settings: Settings) -> dict[str, bool]:
    """For each, whether an agent needs it. The others are fallbacks."""
    chains = [model_refs(agent) for agent in settings.agents.values() if not agent.handler]
    return {ref: any(ref == other[0] for other in chains if other) for chain in chains for ref in chain}


async def check_model(settings: Settings, ref: str, http: Http, *, needed: bool) -> Finding:
    try:
        async with asyncio.timeout(_MODEL_S):
            return ok("model", await probe_model(settings.catalog, http, ref))
    except Exception as error:
        fix = f"Check models.providers.{ref.partition('/')[0]}, or choose another model."
        return (fault if needed else warning)("model", _said(error), fix)


def _said(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "there was no answer in time"
    return str(error) if isinstance(error, LanewayError) else describe(error)
