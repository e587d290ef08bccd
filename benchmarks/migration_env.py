"""Steps a CPU second of `Migration-v0`, beside another checkout.

    python benchmarks/migration_env.py
    python benchmarks/migration_env.py --before OLD        # a checkout of f062266; it needs `constriction`

Both play the same episodes with the same random actions, each in its own process. They take turns, so that
a host whose speed drifts slows both alike. Times include resets. `--large` adds cases of up to 2,000 UEs.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

TARGET_RATIO = 5
SMALL = ("highway", "city-grid")


def walkers(ues: int, side: int, duration_s: int) -> dict[str, Any]:
    area_m = [(0, 0), (400 * side - 400, 400 * side - 400)]
    return {
        "duration_s": duration_s,
        "stations.grid": {"rows": side, "columns": side, "spacing_m": 400},
        "stations.cpus": 4,
        "ues": [{"count": ues, "mobility": {"random_waypoint": {"area_m": area_m}, "speed_mps": 10}}],
    }


# A built-in scenario, changes to it, and the episodes in a turn.
CASES: dict[str, tuple[str, dict[str, Any], int]] = {
    "highway": ("highway", {}, 10),
    "city-grid": ("city-grid", {}, 10),
    "30 UEs, 9 cells": ("city-grid", walkers(30, 3, 60), 1),
    "100 UEs, 4 cells": ("city-grid", walkers(100, 2, 30), 1),
    "200 UEs, 16 cells": ("city-grid", walkers(200, 4, 20), 1),
    "2,000 UEs, 25 cells": ("city-grid", walkers(2000, 5, 4), 1),
}


def serve() -> None:
    """Answers each line `TURN CASE` with the steps and the CPU seconds."""
    from splitbed.twin.envs import MigrationEnv

    envs: dict[str, Any] = {}
    for line in sys.stdin:
        turn, case = line.strip().split(" ", 1)
        scenario, overrides, episodes = CASES[case]
        env = envs[case] = envs.get(case) or MigrationEnv(scenario, overrides=overrides)
        env.action_space.seed(int(turn))
        steps, started_s = 0, time.process_time()
        for episode in range(episodes):
            env.reset(seed=int(turn) * episodes + episode)
            ended = False
            while not ended:
                ended = any(env.step(env.action_space.sample())[2:4])
                steps += 1
        print(steps, time.process_time() - started_s, flush=True)


def start(checkout: Path) -> "subprocess.Popen[str]":
    path = os.pathsep.join(filter(None, [str(checkout / "src"), os.environ.get("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, __file__, "--serve"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
    )


def play(player: "subprocess.Popen[str]", turn: int, case: str) -> tuple[int, float]:
    assert player.stdin
    assert player.stdout
    print(turn, case, file=player.stdin, flush=True)
    if not (answer := player.stdout.readline().split()):
        sys.exit("a checkout could not play; its error is above")
    return int(answer[0]), float(answer[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--before", type=Path, metavar="PATH", help="another checkout")
    parser.add_argument("--large", action="store_true", help="also cases of 30 to 2,000 UEs")
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        serve()
        return 0
    if args.before and not (args.before / "src/splitbed").is_dir():
        parser.error(f"{args.before} has no src/splitbed")
    checkouts = [Path(__file__).resolve().parents[1], *([args.before] if args.before else [])]
    print(f"{'':22}{'steps':>8}{'steps/s':>10}" + f"{'before':>10}{'ratio':>8}" * bool(args.before))
    missed = False
    with ExitStack() as stack:
        players = [stack.enter_context(start(checkout)) for checkout in checkouts]
        for case in CASES if args.large else SMALL:
            # The first turn loads and compiles, and does not count.
            turns = [[play(player, turn, case) for player in players] for turn in range(args.turns + 1)][1:]
            steps = [sum(turn[n][0] for turn in turns) for n in range(len(players))]
            rates = [steps[n] / sum(turn[n][1] for turn in turns) for n in range(len(players))]
            line = f"{case:22}{steps[0]:8,}{rates[0]:10,.0f}"
            if args.before:
                line += f"{rates[1]:10,.0f}{rates[0] / rates[1]:8.2f}"
                line += f"  ({steps[1]:,} steps before)" * (steps[0] != steps[1])
                missed |= case in SMALL and rates[0] < TARGET_RATIO * rates[1]
            print(line, flush=True)
    if missed:
        print(f"The target of {TARGET_RATIO} times on {' and '.join(SMALL)} is missed.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
