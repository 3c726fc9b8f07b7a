"""`laneway chat`: a streaming chat in the terminal."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from laneway_cli.options import ConfigOption

if TYPE_CHECKING:
    from laneway.client import Client


def chat(
    session: Annotated[str, typer.Option(metavar="KEY", help="The session.")] = "main",
    config: ConfigOption = None,
) -> None:
    """Chat with the agent. Ctrl-C stops an answer, Ctrl-D leaves, and /help lists the chat commands."""
    import asyncio
    import contextlib

    from laneway.errors import LanewayError
    from laneway.protocol.system import HEALTH, HealthParams
    from laneway_cli.gateway import call, open_client

    async def turn(line: str) -> None:
        async with open_client(config) as client:
            await _turn(client, session, line)

    call(config, HEALTH, HealthParams())  # a wrong address or token shows before anything is typed
    interactive, failed = sys.stdin.isatty(), False
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (gives `input` editing and history)
        print(f"Session {session}. Ctrl-C stops an answer, Ctrl-D leaves, /help lists commands.")
    with contextlib.suppress(EOFError):
        while (line := input("> " if interactive else "").strip()) not in ("/exit", "/quit"):
            try:
                if line:
                    asyncio.run(turn(line))
            except LanewayError as error:
                print(f"Error: {error}", file=sys.stderr)
                failed = True
            except KeyboardInterrupt:
                if not interactive:
                    raise
                print("[stopped]")
    raise typer.Exit(int(failed and not interactive))


async def _turn(client: "Client", session: str, line: str) -> None:
    """Events show the reply as it grows. The stored result completes it, also if the WebSocket broke."""
    import asyncio
    import uuid

    from laneway.codec import mend
    from laneway.errors import LanewayError
    from laneway.protocol import runs
    from laneway.terminal import printable
    from laneway_cli.gateway import why_failed

    run_id, shown = str(uuid.uuid4()), ""

    def show(text: str) -> None:
        nonlocal shown
        print(printable(text[len(shown) :] if text.startswith(shown) else f"\n{text}"), end="", flush=True)
        shown = text

    async def follow() -> None:
        async for event in connection:
            if isinstance(event, runs.AgentEvent) and event.run_id == run_id:
                if event.stream == "assistant":
                    show(event.data.text or "")
                elif event.stream == "tool" and event.data.phase == "start":
                    print(printable(f"[{event.data.name}]"), file=sys.stderr)

    async with client.connect([session]) as connection:
        follower = asyncio.create_task(follow())
        try:
            await connection.call(runs.CHAT_SEND, runs.ChatSendParams(session, mend(line), run_id))
            result = await client.wait(run_id)
            if result.status == "ok" and result.result and result.result.text != shown.rstrip():
                show(result.result.text)
        except asyncio.CancelledError:
            await client.call(runs.CHAT_ABORT, runs.ChatAbortParams(session, run_id))
            raise
        finally:
            follower.cancel()
            print(end="\n" if shown else "")
    if result.status != "ok":
        raise LanewayError(why_failed(result))
