"""The shipped `moci` and `ccsms`, which see the path behind the edge node, and what they are built on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from splitbed import Context, InputError, make_agent
from splitbed.agents.ccsms.hosting import limited_queue
from splitbed.agents.ccsms.path_features import PATH_FEATURES, PathEncoder
from splitbed.agents.ccsms.scores import path_scores
from splitbed.agents.chain_costs import Chains
from splitbed.agents.checkpoint import load_checkpoint
from splitbed.agents.conformance import check_agent
from splitbed.agents.moci.actors import PathActor
from splitbed.agents.moci.features import PathFeatures, as_batch
from splitbed.agents.samples import Samples
from splitbed.control.api import MigrationDecision
from splitbed.control.network_state import NetworkState
from splitbed.scenario.load import dump_scenario
from splitbed.scenario.model import Scenario
from splitbed.training.ccsms.own_cost import play_for_own_cost
from splitbed.training.ccsms.path_q import PathQ
from splitbed.training.company import with_agents
from splitbed.training.config import load_config
from splitbed.training.family import random_setting
from splitbed.training.layers import weights
from splitbed.training.loop import train
from splitbed.training.moci import actors
from splitbed.twin.score import score
from splitbed.twin.simulator import Twin
from splitbed.world.profile import Cut, Profile

DATA = Path(__file__).parent / "data"
PROFILE = Profile(
    "resnet18",
    "int8",
    (
        Cut("input", 0, 0.0, 30_000),
        Cut("middle", 1e9, 0.004, 3_000, agreement=0.7),
        Cut("output", 3e9, 0.020, 0),
    ),
)
DRIVING = {"waypoints_m": [(130, 10), (600, 10)], "speed_mps": 20, "spacing_m": 3}


def road(edge_cpus=(0.02, 0.02), cloud_mbps=100, backhaul_mbps=100, mobility=None, **keys):
    """Ten UEs that need 0.4 s for a task, by two edge nodes and a fast cloud."""
    where = {"mobility": mobility} if mobility else {"position_m": (30, 0)}
    return Scenario(
        **{"duration_s": 15, "workload": {"rate_hz": 1}, "radio": {"channels": 4, "bandwidth_mhz": 20}}
        | keys,
        nodes=[
            {"name": "a", "role": "edge", "cpus": edge_cpus[0], "range_m": 400},
            {"name": "b", "role": "edge", "cpus": edge_cpus[1], "range_m": 400, "position_m": (300, 0)},
            {"name": "cloud", "role": "cloud", "cpus": 4},
        ],
        links=[
            {"between": ("a", "b"), "rate_mbps": backhaul_mbps, "delay_ms": 15},
            {"between": ("a", "cloud"), "rate_mbps": cloud_mbps, "delay_ms": 20},
        ],
        ues=[{"count": 10, "cpus": 0.05, **where}],
    )


def scored(scenario, partition="moci", offload="exhaustive", migration="never", profile=PROFILE):
    return score(with_agents(scenario, partition=partition, offload=offload, migration=migration), profile)


def network(busy_tasks):
    delay_s = np.array([0.015, 0.015, 0.02, 0.02])
    return NetworkState(
        np.array(busy_tasks), np.ones(3, bool), np.ones(4, bool), np.full(4, 100.0), delay_s, np.zeros(4)
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_predicted_place_is_the_one_that_exhaustive_takes(seed):
    scenario, profile = random_setting(np.random.default_rng(seed))
    cost = scenario.cost.model_copy(update={"error_weight": seed % 2, "server_energy_weight": seed // 2 / 10})
    scenario = scenario.model_copy(update={"cost": cost})
    context, samples = Context(scenario, profile, np.random.default_rng()), Samples(scenario, profile)
    chains, agent = Chains(context), make_agent("offload", "exhaustive", scenario, profile)
    for _ in range(10):
        state = samples.draw("partition").network
        state = replace(state, ready=np.ones_like(state.ready))
        chains.follow(state)
        chain = context.routes.topology(state).chain(scenario.edges[0].name)
        ways, nodes = chains.ways[0, : len(chain) - 1], [context.routes.number[name] for name in chain]
        seen = replace(
            samples.batch(chain, 0, 0),
            batch_size=1,
            busy_tasks=state.busy_tasks[nodes],
            rate_mbps=state.rate_mbps[ways],
            delay_s=state.delay_s[ways],
        )
        decision, expected = agent.decide(seen), np.zeros(chains.nodes.shape[1], bool)
        expected[decision.node], expected[-1] = decision.second_cut > 0, decision.second_cut < profile.last
        assert (chains.best(state.busy_tasks, "any").work_s[0, 0, 0] > 0).tolist() == expected.tolist()


def test_an_offload_agent_is_believed_to_keep_to_the_edge_only_while_it_is_seen_to():
    chains, believed = Chains(Context(road(), PROFILE, np.random.default_rng())), []
    for busy_tasks in ([1, 0, 0], [4, 0, 0], [0, 0, 0], [4, 0, 1]):
        chains.follow(network(busy_tasks))
        believed.append(chains.places)
    assert believed == ["any", "edge", "edge", "any"]


@pytest.mark.parametrize("agent", ["moci", "mappo"])
def test_a_cloud_behind_a_slow_edge_node_is_used(agent):
    assert scored(road(), agent).cost_per_task < 1.1 * scored(road(), "edge").cost_per_task
    assert scored(road(), agent).cost_per_task < 0.2 * scored(road(), "local").cost_per_task


def test_moci_sends_less_than_would_fill_a_link_that_shows_no_queue():
    thin = road(cloud_mbps=2)
    assert scored(thin).cost_per_task < 0.5 * min(scored(thin, a).cost_per_task for a in ("edge", "local"))


def test_moci_computes_locally_once_it_sees_that_nothing_leaves_a_slow_edge_node():
    scenario = road(duration_s=120)
    assert scored(scenario, offload="none").cost_per_task < 1.3 * scored(scenario, "local").cost_per_task


def test_moci_avoids_a_lossy_cut_when_errors_cost():
    def errors(weight):
        scenario = road(cloud_mbps=2, cost={"error_weight": weight})
        twin = Twin(with_agents(scenario, partition="moci", offload="cloud"), PROFILE)
        twin.run()
        return twin.engine.sums().errors.sum()

    assert errors(20) < 0.1 * errors(0)


def test_a_limited_queue_is_m_m_1_k():
    # With room for two at a load of 1/2, the odds of 0, 1 and 2 tasks are 4, 2 and 1 in 7.
    assert np.ravel(limited_queue(np.array([0.5]), np.array([2]))) == pytest.approx([(4 + 2 * 2) / 7, 1 / 7])


@pytest.mark.parametrize(
    ("keys", "moves"),
    [
        ({}, True),
        ({"service": {"ue_state_mb": 20, "strategy": "cold"}, "backhaul_mbps": 30}, False),
        ({"cost": {"migration_weight": 5}}, False),
        ({"edge_cpus": (2, 0.02)}, False),
    ],
    ids=["cheap", "long pause", "dear bytes", "slow target"],
)
def test_ccsms_follows_its_ues_only_when_that_pays(keys, moves):
    scenario = road(**{"edge_cpus": (2, 2), "service": {"ue_state_mb": 0.5}} | keys, mobility=DRIVING)
    assert (scored(scenario, "edge", migration="ccsms").migrations > 0) == moves


def test_asked_on_a_timer_ccsms_takes_standing_ues_to_a_faster_node():
    scenario = road(edge_cpus=(0.15, 3), cloud_mbps=0.1, clustering={"timer_s": 2})
    ours, never = (scored(scenario, "edge", "none", agent).cost_per_task for agent in ("ccsms", "never"))
    assert ours < 0.5 * never


def test_training_prices_a_run_as_its_summary_does():
    cost = {"miss_weight": 1, "server_energy_weight": 0.1, "migration_weight": 0.5, "error_weight": 1}
    scenario = with_agents(road((2, 2), mobility=DRIVING, cost=cost), partition="fixed:middle")
    costs = play_for_own_cost(
        scenario, PROFILE, lambda seen: MigrationDecision(int(seen.distance_m.argmin()))
    )
    assert costs.moves.cost.sum() > 0
    expected = scored(scenario, "fixed:middle", "none", "nearest").cost_per_task
    assert costs.cost_per_task == pytest.approx(expected, rel=0.02)


def disturbed(network):
    torch.manual_seed(0)
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.3)
    return network


def test_numpy_runs_the_path_actor_as_torch_does():
    network, scenario = disturbed(actors.PathActor((8,), 2)), road()
    features = PathFeatures(scenario, PROFILE)(as_batch(Samples(scenario, PROFILE).draw("partition")))
    features["backlog"][0, :4] = True
    checkpoint = replace(load_checkpoint(DATA / "format-1.safetensors"), tensors=network.exported())
    expected = network({name: torch.from_numpy(part) for name, part in features.items()})
    for ours, theirs in zip(PathActor(checkpoint, 2)(features), expected, strict=True):
        assert ours == pytest.approx(theirs.detach().numpy(), abs=1e-4)


def test_numpy_scores_a_move_as_far_above_staying_as_torch_does():
    network, scenario = disturbed(PathQ((8,), 0.1)), road()
    seen = replace(Samples(scenario, PROFILE).draw("migration"), reachable=np.ones(2, bool))
    rows = PathEncoder(Context(scenario, PROFILE, np.random.default_rng()))(seen).rows
    q = network(torch.from_numpy(rows)[None], torch.ones(1, 2, dtype=bool)).detach().numpy()[0]
    assert rows.shape == (2, PATH_FEATURES)
    assert path_scores(weights(network, "q."))(rows) == pytest.approx(q - q[0], abs=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "keys", "steps"),
    [("moci", {"rollout_frames": 16}, 160), ("ccsms", {"episode_s": 6, "updates_per_episode": 3}, 60)],
)
def test_the_path_form_trains_resumes_and_runs(algorithm, keys, steps, tmp_path):
    (tmp_path / "profile.json").write_text(PROFILE.to_json())
    workload = {"rate_hz": 1, "profile": tmp_path / "profile.json"}
    scenario = road((2, 2), mobility=DRIVING, workload=workload, duration_s=5)
    (tmp_path / "road.yaml").write_text(dump_scenario(scenario))
    keys = {"form": "path", "scenario": str(tmp_path / "road.yaml"), "hidden": [8], **keys}
    first, second = (
        load_checkpoint(
            train(load_config(algorithm, keys | {"steps": n}), tmp_path / "out", True, draw=False)
        )
        for n in (steps, 2 * steps)
    )
    assert pd.read_csv(tmp_path / "out" / "curve.csv")["step"].tolist() == [steps, 2 * steps]
    assert any((first.tensors[name] != second.tensors[name]).any() for name in first.tensors)
    patient = with_agents(scenario, timeout_ms=10_000)
    assert check_agent(f"{algorithm}:{tmp_path / 'out'}", patient, PROFILE).problems == []


@pytest.mark.parametrize(
    ("algorithm", "keys", "message"),
    [
        ("dqn", {}, "only ccsms"),
        ("dueling-dqn", {}, "only moci and mappo"),
        ("ccsms", {"delay_weight": 0.1}, "does not use delay_weight"),
        ("moci", {"reward": "paper"}, "remove free_server and reward"),
    ],
)
def test_settings_that_the_path_form_would_ignore_are_refused(algorithm, keys, message):
    with pytest.raises(InputError, match=message):
        load_config(algorithm, {"form": "path", **keys})


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["moci", "ccsms"])
def test_the_shipped_settings_train_on_random_scenarios(algorithm, tmp_path):
    config = load_config(str(Path(__file__).parents[2] / "agents" / f"{algorithm}.yaml"), {"steps": 600})
    assert load_checkpoint(train(config, tmp_path, draw=False)).trained_for["form"] == "path"


@pytest.mark.slow
def test_together_the_papers_three_match_the_best_rules_on_random_scenarios():
    ratios = []
    for seed in range(2000, 2008):
        scenario, profile = random_setting(np.random.default_rng(seed), duration_s=20)
        rules = [scored(scenario, "greedy", "exhaustive", each, profile) for each in ("never", "nearest")]
        ours = scored(scenario, "moci", "poadq", "ccsms", profile)
        ratios.append(ours.cost_per_task / min(each.cost_per_task for each in rules))
    assert np.exp(np.log(ratios).mean()) < 1.05
    assert max(ratios) < 1.25
