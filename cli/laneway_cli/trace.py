"""`laneway trace`: why a person did or did not get a reply."""

from typing import Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption


def trace(
    query: Annotated[
        str, typer.Argument(help="A sender, @username, chat, session key or message id. Default: the latest messages.")
    ] = "",
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=50, help="How many messages.")] = 5,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show what became of someone's latest messages, and what to do about it."""
    from laneway.clock import duration
    from laneway.protocol.operations_messages import TRACES_FIND, TracesFindParams
    from laneway_cli.gateway import call, print_json, read_text
    from laneway_cli.tables import local_time, one_line, print_table

    result = call(config, TRACES_FIND, TracesFindParams(read_text(query), limit))
    if as_json:
        print_json(result)
        return
    for journey in reversed(result.journeys):  # the latest last, next to the prompt
        who = f"{journey.channel}:{journey.sender}" + f" ({journey.username})" * bool(journey.username)
        where = f" in chat {journey.chat}" * (journey.chat != journey.sender)
        print(one_line(f"{local_time(journey.at)} {who}{where}, message {journey.message_id or journey.id}"))
        print(f"  session {one_line(journey.session)}")
        print_table(
            [(f"+{duration(max(0, step.at - journey.at))}", step.text) for step in journey.steps], indent="    "
        )
        print(f"  {journey.status.upper()}: {one_line(journey.summary)}")
        print(f"  Fix: {one_line(journey.fix)}\n" if journey.fix else "")
    if result.hint:
        print(one_line(result.hint))
