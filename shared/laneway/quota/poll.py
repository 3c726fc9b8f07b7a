"""Asks every provider in use for its quota."""

import asyncio

from laneway import log
from laneway.config.settings import Settings
from laneway.errors import LanewayError
from laneway.http import Http
from laneway.models import Endpoint
from laneway.plugins import resolve
from laneway.quota.record import Quota, Reading, UsageAdapter

TIMEOUT_S = 5


async def poll_quotas(settings: Settings, http: Http) -> list[Quota]:
    """One entry for each provider that is configured or used, and has an adapter and a key. Failures are entries."""
    config, catalog, adapters = settings.config, settings.catalog, settings.plugins.usage_adapters
    in_use = {*config.models.providers, *(ref.partition("/")[0] for ref in catalog.choices)}
    in_use |= {profile.provider for profile in config.auth.profiles.values()}
    return await asyncio.gather(
        *(
            _poll(adapters[name], provider, http)
            for name, provider in catalog.providers.items()
            if name in in_use and name in adapters and provider.key
        )
    )


async def _poll(adapter: UsageAdapter | str, provider: Endpoint, http: Http) -> Quota:
    try:
        ask: UsageAdapter = resolve(adapter, f"usage adapter {provider.name}") if isinstance(adapter, str) else adapter
        async with asyncio.timeout(TIMEOUT_S):
            return Quota.of(provider, await ask(provider, http))
    except TimeoutError:
        problem = f"no answer in {TIMEOUT_S} s"
    except LanewayError as error:
        problem = log.redact(str(error))
    except Exception as error:  # a changed format or a faulty plugin must not hide the other providers
        problem = log.describe(error)
    return Quota.of(provider, Reading({}), problem)
