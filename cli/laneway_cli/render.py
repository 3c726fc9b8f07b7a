"""`laneway render`: what a Markdown reply becomes on a channel."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from laneway_cli.options import ConfigOption, JsonOption

if TYPE_CHECKING:
    from laneway.config.channel import ChannelSettings
    from laneway.config.settings import Settings
    from laneway.outgoing import Rendered


def render(
    channel: Annotated[str, typer.Option(help="telegram, discord, slack, whatsapp, signal, or a plugin's channel.")],
    file: Annotated[Path | None, typer.Argument(help="A Markdown file. Default: standard input.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The longest message, in the channel's unit.")] = None,
    account: Annotated[str | None, typer.Option(help="The account whose settings apply.")] = None,
    ir: Annotated[bool, typer.Option("--ir", help="Print the intermediate representation as JSON.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show the messages that a Markdown reply becomes."""
    from laneway.config.load import load_settings
    from laneway.formatting import formatter_for

    settings = load_settings(config)
    formatter = formatter_for(settings.plugins, channel, _account_settings(settings, channel, account), limit=limit)
    markdown = _read(file)
    if ir:
        _print_json(formatter.parse(markdown).to_json())
        return
    messages = formatter.format(markdown)
    if as_json:
        _print_json([_entry(message, channel) for message in messages])
        return
    for number, message in enumerate(messages, 1):
        if len(messages) > 1:
            print(f"--- {number} of {len(messages)}" + (f" (cut: {message.cut})" if message.cut else "") + " ---")
        print(message.text)
        for style in message.styles:
            print(f"  {style.start}:{style.length}:{style.style}")


def _account_settings(settings: "Settings", channel: str, account: str | None) -> "ChannelSettings | None":
    from laneway.errors import LanewayError

    known = {name: entry.settings for (owner, name), entry in settings.accounts.items() if owner == channel}
    if account is None:
        return known.get("default") or next(iter(known.values()), None)
    if account not in known and (known or account != "default"):
        raise LanewayError(f"{channel} has no account {account!r}. Configured: {', '.join(known) or 'none'}.")
    return known.get(account)


def _read(file: Path | None) -> str:
    from laneway.errors import LanewayError

    path = None if file == Path("-") else file
    try:
        return (path.read_bytes() if path else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        raise LanewayError(f"Cannot read {path or 'standard input'}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise LanewayError(f"{path or 'Standard input'} is not UTF-8 (at byte {error.start}). Convert it.") from error


def _entry(message: "Rendered", channel: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"text": message.text}
    if message.styles or channel == "signal":
        entry["styles"] = [{"start": s.start, "length": s.length, "style": s.style} for s in message.styles]
    return entry


def _print_json(data: object) -> None:
    print(json.dumps(data, ensure_ascii=False, indent=2))
