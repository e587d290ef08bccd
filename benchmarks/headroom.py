"""The headroom estimate beside the CPU time that local runs take, for cheap and dear models."""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import psutil
import rig

import splitbed
from splitbed.runtimes.preflight.headroom import estimate_headroom
from splitbed.runtimes.prepare import prepare

CHEAP = f"{Path(__file__).with_name('headroom_model.py')}:factory"


def one_cell(model: str, tasks_hz: float, partition: str = "edge") -> dict[str, Any]:
    return {
        "workload": {"model": model, "rate_hz": tasks_hz / 10},
        "radio": {"channels": 10, "bandwidth_mhz": 100},
        "nodes": [{"name": "edge", "role": "edge"}],
        "ues": [{"count": 10, "cpus": 0.5, "position_m": [20, 0]}],
        "agents": rig.AT_THE_EDGE | {"partition": partition},
    }


CASES: dict[str, tuple[Any, dict[str, Any]]] = {
    "cheap, 10/s": (one_cell(CHEAP, 10), {}),
    "cheap, 100/s": (one_cell(CHEAP, 100), {}),
    "cheap, 500/s": (one_cell(CHEAP, 500), {}),
    "cheap, 500/s, greedy": (one_cell(CHEAP, 500, "greedy"), {}),
    "ResNet18, 2/s": (one_cell("resnet18", 2), {}),
    "demo": ("demo", {}),
    "30 UEs": ("city-grid", {"ues.0.count": 28, "workload.rate_hz": 1}),
    "80 UEs": ("city-grid", {"ues.0.count": 78, "workload.rate_hz": 1, "stations.cpus": 0.7}),
}


def cpu_s() -> float:
    """Of this process and the units, those that have ended included."""
    this = psutil.Process()
    return sum(this.cpu_times()[:4]) + sum(
        sum(unit.cpu_times()[:2]) for unit in this.children(recursive=True)
    )


def measure(source: Any, changes: dict[str, Any], wall_s: float) -> dict[str, Any]:
    prepared = prepare(source, changes)
    estimate = estimate_headroom(prepared)
    with tempfile.TemporaryDirectory() as out:
        with splitbed.start(prepared.scenario, out=out, report=False) as testbed:
            before_s = cpu_s()
            time.sleep(wall_s)
            used_cores = (cpu_s() - before_s) / wall_s
        valid = testbed.finish().summary.valid
    return {
        "time_scale": prepared.scenario.time_scale,
        "estimated_cores": estimate.needed_cores,
        "used_cores": used_cores,
        "said_to_fit": estimate.fits,
        "valid": valid,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"of: {'; '.join(CASES)}")
    parser.add_argument("--seconds", type=float, default=15, help="of each run, on the wall clock")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for case in options.cases:
        source, changes = CASES[case]
        for scale in sorted({1, estimate_headroom(prepare(source, changes)).time_scale}):
            rows.append({"case": case} | measure(source, changes | {"time_scale": scale}, options.seconds))
    rig.show("At time_scale 1, and at the one that the estimate names", rows)


if __name__ == "__main__":
    main()
