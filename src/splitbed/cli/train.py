"""Commands that train agents and rerun the papers' experiments."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from splitbed.cli.compare import Pods, Scale, Width, parse_seeds
from splitbed.cli.options import KubeContext
from splitbed.errors import InputError

commands = typer.Typer()


@commands.command()
def train(
    config: Annotated[
        str,
        typer.Argument(
            help="A training file, or one of joint, poadq, moci, mappo, dueling-dqn, ccsms, dqn and ddqn."
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The training's folder.", show_default="runs/train-ALGORITHM")
    ] = None,
    scenario: Annotated[str | None, typer.Option(help="Train for this scenario.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the result.")] = None,
    steps: Annotated[int | None, typer.Option(help="Environment steps in all.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change any other setting.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on from what the folder holds.")] = False,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="N|LIST", help="Train once for each seed: a count, or as in 3,7,10-14."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Seeds at once. Default: one a core.")] = None,
    pods: Pods = None,
    context: KubeContext = None,
) -> None:
    """Train an agent, and write its checkpoint, learning curve and TensorBoard log."""
    from splitbed.agents.registry import BUILT_IN
    from splitbed.training import loop
    from splitbed.training.config import load_config, parse_settings

    named = {"scenario": scenario, "seed": seed, "steps": steps}
    overrides = parse_settings(settings or []) | {
        key: value for key, value in named.items() if value is not None
    }
    loaded = load_config(config, overrides)
    out = out or Path("runs", f"train-{loaded.algorithm}")
    if seeds is not None and seed is not None:
        raise InputError("give --seed or --seeds, not both")
    if seeds is None and (jobs, pods, context) != (None, None, None):
        raise InputError("--jobs, --pods and --context spread several trainings; add --seeds")
    try:
        if seeds is None:
            path = loop.train(loaded, out, resume)
        else:
            from splitbed.experiments.compare.trainings import TABLE, train_seeds
            from splitbed.experiments.compare.workers import Workers

            if not train_seeds(
                loaded, parse_seeds(seeds), out, resume, Workers(jobs, pods, context), _show_end
            ):
                raise typer.Exit(1)
            typer.echo(f"Each seed's last figures: {out / TABLE}")
            path = out / "seed-N"
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command with --resume to carry on.", err=True)
        raise typer.Exit(130) from None
    typer.echo(f"Run it with: --agent {BUILT_IN[loaded.algorithm].slot}={loaded.algorithm}:{path}")


def _show_end(folder: Path, failure: str) -> None:
    typer.echo(f"{folder} failed: {failure}" if failure else f"{folder} is trained.", err=True)


@commands.command()
def reproduce(
    paper: Annotated[str, typer.Argument(help="poadq, moci or ccsms.")],
    out: Annotated[Path, typer.Option(help="Where table.csv and the figures go.")],
    quick: Annotated[
        bool, typer.Option("--quick", help="Use shipped checkpoints and train nothing.")
    ] = False,
    width: Width = "column",
    scale: Scale = "auto",
) -> None:
    """Rerun a paper's experiments. Run it again to carry on after an interruption."""
    import pandas as pd

    from splitbed.experiments.reproduce import MODULES
    from splitbed.experiments.reproduce.table import draw_figures
    from splitbed.results.comparison.style import DEFAULT_STYLE, style_of

    style, table = style_of(width, [], scale), out / "table.csv"

    if paper.lower() not in MODULES:
        raise InputError(f"unknown paper {paper!r}; choose from {', '.join(MODULES)}")
    if table.exists() and style == DEFAULT_STYLE:
        raise InputError(f"{table} already exists; remove it, give another --out, or redraw with --width")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}; give another --out") from error
    if not table.exists():
        importlib.import_module(MODULES[paper.lower()]).reproduce(out, quick)
    if style != DEFAULT_STYLE:
        draw_figures(pd.read_csv(table), out, style)
    typer.echo(table)
