"""The files in protocol/ are what the registry gives."""

import jsonschema
import pytest
from typer.testing import CliRunner

from laneway.plugins import Plugins
from laneway.protocol.registry import METHODS
from laneway_cli.protocol import protocol_app
from laneway_ingress.methods import register
from tests.fleet import REPOSITORY
from tests.protocol.support import SCHEMA, validator


def run(*arguments):
    return CliRunner().invoke(protocol_app, [str(each) for each in arguments])


def test_no_drift():
    result = run("check", "--out", REPOSITORY / "protocol")
    assert result.exit_code == 0, result.exception


def test_check_sees_a_plugins_method_until_it_is_generated(tmp_path):
    config = tmp_path / "laneway.json"
    config.write_text('{"plugins": ["tests.protocol.bot:plugin"]}')
    assert run("gen", "--out", tmp_path).exit_code == 0
    assert "laneway protocol gen" in str(run("check", "--out", tmp_path, "--config", config).exception)
    assert run("gen", "--out", tmp_path, "--config", config).exit_code == 0
    assert run("check", "--out", tmp_path, "--config", config).exit_code == 0
    assert "export interface Who {\n  callerName: string;\n}" in (tmp_path / "protocol.ts").read_text()
    assert "`testWhoami` = GatewayMethod<Empty, Who>" in (tmp_path / "GatewayModels.swift").read_text()


def test_every_declared_method_is_served():
    register(plugins := Plugins())
    assert {"connect", *plugins.methods} == set(METHODS)


def test_the_schema_refuses_unknown_fields_everywhere():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert [name for name, each in SCHEMA["$defs"].items() if each.get("additionalProperties") is not False] == []
    with pytest.raises(jsonschema.ValidationError):
        validator().validate({"type": "req", "id": "1", "method": "health", "extra": 1})
