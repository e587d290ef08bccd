"""Fits a link to one drive of CICV5G on each road, and sets its round trips beside those of the other drives.

The data is that of github.com/zxr805/CICV5G (Zhang et al. 2025, CC BY 4.0): 5G round trips from a moving car.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rig
from calibration_splits import LIVE_ROAD, cicv5g_roads

from splitbed.experiments.calibrate.round_trips import LinkCalibration, percentile_errors, read_round_trips
from splitbed.experiments.calibrate.study import calibrate
from splitbed.results.loading import load_run
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import prepare

COLUMNS = "time=pub_time(ms),rtt=delay(ms)"


def first_columns(drive: Path, folder: Path) -> Path:
    """Some drives have more values than headings, which the reader refuses."""
    lines = [" ".join(line.split()[:3]) for line in drive.read_text().splitlines()]
    (folder / drive.name).write_text("\n".join(lines))
    return folder / drive.name


def row(road: str, source: str, errors: pd.DataFrame) -> dict[str, Any]:
    figures: dict[str, Any] = {"road": road, "of": source}
    for each in errors[errors.percentile != 95].to_dict("records"):
        name = f"p{each['percentile']}"
        figures |= {
            f"measured {name}": each["measured_ms"],
            name: each["splitbed_ms"],
            f"{name} error %": each["error_percent"],
        }
    return figures


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("folder", type=Path, help="a copy of the repository")
    parser.add_argument(
        "--live", nargs="?", const=LIVE_ROAD, metavar="ROAD", help="only this road, and live too"
    )
    parser.add_argument("--time-scale", type=float, default=1.0)
    options, rows = parser.parse_args(), []
    for road, (first, others) in cicv5g_roads(options.folder).items():
        if options.live not in (None, road):
            continue
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            fitted, *tests = (first_columns(drive, scratch) for drive in (first, *others))
            folder, result = calibrate(fitted, tests, COLUMNS, scratch / "out", time_scale=options.time_scale)
            assert isinstance(result, LinkCalibration)
            # No fit to one drive can be expected to do better than that drive itself.
            own_ms = read_round_trips(fitted, COLUMNS).took_ms
            rows.append(
                row(
                    f"{road} ({len(tests)})",
                    "the fitted drive",
                    percentile_errors(result.held_out_ms, own_ms),
                )
            )
            rows += [
                row("", f"twin, {form}", errors) for form, errors in result.errors.groupby("link", sort=False)
            ]
            if options.live:
                prepared = prepare(folder / "trace.yaml")
                run = load_run(
                    run_scenario(
                        prepared, options.runtime, scratch / "run", context=options.context, report=False
                    )
                )
                live_ms = np.array(run.completed.latency_ms)
                rows.append(row("", "live, trace", percentile_errors(result.held_out_ms, live_ms)))
                print(f"Live: {run.summary.tasks}, valid: {run.summary.valid}", *run.summary.invalid_because)
    rig.show("Round trips in ms, against the other drives of each road together", rows)


if __name__ == "__main__":
    main()
