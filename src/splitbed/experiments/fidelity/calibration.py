"""Measures the framework's fixed overheads on this host, once for each runtime."""

import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from scipy.optimize import least_squares

from splitbed.control.api import Floats
from splitbed.control.validity import TASKS_DELAYED
from splitbed.dnn.files import cache_path
from splitbed.errors import RunError
from splitbed.results.loading import Run, load_run
from splitbed.results.provenance import this_run
from splitbed.runtimes.driver.launch import run_scenario
from splitbed.runtimes.prepare import prepare
from splitbed.twin.overheads import DEFAULT_OVERHEADS, Overheads
from splitbed.twin.run import simulate

SCENARIO = Path(__file__).with_name("calibration.yaml")
_STAGES = ["relay_ms", "dispatch_ms", "transfer_ms", "cloud_ms", "return_ms"]
# What is fitted, each in a unit that makes it about 1.
_UNITS = {"hop_s": 1e-3, "dispatch_s": 1e-3, "decision_s": 1e-3, "record_s": 1e-3, "unpaced_slowdown": 1.0}


def calibrated(runtime: str, context: str | None = None, again: bool = False) -> Overheads:
    provenance = this_run(runtime)
    path = cache_path("overheads", runtime, context, provenance.host, provenance.versions)
    if again or not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            live = load_run(run_scenario(prepare(SCENARIO), runtime, out, context=context, report=False))
        # Delays of tasks are what is being measured, so only an overloaded host or a broken run is refused.
        if live.totals is None or not all(
            why.startswith(TASKS_DELAYED) for why in live.totals.invalid_because
        ):
            raise RunError("this host is too busy to calibrate on; stop other work and try again")
        path.write_bytes(msgspec.json.encode(fit_overheads(live)))
    return msgspec.json.decode(path.read_bytes(), type=Overheads)


def fit_overheads(live: Run) -> Overheads:
    """The overheads with which the twin's median stages come closest to this run's."""

    def overheads(values: Floats) -> Overheads:
        return replace(DEFAULT_OVERHEADS, **dict(zip(_UNITS, (values * units).tolist(), strict=True)))

    def errors_ms(values: Floats) -> Floats:
        twin = simulate(live.scenario, live.profile, overheads(values))
        return (twin.completed[_STAGES].median() - live.completed[_STAGES].median()).to_numpy()

    units = np.array(list(_UNITS.values()))
    start = [getattr(DEFAULT_OVERHEADS, name) for name in _UNITS] / units
    fit = least_squares(errors_ms, start, bounds=(0, np.inf), diff_step=0.05, xtol=1e-3, max_nfev=20)
    # The least, because the others may have waited for a warm service, which is no fixed cost.
    prepare_s = (
        live.migrations.prepare_ms.min() / 1e3 if len(live.migrations) else DEFAULT_OVERHEADS.migration_s
    )
    return replace(overheads(fit.x), migration_s=float(prepare_s))
