"""Fits a link to measured round trips."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from splitbed.control.api import Floats
from splitbed.errors import InputError
from splitbed.experiments.calibrate.lab import (
    EMPTY_TASKS,
    LONGEST_SLOT_S,
    MOST_DELAY_MS,
    lab_scenario,
    own_round_trip_ms,
    too_quick,
    write_scenario,
)
from splitbed.results.tables import export_csv
from splitbed.runtimes.prepare import prepare
from splitbed.scenario.load import load_scenario
from splitbed.scenario.traces.series import read_delays
from splitbed.twin.run import simulate

LEAST_ROWS = 30
PERCENTILES = (50, 95, 99)
TRACE_FILE = "delays.csv"
_CHECKED_TASKS = 20_000
_MOST_RATE_HZ = 20.0
_LONGEST_RUN_S = 86_400


class RoundTrips(NamedTuple):
    time_s: Floats
    """When each was sent, rising from 0, with the log's pauses closed."""
    took_ms: Floats

    @property
    def gap_s(self) -> float:
        return float(np.median(np.diff(self.time_s)))


@dataclass(frozen=True)
class LinkCalibration:
    fitted_rows: int
    held_out_ms: Floats
    errors: pd.DataFrame
    """A row for each form of link and each percentile."""
    links: dict[str, dict[str, Any]]
    """The keys of each form. Its scenario is FORM.yaml."""
    notes: list[str]


def read_round_trips(path: Path, columns: str | None) -> RoundTrips:
    edges_s, one_way_s = read_delays(path, columns)
    if len(one_way_s) < LEAST_ROWS:
        raise InputError(
            f"{path}: {len(one_way_s)} round trips at different times are too few; give {LEAST_ROWS} or more"
        )
    # The last row before a pause in the log says nothing of the pause, so it lasts no longer than others.
    gaps_s = np.diff(edges_s[:-1])
    times_s = np.append(0.0, np.minimum(gaps_s, np.percentile(gaps_s, 95)).cumsum())
    return RoundTrips(times_s, 2_000 * one_way_s)


def one_way_ms(trips: RoundTrips) -> Floats:
    """The delays with which a question and its answer take each round trip.

    Half would be too little in a stall: the question waits it out, and the answer meets a link that is quick.
    """
    answered = np.searchsorted(trips.time_s, trips.time_s + trips.took_ms / 1000, side="right") - 1
    return trips.took_ms - np.minimum(trips.took_ms[answered], trips.took_ms) / 2


def _write(trips: RoundTrips, own_ms: float, time_scale: float, folder: Path) -> dict[str, dict[str, Any]]:
    on_link = trips._replace(took_ms=np.maximum(trips.took_ms - own_ms, 0))
    delays_ms = np.minimum(one_way_ms(on_link), MOST_DELAY_MS)
    trace = pd.DataFrame({"time_s": trips.time_s.round(6), "delay_ms": delays_ms.round(4)})
    trace.to_csv(folder / TRACE_FILE, index=False)
    links = {"trace": {"delay_trace": TRACE_FILE}, "jitter": _lognormal(on_link.took_ms)}
    workload = EMPTY_TASKS | {"rate_hz": round(min(1 / trips.gap_s, _MOST_RATE_HZ), 6), "give_up_s": 60}
    for form, link in links.items():
        once_s = round(min(float(trips.time_s[-1]) + trips.gap_s, _LONGEST_RUN_S), 3)
        write_scenario(
            folder / f"{form}.yaml", lab_scenario(time_scale, workload, link) | {"duration_s": once_s}
        )
    return links


def _lognormal(took_ms: Floats) -> dict[str, Any]:
    """From the median and the 95th percentile, since a single stall would swamp a standard deviation."""
    median_ms, p95_ms = np.percentile(took_ms, [50, 95])
    if not median_ms:
        return {"delay_ms": 0.0}
    # The sum of two lognormal ways is taken as lognormal, with their mean and variance (Fenton, 1960).
    variance = min(np.log(p95_ms / median_ms) / 1.645, 2) ** 2
    mean_ms = median_ms * np.exp(variance / 2)
    keys = {"delay_ms": mean_ms / 2, "jitter_ms": mean_ms * np.sqrt(np.expm1(variance) / 2)}
    return {key: round(min(float(value), MOST_DELAY_MS), 3) for key, value in keys.items()}


def percentile_errors(measured_ms: Floats, found_ms: Floats) -> pd.DataFrame:
    measured, found = (np.percentile(values, PERCENTILES) for values in (measured_ms, found_ms))
    with np.errstate(divide="ignore", invalid="ignore"):
        error_percent = 100 * (found / measured - 1)
    return pd.DataFrame(
        {
            "percentile": PERCENTILES,
            "measured_ms": measured,
            "splitbed_ms": found,
            "error_percent": error_percent,
        }
    )


def _twin_ms(path: Path) -> Floats:
    """Over many loops of the trace, so that its rare delays are met in their proportion."""
    duration_s = min(_CHECKED_TASKS / load_scenario(path).workload.rate_hz, _LONGEST_RUN_S)
    # No agent has anything to decide, so long frames and slots only save time.
    slow = dict.fromkeys(("radio.frame_s", "clustering.slot_s"), LONGEST_SLOT_S)
    prepared = prepare(path, {"duration_s": duration_s, **slow})
    return simulate(prepared.scenario, prepared.profile).completed.latency_ms.to_numpy()


def calibrate_link(
    trips: RoundTrips, tests: Sequence[RoundTrips], folder: Path, time_scale: float
) -> LinkCalibration:
    """With no `tests`, the last third is held out, and the files are then fitted again to all."""
    own_ms = own_round_trip_ms(time_scale)
    # A stretch of time and not single rows: neighbours are alike, and would flatter the fit.
    count = len(trips.time_s) if tests else len(trips.time_s) * 2 // 3
    held_out_ms = np.concatenate([trips.took_ms[count:], *(test.took_ms for test in tests)])
    links = _write(RoundTrips(trips.time_s[:count], trips.took_ms[:count]), own_ms, time_scale, folder)
    by_form = {form: percentile_errors(held_out_ms, _twin_ms(folder / f"{form}.yaml")) for form in links}
    errors = pd.concat(by_form, names=["link"]).reset_index("link")
    export_csv(errors, folder / "held-out.csv")
    if not tests:
        links = _write(trips, own_ms, time_scale, folder)
    notes = too_quick(own_ms, float(np.percentile(trips.took_ms, 5)))
    return LinkCalibration(count, held_out_ms, errors, links, notes)
