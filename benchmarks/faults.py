"""The twin beside live runs, under overlapping faults and under overload."""

import argparse
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import chaos
import numpy as np
import rig

import splitbed
from splitbed.dnn.workload import profile_for
from splitbed.scenario.workload import Workload

MODEL = f"{Path(__file__).resolve().with_name('chaos_model.py')}:factory"
MODEL_S = 0.02
TARGETS = {"median error": 0.10, "worst error": 0.25, "worst difference in failures": 0.03}


def write_profile(path: Path) -> None:
    """The model's real sizes, with 20 ms of work spread evenly over its cuts."""
    profile = profile_for(Workload(model=MODEL, codec="raw"))
    cuts = [replace(cut, time_s=MODEL_S * number / profile.last) for number, cut in enumerate(profile.cuts)]
    path.write_text(replace(profile, cuts=tuple(cuts)).to_json())


def compare(scenario: dict[str, Any], folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    scenario["workload"] |= {"model": MODEL, "profile": str(folder / "profile.json")}
    live, twin = (
        splitbed.run(
            scenario, runtime=runtime, out=folder / f"{scenario['name']}-{runtime}", report=False, **extra
        )
        for runtime, extra in ((options.runtime, {"context": options.context}), ("twin", {}))
    )
    live_ms, twin_ms = live.summary.latency_ms.mean, twin.summary.latency_ms.mean
    row = {"scenario": scenario["name"], "valid": live.summary.valid, "tasks": len(live.tasks)}
    row |= {"live_ms": live_ms, "twin_ms": twin_ms, "error_%": 100 * (twin_ms / live_ms - 1)}
    row |= {"live_failed": live.summary.tasks.failed, "twin_failed": twin.summary.tasks.failed}
    print(row, *live.summary.invalid_because, flush=True)
    return row


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--faulty", type=int, default=20, help="scenarios with faults")
    parser.add_argument("--overloaded", type=int, default=3, help="scenarios with too much load")
    parser.add_argument("--out", type=Path, help="keep the runs here")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    scenarios = [chaos.scenario(options.first_seed + number) for number in range(options.faulty)]
    scenarios += [chaos.overload(options.first_seed + number) for number in range(options.overloaded)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.out or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        write_profile(folder / "profile.json")
        rows = [compare(scenario, folder, options) for scenario in scenarios]
    rig.show(f"The twin's mean latency and failures against {options.runtime}", rows)
    errors = [abs(row["error_%"]) / 100 for row in rows]
    failures = max(abs(row["twin_failed"] - row["live_failed"]) / row["tasks"] for row in rows)
    found = dict(zip(TARGETS, (np.median(errors), max(errors), failures), strict=True))
    for name, target in TARGETS.items():
        print(f"{name}: {found[name]:.1%} (target: {target:.0%})")
    raise SystemExit(any(found[name] > target for name, target in TARGETS.items()))


if __name__ == "__main__":
    main()
