"""Commands that look at or act on a running testbed."""

from pathlib import Path
from typing import Annotated, Any

import typer

from splitbed.cli.options import TestbedChoice, assignments
from splitbed.errors import InputError, RunError

commands = typer.Typer()


@commands.command()
def status(
    testbed: TestbedChoice = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")] = False,
) -> None:
    """Show what a running testbed is doing."""
    import msgspec

    from splitbed.cli.display import console, show_addresses, status_view
    from splitbed.runtimes.driver.directory import connect

    client, listing = connect(testbed)
    now = client.status()
    if as_json:
        print(msgspec.json.encode(now).decode())
        return
    console.print(status_view(now), soft_wrap=False)
    if listing:
        show_addresses(listing)


def swap(
    choices: Annotated[
        list[str], typer.Argument(metavar="SLOT=NAME...", help="As in partition=my.py:Agent.")
    ],
    testbed: TestbedChoice = None,
) -> None:
    """Replace an agent in a running testbed. The old one decides until the new one has loaded."""
    from splitbed.runtimes.driver.directory import connect
    from splitbed.runtimes.driver.swapping import swap_request

    named = assignments("agent swap", choices, "offload=poadq")
    client, _ = connect(testbed)
    sees_our_files = client.status().runtime == "local"
    for request in [swap_request(slot, spec, sees_our_files) for slot, spec in named.items()]:
        client.swap(request)
        print(f"{Path(request.choice.spec).name} now decides {request.slot}.")


@commands.command()
def migrate(
    source: Annotated[str, typer.Argument(help="A service, or an edge node for all its services.")] = "",
    to: Annotated[str, typer.Option(metavar="NODE", help="The edge node to move to.")] = ...,  # type: ignore[assignment]
    ue: Annotated[list[int] | None, typer.Option(help="Move only this UE's state. May be repeated.")] = None,
    strategy: Annotated[str | None, typer.Option(help="live or cold. Default: the scenario's.")] = None,
    testbed: TestbedChoice = None,
) -> None:
    """Move a service to another edge node. The migration agent may later move it back."""
    from splitbed.runtimes.driver.directory import connect
    from splitbed.services.status import MoveRequest

    records = connect(testbed)[0].move(MoveRequest(to, source, ue or [], strategy))  # type: ignore[arg-type]
    for record in (record for record in records if record.status == "completed"):
        paused = "" if record.interruption_ms is None else f", paused for {record.interruption_ms:.1f} ms"
        print(f"Moved UEs {record.ues} from {record.source_service} to {record.target_service}{paused}.")
    if failed := [record.reason for record in records if record.status == "failed"]:
        raise RunError(f"the migration failed and was rolled back: {'; '.join(failed)}")


@commands.command()
def fault(
    action: Annotated[str, typer.Argument(help="kill, pause, cut, degrade or drop_head.")],
    target: Annotated[
        list[str], typer.Argument(help="As in a scenario: worker:edge-a, or a link's two nodes.")
    ],
    for_s: Annotated[float, typer.Option("--for", metavar="S", help="Scenario seconds.")] = 5,
    rate_mbps: Annotated[float | None, typer.Option(help="For degrade.")] = None,
    delay_ms: Annotated[float | None, typer.Option(help="For degrade.")] = None,
    in_phase: Annotated[str | None, typer.Option(help="Wait for this phase of the next migration.")] = None,
    testbed: TestbedChoice = None,
) -> None:
    """Inject a fault into a running testbed."""
    from splitbed.runtimes.driver.directory import connect

    if action not in ("kill", "pause", "cut", "degrade", "drop_head"):
        raise InputError(f"there is no fault {action!r}; choose from kill, pause, cut, degrade and drop_head")
    fields: dict[str, Any] = {
        "for_s": for_s,
        "rate_mbps": rate_mbps,
        "delay_ms": delay_ms,
        "in_phase": in_phase,
    }
    fields[action] = target[0] if len(target) == 1 else target
    connect(testbed)[0].inject({key: value for key, value in fields.items() if value is not None})
    print(f"Injected: {action} {' '.join(target)} for {for_s:g} s.")
