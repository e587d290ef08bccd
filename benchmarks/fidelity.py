"""The twin beside live runs of seven scenarios, each with several built-in agents."""

import tempfile
from pathlib import Path
from typing import Any

import rig

from splitbed.experiments.fidelity.study import measure_fidelity
from splitbed.runtimes.prepare import prepare

SHORT = {"duration_s": 20}
FAST_CONVOY = {"ues.0.mobility.speed_mps": 50}
HEAVY_UTILISATION = 0.85
# Without pacing every node is as fast as one real core, and the twin must be told so.
UNPACED = {"pace": False, **{f"nodes.{node}.cpus": 1 for node in range(4)}, "ues.0.cpus": 1}
CASES: dict[str, tuple[str, dict[str, Any], dict[str, list[str]]]] = {
    "light load": ("single-cell", {}, {"partition": ["local", "edge", "greedy", "moci"]}),
    "heavy load": ("multi-hop", {}, {"offload": ["none", "eonn", "poadq"]}),
    "multi-hop": (
        "multi-hop",
        {"workload.rate_hz": 1},
        {"offload": ["cloud", "ronn", "onnohc", "exhaustive"]},
    ),
    "interference": ("interference", {}, {"partition": ["fixed:layer3", "mappo", "dueling-dqn"]}),
    "bandwidth trace": ("lte-trace", {}, {"offload": ["none", "cloud", "poadq"]}),
    "migration": ("highway", FAST_CONVOY, {"migration": ["never", "nearest", "ccsms", "dqn"]}),
    "not paced": ("multi-hop", UNPACED, {"offload": ["none", "cloud"]}),
}


def heavy_rate_hz(source: str) -> float:
    """What keeps the edge node that busy if it runs every task, however quick this host is."""
    prepared = prepare(source)
    scenario, profile = prepared.scenario, prepared.profile
    return HEAVY_UTILISATION * scenario.edges[0].cpus / profile.work_s(0, profile.last) / scenario.ue_count


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--out", type=Path, help="keep the runs here")
    options = parser.parse_args()
    rows, agreed = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.case or CASES:
            source, changes, agents = CASES[case]
            if case == "heavy load":
                changes = changes | {"workload.rate_hz": heavy_rate_hz(source)}
            out = (options.out or Path(scratch)) / case.replace(" ", "-")
            result = measure_fidelity(source, options.runtime, agents, SHORT | changes, out, options.context)
            for label, reason in result.left_out.items():
                print(f"{case}, {label}: not valid. {reason}")
            for label, table in result.table.groupby("agents", sort=False) if len(result.table) else ():
                p50, p95 = (table[table.quantity == f"latency_{name}_ms"].iloc[0] for name in ("p50", "p95"))
                rows.append(
                    {"case": case, "agent": label}
                    | {"live_p50_ms": p50.live, "p50_error_%": p50.error_percent}
                    | {"live_p95_ms": p95.live, "p95_error_%": p95.error_percent}
                )
            agreed += result.ranking.twin_agrees.tolist()
    rig.show(f"The twin against {options.runtime}", rows)
    print(
        f"The twin ranks {sum(agreed)} of {len(agreed)} pairs as live does, where live intervals are apart."
    )


if __name__ == "__main__":
    main()
