"""`laneway agent`: one turn through a running gateway."""

from typing import Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption


def agent(
    message: Annotated[str, typer.Option("--message", "-m", metavar="TEXT", help="What to say. `-` reads stdin.")],
    session: Annotated[str | None, typer.Option(metavar="KEY", help="The session. Default: main.")] = None,
    agent_id: Annotated[str | None, typer.Option("--agent", metavar="ID", help="The agent.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model for this turn.")] = None,
    to: Annotated[str | None, typer.Option(metavar="CHAT", help="Also send the reply to this chat.")] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="The channel of --to.")] = None,
    account: Annotated[str | None, typer.Option(metavar="ID", help="The account of --to.")] = None,
    deliver: Annotated[bool, typer.Option("--deliver", help="Also send the reply to the session's chat.")] = False,
    timeout: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for the reply.")] = 660,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Run one turn and print the reply. Exits with 1 unless the run succeeded."""
    import asyncio
    import uuid

    from laneway.errors import LanewayError
    from laneway.protocol.runs import AGENT, AgentParams, AgentResult
    from laneway.terminal import printable
    from laneway_cli.gateway import open_client, print_json, read_text, why_failed

    if deliver and not (to or session):
        raise typer.BadParameter("--deliver needs the --session of a chat, or --to.")
    params = AgentParams(
        read_text(message),
        str(uuid.uuid4()),
        session_key=session,
        agent_id=agent_id,
        model=model,
        to=to,
        channel=channel,
        account_id=account,
        deliver=deliver or None,
        wait=False,
    )

    async def run() -> AgentResult:
        async with open_client(config) as client:
            accepted = await client.call(AGENT, params)
            return await asyncio.wait_for(client.wait(accepted.run_id), timeout)

    try:
        result = asyncio.run(run())
    except TimeoutError:
        raise LanewayError(
            f"No reply in {timeout:g} s. Run {params.idempotency_key} goes on; `laneway doctor` checks the workers."
        ) from None
    if as_json:
        print_json(result)
    elif result.status == "ok" and result.result and result.result.text:
        print(printable(result.result.text))
    if result.status != "ok":
        raise LanewayError(why_failed(result))
