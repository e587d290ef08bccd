"""Tells a table of splits from one of round trips, and calibrates on it into a new folder."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from splitbed.errors import InputError
from splitbed.experiments.calibrate.measurements import open_splits, read_splits
from splitbed.experiments.calibrate.round_trips import LinkCalibration, calibrate_link, read_round_trips
from splitbed.experiments.calibrate.splits import SplitCalibration, calibrate_splits
from splitbed.results.folder import claim_folder, give_up_folder
from splitbed.scenario.source import problem
from splitbed.scenario.traces.columns import find_layout

Calibration = SplitCalibration | LinkCalibration


def _read_test(path: Path, columns: str | None) -> pd.DataFrame:
    if (table := open_splits(path, columns)) is None:
        raise problem(path, 1, "has no column of cuts; give --test a table like the first")
    return read_splits(table, columns)


def _has_round_trips(path: Path, columns: str | None) -> bool:
    return bool(
        find_layout(
            path,
            None,
            columns,
            lambda layout: layout.candidates("time") and any(map(layout.candidates, ("rtt", "delay"))),
        )
    )


def calibrate(
    path: Path,
    tests: Sequence[Path] = (),
    columns: str | None = None,
    out: Path | None = None,
    model_keys: Mapping[str, str] = {},
    time_scale: float = 1.0,
    seed: int = 1,
) -> tuple[Path, Calibration]:
    """Returns the folder of the files, and how well the twin did on what was held out."""
    fit: Callable[[Path, float], Calibration]
    if table := open_splits(path, columns):
        rows, others = read_splits(table, columns), [_read_test(test, columns) for test in tests]
        fit = partial(calibrate_splits, rows, others, model_keys=model_keys, seed=seed)
    elif not _has_round_trips(path, columns):
        raise problem(
            path,
            1,
            "needs the columns cut and device_ms for a device, or time_s and rtt_ms for a link; name others "
            "as with --columns 'cut=layer,device_ms=edge time' or --columns 'time=sent,rtt_ms=delay'",
        )
    elif model_keys:
        raise InputError(f"{path} holds round trips, which depend on no model; remove --model and --codec")
    else:
        trips = [read_round_trips(each, columns) for each in (path, *tests)]
        fit = partial(calibrate_link, trips[0], trips[1:])
    folder, made = claim_folder(out, f"{path.stem}-calibration", "held-out.csv")
    try:
        return folder, fit(folder, time_scale)
    except BaseException:
        give_up_folder(folder, made)
        raise
