"""`laneway dead-letters`: what was given up, and a second chance for it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption, YesOption, confirm

if TYPE_CHECKING:
    from laneway.protocol.operations_messages import DeadLettersChoice

dead_letters_app = typer.Typer(help="List, retry and drop replies and turns that were given up.", no_args_is_help=True)

Ids = Annotated[list[str] | None, typer.Argument(help="As `laneway dead-letters list` shows them.")]
All = Annotated[bool, typer.Option("--all", help="All, or all of --channel or --session.")]
Channel = Annotated[str | None, typer.Option(metavar="NAME", help="Only this channel's.")]
Session = Annotated[str | None, typer.Option(metavar="KEY", help="Only this session's.")]


@dead_letters_app.command("list")
def list_letters(
    channel: Channel = None,
    session: Session = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=500, help="How many.")] = 50,
    cursor: Annotated[str | None, typer.Option(metavar="ID", help="Go on after an earlier page.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List dead letters, the newest first."""
    from laneway.protocol.operations_messages import DEAD_LETTERS_LIST, DeadLettersListParams
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import local_time, one_line, print_table

    result = call(config, DEAD_LETTERS_LIST, DeadLettersListParams(limit, cursor, channel, session))
    if as_json:
        print_json(result)
        return
    for letter in result.letters:
        print(one_line(f"{letter.id} {local_time(letter.at)} {letter.kind} in {letter.channel}:{letter.chat}"))
        facts = {"session": letter.session, "cause": letter.cause, "text": letter.excerpt}
        print_table([fact for fact in facts.items() if fact[1]], indent="  ")
    more = f" For more: --cursor {result.next_cursor}" * bool(result.next_cursor)
    print(f"\n{len(result.letters)} of {result.total:,}.{more}" if result.total else "There is no dead letter.")


@dead_letters_app.command()
def retry(
    ids: Ids = None,
    every: All = False,
    channel: Channel = None,
    session: Session = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Send replies again and run turns again, the oldest first."""
    _settle(config, _choice(ids, every, channel, session), retry=True, as_json=as_json)


@dead_letters_app.command()
def drop(
    ids: Ids = None,
    every: All = False,
    channel: Channel = None,
    session: Session = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Delete dead letters."""
    choice = _choice(ids, every, channel, session)
    confirm("Drop all of these dead letters?" if channel or session else "Drop all dead letters?", yes or not every)
    _settle(config, choice, retry=False, as_json=as_json)


def _choice(ids: list[str] | None, every: bool, channel: str | None, session: str | None) -> "DeadLettersChoice":
    import msgspec

    from laneway.protocol.operations_messages import DeadLettersChoice, LetterId

    if every == bool(ids):
        raise typer.BadParameter("Give either ids or --all.")
    try:
        msgspec.convert(ids or [], list[LetterId])
    except msgspec.ValidationError:
        raise typer.BadParameter("An id looks like 1772356442000-0. `laneway dead-letters list` shows them.") from None
    return DeadLettersChoice(ids or [], every, channel, session)


def _settle(config: Path | None, choice: "DeadLettersChoice", *, retry: bool, as_json: bool) -> None:
    from laneway.errors import LanewayError
    from laneway.protocol.operations_messages import DEAD_LETTERS_DROP, DEAD_LETTERS_RETRY
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import counted

    result = call(config, DEAD_LETTERS_RETRY if retry else DEAD_LETTERS_DROP, choice)
    if as_json:
        print_json(result)
    else:
        print(f"{'Retried' if retry else 'Dropped'} {counted(result.done, 'dead letter')}.")
    if result.skipped:
        raise LanewayError("\n".join(f"{letter.id}: {letter.reason}" for letter in result.skipped))
