"""Tunes `least-loaded` and `payback` as `joint` is trained: same optimiser, scenarios and number of runs.

Prints the settings, which are the rules' defaults, and then ranks teams of rules on other random scenarios.
The benchmark's reference is the best that ever moves a service.
"""

import argparse
import itertools

import numpy as np

from splitbed.agents.balancing import LeastLoadedAgent, PaybackAgent
from splitbed.control.api import Floats
from splitbed.scenario.model import SLOTS, Scenario
from splitbed.training.evolution import Evolution, EvolutionConfig
from splitbed.training.family import random_setting
from splitbed.twin.score import score
from splitbed.world.profile import Profile

RULES = {"least-loaded": LeastLoadedAgent.defaults, "payback": PaybackAgent.defaults}
CHOICES = ("greedy", "edge"), ("fastest", "least-loaded"), ("never", "nearest", "least-loaded", "payback")


def specs(weights: Floats) -> dict[str, str]:
    """Each weight is the logarithm of a factor on one default."""
    factors = iter(np.exp(weights).tolist())
    return {
        name: f"{name}:" + ";".join(f"{key}={value * next(factors):.3g}" for key, value in defaults.items())
        for name, defaults in RULES.items()
    }


def cost(team: tuple[str, ...], weights: Floats, scenario: Scenario, profile: Profile) -> float:
    tuned = specs(weights)
    agents = scenario.agents.model_copy(update={s: tuned.get(n, n) for s, n in zip(SLOTS, team, strict=True)})
    return score(scenario.model_copy(update={"agents": agents}), profile).cost_per_task


def tuning_cost(weights: Floats, scenario: Scenario, profile: Profile) -> float:
    """`least-loaded` has one setting for migration, and `payback` six."""
    migration = "payback" if scenario.seed % 6 else "least-loaded"
    return cost(("greedy", "least-loaded", migration), weights, scenario, profile)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=EvolutionConfig(algorithm="rules").steps)
    parser.add_argument("--scenarios", type=int, default=40, help="to rank the teams on")
    arguments = parser.parse_args()
    config = EvolutionConfig(algorithm="rules", steps=arguments.runs)
    search = Evolution(config, (sum(map(len, RULES.values())),), tuning_cost)
    while search.steps < config.steps:
        search.advance()
    print(*specs(search.weights).values(), sep="\n", flush=True)
    settings = [random_setting(np.random.default_rng(seed)) for seed in range(arguments.scenarios)]
    for name, weights in (("before", 0 * search.weights), ("tuned", search.weights)):
        print(
            f"{name}: {np.exp(np.mean([np.log(tuning_cost(weights, *each)) for each in settings])):.4f}",
            flush=True,
        )
    means = {
        team: np.exp(np.mean([np.log(cost(team, search.weights, *setting)) for setting in settings]))
        for team in itertools.product(*CHOICES)
    }
    for team in sorted(means, key=means.__getitem__):
        print(f"{means[team]:.4f}  {'+'.join(team)}")


if __name__ == "__main__":
    main()
