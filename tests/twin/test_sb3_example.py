import runpy
from itertools import count
from pathlib import Path

import pytest

from splitbed.agents.loading import make_agent
from splitbed.errors import InputError
from splitbed.scenario.load import load_scenario
from splitbed.twin.envs import MigrationEnv, PartitionEnv
from splitbed.twin.rich_views import RichMigrationView
from splitbed.twin.run import summarise_twin
from splitbed.twin.score import score

EXAMPLE = Path(__file__).parents[2] / "agents" / "sb3_partition.py"
MIGRATION_EXAMPLE = EXAMPLE.with_name("sb3_migration.py")
SHUTTLES = """
duration_s: 20
workload: {rate_hz: 2, synthetic: {size_mbit: [0.1, 0.1], cycles_per_bit: 100}}
stations: {grid: {rows: 1, columns: 2, spacing_m: 400}, range_m: 400, backhaul: {rate_mbps: 100}}
ues: [{count: 6, mobility: {waypoints_m: [[120, 0], [280, 0]], speed_mps: 40, spacing_m: 55}}]
service: {ue_state_mb: 2, strategy: cold}
clustering: {enabled: false, slot_s: 0.25}
cost: {migration_weight: 0.1}
agents: {partition: edge, offload: none}
"""


@pytest.mark.slow
def test_the_trained_policy_runs_as_an_agent_and_has_learnt(build, profile, tmp_path):
    weights = tmp_path / "ppo.safetensors"
    model = runpy.run_path(str(EXAMPLE))["train"](weights, 6_000, 0, scenario=build(), profile=profile)
    spec = f"{EXAMPLE}:PpoAgent:{weights}"

    env, agent = PartitionEnv(build(), profile=profile), make_agent("partition", spec, build(), profile)
    features, _ = env.reset(seed=5)
    for _ in range(20):
        action, seen = model.predict(features, deterministic=True)[0], env.episodes.seen
        decision, expected = agent.decide(seen), agent.view.decode(action, seen)
        assert str(decision) == str(expected)
        features = env.step(action)[0]

    trained, untrained = (summarise_twin(build(name, seed=99), profile) for name in (spec, "random"))
    assert trained.fallbacks["partition"] == 0
    assert trained.latency_ms.mean < untrained.latency_ms.mean / 2

    with pytest.raises(InputError, match="trained for ues 2, not 1"):
        make_agent("partition", spec, build(ues=[{"position_m": (1, 1)}]), profile)


def test_the_migration_example_is_short():
    assert len(MIGRATION_EXAMPLE.read_text().splitlines()) <= 40


@pytest.mark.slow
def test_default_ppo_learns_not_to_copy_heavy_state(monkeypatch, tmp_path):
    weights, scenario = tmp_path / "ppo.safetensors", tmp_path / "shuttles.yaml"
    scenario.write_text(SHUTTLES)
    # The example's clock counts steps here, so that the host's speed decides nothing.
    monkeypatch.setattr("time.process_time", count().__next__)
    monkeypatch.setattr("sys.argv", ["", str(scenario), str(weights), "4200"])
    model = runpy.run_path(str(MIGRATION_EXAMPLE), run_name="__main__")["model"]
    monkeypatch.undo()
    spec = f"{MIGRATION_EXAMPLE}:PpoAgent:{weights}"

    env = MigrationEnv(scenario, view=RichMigrationView)
    agent = make_agent("migration", spec, env.episodes.scenario, env.episodes.profile)
    features, staying = env.reset(seed=1)[0], []
    while seen := env.episodes.seen:
        chances = model.policy.get_distribution(model.policy.obs_to_tensor(features)[0]).distribution.probs
        staying.append(chances[0, seen.source].item())
        action = model.predict(features, deterministic=True)[0]
        assert agent.decide(seen) == agent.view.decode(action, seen)
        features = env.step(action)[0]
    assert sum(staying) / len(staying) > 0.55  # Untrained, it is 0.5.

    def cost(name):
        return score(load_scenario(scenario, {"agents.migration": name}), env.episodes.profile).cost_per_task

    assert cost(spec) < 0.5 * cost("nearest")
