"""Live beside cold migration in one run: 25 MB of state over a 1 Gbit/s link, under 12 tasks a second."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import rig

from splitbed.results.history import check_history
from splitbed.results.moves import result_gaps_ms
from splitbed.services.status import MoveRequest

UES, RATE_HZ = 4, 3
SCENARIO = {
    "workload": {"rate_hz": RATE_HZ, "arrivals": "periodic"},
    "nodes": rig.TWO_CELLS,
    "links": [{"between": ["edge-a", "edge-b"], "rate_mbps": 1000, "delay_ms": 1}],
    "ues": [{"count": UES, "position_m": [40, 0]}],
    "service": {"state_mb": 25},
    "agents": rig.AT_THE_EDGE,
}


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("--live", type=int, default=100, help="live migrations")
    parser.add_argument("--cold", type=int, default=10, help="cold migrations, spread among them")
    parser.add_argument("--app", help="file.py:Class[:ARGUMENT], in place of the filler")
    parser.add_argument("--image", help="a container, in place of the filler")
    parser.add_argument("--ues", type=int, default=UES, help="that share the 12 tasks a second")
    options = parser.parse_args()
    app = options.app and str(Path(options.app).absolute())
    scenario = SCENARIO | {
        "service": SCENARIO["service"] | {"app": app, "image": options.image},
        "workload": SCENARIO["workload"] | {"rate_hz": UES * RATE_HZ / options.ues},
        "ues": [SCENARIO["ues"][0] | {"count": options.ues}],
    }
    count = options.live + options.cold
    cold = set(np.linspace(1, count, options.cold, endpoint=False).astype(int).tolist())
    with rig.testbed(scenario, options) as bed:
        for number in range(count):
            target = ("edge-b", "edge-a")[number % 2]
            bed.client.move(
                MoveRequest(
                    target, ues=list(range(options.ues)), strategy="cold" if number in cold else "live"
                )
            )
            time.sleep(0.2)
            bed.wait_until(lambda status: all(unit.state == "ready" for unit in status.units))
        run = bed.finish()

    moves = run.migrations
    gaps_ms = {
        name: result_gaps_ms(replace(run, migrations=group))[0] for name, group in moves.groupby("strategy")
    }
    rows = [
        {
            "strategy": strategy,
            "completed": (group.status == "completed").sum(),
            "failed": (group.status == "failed").sum(),
            "state_mb": group.state_bytes.median() / 1e6,
            "pause_p50_ms": group.interruption_ms.median(),
            "pause_p99_ms": group.interruption_ms.quantile(0.99),
            "pause_max_ms": group.interruption_ms.max(),
            "copy_p50_ms": group.copy_ms.median(),
            "result_gap_p50_ms": np.median(gaps_ms[strategy]),
            "result_gap_p99_ms": np.percentile(gaps_ms[strategy], 99),
        }
        for strategy, group in moves.groupby("strategy")
    ]
    rig.show(
        f"Migrations (results are {1e3 * options.ues / UES / RATE_HZ:.0f} ms apart when nothing moves)",
        rows,
    )
    if options.cold:
        print(f"cold / live, at the median: {rows[0]['pause_p50_ms'] / rows[1]['pause_p50_ms']:.1f}")
    print(
        f"tasks: {len(run.completed)} of {len(run.tasks)} completed, {(run.tasks.attempts > 1).sum()} retried"
    )
    problems = check_history(run)
    print(f"history checker: {problems or 'passed'}")
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()
