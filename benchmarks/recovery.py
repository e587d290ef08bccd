"""How soon service is back after a kill in each phase of a migration.

Back means that every task that had arrived by the end of the fault has its result, and so has the next one.
"""

import contextlib
import itertools
import time

import rig

from splitbed.results.history import check_history
from splitbed.runtimes.driver.client import Unreachable
from splitbed.services.status import MoveRequest

FAULT_S = 2
CASES = list(
    itertools.product(("source", "target", "controller", "redis"), ("prepare", "copy", "switch", "drain"))
)
SCENARIO = {
    "workload": {"rate_hz": 2, "arrivals": "periodic"},
    "nodes": rig.TWO_CELLS,
    "links": [{"between": ["edge-a", "edge-b"], "rate_mbps": 1000, "delay_ms": 1}],
    "ues": [{"count": 3, "position_m": [40, 0]}],
    "service": {"state_mb": 25},
    "agents": rig.AT_THE_EDGE,
}


def main() -> None:
    with rig.testbed(SCENARIO, rig.arguments(__doc__).parse_args()) as bed:
        for victim, phase in CASES:
            status = bed.wait_until(lambda s: not s.moving and all(unit.state == "ready" for unit in s.units))
            (service,) = status.services
            bed.client.inject({"in_phase": phase, "kill": victim, "for_s": FAULT_S})
            with contextlib.suppress(Unreachable):
                bed.client.move(MoveRequest("edge-b" if service.node == "edge-a" else "edge-a", service.id))
            time.sleep(FAULT_S + 3)
        run = bed.finish()

    tasks, rows = run.tasks, []
    answered_s = tasks.submitted_s + tasks.latency_ms.fillna(float("inf")) / 1e3
    struck_s = run.events[run.events.kind == "fault"].time_s
    for (victim, phase), at_s, status in zip(CASES, struck_s, run.migrations.status, strict=True):
        ended_s = at_s + FAULT_S
        next_s = tasks.submitted_s[tasks.submitted_s > ended_s].min()
        back_s = answered_s[tasks.submitted_s <= next_s].max() - ended_s
        rows.append({"killed": victim, "in": phase, "migration": status, "back_after_s": back_s})
    rig.show(f"Each fault lasts {FAULT_S} s", rows)
    print(f"tasks: {len(run.completed)} of {len(tasks)} completed")
    problems = check_history(run)
    print(f"history checker: {problems or 'passed'}")
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()
