"""The learned agents on scenarios that they were neither trained nor tuned on, against the better of
`greedy`, `exhaustive` and `never` or `nearest` on each.

Half come from the training's family, with other seeds, and half from a generator that no training has met.
"""

import argparse

import numpy as np

from splitbed.runtimes.prepare import prepare
from splitbed.scenario.model import SLOTS, Scenario
from splitbed.training.family import log_uniform, random_setting
from splitbed.twin.score import score
from splitbed.world.profile import Profile

RULES = ("greedy+exhaustive+never", "greedy+exhaustive+nearest")


def busy_road(rng: np.random.Generator) -> tuple[Scenario, Profile]:
    """Convoys on a road of uneven cells, behind one router."""
    cells, spacing_m, cars = (
        int(rng.integers(3, 7)),
        float(rng.choice([200, 300, 400])),
        int(rng.choice([3, 5, 10])),
    )
    cpus, road_m = log_uniform(rng, 0.06, 0.5), [[0, 10], [spacing_m * (cells - 1), 10]]
    edges = [
        {"name": f"c{n}", "role": "edge", "cpus": cpus * log_uniform(rng, 0.6, 1.6)}
        | {"position_m": [n * spacing_m, 0], "range_m": 0.9 * spacing_m}
        for n in range(cells)
    ]
    core = {"name": "core", "role": "router", "cpus": log_uniform(rng, 0.05, 0.5)}
    links = [
        {
            "between": [f"c{n}", "core"],
            "rate_mbps": log_uniform(rng, 10, 200),
            "delay_ms": log_uniform(rng, 1, 12),
        }
        for n in range(cells)
    ]
    far = {"between": ["core", "dc"], "rate_mbps": log_uniform(rng, 10, 100), "delay_ms": rng.uniform(10, 40)}
    convoys = [
        {"waypoints_m": road_m[:: rng.choice([1, -1])], "speed_mps": rng.uniform(10, 35)}
        | {"spacing_m": float(rng.choice([5, 60]))}
        for _ in range(3)
    ]
    prepared = prepare(
        {
            "duration_s": 120,
            "seed": int(rng.integers(2**31)),
            "workload": {"codec": "learned", "rate_hz": log_uniform(rng, 0.5, 2)},
            "nodes": [*edges, core, {"name": "dc", "role": "cloud", "cpus": log_uniform(rng, 0.4, 3)}],
            "links": [*links, far],
            "radio": {"channels": int(rng.integers(2, 5)), "bandwidth_mhz": log_uniform(rng, 1, 20)},
            "service": {"ue_state_mb": log_uniform(rng, 0.2, 10)},
            "ues": [{"count": cars, "cpus": log_uniform(rng, 0.04, 0.2), "mobility": way} for way in convoys],
        }
    )
    return prepared.scenario, prepared.profile


def cost(team: str, scenario: Scenario, profile: Profile) -> float:
    specs = team.split("+") if "+" in team else [team] * len(SLOTS)
    agents = scenario.agents.model_copy(update=dict(zip(SLOTS, specs, strict=True)))
    result = score(scenario.model_copy(update={"agents": agents}), profile)
    assert not result.invalid_because, result.invalid_because
    return result.cost_per_task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teams", nargs="*", default=["joint", "moci+poadq+ccsms"])
    parser.add_argument("--scenarios", type=int, default=30, help="from each generator")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    for name, draw in (("family", lambda rng: random_setting(rng, 120)), ("busy roads", busy_road)):
        ratios = []
        for number in range(arguments.scenarios):
            setting = draw(np.random.default_rng([arguments.seed, number]))
            best = min(cost(team, *setting) for team in RULES)
            ratios.append([cost(team, *setting) / best for team in arguments.teams])
        for team, own in zip(arguments.teams, np.transpose(ratios), strict=True):
            mean, worst = np.exp(np.log(own).mean()), own.argmax()
            print(f"{name}, {team}: geometric mean {mean:.3f}, worst {own[worst]:.3f} (number {worst})")


if __name__ == "__main__":
    main()
