"""Three workloads in one scenario, live and in the twin."""

import tempfile
from itertools import product
from pathlib import Path

import rig

import splitbed
from splitbed.experiments.fidelity.calibration import calibrated

SCENARIO = {
    "duration_s": 40,
    "workloads": {
        "camera": {"model": "resnet18", "rate_hz": 2, "deadline_ms": 200},
        "glasses": {"model": "mobilenetv2", "codec": "int4", "rate_hz": 4, "deadline_ms": 100},
        "detector": {"model": "hf:facebook/detr-resnet-50", "input_size": [192, 256], "rate_hz": 1},
    },
    "nodes": rig.TWO_CELLS,
    "links": [{"between": ["edge-a", "edge-b"], "rate_mbps": 200, "delay_ms": 2}],
    "ues": [
        {"workload": "camera", "count": 2, "mobility": {"waypoints_m": [[50, 0], [450, 0]], "speed_mps": 12}},
        {"workload": "glasses", "count": 2, "near": "edge-a"},
        {"workload": "detector", "near": "edge-b"},
    ],
}


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    scenario = SCENARIO | {"seed": options.seed}
    with tempfile.TemporaryDirectory() as folder:
        live = splitbed.run(scenario, runtime=options.runtime, context=options.context, out=Path(folder))
    twins = {
        name: splitbed.run(scenario, runtime="twin", save=False, overheads=overheads).summary.workloads
        for name, overheads in (
            ("default", splitbed.Overheads()),
            ("calibrated", calibrated(options.runtime, options.context)),
        )
    }
    rows = []
    for (kind, twin), (name, figures) in product(twins.items(), live.summary.workloads.items()):
        rows.append({"overheads": kind, "workload": name, "tasks": figures.tasks.completed})
        for key in ("p50", "p95"):
            live_ms, twin_ms = (getattr(each.latency_ms, key) for each in (figures, twin[name]))
            rows[-1] |= {f"live_{key}_ms": live_ms, f"{key}_error_%": 100 * (twin_ms / live_ms - 1)}
    rig.show(f"The twin against a run that is {'' if live.summary.valid else 'not '}valid", rows)


if __name__ == "__main__":
    main()
