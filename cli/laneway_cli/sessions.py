"""`laneway sessions`: find, read, pause, copy and delete sessions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption, YesOption, confirm

if TYPE_CHECKING:
    from laneway.protocol.operations_sessions import SessionEntry

sessions_app = typer.Typer(help="Find, read, pause, export, import and delete sessions.", no_args_is_help=True)

Key = Annotated[str, typer.Argument(help="The session's key, as `laneway sessions list` shows it.")]


@sessions_app.command("list")
def list_sessions(
    search: Annotated[str, typer.Argument(help="Part of a key, a title or a label.")] = "",
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's.")] = None,
    active: Annotated[int | None, typer.Option(min=1, metavar="MINUTES", help="Only those active since.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="How many.")] = 50,
    cursor: Annotated[str | None, typer.Option(metavar="TEXT", help="Go on after an earlier page.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List sessions, the latest active first."""
    import shlex

    from laneway.protocol.operations_sessions import SESSIONS_LIST, SessionsListParams
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import local_time, one_line, print_table

    result = call(config, SESSIONS_LIST, SessionsListParams(limit, cursor, search, agent, active_minutes=active))
    if as_json:
        print_json(result)
    elif not result.sessions:
        print(f"None of the {result.total:,} sessions fits." if result.total else "There is no session yet.")
    else:
        print_table(
            [
                (s.key, s.label or s.title, "paused" if s.paused else s.phase, s.messages, local_time(s.updated_at))
                for s in result.sessions
            ],
            ("KEY", "NAME", "STATE", "MESSAGES", "LAST ACTIVE"),
        )
        if result.next_cursor:
            print(
                f"\n{result.count} of {result.total:,}. For more: --cursor {one_line(shlex.quote(result.next_cursor))}"
            )


@sessions_app.command()
def show(
    key: Key,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1000, help="How many messages.")] = 20,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show a session's settings and the end of its transcript."""
    import textwrap

    import msgspec

    from laneway.protocol.operations_sessions import SESSIONS_GET, SessionKeyParams
    from laneway.protocol.runs import CHAT_HISTORY, ChatHistoryParams
    from laneway.terminal import printable
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import local_time, one_line, print_table

    session = call(config, SESSIONS_GET, SessionKeyParams(key))
    history = call(config, CHAT_HISTORY, ChatHistoryParams(session.key, limit))
    if as_json:
        print_json(msgspec.to_builtins(session) | {"messages": history.messages})
        return
    entry = session.entry
    facts = {
        "key": entry.key,
        "title": entry.title,
        "chat": f"{entry.channel}:{entry.account}, {entry.kind} {entry.chat} {entry.thread}",
        "state": f"{entry.phase}, {entry.waiting} waiting",
        "messages": f"{entry.messages}, last active {local_time(entry.updated_at)}",
        "resets": len(session.earlier_session_ids),
        "tokens": entry.total_tokens,
    }
    print_table(
        [*((name, fact) for name, fact in facts.items() if fact), *msgspec.to_builtins(session.effective).items()]
    )
    for message in history.messages:
        print(f"\n{local_time(message.timestamp)} {one_line(f'{message.role} {message.sender_name}')}")
        lines = [part.text for part in message.content]
        lines += [f"[tool {tool.name}]" for tool in message.tool_calls] + ["[file]"] * len(message.attachments)
        print(textwrap.indent(printable("\n".join(lines)), "  "))


def _existing(config: Path | None, key: str) -> "SessionEntry":
    """Asked first, since a patch or a reset would open a session under a mistyped key."""
    from laneway.protocol.operations_sessions import SESSIONS_GET, SessionKeyParams
    from laneway_cli.gateway import call

    return call(config, SESSIONS_GET, SessionKeyParams(key)).entry


@sessions_app.command()
def pause(key: Key, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Take a session over: its messages are recorded and start no run."""
    from laneway.protocol.operations_sessions import SESSIONS_PATCH, SessionsPatchParams
    from laneway_cli.gateway import call, report

    result = call(config, SESSIONS_PATCH, SessionsPatchParams(key=_existing(config, key).key, paused=True))
    report(result, as_json, "Paused. Reply by hand with `laneway send --session KEY -m TEXT`.")


@sessions_app.command()
def resume(key: Key, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Give a paused session back to its agent."""
    from laneway.protocol.operations_sessions import SESSIONS_PATCH, SessionsPatchParams
    from laneway_cli.gateway import call, report

    result = call(config, SESSIONS_PATCH, SessionsPatchParams(key=_existing(config, key).key, paused=False))
    report(result, as_json, "Resumed. The agent answers the next message.")


@sessions_app.command()
def reset(key: Key, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Start a new transcript, as /new does. The old one is kept."""
    from laneway.protocol.operations_sessions import SESSIONS_RESET, SessionsResetParams
    from laneway_cli.gateway import call, report

    report(call(config, SESSIONS_RESET, SessionsResetParams(_existing(config, key).key)), as_json, "Reset.")


@sessions_app.command()
def delete(key: Key, yes: YesOption = False, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Stop a session, and delete it with all its transcripts."""
    from laneway.protocol.operations_sessions import SESSIONS_DELETE, SessionKeyParams
    from laneway_cli.gateway import call, report
    from laneway_cli.tables import counted, one_line

    entry = _existing(config, key)
    confirm(f"Delete {one_line(entry.key)} with its {counted(entry.messages, 'message')}?", yes)
    report(call(config, SESSIONS_DELETE, SessionKeyParams(entry.key)), as_json, "Deleted.")


@sessions_app.command()
def export(
    keys: Annotated[list[str] | None, typer.Argument(help="Default: all sessions, and the approved senders.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="With --output, print the count as JSON.")] = False,
    config: ConfigOption = None,
) -> None:
    """Write sessions as JSON lines, with their earlier transcripts and their agent's state."""
    from laneway_cli.transfer import export_to

    export_to(output, keys or [], config, as_json=as_json)


@sessions_app.command("import")
def import_sessions(
    file: Annotated[Path, typer.Argument(help="What `laneway sessions export` wrote. `-` reads standard input.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Read an export. Nothing that is stored is overwritten, so it can be repeated."""
    from laneway_cli.transfer import import_from

    import_from(file, config, as_json=as_json)
