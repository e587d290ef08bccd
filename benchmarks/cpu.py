"""The framework's CPU for a task, with a model that costs next to nothing, by role.

With --beside, another checkout's source takes turns with this one's. So `measure` uses only what f062266 has.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import pandas as pd
import psutil
from hop_profile import unit_counters

from splitbed.results.summary import summarise
from splitbed.runtimes.background import running_testbed
from splitbed.runtimes.prepare import prepare

UES = 20
MODEL = f"{Path(__file__).with_name('chaos_model.py').resolve()}:factory"


def measure(tasks_hz: float, seconds: float) -> dict[str, float]:
    scenario = {
        "workload": {
            "model": MODEL,
            "codec": "raw",
            "rate_hz": tasks_hz / UES,
        },
        "radio": {"channels": 10, "bandwidth_mhz": 100},
        "nodes": [{"name": "edge", "role": "edge"}],
        "ues": [{"count": UES, "cpus": 1, "position_m": [20, 0]}],
        "service": {"state_mb": 0},
        "agents": {"partition": "edge", "offload": "none", "migration": "never"},
    }
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "cpu.json")).write_text(json.dumps(scenario))
        with running_testbed(prepare(path), "local", Path(folder, "run")) as bed:
            from_s = bed.wait_until(lambda status: status.time_s > 1).time_s
            before, own_s, began_s = unit_counters(), sum(psutil.Process().cpu_times()[:2]), time.monotonic()
            time.sleep(seconds)
            used, took_s = unit_counters() - before, time.monotonic() - began_s
            used.loc["runner"] = (sum(psutil.Process().cpu_times()[:2]) - own_s) * 1e3, 0
            run = bed.finish()
    tasks = int(run.tasks.submitted_s.between(from_s, from_s + took_s).sum())
    summary = summarise(run)
    return (used.cpu_ms / tasks).to_dict() | {
        "all_ms": used.cpu_ms.sum() / tasks,
        "wake_ups": used.wake_ups.sum() / tasks,
        "p50_ms": summary.latency_ms.p50,
        "valid": summary.valid,
    }


def model_ms() -> float:
    """Its encoding and layers in a warm loop, which is the least that they can cost a task."""
    from splitbed.dnn.engine import Engine
    from splitbed.dnn.images import PHOTOS
    from splitbed.scenario.workload import Workload

    engine = Engine(Workload(model=MODEL, codec="raw"))
    image = engine.load((PHOTOS / "chelsea.jpg").read_bytes())
    timer = timeit.Timer(lambda: engine.run(engine.front(image, 0), 0, engine.last), timer=time.process_time)
    return min(timer.repeat(5, 200)) / 200 * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=1000, help="tasks a second")
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--beside", type=Path, help="another checkout")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        print(json.dumps(measure(options.rate, options.seconds)))
        return
    checkouts, rows = (
        {"this": Path(__file__).parents[1]} | ({"beside": options.beside} if options.beside else {}),
        [],
    )
    for _ in range(options.rounds):
        for name, checkout in checkouts.items():
            command = [
                sys.executable,
                __file__,
                "--once",
                f"--rate={options.rate}",
                f"--seconds={options.seconds}",
            ]
            printed = subprocess.check_output(
                command, env=os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
            )
            rows.append({"source": name} | json.loads(printed.splitlines()[-1]))
    print(f"CPU ms a task at {options.rate:g} tasks a second")
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.2f"))
    means = pd.DataFrame(rows).groupby("source").all_ms.mean() - (own_ms := model_ms())
    print(f"Without the model's own {own_ms:.2f} ms: {means.round(2).to_dict()}")
    if options.beside:
        print(f"this / beside: {means['this'] / means['beside']:.2f}")


if __name__ == "__main__":
    main()
