"""A migration agent that scores each cell with nine weights, trained by the cross-entropy method.

    python agents/linear_migration.py city-grid linear.safetensors
    splitbed run city-grid --agent migration=agents/linear_migration.py:LinearAgent:linear.safetensors

Every cell is scored alike, so the weights serve any number of cells and UEs.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from splitbed import (
    Checkpoint,
    Context,
    InputError,
    MigrationAgent,
    MigrationDecision,
    MigrationObservation,
    MigrationView,
    load_checkpoint,
    save_checkpoint,
)

CLUSTER_FEATURES, CELL_FEATURES = 4, 9
CANDIDATES, ELITES, EPISODES = 24, 6, 2
# Comparisons start at seed 1, and must not meet the episodes that were trained on.
FIRST_SEED = 10_000


def best_cell(weights: np.ndarray, features: np.ndarray) -> int:
    cells = features[CLUSTER_FEATURES:].reshape(-1, CELL_FEATURES)
    reachable_or_source = cells[:, :2].any(axis=1)
    return int(np.where(reachable_or_source, cells @ weights, -np.inf).argmax())


class LinearAgent(MigrationAgent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if context.argument is None:
            raise InputError("name the weights, as in linear_migration.py:LinearAgent:linear.safetensors")
        checkpoint = load_checkpoint(Path(context.argument))
        checkpoint.require(cell_features=CELL_FEATURES)
        self.weights = checkpoint.tensors["weights"]
        self.view = MigrationView(context.scenario, context.profile)

    def decide(self, observation: MigrationObservation) -> MigrationDecision:
        return self.view.decode(best_cell(self.weights, self.view.encode(observation)), observation)


def episode_return(env: Any, weights: np.ndarray, seed: int) -> float:
    features, _ = env.reset(seed=seed)
    total, ended = 0.0, False
    while not ended:
        features, reward, terminated, truncated, _ = env.step(best_cell(weights, features))
        total, ended = total + reward, terminated or truncated
    return total


def train(out: Path, rounds: int, **env_options: Any) -> None:
    from splitbed import MigrationEnv

    env, rng = MigrationEnv(**env_options), np.random.default_rng(0)
    mean, spread = np.zeros(CELL_FEATURES), np.ones(CELL_FEATURES)
    for number in range(rounds):
        candidates = rng.normal(mean, spread, (CANDIDATES, CELL_FEATURES))
        # All candidates of a round meet the same episodes, so that luck does not pick the elites.
        seeds = FIRST_SEED + EPISODES * number + np.arange(EPISODES)
        returns = np.array(
            [np.mean([episode_return(env, w, int(seed)) for seed in seeds]) for w in candidates]
        )
        elites = candidates[returns.argsort()[-ELITES:]]
        mean, spread = elites.mean(axis=0), elites.std(axis=0) + 0.1
        print(f"round {number + 1}: mean return {returns.mean():.2f}, best {returns.max():.2f}")
    trained_for = {"cell_features": CELL_FEATURES}
    save_checkpoint(
        Checkpoint("migration", "linear", {"weights": mean}, trained_for, {"rounds": rounds}), out
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train the weights in the twin.")
    parser.add_argument("scenario", help="a file or a built-in name")
    parser.add_argument("out", type=Path, help="the safetensors file to write")
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    if arguments.out.exists() or not arguments.out.parent.is_dir():
        parser.error(f"{arguments.out} must be a new file in a folder that exists")
    try:
        train(arguments.out, arguments.rounds, scenario=arguments.scenario)
    except InputError as error:
        parser.error(str(error))
