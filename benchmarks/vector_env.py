"""The vector environment's speed at 200 UEs, beside Gymnasium's SyncVectorEnv.

    python benchmarks/vector_env.py
    PYTHONPATH=OLD/src python benchmarks/vector_env.py --only sync        # with a checkout of f062266

Each UE has a task a second and gets a random action in every frame. Times are CPU time, and include resets.
"""

import argparse
import sys
import time
from typing import Any

import gymnasium
import numpy as np

from splitbed.dnn.workload import profile_for
from splitbed.scenario.load import load_scenario
from splitbed.scenario.model import Scenario

UES, WORLDS, FRAMES = 200, 8, 100
TARGET_UE_STEPS = 500_000
WALKING = {"random_waypoint": {"area_m": [(0, 0), (300, 300)]}, "speed_mps": 1.5}
STANDING = {"scatter": {"center_m": (150, 150), "distance_m": (1, 150)}}
# Mobility, measurement slots a frame, and the migration agent.
CASES = {
    "standing": (STANDING, 1, "nearest"),
    "moving": (WALKING, 1, "never"),
    "moving, 5 slots a frame": (WALKING, 5, "never"),
    "moving and migrating": (WALKING, 1, "nearest"),
}


def scenario(mobility: dict[str, Any], slots: int, migration: str) -> dict[str, Any]:
    sites = [(75 * x, 75 * y) for x in range(5) for y in range(5) if (x + y) % 2 == 0]
    edges = [{"name": f"edge-{n}", "role": "edge", "position_m": at, "cpus": 2} for n, at in enumerate(sites)]
    return {
        "duration_s": FRAMES,
        "workload": {"rate_hz": 1},
        "nodes": [*edges, {"name": "hub", "role": "router"}],
        "links": [{"between": (edge["name"], "hub"), "rate_mbps": 1000, "delay_ms": 2} for edge in edges],
        "radio": {"model": "shared", "channels": 7, "bandwidth_mhz": 20, "frame_s": 1},
        "ues": [{"count": UES, "cpus": 1, "mobility": mobility}],
        "clustering": {"slot_s": 1 / slots},
        "agents": {"offload": "none", "migration": migration},
    }


def ue_steps_per_s(mode: str, case: str) -> float:
    """The better of two rounds of episodes, after a step that loads and compiles what they need."""
    envs = gymnasium.make_vec(
        "splitbed.twin.envs:splitbed/Partition-v0",
        WORLDS,
        vectorization_mode=mode,
        scenario=Scenario.model_validate(scenario(*CASES[case])),
        profile=profile_for(load_scenario("moci").workload),
    )
    choices, rng = envs.single_action_space.nvec, np.random.default_rng(1)
    actions, times_s = rng.integers(choices, size=(FRAMES, WORLDS, len(choices))), []
    envs.reset(seed=0)
    envs.step(actions[0])
    for _ in range(2):
        started_s = time.process_time()
        envs.reset(seed=1)
        for action in actions:
            envs.step(action)
        times_s.append(time.process_time() - started_s)
    return UES * WORLDS * FRAMES / min(times_s)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure UE-steps per CPU second.")
    parser.add_argument("--only", choices=["sync", "vector_entry_point"])
    only = parser.parse_args().only
    figures = {}
    for mode in [only] if only else ["sync", "vector_entry_point"]:
        for case in CASES:
            figures[mode, case] = ue_steps_per_s(mode, case)
            print(f"{mode:20}{case:26}{figures[mode, case]:10,.0f} UE-steps per CPU second", flush=True)
    sys.exit(figures.get(("vector_entry_point", "standing"), TARGET_UE_STEPS) < TARGET_UE_STEPS)
