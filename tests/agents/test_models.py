import msgspec
import pytest

from laneway import LanewayError
from laneway.config.schema import Config
from laneway.errors import ConfigError
from laneway.log import redact
from laneway.models import Catalog, check_models, probe_model

LOCAL = {"baseUrl": "http://127.0.0.1:1/v1/", "models": [{"id": "org/small", "name": "Tiny"}, {"id": "gpt"}]}


def config(providers=None, model=None, **sections):
    data = {"models": {"providers": providers or {}}, "agents": {"defaults": {"model": model}}}
    return msgspec.convert(data | sections, Config)


def test_the_credential_order(monkeypatch):
    def key(**sections):
        return Catalog(config({"openai": {"apiKey": "from-config"}}, **sections)).providers["openai"].key

    assert key() == "from-config"
    monkeypatch.setenv("OPENAI_API_KEY", "from-environment\n")
    assert key() == "from-environment"
    assert key(auth={"profiles": {"work": {"provider": "openai", "key": "from-profile"}}}) == "from-profile"
    assert redact("from-environment") == "[secret]"


def test_a_key_in_the_environment_goes_to_its_own_provider_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-environment")
    provider = Catalog(config({"local": LOCAL})).resolve("local/org/small").provider
    assert (provider.key, provider.url) == (None, "http://127.0.0.1:1/v1/chat/completions")
    assert "authorization" not in provider.headers


def test_only_offered_models_are_found():
    catalog = Catalog(config({"local": LOCAL}, {"primary": "openai/gpt", "fallbacks": ["anthropic/claude"]}))
    assert catalog.choices == ["openai/gpt", "anthropic/claude", "local/org/small", "local/gpt"]
    assert {catalog.find(word) for word in ("3", "tiny", "small", "org/small", "LOCAL/org/small")} == {
        "local/org/small"
    }
    assert {catalog.find(word) for word in ("gpt", "0", "5", "", "openai/costly", "9" * 5000)} == {None}


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (config(model="gpt"), r"agents.defaults.model: 'gpt' is not provider/model.* openai, anthropic"),
        (config(model={"primary": "openai/a", "fallbacks": ["opnai/b"]}), r"agents.defaults.model.fallbacks\[0\]"),
        (config(agents={"list": [{"id": "a", "model": {"primary": "x/y"}}]}), r"agents.list\[0\].model.primary"),
        (config(model="openai/a", models={"mode": "replace"}), "agents.defaults.model"),
        (config({"local": {}}), "models.providers.local.baseUrl"),
        (config(auth={"profiles": {"p": {"provider": "opnai", "key": "k"}}}), "auth.profiles.p.provider"),
    ],
)
def test_mistakes_are_named_by_their_path(bad, problem):
    with pytest.raises(ConfigError, match=problem):
        check_models(bad)


async def test_the_probe_tells_a_good_key_from_a_bad_one(model, http, api):
    data = model.config(api)
    assert await probe_model(Catalog(msgspec.convert(data, Config)), http, "sim/model") == "sim/model answers"
    data["models"]["providers"]["sim"]["apiKey"] = "sk-wrong-key"
    with pytest.raises(LanewayError, match=r"HTTP 401 .* Check the key"):
        await probe_model(Catalog(msgspec.convert(data, Config)), http, "sim/model")
