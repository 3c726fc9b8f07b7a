"""What the pages name exists: links, files, commands and options. And their configs load."""

import glob
import os
import re
import sys
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer

from laneway.config.load import settings_from
from laneway.config.syntax import parse
from laneway_cli.main import build_app
from tests.config.support import clean_environment
from tests.docs.manual import PAGES, README, fences, name, spans, tokens
from tests.fleet import REPOSITORY

each_page = pytest.mark.parametrize("page", PAGES, ids=name)

READERS_OWN = {"deploy/agent/bot.py", "deploy/production/kustomization.yaml"}
LANEWAY = typer.main.get_command(build_app())


def anchors(page):
    """As GitHub makes them."""
    titles = [title.content for opening, title in pairwise(tokens(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link or image."""
    for token in tokens(page):
        target = token.attrGet("href") or token.attrGet("src")
        if target and "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def unknown_words(line):
    """The subcommands and options that `laneway` would refuse in this line."""
    command, unknown = LANEWAY, []
    for word in re.sub(r""""[^"]*"|'[^']*'|[\[\]]""", " ", line).split():
        if word.startswith("-") and word != "-":
            if word not in {"--help", *(option for param in command.params for option in param.opts)}:
                unknown.append(word)
        elif hasattr(command, "commands"):
            if word not in command.commands:
                return [*unknown, word]
            command = command.commands[word]
    return unknown


@each_page
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_links_to_every_page():
    assert not set(PAGES) - {README} - {file for file, _ in links(README)}


@each_page
def test_files_exist(page):
    text = "\n".join([*spans(page), *fences(page, "sh")])
    paths = re.findall(r"(?<![\w./-])(?:shared|ingress|workers|cli|deploy|scripts|tests|benchmarks)/[\w./<>*-]*", text)
    paths += [f"benchmarks/{module}.py" for module in re.findall(r"-m benchmarks\.(\w+)", text)]
    missing = {path for path in paths if not glob.glob(re.sub(r"<\w+>", "*", path), root_dir=REPOSITORY)}
    assert not {path for path in missing if not any(own.startswith(path) for own in READERS_OWN)}


@each_page
def test_commands_and_options_exist(page):
    text = "\n".join([*spans(page), *fences(page, "sh", "console")])
    lines = re.findall(r"(?:^|[$|] |=\S+ |exec \w+ |bin/|path/to/)laneway ([^\n#|>]+)", text, re.M)
    lines += [span for span in spans(page) if page.stem == "operations" and span.split()[0] in LANEWAY.commands]
    assert not {line: unknown for line in lines if (unknown := unknown_words(line))}


def test_a_wrong_command_or_option_is_noticed():
    assert unknown_words("sessions exprot -o FILE") == ["exprot"]
    assert unknown_words('agent -m "--quoted" [--sesion KEY]') == ["--sesion"]


@pytest.mark.parametrize(
    "config",
    [
        pytest.param(config, id=f"{name(page)}-{number}")
        for page in PAGES
        for number, config in enumerate(fences(page, "json5"), 1)
    ],
)
def test_configs_load(config, tmp_path, monkeypatch):
    """With the credentials, the plugins and the file that the pages take for granted."""
    variables = ["TELEGRAM_BOT_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", *re.findall(r"\$\{(\w+)\}", config)]
    values = {name: name if "SECRET" in name or "PASSWORD" in name else f"123456:{name}" for name in variables}
    monkeypatch.setattr(os, "environ", clean_environment(tmp_path) | values)
    monkeypatch.syspath_prepend(REPOSITORY / "examples/channel")
    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(register=lambda plugins: None))
    Path(tmp_path, "staff.token").write_text("7:staff-token")
    data = {"plugins": ["laneway_line:register"]} | parse(config)
    assert not settings_from(data, tmp_path).ignored
