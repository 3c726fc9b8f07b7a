"""`laneway doctor`: its options. `laneway_cli.checkup` does the work."""

from typing import Annotated

import typer

from laneway_cli.options import ConfigOption, JsonOption


def doctor(
    offline: Annotated[bool, typer.Option("--offline", help="Check the config alone, and connect to nothing.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check the config, Redis, the fleet, the channels and the model. Exits with 1 on a fault."""
    import asyncio

    from laneway_cli.checkup import examine
    from laneway_cli.gateway import print_json
    from laneway_cli.tables import counted, print_table

    findings = asyncio.run(examine(config, offline=offline))
    faults, warnings = (sum(finding.level == level for finding in findings) for level in ("fault", "warning"))
    if as_json:
        print_json({"ok": not faults, "findings": findings})
    else:
        rows = []
        for finding in findings:
            rows.append(
                (finding.level.upper() if finding.level == "fault" else finding.level, finding.check, finding.text)
            )
            rows += [("", "", f"Fix: {finding.fix}")] if finding.fix else []
        print_table(rows)
        print(f"\n{counted(faults, 'fault')}, {counted(warnings, 'warning')}.")
    raise typer.Exit(1 if faults else 0)
