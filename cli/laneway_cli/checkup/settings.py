"""Checks of a config that loads. They connect to nothing."""

from collections.abc import Iterator

import tzlocal

from laneway.config.agents import AgentEntry
from laneway.config.settings import Settings
from laneway.errors import ConfigError
from laneway.http import Http
from laneway.log import describe
from laneway.models import KNOWN_PROVIDERS, model_refs
from laneway.plugins import resolve
from laneway.prompt import user_zone
from laneway_cli.checkup.finding import Finding, fault, ok, warning


def check_settings(settings: Settings) -> Iterator[Finding]:
    for line in settings.ignored:
        yield warning("config", line, "Remove the key: it is ignored.")
    for agent in settings.agents.values():
        yield _agent(settings, agent)
    yield _zones(settings)
    for (channel, name), account in settings.accounts.items():
        try:
            account.connect(Http())
        except ConfigError as error:
            yield fault(f"{channel}:{name}", str(error), f"Correct channels.{channel}.")
        if account.settings.dm_policy == "open" and settings.config.session.dm_scope == "main":
            text = "anyone may write, and all direct chats share one session"
            yield warning(f"{channel}:{name}", text, "Remove session.dmScope.")


def _agent(settings: Settings, agent: AgentEntry) -> Finding:
    check = f"agent {agent.id}"
    if agent.handler:
        try:
            function = resolve(agent.handler, "handler")
        except (Exception, SystemExit) as error:  # importing runs the user's code
            return fault(check, describe(error), f"Make {agent.handler} importable from {settings.folder}.")
        if not callable(function):
            return fault(check, f"{agent.handler} is not a function", "Name one in the agent's `handler`.")
        return ok(check, f"runs {agent.handler}")
    if not (refs := model_refs(agent)):
        return warning(check, "has no model and no handler, so it echoes", "Set agents.defaults.model.")
    provider = settings.catalog.resolve(refs[0]).provider
    known = KNOWN_PROVIDERS.get(provider.name)
    if known and not provider.key and provider.base_url == known.base_url:
        return fault(check, f"there is no key for {refs[0]}", provider.advice(401))
    return ok(check, f"runs {refs[0]}")


def _zones(settings: Settings) -> Finding:
    agents = settings.agents.values()
    try:
        zones = {str(user_zone(agent)) for agent in agents}
        if any(agent.envelope_timezone.lower() == "local" for agent in agents):
            zones.add(str(tzlocal.get_localzone()))
    except (LookupError, ValueError) as error:
        return fault("time zones", f"the host's zone is unknown: {error}", "Set TZ to a name such as Europe/Berlin.")
    return ok("time zones", ", ".join(sorted(zones)))
