"""The headroom estimate beside what local runs take, at time_scale 1 and at the one that it suggests."""

import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
import rig

from splitbed.results.summary import summarise
from splitbed.runtimes.background import running_testbed
from splitbed.runtimes.preflight.headroom import estimate_headroom
from splitbed.runtimes.prepare import prepare

WALL_S = 20
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "demo": ("demo", {}),
    "30 UEs": ("city-grid", {"ues.0.count": 28, "workload.rate_hz": 1}),
    "80 UEs": ("city-grid", {"ues.0.count": 78, "workload.rate_hz": 1, "stations.cpus": 0.7}),
}


def measure(source: str, changes: dict[str, Any]) -> dict[str, Any]:
    prepared = prepare(source, changes)
    estimate = estimate_headroom(prepared)
    with tempfile.TemporaryDirectory() as folder, running_testbed(prepared, out=Path(folder)) as bed:
        psutil.cpu_percent()
        time.sleep(WALL_S)
        used_cores = psutil.cpu_percent() / 100 * (psutil.cpu_count() or 1)
        valid = summarise(bed.finish()).valid
    return {
        "time_scale": prepared.scenario.time_scale,
        "estimated_cores": estimate.needed_cores,
        "used_cores": used_cores,
        "said_to_fit": estimate.fits,
        "valid": valid,
    }


def main() -> None:
    rows = []
    for case, (source, changes) in CASES.items():
        for scale in sorted({1, estimate_headroom(prepare(source, changes)).time_scale}):
            rows.append({"case": case} | measure(source, changes | {"time_scale": scale}))
    rig.show("The whole host's CPU use", rows)


if __name__ == "__main__":
    main()
