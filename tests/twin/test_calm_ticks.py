"""A run that skips its calm ticks is the run that takes them all, to the last bit."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import chaos
import numpy as np
import pytest
from virtual.scenarios import driving, two_cells

from splitbed import MigrationAgent, MigrationDecision
from splitbed.agents.partition import EdgeAgent
from splitbed.control.clusters import ClusterProtocol
from splitbed.scenario.model import Scenario
from splitbed.twin import ticks
from splitbed.twin.overheads import DEFAULT_OVERHEADS
from splitbed.twin.simulator import Twin


class Fickle(MigrationAgent):
    def decide(self, observation):
        cells = [observation.source, *observation.reachable.nonzero()[0]]
        return MigrationDecision(int(self.context.rng.choice(cells)))


def crossroads(seed):
    """Groups that meet, part and leave coverage, under settings that make every mechanism likely."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def convoy():
        ends = rng.uniform(-250, 550, (2, 2)).tolist()
        return [
            {
                "count": one_of(1, 1, 2),
                "mobility": {
                    "waypoints_m": (ends + rng.normal(0, spread_m, (2, 2))).tolist(),
                    "speed_mps": 30,
                },
            }
            for spread_m in (2, 8, 8, 30)
        ]

    faults = [
        {"at_s": 4.05, "drop_head": 0, "for_s": 2},
        {"at_s": 7, one_of("kill", "pause"): one_of("controller", "redis", "edge-0-0"), "for_s": 3},
    ]
    return Scenario.model_validate(
        {
            "seed": seed,
            "duration_s": 20,
            "workload": {"rate_hz": 3},
            "nodes": [
                {
                    "name": f"edge-{x}-{y}",
                    "role": "edge",
                    "position_m": (300 * x, 300 * y),
                    "range_m": 280,
                    "cpus": 0.3,
                }
                for x, y in ((0, 0), (0, 1), (1, 1))
            ],
            "links": [{"between": ("edge-0-1", end), "rate_mbps": 100} for end in ("edge-0-0", "edge-1-1")],
            "ues": [*convoy(), *one_of([], convoy()), {"position_m": (0, 150)}],
            "service": {"state_mb": one_of(0.1, 20)},
            "radio": {
                "frame_s": one_of(0.5, 0.3, 0.25),
                "shadowing_db": one_of(0, 6),
                "hysteresis_db": one_of(0, 3),
                "handover_ms": one_of(0, 250),
            },
            "clustering": {
                "report_loss": one_of(0.05, 0.5),
                "fill": one_of("linear", "logarithmic"),
                "max_blank_slots": one_of(1, 5),
                "weak_dbm": one_of(-88, -70, -55),
                "swap_slots": one_of(1, 3),
                "evict_slots": one_of(2, 10),
                "poor_peer_m": one_of(20, 50),
                "election_s": one_of(0.05, 2),
                "command_via": one_of("any", "source"),
                "timer_s": one_of(None, 3),
                "load_tasks": one_of(None, 3),
            },
            "faults": one_of([], faults),
            "agents": {"partition": one_of("greedy", "edge"), "offload": one_of("none", "fastest")},
        }
    )


