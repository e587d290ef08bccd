"""Comparisons of made-up outcomes, which need no runs, and a way to measure their figures."""

import re
from pathlib import Path

import numpy as np

from splitbed.results.comparison.analysis import compare_outcomes
from splitbed.results.comparison.design import AGENT_KEYS, Trial, lay_out
from splitbed.results.comparison.metrics import METRICS, Outcome

AGENTS = [
    "local",
    "edge",
    "greedy",
    "my_agents.py:HierarchicalActorCritic:checkpoint_seed_3.safetensors",
    "Ours without the attention over neighbouring cells",
    "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW",
    r"$a_b$ \x <i> 5%",
    "hopeless",
]


def comparison_of(runs):
    """Each run is its agent, its seed, its swept keys and its metrics."""
    trials, outcomes = [], []
    for agent, seed, setting, metrics in runs:
        trials.append(Trial(Path(f"run-{len(trials)}"), seed, dict.fromkeys(AGENT_KEYS, "same") | setting))
        trials[-1].choices[AGENT_KEYS[0]] = agent
        quantiles_ms = metrics.get("latency_mean_ms", 1) * np.geomspace(0.5, 2, 40)
        outcomes.append(Outcome("", dict.fromkeys(METRICS, 1.0) | metrics, quantiles_ms))
    return compare_outcomes("toy", lay_out(trials, None), outcomes)


def crowded(settings=({},), agents=AGENTS):
    """One agent is 200 times as bad as the rest, some miss no deadline, and one logs a negative value."""
    rng = np.random.default_rng(1)
    runs = []
    for load, setting in enumerate(settings, 1):
        for rank, agent in enumerate(agents):
            for seed in (1, 2, 3):
                size = (200 if agent == "hopeless" else 1 - 0.08 * rank) * load * rng.uniform(0.9, 1.1)
                metrics = {
                    "latency_mean_ms": 120 * size,
                    "latency_p50_ms": 100 * size,
                    "latency_p95_ms": 300 * size,
                    "missed_percent": min(rank % 3 * size * rng.exponential(), 100),
                    "failed_percent": 0,
                    "energy_mj": rng.uniform(40, 45) * (1 + rank),
                    "weighted_cost": 0.03 * size,
                }
                logged = {"logged:offload.reward": -0.002 * size} if rank == 1 else {}
                runs.append((agent, seed, setting, metrics | logged))
    return comparison_of(runs)


def pdf_width_in(path):
    return float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", path.read_bytes())[1]) / 72
