"""`splitbed calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from splitbed.cli.options import Out
from splitbed.errors import InputError

if TYPE_CHECKING:
    from splitbed.experiments.calibrate.round_trips import LinkCalibration
    from splitbed.experiments.calibrate.splits import SplitCalibration

commands = typer.Typer()

_MOST_LISTED = 8


@commands.command()
def calibrate(
    table: Annotated[Path, typer.Argument(help="Times at each cut of a model, or round trips of a link.")],
    test: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="Check on these rows. Default: on a third of the table's."),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(help="For other headings, as in 'cut=layer,device_ms=edge time'.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model whose cuts the table names.")] = None,
    codec: Annotated[str | None, typer.Option(help="With --model, as in a workload.")] = None,
    time_scale: Annotated[float, typer.Option(min=0.1, max=1_000, help="Of the scenarios to come.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Picks the configurations to hold out.")] = 1,
    out: Out = None,
) -> None:
    """Fit device profiles and link settings to your measurements, and show the twin's error on others."""
    from splitbed.experiments.calibrate import study
    from splitbed.experiments.calibrate.round_trips import LinkCalibration

    if codec and not model:
        raise InputError("--codec goes only with --model; give both, or neither")
    keys = {key: value for key, value in {"model": model, "codec": codec}.items() if value}
    folder, result = study.calibrate(table, test or [], columns, out, keys, time_scale, seed)
    if isinstance(result, LinkCalibration):
        _show_link(result)
    else:
        _show_splits(result)
    for note in result.notes:
        print(f"note: {note}")
    print(f"Files, fitted to the whole table: {folder.resolve()}")


def _keys(link: dict[str, float]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in link.items()) + "}"


def _show_link(result: "LinkCalibration") -> None:
    print(
        f"The twin, fitted to {result.fitted_rows:,} round trips, against {len(result.held_out_ms):,} others:"
    )
    print(result.errors.to_string(index=False, float_format="%.1f"), end="\n\n")
    for form, link in result.links.items():
        print(f"{form}.yaml has the link {_keys(link)}")


def _show_splits(result: "SplitCalibration") -> None:
    counts = f"fitted to {result.fitted_configurations:,} configurations, on {len(result.held_out):,} others"
    print(f"The twin's error in %, {counts}:")
    print(result.errors.to_string(float_format="%.1f"), end="\n\n")
    written = list(result.setups.values())
    for each in written[:_MOST_LISTED]:
        print(each.path.name + (f" has the link {_keys(each.link)}" if each.link else ""))
    if written[_MOST_LISTED:]:
        print(f"and {len(written) - _MOST_LISTED} more scenarios")