def plainly(value):
    if dataclasses.is_dataclass(value):
        return [plainly(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, tuple | list):
        return list(map(plainly, value))
    return value.tobytes() if isinstance(value, np.ndarray) else value


def play(monkeypatch, scenario, **options):
    """The protocol's state after each tick that Python took, and all else that came of the run."""
    states, seen, step = {}, [], ClusterProtocol.step

    def noting_step(protocol, time_s, *world):
        asked = step(protocol, time_s, *world)
        states[time_s] = protocol.snapshot()
        return asked

    twin = Twin(scenario, chaos.PROFILE, **options)
    decide = twin.deciders.decide
    twin.deciders.decide = lambda slot, shown: seen.append(plainly(shown)) or decide(slot, shown)
    with monkeypatch.context() as patch:
        patch.setattr(ClusterProtocol, "step", noting_step)
        twin.run()
    return states, {
        "seen": seen,
        "tasks": twin.engine.take_ended().tobytes(),
        "records": twin.testbed.timeline.records,
        "protocol": twin.protocol.snapshot(),
        "counts": twin.protocol.counts,
    }


def skipped_share(monkeypatch, scenario, **options):
    options = {"agents": {"migration": Fickle}} | options
    states, outcome = play(monkeypatch, scenario, **options)
    with monkeypatch.context() as patch:
        patch.setattr(ticks, "COURSE_ENTRIES", 0)
        all_states, plain = play(monkeypatch, scenario, **options)
    assert [time_s for time_s, state in states.items() if state != all_states[time_s]] == []
    assert [name for name in plain if outcome[name] != plain[name]] == []
    return 1 - len(states) / len(all_states), outcome["counts"]


@pytest.mark.parametrize(
    "seeds",  # Swaps are rare, and 22, 34 and 57 have them.
    [[*range(8), 22, 34, 57], pytest.param(range(60, 260), marks=[pytest.mark.slow, pytest.mark.long])],
)
def test_skipping_changes_nothing(monkeypatch, seeds):
    shares, counts = zip(
        *(skipped_share(monkeypatch, crossroads(seed), logged=seed % 2) for seed in seeds), strict=True
    )
    assert np.mean(shares) > 0.3
    assert {"election", "swap", "takeover", "eviction", "split", "failure"} <= set().union(*counts)


@pytest.mark.parametrize("seed", range(3))
def test_nor_does_it_under_overlapping_faults(monkeypatch, seed):
    assert skipped_share(monkeypatch, Scenario.model_validate(chaos.scenario(seed)), logged=True)[0] > 0


def test_a_cluster_that_waits_for_a_service_shares_one_in_the_same_tick(monkeypatch):
    scenario = two_cells(ues=[driving(2, 100, 400, 20, y_m) for y_m in (-90, 90)], duration_s=15)
    slow_starts = dataclasses.replace(DEFAULT_OVERHEADS, start_s=100)
    assert skipped_share(monkeypatch, scenario, agents={}, overheads=slow_starts)[1]["completion"] == 2


def test_a_task_that_is_sent_again_leaves_the_healthy_worker_that_had_it():
    """Left in that worker's line as well, it corrupted the line, and the kernel never returned."""
    twin = Twin(crossroads(247), chaos.PROFILE, {"migration": Fickle})
    twin.run()
    assert len(twin.engine.take_ended()) == twin.engine.ues["submitted"].sum()
    assert not twin.engine.busy_tasks.any()


def test_a_course_may_end_anywhere(monkeypatch):
    monkeypatch.setattr(ticks, "_MOST_TICKS", 7)
    monkeypatch.setattr(ticks, "_LEAST_TICKS", 1)
    assert skipped_share(monkeypatch, crossroads(1))[0] > 0


def test_an_ordinary_drive_is_nearly_all_calm(monkeypatch, build, drivers):
    assert skipped_share(monkeypatch, build(ues=drivers))[0] > 0.9


def test_an_agent_that_never_looks_is_shown_one_frame_and_the_run_is_the_same(monkeypatch, build, drivers):
    class Subclass(EdgeAgent):
        """It might look, for all that the twin knows."""

    scenario = build(ues=drivers, migration="nearest", radio={"frame_s": 0.33})
    (_, blind), (_, shown) = (
        play(monkeypatch, scenario, agents={"partition": agent}) for agent in (EdgeAgent, Subclass)
    )
    assert len(shown.pop("seen")) - len(blind.pop("seen")) >= 60
    assert blind == shown


@pytest.mark.slow
@pytest.mark.long
def test_the_benchmark_compares_two_checkouts():
    root = Path(__file__).parents[2]
    command = [sys.executable, root / "benchmarks/migration_env.py", "--before", root, "--turns", "1"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert [line.split()[0] for line in result.stdout.splitlines()[1:3]] == ["highway", "city-grid"]
    assert "steps before" not in result.stdout
