"""A city, live and in real time: moving UEs on a grid of cells, with `compute: cached`, beside the twin."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
import rig
from hop_profile import unit_counters

import splitbed

TASKS_HZ_A_UE = 0.1
SPACING_M = 500
MOTIONS = {
    "platoons": lambda side_m: {"platoons": {"size": [5, 10]}, "speed_mps": 15},
    "walkers": lambda side_m: {
        "random_waypoint": {"area_m": [[0, 0], [side_m, side_m]]},
        "speed_mps": [1, 2],
    },
    "drivers": lambda side_m: {
        "random_waypoint": {"area_m": [[0, 0], [side_m, side_m]]},
        "speed_mps": [5, 15],
    },
}


def city(ues: int, options: argparse.Namespace) -> dict[str, Any]:
    side = max(2, round((ues / 125) ** 0.5))
    return {
        "seed": options.seed,
        "duration_s": options.duration,
        "compute": "cached",
        "workload": {"model": "resnet18", "rate_hz": TASKS_HZ_A_UE},
        "stations": {
            "grid": {"rows": side, "columns": side, "spacing_m": SPACING_M},
            "cpus": 0.5,
            "backhaul": {"rate_mbps": 1000, "delay_ms": 5},
        },
        "radio": {"model": "shared", "channels": 8},
        "ues": [{"count": ues, "mobility": MOTIONS[options.motion]((side - 1) * SPACING_M)}],
        "service": {"ue_state_mb": 0.05, "max_per_node": 1},
        "agents": dict(zip(("partition", "offload", "migration"), options.agents.split(","), strict=True)),
    }


def memory_gb() -> tuple[float, float]:
    """With pages that processes share counted once, and once for each."""
    sizes = []
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_full_info())
    return sum(size.pss for size in sizes) / 1e9, sum(size.rss for size in sizes) / 1e9


def measure(ues: int, options: argparse.Namespace) -> dict[str, Any]:
    scenario = city(ues, options)
    with tempfile.TemporaryDirectory() as folder:
        with splitbed.start(scenario, out=Path(folder), report=False) as bed:
            before, own_s = unit_counters(), time.process_time()
            time.sleep(options.duration)
            cores, memory = (unit_counters() - before).cpu_ms / 1e3 / options.duration, memory_gb()
            cores["runner"] = (time.process_time() - own_s) / options.duration
        live = bed.finish().summary
    twin = splitbed.run(scenario | {"duration_s": live.length_s}, runtime="twin").summary
    print(f"{ues} UEs, cores by role: {cores.round(2).to_dict()} {' '.join(live.invalid_because)}")
    return {
        "ues": ues,
        "tasks_hz": live.tasks.submitted / live.length_s,
        "failed": live.tasks.failed,
        "moves": live.migrations.completed,
        "twin_moves": twin.migrations.completed,
        "cores": cores.sum(),
        "memory_gb": memory[0],
        "rss_sum_gb": memory[1],
        "valid": live.valid,
        **{f"{name}_ms": getattr(live.latency_ms, name) for name in ("p50", "p95")},
        **{
            f"twin_{name}_%": 100 * (getattr(twin.latency_ms, name) / getattr(live.latency_ms, name) - 1)
            for name in ("mean", "p50", "p95")
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ues", type=int, nargs="*", default=[500, 1125, 2000], help="about 125 to a cell")
    parser.add_argument("--duration", type=float, default=40)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--motion", choices=MOTIONS, default="platoons")
    parser.add_argument("--agents", default="greedy,none,nearest", help="partition,offload,migration")
    options = parser.parse_args()
    rig.show("At time_scale 1", [measure(ues, options) for ues in options.ues])


if __name__ == "__main__":
    main()
