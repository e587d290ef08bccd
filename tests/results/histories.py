"""A small, correct run that tests then damage: two UEs, and UE 0's service moves at 2 s."""

from dataclasses import dataclass, field

from splitbed.results.folder import RunFolder
from splitbed.results.loading import load_run
from splitbed.results.old_filler import filler_digest
from splitbed.results.records import (
    MigrationRecord,
    OwnershipRecord,
    PositionRecord,
    StateRecord,
    TaskRecord,
    Totals,
)
from splitbed.scenario.model import Scenario
from splitbed.world.profile import Cut, Profile

CONTEXT_BYTES = 200_000
PROFILE = Profile(
    "toy", "int8", (Cut("input", 0, 0, 9e3), Cut("layer1", 1e8, 0.01, 4e3), Cut("output", 3e8, 0.03, 8))
)


def scenario(**changes):
    nodes = [
        {"name": "edge-a", "role": "edge"},
        {"name": "edge-b", "role": "edge", "position_m": [500, 0]},
    ]
    links = [{"between": ["edge-a", "edge-b"], "rate_mbps": 100}]
    ues = [{"count": 2, "position_m": [40, 0]}]
    return Scenario.model_validate(
        {"name": "toy", "duration_s": 4, "nodes": nodes, "links": links, "ues": ues} | changes
    )


def task(ue, n, **changes):
    moved = ue == 0 and n >= 2
    latency_ms = 100.0 * (n + 1)
    fields = {
        "task_id": f"{ue}-{n}",
        "ue": ue,
        "image": "cat.jpg",
        "submitted_s": float(n),
        "status": "completed",
        "latency_ms": latency_ms,
        "cut": "layer1",
        "prediction": 281,
        "energy_j": 0.5,
        "service": "b-0" if moved else "a-0",
        "epoch": int(moved),
        "seq": n,
        "radio_ms": 20.0,
        "edge_ms": latency_ms - 20,
    }
    return TaskRecord(**fields | changes)


def failed_task(ue, n, reason="gave_up"):
    return TaskRecord(
        task_id=f"{ue}-{n}", ue=ue, image="cat.jpg", submitted_s=n, status="failed", reason=reason
    )


def state(ue, task_ids, service="a-0", epoch=0):
    return StateRecord(
        ue=ue,
        service=service,
        epoch=epoch,
        task_ids=task_ids,
        context_bytes=CONTEXT_BYTES,
        context_digest=filler_digest(1, ue, CONTEXT_BYTES, task_ids.split(), 64_000),
    )


def owns(time_s, change, service, epoch, ue=0):
    return OwnershipRecord(
        time_s=time_s, ue=ue, service=service, node=f"edge-{service[0]}", epoch=epoch, change=change
    )


def totals(**changes):
    fields = {
        "submitted": 8,
        "decisions": {"partition": 8},
        "fallbacks": {"partition": 1},
        "decision_ms_p99": {"partition": 0.4},
        "invalid_because": [],
    }
    return Totals(**fields | changes)


@dataclass
class History:
    tasks: list = field(default_factory=lambda: [task(ue, n) for ue in (0, 1) for n in range(4)])
    states: list = field(
        default_factory=lambda: [state(0, "0-0 0-1 0-2 0-3", "b-0", 1), state(1, "1-0 1-1 1-2 1-3")]
    )
    ownership: list = field(
        default_factory=lambda: [
            owns(0, "acquired", "a-0", 0),
            owns(0, "acquired", "a-0", 0, ue=1),
            owns(2.0, "released", "a-0", 0),
            owns(2.01, "acquired", "b-0", 1),
        ]
    )
    others: list = field(
        default_factory=lambda: [
            MigrationRecord(
                started_s=1.9,
                source="edge-a",
                target="edge-b",
                strategy="live",
                status="completed",
                interruption_ms=12.0,
                migration_id="m0",
                ues="0",
                prepare_ms=20,
                copy_ms=80,
                switch_ms=12,
                drain_ms=8,
            ),
            *(PositionRecord(time_s=t, ue=0, x_m=40 + 100 * t, y_m=0, cell="edge-a") for t in range(4)),
        ]
    )
    totals: Totals = field(default_factory=totals)
    scenario: Scenario = field(default_factory=scenario)
    profile: Profile = PROFILE

    def save(self, path, report=False, runtime="local"):
        folder = RunFolder.create(path, self.scenario, self.profile, runtime)
        folder.add([*self.tasks, *self.states, *self.ownership, *self.others])
        return folder.finish(self.totals, report=report)

    def load(self, path):
        self.save(path)
        return load_run(path)
