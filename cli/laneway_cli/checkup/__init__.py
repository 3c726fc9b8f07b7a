"""The checks of `laneway doctor`. Each asks its subject directly, so they work while the gateway is down."""

import asyncio
from pathlib import Path

from laneway.config.files import find_config
from laneway.errors import LanewayError
from laneway.http import Http
from laneway_cli.checkup.finding import Finding, fault, ok
from laneway_cli.checkup.running import check_running
from laneway_cli.checkup.services import check_channel, check_model, models_in_use
from laneway_cli.checkup.settings import check_settings
from laneway_cli.options import find_settings


async def examine(config: Path | None, *, offline: bool) -> list[Finding]:
    try:
        settings, file = find_settings(config), find_config(config)
    except LanewayError as error:
        *others, last = str(error).splitlines()
        fix = "Correct the config, and run `laneway doctor` again for the other checks."
        return [*(fault("config", line, "") for line in others), fault("config", last, fix)]
    findings = [ok("config", f"{file} loads" if file else "there is no file, so the environment counts")]
    findings += check_settings(settings)
    if offline:
        return findings
    http = Http()
    try:
        running, probes = await asyncio.gather(
            check_running(settings, config),
            asyncio.gather(
                *(check_channel(account, http) for account in settings.accounts.values()),
                *(check_model(settings, ref, http, needed=needed) for ref, needed in models_in_use(settings).items()),
            ),
        )
    finally:
        await http.close()
    return [*findings, *running, *filter(None, probes)]
