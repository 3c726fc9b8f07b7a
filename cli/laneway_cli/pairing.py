"""`laneway pairing`: let strangers in, and out again."""

from typing import Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption

pairing_app = typer.Typer(help="List, approve and revoke strangers' pairing requests.", no_args_is_help=True)


@pairing_app.command("list")
def list_pairings(
    channel: Annotated[str | None, typer.Argument(help="Default: all channels.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the pending requests and the approved senders."""
    from laneway.protocol.operations_messages import PAIRING_LIST, PairingListParams
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import local_time, print_table

    result = call(config, PAIRING_LIST, PairingListParams(channel))
    if as_json:
        print_json(result)
        return
    if result.pending:
        rows = [(r.code, r.channel, r.account, r.sender, local_time(r.expires_at), r.name) for r in result.pending]
        print_table(rows, ("CODE", "CHANNEL", "ACCOUNT", "SENDER", "EXPIRES", "NAME"))
    else:
        print("No request is pending.")
    if result.approved:
        print()
        print_table(
            [(each.sender, each.channel, each.account) for each in result.approved], ("APPROVED", "CHANNEL", "ACCOUNT")
        )


@pairing_app.command()
def approve(
    words: Annotated[list[str], typer.Argument(metavar="[CHANNEL] CODE", help="The code that the person was sent.")],
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Let in the person who has this code, and tell them so."""
    from laneway.protocol.operations_messages import PAIRING_APPROVE, PairingApproveParams
    from laneway_cli.gateway import call, print_json
    from laneway_cli.tables import one_line

    if len(words) > 2:
        raise typer.BadParameter("Give a code, or a channel and a code.")
    result = call(config, PAIRING_APPROVE, PairingApproveParams(*reversed(words)))
    if as_json:
        print_json(result)
    else:
        print(one_line(f"Approved {result.channel}:{result.sender}" + f" ({result.name})" * bool(result.name) + "."))


@pairing_app.command()
def revoke(
    words: Annotated[list[str], typer.Argument(metavar="CHANNEL SENDER", help="Or `channel:sender`.")],
    account: Annotated[str | None, typer.Option(metavar="ID", help="Default: all of the channel's.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Take back an approval, or turn a pending request down."""
    from laneway.errors import LanewayError
    from laneway.protocol.operations_messages import PAIRING_REVOKE, PairingRevokeParams
    from laneway_cli.gateway import call, report

    channel, _, sender = ":".join(words).partition(":")
    if len(words) > 2 or not sender:
        raise typer.BadParameter("Give a channel and a sender's id.")
    result = call(config, PAIRING_REVOKE, PairingRevokeParams(channel, sender, account))
    if not result.changed:
        raise LanewayError(
            "That sender is neither approved nor pending. An entry in allowFrom is removed in the config."
        )
    report(result, as_json, "Revoked.")
