"""`laneway status`: the fleet, or with `--usage` the providers' quotas and the tokens used."""

from typing import TYPE_CHECKING, Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption

if TYPE_CHECKING:
    from laneway.protocol.operations_fleet import StatusResult, UsageStatusResult


def status(
    usage: Annotated[bool, typer.Option("--usage", help="Show quotas and tokens.")] = False,
    xbar: Annotated[bool, typer.Option("--xbar", help="Show usage as an xbar or SwiftBar plugin does.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show workers, lanes and channels, or usage."""
    from laneway.errors import LanewayError
    from laneway.protocol import Empty
    from laneway.protocol.operations_fleet import STATUS, USAGE_STATUS
    from laneway_cli.gateway import call, print_json

    if xbar:
        try:
            print("\n".join(_menu(call(config, USAGE_STATUS, Empty()))))
        except LanewayError as error:  # the menu bar shows only what a plugin prints and exits well from
            print(f"Laneway ⚠\n---\n{_item(str(error))}")
    elif usage:
        (print_json if as_json else _print_usage)(call(config, USAGE_STATUS, Empty()))
    else:
        (print_json if as_json else _print_status)(call(config, STATUS, Empty()))


def _print_status(result: "StatusResult") -> None:
    from laneway.clock import duration
    from laneway_cli.tables import counted, print_table

    fleet = result.fleet
    bridges = {(bridge.channel, bridge.account): f", bridge {bridge.state}" for bridge in fleet.bridges}
    due = [f"{queue.due} {queue.name} (oldest {duration(queue.oldest_wait_ms)})" for queue in fleet.queues if queue.due]
    limit = f" of {fleet.max_memory_bytes / 1e6:,.0f} MB" * bool(fleet.max_memory_bytes)
    sections = {
        "Agents": [f"{agent.id}: {agent.runs}" for agent in result.agents],
        "Channels": [
            f"{each.channel}:{each.account}, dmPolicy {each.dm_policy}{bridges.get((each.channel, each.account), '')}"
            for each in result.accounts
        ],
        "Workers": [
            f"{worker.id}: {worker.running} of {worker.slots} slots, up {duration(fleet.ts - worker.started_at)}"
            + ", draining" * worker.draining
            for worker in fleet.workers
        ]
        or ["none is alive. Start one with `laneway worker`"],
        "Jobs due": due,
        "Stored": [
            f"{counted(fleet.sessions, 'session')}, {counted(fleet.dead_letters, 'dead letter')}, "
            f"{fleet.parked_outboxes} parked, {fleet.memory_bytes / 1e6:,.1f} MB{limit}"
        ],
    }
    print(f"Laneway {result.runtime_version}\n")
    print_table(
        ("" if at else name, line) for name, lines in sections.items() for at, line in enumerate(lines or ["none"])
    )
    print()
    print_table(
        [
            (lane.name, f"{lane.running}/{lane.size}", lane.waiting, duration(lane.oldest_wait_ms), f"{lane.turns:,}")
            for lane in fleet.lanes
        ],
        ("LANE", "RUNNING", "WAITING", "OLDEST WAIT", "TURNS"),
    )


def _print_usage(result: "UsageStatusResult") -> None:
    from laneway_cli.tables import local_time, print_table

    if result.providers:
        rows = [(each.display_name, each.summary, local_time(each.updated_at)) for each in result.providers]
        print_table(rows, ("PROVIDER", "QUOTA", "UPDATED"))
    else:
        print("No provider has reported a quota.")
    print()
    if result.models:
        print_table(
            [
                (
                    f"{each.provider}/{each.model}",
                    *(_count(count) for count in (each.input, each.output, each.cache_read, each.cache_write)),
                    "unknown" if each.cost is None else f"${each.cost:.4f}",
                )
                for each in result.models
            ],
            ("MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"),
        )
    else:
        print("No model has reported tokens.")


def _menu(result: "UsageStatusResult") -> list[str]:
    """The title, with the tightest quota, and under `---` the menu."""
    from laneway.quota.record import STALE_MS
    from laneway_cli.tables import local_time

    fresh = [each for each in result.providers if result.updated_at - each.updated_at <= STALE_MS]
    left = [each.percent_left for each in fresh if each.percent_left is not None]
    lines = [f"Laneway {min(left):.0f}%" if left else "Laneway", "---"]
    for each in result.providers:
        lines += _item(f"{each.display_name}: {each.summary}"), f"--Updated {local_time(each.updated_at)}"
        lines += [
            f"--{_item(f'{window.label} resets {local_time(window.reset_at)}')}"
            for window in each.windows
            if window.reset_at
        ]
    lines += ["---"] if result.providers else ["No provider has reported a quota", "---"]
    lines += [_item(f"{m.provider}/{m.model}: {_count(m.input)} in, {_count(m.output)} out") for m in result.models]
    return [*lines, "Refresh | refresh=true"]


def _item(text: str) -> str:
    """After a `|` the menu reads parameters, which can run a command. Dashes in front make a submenu."""
    from laneway_cli.tables import one_line

    return one_line(text).replace("|", "¦").lstrip("-~ ")


def _count(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"
