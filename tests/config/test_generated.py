import json
from pathlib import Path

import jsonschema
import pytest

from laneway.config.json_schema import json_schema
from laneway.config.reference import markdown
from tests.config.support import telegram

DOCS = Path(__file__).parents[2] / "docs"


def test_the_generated_docs_are_current():
    advice = "Run scripts/config-docs."
    current = (DOCS / "config-reference.md").read_text("utf-8") == markdown()
    assert current, advice
    current = json.loads((DOCS / "config.schema.json").read_text("utf-8")) == json_schema()
    assert current, advice


def test_the_reference_has_docstrings_and_the_defaults_of_each_channel():
    page = markdown()
    assert "| `messages.queue.cap` | integer, 1 to 1000 | `20` | The most waiting messages" in page
    assert "| `retry.minDelayMs` | integer | `500` |" in page.partition("## channels.discord")[2]


@pytest.mark.parametrize(
    ("data", "valid"),
    [
        (telegram(streaming="off", accounts={"b": {"tokenFile": "t"}}) | {"$schema": "x"}, True),
        ({"gateway": {"port": "${PORT}", "auth": {"token": {"source": "file", "id": "t"}}}}, True),
        ({"gateway": {"port": "80"}}, False),
        ({"agents": {"list": [{"name": "no id"}]}}, False),
        (telegram(accounts={"b": {"dmPolicy": "all"}}), False),
        (telegram(botTokn="x"), False),
    ],
)
def test_the_schema_judges_as_the_loader_does(data, valid):
    assert jsonschema.Draft7Validator(json_schema()).is_valid(data) == valid
