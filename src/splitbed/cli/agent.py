"""Commands for finding, writing and testing agents."""

from pathlib import Path
from typing import Annotated

import typer

from splitbed.cli.control import swap
from splitbed.errors import InputError

agent = typer.Typer(no_args_is_help=True, help="List, write, check and swap agents.")
commands = typer.Typer()
commands.add_typer(agent, name="agent")
agent.command()(swap)


@agent.command("list")
def list_agents() -> None:
    """Show the built-in agents and those that installed packages offer."""
    from rich.console import Console
    from rich.table import Table

    from splitbed.agents.loading import find_agent
    from splitbed.agents.registry import BUILT_IN, Entry, installed

    table = Table("Slot", "Agent", "What it does", box=None)
    for name, entry in BUILT_IN.items():
        table.add_row(entry.slot, name + (entry.argument or ""), entry.summary)
    for name, target in installed().items():
        try:
            table.add_row(Entry(find_agent(name)[0].slots(), target, "").slot, name, target)
        except InputError as error:
            table.add_row("?", name, str(error))
    Console(markup=False).print(table)


@agent.command()
def new(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("my_agent.py"),
    slot: Annotated[
        str, typer.Option(help="partition, offload, migration, or all: one that also learns.")
    ] = "partition",
) -> None:
    """Write a small working agent to start from."""
    from splitbed.plugins.files import write_template
    from splitbed.scenario.model import SLOTS

    slot, choices = slot.lower(), (*SLOTS, "all")
    if str(path) in choices:
        slot, path = str(path), Path("my_agent.py")
    if slot not in choices:
        raise InputError(f"--slot {slot}: choose from {', '.join(choices)}")
    path = write_template(
        Path(__file__).parents[1] / "agents" / "templates" / f"{slot}.py", path, "my_agent.py"
    )
    typer.echo(
        f"Wrote {path}. Next:\n  splitbed agent check {path}:MyAgent\n"
        f"  splitbed run demo --runtime twin --agent {slot}={path}:MyAgent"
    )


@agent.command()
def check(
    spec: Annotated[str, typer.Argument(metavar="AGENT", help="NAME, NAME:ARGUMENT or file.py:Class.")],
    scenario: Annotated[str, typer.Option(help="The scenario that the observations fit.")] = "demo",
) -> None:
    """Test that an agent's decisions are valid, in time and fixed by the seed, and that it can learn."""
    import numpy as np

    from splitbed.agents.conformance import check_agent
    from splitbed.agents.loading import find_agent
    from splitbed.scenario.model import SLOTS
    from splitbed.training.setting import load_setting

    # `run --agent` takes SLOT=AGENT, so that is what people paste here.
    named = next((slot for slot in (*SLOTS, "all") if spec.startswith(f"{slot}=")), None)
    spec = spec.removeprefix(f"{named}=")
    find_agent(spec, *(slot for slot in SLOTS if named in (slot, "all")))
    report = check_agent(spec, *load_setting(scenario))
    if report.problems:
        typer.echo("\n".join([f"{spec} failed:", *report.problems]))
        raise typer.Exit(1)
    median_ms, slow_ms = np.percentile(report.decision_ms, [50, 99])
    typer.echo(
        f"{spec} passed: {len(report.decision_ms)} valid {', '.join(report.slots)} decisions, "
        f"median {median_ms:.2f} ms, p99 {slow_ms:.2f} ms."
    )
    if report.learning_ms:
        typer.echo(
            f"It learned from {len(report.learning_ms)} outcomes, mean {np.mean(report.learning_ms):.2f} ms."
        )
