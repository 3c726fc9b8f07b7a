"""The examples of docs/formatting.md, as they stand there."""

import json
import shlex
import subprocess

from tests.config.support import LANEWAY, clean_environment
from tests.docs.manual import fences
from tests.fleet import REPOSITORY

PAGE = REPOSITORY / "docs/formatting.md"


def shell(line, folder):
    line = line.removeprefix("$ ").replace("laneway", shlex.join(LANEWAY))
    return subprocess.check_output(line, shell=True, cwd=folder, env=clean_environment(folder), encoding="utf-8")


def test_render_prints_what_the_page_shows(tmp_path):
    slack, ir = fences(PAGE, "console")
    line, output = slack.split("\n", 1)
    assert shell(line, tmp_path) == output
    assert [json.loads(shell(ir, tmp_path))] == [json.loads(block) for block in fences(PAGE, "json")]


def test_the_plugin_links_tickets_outside_code(tmp_path):
    (tmp_path / "my_plugin.py").write_text(*fences(PAGE, "python"))
    (tmp_path / "laneway.json5").write_text('{plugins: ["my_plugin:register"]}')
    shown = shell("echo '**See** OPS-7, not `OPS-8`' | laneway render --channel whatsapp", tmp_path)
    assert shown == "See OPS-7 (https://tracker.example/OPS-7), not OPS-8\n"
