"""Settings and plugins reach the formatter, and `laneway render` shows the result."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from laneway.config.channel import ChannelSettings, Markdown, Streaming
from laneway.errors import ConfigError, LanewayError
from laneway.formatting import formatter_for
from laneway.markdown import IR, Span, plain_text
from laneway.outgoing import Rendered
from laneway.plugins import Plugins

TABLE = "| a | b |\n|---|---|\n| 1 | 2 |"


def texts(plugins, channel, markdown, settings=None, **options):
    return [message.text for message in formatter_for(plugins, channel, settings, **options).format(markdown)]


def test_settings():
    plugins = Plugins.load()
    assert formatter_for(plugins, "telegram").limit == 4000
    assert formatter_for(plugins, "telegram", ChannelSettings(text_chunk_limit=9000)).limit == 4096
    assert formatter_for(plugins, "telegram", ChannelSettings(text_chunk_limit=90), limit=50).limit == 50
    for settings in (
        ChannelSettings(chunk_mode="newline"),
        ChannelSettings(streaming=Streaming(chunk_mode="newline")),
        ChannelSettings(max_lines_per_message=1),
    ):
        assert texts(plugins, "slack", "a\n\nb", settings) == ["a", "b"]
    assert texts(plugins, "slack", TABLE, ChannelSettings(markdown=Markdown(tables="off"))) == [TABLE]


def test_transforms_run_before_chunking_and_may_add_spans_in_any_order():
    plugins = Plugins.load()
    plugins.register_ir_transform(lambda ir: ir.edit([(0, 0, "Note: ")]))
    plugins.register_ir_transform(lambda ir: IR(ir.text, [*ir.spans, Span(0, 8, "italic")]), "telegram")
    assert texts(plugins, "telegram", "**abcd**") == ["<i>Note: <b>ab</b></i><b>cd</b>"]
    assert texts(plugins, "slack", "**abcd**", limit=8) == ["Note:", "*abcd*"]


def test_what_a_replaced_renderer_adds_is_counted():
    plugins = Plugins.load()
    plugins.register_channel_renderer("telegram", lambda ir: Rendered(plain_text(ir).upper() + " /bot"))
    assert texts(plugins, "telegram", "one **two** three", limit=13) == ["ONE TWO /bot", "THREE /bot"]


def test_a_renderer_may_return_a_string_and_nothing_else():
    plugins = Plugins.load()
    plugins.register_channel_renderer("slack", plain_text)
    plugins.register_channel_renderer("signal", lambda ir: None)
    assert texts(plugins, "slack", "**a** b") == ["a b"]
    with pytest.raises(LanewayError, match="returned a NoneType"):
        texts(plugins, "signal", "a")


def test_measures():
    plugins = Plugins.load()
    plugins.register_measure("discord", "bytes")
    plugins.register_measure("signal", lambda text: len(text.split()))
    assert texts(plugins, "discord", "語" * 5, limit=9) == ["語語語", "語語"]
    assert texts(plugins, "signal", "alpha beta gamma delta pi", limit=2) == ["alpha beta", "gamma delta", "pi"]
    assert [len(text) for text in texts(plugins, "signal", "a" * 3000, limit=2)] == [2000, 1000]
    with pytest.raises(ConfigError, match="characters, utf16, bytes"):
        plugins.register_measure("slack", "tokens")


@pytest.fixture
def render(tmp_path):
    def run(*arguments, text=b""):
        command = [Path(sys.executable).with_name("laneway"), "render", *arguments]
        return subprocess.run(command, input=text, capture_output=True, cwd=tmp_path, env={}, check=False)

    return run


def test_command_prints_json(render, tmp_path):
    (tmp_path / "reply.md").write_bytes("\ufeff🚲 go **now**\r\n\r\nlater\r\n".encode())
    assert json.loads(render("--channel", "signal", "--limit", "12", "--json", "reply.md").stdout) == [
        {"text": "🚲 go now", "styles": [{"start": 6, "length": 3, "style": "BOLD"}]},
        {"text": "later", "styles": []},
    ]
    assert json.loads(render("--channel", "slack", "--ir", text=b"*a*").stdout) == {
        "text": "a",
        "styles": [{"start": 0, "end": 1, "style": "italic"}],
        "links": [],
    }


def test_command_uses_the_accounts_settings(render, tmp_path):
    discord = {"token": "t0ken-for-tests", "accounts": {"work": {"markdown": {"tables": "off"}}}}
    (tmp_path / "laneway.json").write_text(json.dumps({"channels": {"discord": discord}}))
    assert render("--channel", "discord", "--account", "work", text=TABLE.encode()).stdout.decode() == TABLE + "\n"


@pytest.mark.parametrize(
    ("arguments", "text", "complaint"),
    [
        (["--channel", "irc"], b"a", "Choose from: telegram"),
        (["--channel", "slack", "--account", "work"], b"a", "no account 'work'"),
        (["--channel", "slack", "gone.md"], b"", "Cannot read gone.md"),
        (["--channel", "slack"], b"\xff", "not UTF-8"),
    ],
)
def test_command_names_the_mistake(render, arguments, text, complaint):
    result = render(*arguments, text=text)
    assert result.returncode != 0
    assert complaint in result.stderr.decode()
    assert b"Traceback" not in result.stderr
