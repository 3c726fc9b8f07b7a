"""`laneway send`: a message to a chat, with no run."""

from pathlib import Path
from typing import Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption


def send(
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="Markdown. `-` reads stdin.")] = "",
    to: Annotated[str | None, typer.Option(metavar="CHAT", help="The chat's id on its platform.")] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several.")] = None,
    account: Annotated[str | None, typer.Option(metavar="ID", help="Needed if none is the default.")] = None,
    thread: Annotated[str | None, typer.Option(metavar="ID", help="A thread or topic of the chat.")] = None,
    session: Annotated[str | None, typer.Option(metavar="KEY", help="Send to this session's chat.")] = None,
    file: Annotated[
        list[Path] | None, typer.Option(exists=True, dir_okay=False, metavar="PATH", help="Attach it. May be repeated.")
    ] = None,
    template: Annotated[
        str | None, typer.Option(metavar="JSON", help='A WhatsApp template: {"name", "language", "components"}.')
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="TEXT", help="With the same key, it is sent only once.")] = None,
    wait: Annotated[
        float, typer.Option(min=0, max=3600, metavar="SECONDS", help="How long to wait for delivery.")
    ] = 30,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Send a message to a chat. Exits with 1 if it failed, and with 3 if it still waits after --wait."""
    import mimetypes
    import os
    import uuid

    import msgspec

    from laneway.codec import mend
    from laneway.errors import LanewayError
    from laneway.protocol.frames import MAX_PAYLOAD_BYTES
    from laneway.protocol.runs import InlineFile
    from laneway.protocol.sends import SEND, MessageTemplate, SendParams
    from laneway_cli.gateway import call, print_json, read_text

    if not (to or session):
        raise typer.BadParameter("Name the chat with --to or --session.")
    if sum(path.stat().st_size for path in file or ()) > (most := MAX_PAYLOAD_BYTES * 3 // 4):
        raise LanewayError(f"Files may have {most >> 20} MB in all.")
    if empty := [path for path in file or () if not path.stat().st_size]:
        raise LanewayError(f"{empty[0]} is empty, or is not an ordinary file.")
    files = tuple(
        InlineFile(path.read_bytes(), mimetypes.guess_type(path)[0] or "application/octet-stream", mend(path.name))
        for path in file or ()
    )
    try:
        approved = msgspec.json.decode(os.fsencode(template), type=MessageTemplate) if template else None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise LanewayError(f"--template: {error}") from None
    params = SendParams(
        key or str(uuid.uuid4()),
        read_text(message),
        to=to,
        channel=channel,
        account_id=account,
        thread_id=thread,
        session_key=session,
        attachments=files,
        template=approved,
        wait_ms=round(wait * 1000),
    )
    result = call(config, SEND, params)
    if as_json:
        print_json(result)
    elif result.status == "delivered":
        print(f"Delivered{' earlier' * result.duplicate}.")
    elif result.status == "accepted":
        print(f"Stored, and not yet delivered. Its key is {result.run_id}.")
    if result.status in ("failed", "aborted"):
        raise LanewayError(f"Not delivered: {result.error or result.status}")
    if result.status == "accepted" and wait:
        raise typer.Exit(3)
