"""`laneway forget`: delete all that is stored of one person."""

from typing import Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption, YesOption, confirm


def forget(
    person: Annotated[str, typer.Argument(metavar="CHANNEL:PEER", help="Such as telegram:123456789.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Delete a person's sessions, their messages in groups, the replies to them, and every other trace."""
    from laneway.protocol.operations_sessions import FORGET, ForgetParams
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import one_line, print_table

    channel, _, peer = person.partition(":")
    if not (channel and peer):
        raise typer.BadParameter("Give a channel and the sender's id, such as telegram:123456789.")
    confirm(f"Delete all that is stored of {person}, and of the identities linked to it?", yes)
    result = call(config, FORGET, ForgetParams(channel, peer))
    if as_json:
        print_json(result)
    elif result.removed:
        print(one_line(f"Forgot {', '.join(result.identities)}. Removed:"))
        print_table(result.removed.items(), indent="  ")
    else:
        hint = "It takes an id, not a username: `laneway trace @name` shows theirs."
        print(f"Nothing is stored of {one_line(person)}. {hint}")
