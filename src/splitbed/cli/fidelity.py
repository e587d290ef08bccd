"""`splitbed fidelity`."""

from typing import Annotated

import typer

from splitbed.cli.options import Changes, Duration, KubeContext, Out, Seed, Source, agent_lists, overrides

commands = typer.Typer()


@commands.command()
def fidelity(
    source: Source,
    runtime: Annotated[str, typer.Option(help="local, docker or k8s.")] = "local",
    agent: Annotated[
        list[str] | None, typer.Option(metavar="SLOT=A,B", help="Agents to try and to rank.")
    ] = None,
    change: Changes = None,
    seed: Seed = None,
    duration: Duration = None,
    out: Out = None,
    context: KubeContext = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Measure this host's overheads again.")
    ] = False,
) -> None:
    """Run a scenario live and in the twin with one seed, and show how far apart they are."""
    from splitbed.experiments.fidelity.study import measure_fidelity

    agents = agent_lists(agent or [])
    changes = overrides([], change or [], seed=seed, duration_s=duration)
    result = measure_fidelity(source, runtime.lower(), agents, changes, out, context, recalibrate, print)
    for label, table in result.table.groupby("agents", sort=False) if len(result.table) else ():
        print(f"\n{label}")
        print(table.drop(columns="agents").to_string(index=False, float_format="%.1f", na_rep=""))
    print(
        "\nModelled and paced figures share their code with the twin, so they agree by construction."
        "\nShaped ones cross real sockets at the set rate and delay. Measured ones are real work."
    )
    for faster, slower, agrees in result.ranking.itertuples(index=False):
        print(f"Live, {faster} is faster than {slower}. The twin {'agrees' if agrees else 'DISAGREES'}.")
    for label, reason in result.left_out.items():
        print(f"Left out, because its live run was not valid: {label}. {reason}")
    print(f"Results: {result.folder.resolve()}")
    if result.table.empty:
        raise typer.Exit(1)
