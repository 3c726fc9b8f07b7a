import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from laneway import __version__
from laneway_cli.main import COMMANDS, build_app
from tests.config.support import NOWHERE, TOKEN, laneway


def imported(stderr):
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in stderr.splitlines()}


def test_help_lists_the_commands_and_imports_nothing_heavy(tmp_path):
    done = laneway("--help", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    assert "typer" in imported(done.stderr)
    assert not imported(done.stderr) & {"laneway", "rich", "msgspec", "aiohttp", "redis", "asyncio"}


def test_version(tmp_path):
    assert laneway("--version", cwd=tmp_path).stdout == f"laneway {__version__}\n"


def test_completion(tmp_path):
    done = laneway(cwd=tmp_path, _LANEWAY_COMPLETE="complete_bash", COMP_WORDS="laneway up --rel", COMP_CWORD="2")
    assert done.stdout.split() == ["--reload"]


@pytest.mark.parametrize("command", ["up", "ingress", "worker"])
def test_a_bad_config_is_one_clear_line(tmp_path, command):
    (tmp_path / "c.json5").write_text("{messages: {inbound: {debounce_msec: 500}}}")
    done = laneway(command, "--config", "c.json5", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == 'Error: c.json5: messages.inbound.debounce_msec: unknown key. Did you mean "debounceMs"?\n'


def test_a_crash_shows_its_traceback_but_no_secret(tmp_path):
    (tmp_path / "broken.py").write_text(f"def register(api):\n    raise RuntimeError('{TOKEN}')\n")
    (tmp_path / "laneway.json5").write_text(
        f"{{plugins: ['broken:register'], gateway: {{auth: {{token: '{TOKEN}'}}}}}}"
    )
    done = laneway("worker", cwd=tmp_path)
    assert "RuntimeError: [secret]" in done.stderr
    assert TOKEN not in done.stderr


def test_commands_do_not_load_rich_but_a_users_code_can():
    code = (
        "import atexit, sys, laneway_cli.main; sys.argv[1:] = ['config', 'schema'];"
        "atexit.register(lambda: print('rich' in sys.modules, __import__('rich.console').__name__));"
        "laneway_cli.main.main()"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("False rich\n")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("send -m hi", "--to or --session"),
        ("agent -m hi --deliver", "--session of a chat"),
        ("dead-letters drop 17", "An id looks like"),
        ("dead-letters retry", "either ids or --all"),
    ],
)
def test_wrong_arguments_are_explained_before_a_gateway_is_looked_for(arguments, advice):
    result = CliRunner().invoke(build_app(), arguments)
    assert result.exit_code == 2 and advice in result.stderr


def leaves(command, path=""):
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, f"{path} {name}".strip())
    if not hasattr(command, "commands"):
        yield path, {flag for parameter in command.params for flag in parameter.opts}


def test_every_command_takes_a_config_and_those_that_print_data_take_json():
    flags = dict(leaves(get_command(build_app())))
    assert [name for name in flags if "--config" not in flags[name]] == []
    without = {name for name in flags if "--json" not in flags[name]}
    assert without == {"up", "ingress", "worker", "chat", "protocol gen", "protocol check"}


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["sessions", "show", "\udcff"], {}, "not valid UTF-8"),
        (["send", "--to", "1", "--template", '"\udcff"'], {}, "--template"),
        (["send", "--to", "1", "--file", "/dev/null"], {}, "is empty"),
        (["status", "--config", "~no-such-user/\x1b[2J"], {}, "cannot read the file"),
        (["init", "--from", "~no-such-user/x"], {}, "cannot read the file"),
        (["status"], {"LANEWAY_URL": "http://127.0.0.1:99999"}, "a valid port"),
        (["status"], {"LANEWAY_URL": f"http://me:{TOKEN[7:]}@127.0.0.1:9"}, "a user or a password"),
        (["status"], {"LANEWAY_TOKEN": "\udcff-0123456789"}, "The token holds"),
    ],
)
def test_odd_arguments_and_variables_get_one_plain_line(tmp_path, arguments, variables, cause):
    done = laneway(*arguments, cwd=tmp_path, **{"LANEWAY_URL": NOWHERE, "LANEWAY_TOKEN": TOKEN} | variables)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and cause in line and line.isprintable() and TOKEN[7:] not in line
