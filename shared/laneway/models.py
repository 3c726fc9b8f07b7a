"""Which models there are, where they answer, and with which key."""

import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from laneway.codec import encode
from laneway.config.agents import AgentEntry, AgentSettings, Model, ModelChoice, Provider
from laneway.config.schema import Config
from laneway.errors import ConfigError, LanewayError
from laneway.http import JSON, Http, HttpError
from laneway.log import redact, register_secret

OPENAI_API = "openai-completions"
ANTHROPIC_API = "anthropic-messages"

_OPENAIS_OWN = re.compile(r"https://[^/]+\.(openai|openai\.azure|cognitiveservices\.azure)\.com(/|$)")


class KnownProvider(NamedTuple):
    display_name: str
    base_url: str
    key_variable: str
    url_variable: str = ""
    """As in the provider's own SDK: where this is set, the key beside it belongs to that server."""


KNOWN_PROVIDERS = {
    "openai": KnownProvider("OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "anthropic": KnownProvider("Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openrouter": KnownProvider("OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "deepseek": KnownProvider("DeepSeek", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "minimax": KnownProvider("MiniMax", "https://api.minimax.io/v1", "MINIMAX_API_KEY"),
    "zai": KnownProvider("z.ai", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A provider, with its address and its credential settled."""

    name: str
    display_name: str
    api: str
    base_url: str
    url: str
    """Where model calls go."""
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    """Those of a model call, the key included."""
    settings: Provider = field(repr=False)

    def advice(self, status: int) -> str:
        """What an operator can do about a refusal, or nothing."""
        path = f"models.providers.{self.name}"
        if status in (401, 403):
            known = KNOWN_PROVIDERS.get(self.name)
            places = f"auth.profiles, {known.key_variable}" if known else "auth.profiles"
            return f"{'Check the' if self.key else 'Set a'} key in {places} or {path}.apiKey."
        if status == 404 or 300 <= status < 400:
            return f"Check the model's name and {path}.baseUrl."
        return ""


@dataclass(frozen=True, slots=True)
class ResolvedModel:
    ref: str
    """`provider/model`."""
    provider: Endpoint
    model: Model

    @property
    def max_tokens_field(self) -> str:
        """OpenAI's reasoning models refuse the old name, and many other servers know no other."""
        return "max_completion_tokens" if _OPENAIS_OWN.match(self.provider.base_url) else "max_tokens"


def model_refs(agent: AgentSettings) -> tuple[str, ...]:
    """An agent's model, then its fallbacks."""
    if isinstance(agent.model, ModelChoice):
        return (agent.model.primary, *agent.model.fallbacks)
    return (agent.model,) if agent.model else ()


def _endpoint(config: Config, name: str) -> Endpoint:
    settings = config.models.providers.get(name, Provider())
    known = KNOWN_PROVIDERS.get(name, KnownProvider(name, "", ""))
    address = settings.base_url or os.environ.get(known.url_variable) or known.base_url
    base_url, mark, query = address.partition("?")  # Azure's deployments take an `api-version`
    base_url = base_url.rstrip("/")
    profile = next((profile.key for profile in config.auth.profiles.values() if profile.provider == name), None)
    key = (profile or os.environ.get(known.key_variable) or settings.api_key or "").strip() or None
    if key:
        register_secret(key)
    api = settings.api or (ANTHROPIC_API if name == "anthropic" else OPENAI_API)
    if api == ANTHROPIC_API:
        url = f"{base_url.removesuffix('/v1')}/v1/messages"
        headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
    else:
        url = f"{base_url}/chat/completions"
        headers = {"authorization": f"Bearer {key}"} if key else {}
    headers |= JSON | {header.lower(): value for header, value in settings.headers.items()}
    return Endpoint(name, known.display_name, api, base_url, url + mark + query, key, headers, settings)


class Catalog:
    """The providers and models of a config. Keys come from an auth profile, else the environment, else `apiKey`."""

    def __init__(self, config: Config) -> None:
        configured = config.models.providers
        names = [*configured, *(KNOWN_PROVIDERS if config.models.mode == "merge" else ())]
        self.providers = {name: _endpoint(config, name) for name in dict.fromkeys(names)}
        self._listed = {f"{name}/{model.id}": model for name, entry in configured.items() for model in entry.models}
        used = [ref for agent in (*config.agents.entries, config.agents.defaults) for ref in model_refs(agent)]
        self.choices = list(dict.fromkeys([*used, *self._listed]))
        """What /model offers: the agents' models and fallbacks, then the providers' lists."""

    def resolve(self, ref: str) -> ResolvedModel:
        """Takes `provider/model`, where the model may hold slashes and need not be listed."""
        name, _, model = ref.partition("/")
        if not model or name not in self.providers:
            raise LanewayError(
                f"{ref!r} is not provider/model with a known provider. "
                f"Choose from {', '.join(self.providers) or 'none yet'}, or add one to models.providers."
            )
        return ResolvedModel(ref, self.providers[name], self._listed.get(ref) or Model(id=model, reasoning=True))

    def find(self, word: str) -> str | None:
        """The choice with this number (from 1), reference, model id or label. `None` unless exactly one fits."""
        word = word.strip().casefold()
        for number, ref in enumerate(self.choices, 1):
            if word in (str(number), ref.casefold()):
                return ref
        found = [ref for ref in self.choices if word and word in self._short_names(ref)]
        return found[0] if len(found) == 1 else None

    def _short_names(self, ref: str) -> set[str]:
        label = self._listed[ref].name if ref in self._listed else ""
        return {name.casefold() for name in (ref.partition("/")[2], ref.rpartition("/")[2], label)}

    def default_for(self, agent: AgentSettings) -> str | None:
        """The model that the agent calls until /model. A handler and the echo agent have none."""
        if isinstance(agent, AgentEntry) and agent.handler:
            return None
        return next(iter(model_refs(agent)), None)


def check_models(config: Config) -> None:
    """Raises `ConfigError` for a provider without an address, and for a model or a profile without a provider."""
    catalog = Catalog(config)
    for name, provider in catalog.providers.items():
        if name in config.models.providers and not provider.base_url.startswith(("http://", "https://")):
            raise ConfigError(f"models.providers.{name}.baseUrl: expected a URL such as http://127.0.0.1:8080/v1")
    for name, profile in config.auth.profiles.items():
        if profile.provider not in catalog.providers:
            raise ConfigError(
                f"auth.profiles.{name}.provider: there is no provider {profile.provider!r}. "
                f"Choose from {', '.join(catalog.providers)}."
            )
    entries = {f"agents.list[{index}]": entry for index, entry in enumerate(config.agents.entries)}
    for path, agent in {"agents.defaults": config.agents.defaults, **entries}.items():
        for index, ref in enumerate(model_refs(agent)):
            try:
                catalog.resolve(ref)
            except LanewayError as error:
                key = "" if isinstance(agent.model, str) else f".fallbacks[{index - 1}]" if index else ".primary"
                raise ConfigError(f"{path}.model{key}: {error}") from None


def request_body(model: ResolvedModel, body: dict[str, Any]) -> bytes:
    """Encodes a call with the provider's `extraBody` over it. A null there takes a field out."""
    if extra := model.provider.settings.extra_body:
        body = {key: value for key, value in (body | extra).items() if value is not None}
    return encode(body)


async def probe_model(catalog: Catalog, http: Http, ref: str) -> str:
    """Asks the model for a few tokens and returns a line that says it answered. Raises `LanewayError` if not."""
    model = catalog.resolve(ref)
    provider = model.provider
    body = {"model": model.model.id, "messages": [{"role": "user", "content": "Say OK."}], model.max_tokens_field: 16}
    try:
        response = await http.request("POST", provider.url, headers=provider.headers, content=request_body(model, body))
    except HttpError as error:
        raise LanewayError(f"{ref}: {error}. Check models.providers.{provider.name}.baseUrl.") from None
    if response.status != 200:
        said = " ".join(redact(response.body.decode(errors="replace")).split())[:300]
        raise LanewayError(f"{ref}: HTTP {response.status} {said} {provider.advice(response.status)}".strip())
    return f"{ref} answers"
