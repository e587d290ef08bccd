from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch

from splitbed import make_agent
from splitbed.agents.poadq import placement
from splitbed.agents.poadq.problem import live_problem, shares
from splitbed.agents.samples import Samples
from splitbed.experiments.reproduce.poadq import wide_test
from splitbed.training.poadq.dqn import Config, PaperDqn, excess_percent
from splitbed.training.poadq.draws import any_problem
from splitbed.training.poadq.paper import MODELS, Setting, paper_problem


def worked_example(model):
    return paper_problem(
        model, 20, np.array([[300.0, 600, 450, 500, 4500]]), np.array([[50.0, 100, 75, 300]])
    )


@pytest.fixture
def batch(scenario, profile):
    return replace(
        Samples(scenario, profile).batch(["edge-a", "hop", "cloud"], 0),
        batch_size=1,
        busy_tasks=np.zeros(3, np.int64),
        rate_mbps=np.array([100.0, 50.0]),
    )


@pytest.mark.parametrize(
    ("model", "layers", "flops"),
    [("vgg19", 24, 39293819928), ("alexnet", 11, 5661650712), ("resnet18", 12, 5348630552)],
)
def test_the_papers_models_cost_what_its_equation_gives(model, layers, flops):
    assert (len(MODELS[model].flops) - 1, MODELS[model].flops[-1]) == (layers, flops)


@pytest.mark.parametrize(
    ("model", "cut", "delay_s", "loads"),
    [
        ("vgg19", 0, 1.298582, [20, 0, 0, 0]),
        ("vgg19", 11, 1.597616, [2, 6, 5, 7]),
        ("vgg19", 22, 0.988537, [6, 7, 4, 3]),
        ("alexnet", 3, 1.289896, [0, 4, 6, 10]),
        ("alexnet", 9, 0.373617, [15, 5, 0, 0]),
        ("resnet18", 1, 1.529398, [0, 0, 0, 20]),
        ("resnet18", 11, 0.335132, [16, 4, 0, 0]),
    ],
)
def test_sora_gives_the_worked_examples(model, cut, delay_s, loads):
    problem = worked_example(model)
    assert placement.sora_delay(problem, np.array([cut]))[0] == pytest.approx(delay_s, abs=1e-6)
    assert not cut or placement.sora(problem)[0, cut].tolist() == loads


@pytest.mark.parametrize("seed", [11, 14, 21])
def test_no_placement_beats_sora(seed):
    problem = replace(any_problem(np.random.default_rng(seed), 40), tasks=np.full(40, 5))
    nodes = problem.speed.shape[1]
    assert 2 <= nodes <= 4
    placements = [loads for loads in product(range(6), repeat=nodes) if sum(loads) == 5]
    best_s = np.min([problem.delay(np.tile(loads, (40, 1, 1))) for loads in placements], axis=0)
    assert problem.delay(placement.sora(problem)) == pytest.approx(best_s, rel=1e-6)


def test_nonpra_gives_whole_blocks_and_refuses_an_empty_share():
    assert shares(speed=11.5, block=1, tasks=3) * 11.5 == pytest.approx([4, 4, 3])
    coarse = replace(worked_example("vgg19"), block=np.array([30e9]))
    assert np.isinf(coarse.delay(np.array([[[20, 0, 0, 0]]]))[0, 22])


def test_the_baselines_spread_tasks_as_the_paper_says():
    problem = replace(worked_example("vgg19"), tasks=np.array([6]))
    assert placement.evenly(problem)[0, 0].tolist() == [2, 2, 1, 1]
    assert placement.by_capacity(problem)[0, 0].tolist() == [1, 2, 1, 2]
    assert placement.at_random(problem, np.random.default_rng(0)).sum() == 6


def test_a_live_delay_counts_propagation_codecs_and_busy_nodes(batch, profile):
    problem = live_problem(replace(batch, busy_tasks=np.array([0, 1, 2])), profile)
    on_hop_s = problem.delay(np.array([[[0, 1]]]))[0]
    to_hop_s = 150_000 * 8 / 100e6 + 2 * 0.002
    onward_s = 8_000 * 8 / 50e6 + 2 * 0.020
    assert on_hop_s[2] == pytest.approx(to_hop_s + 2 * 0.0152 / 0.2 + onward_s + 3 * 0.0251 / 2, rel=1e-4)
    assert on_hop_s[3] == pytest.approx(to_hop_s + 2 * 0.040 / 0.2, rel=1e-4)


@pytest.mark.parametrize("name", ["poadq", "exhaustive"])
def test_work_stays_near_when_the_cloud_is_far_and_leaves_a_busy_edge(name, batch, scenario, profile):
    agent = make_agent("offload", name, scenario, profile)
    far = replace(batch, delay_s=np.array([0.002, 0.5]))
    assert (agent.decide(far).second_cut, agent.decide(far).node.tolist()) == (3, [0])
    assert agent.decide(replace(far, busy_tasks=np.array([9, 0, 0]))).node.tolist() == [1]
    assert agent.decide(replace(batch, busy_tasks=np.array([9, 9, 0]))).second_cut == 0
    crowd = agent.decide(replace(far, batch_size=3))
    assert crowd.node.tolist() == [0, 0, 1]
    assert crowd.share == pytest.approx([0.5, 0.5, 1], rel=1e-4)


def test_on_wider_ranges_the_shipped_dqn_is_near_the_optimum_and_no_constant_is():
    excess = pd.DataFrame(wide_test("alexnet", quick=True)).groupby("scheme")["value"].mean()
    assert excess["DQN, shipped"] < 2 < excess["best constant cut"]


@pytest.mark.parametrize("discount", [0.0, 0.5])
def test_the_papers_form_learns_a_cut_that_depends_on_the_state(discount):
    setting = Setting("vgg19", nodes=2, tasks=4, spread=30)
    config = Config(algorithm="poadq", steps=20_000, learning_rate=0.01, epsilon=0.8, discount=discount)
    torch.manual_seed(1)
    dqn = PaperDqn(config, setting)
    while dqn.steps < config.steps:
        dqn.round()
    problem = setting.draw(np.random.default_rng(0), 500)
    best_constant = min(excess_percent(problem, np.full(500, cut)) for cut in range(24))
    assert excess_percent(problem, dqn.cuts(problem)) < best_constant / 5


@pytest.mark.slow
def test_reproduce_matches_table_5(splitbed, tmp_path):
    assert splitbed("reproduce", "poadq", "--quick", "--out", "out")[0] == 0
    table = pd.read_csv(tmp_path / "out" / "table.csv")
    assert list(table) == ["sweep", "model", "nodes", "subtasks", "scheme", "delay_s"]
    error = pd.read_csv(tmp_path / "out" / "comparison.csv")["error_percent"].abs()
    assert len(table) == len(error) == 195
    assert error.median() < 1.5
    assert error.max() < 6


def weighing(scenario, **weights):
    return scenario.model_copy(update={"cost": scenario.cost.model_copy(update=weights)})


@pytest.mark.parametrize("name", ["poadq", "exhaustive", "eonn", "ronn", "onnohc"])
def test_a_lossy_second_cut_is_given_up_when_errors_cost(name, batch, scenario, profile):
    lossy = replace(profile, cuts=tuple(replace(cut, agreement=0.8) for cut in profile.cuts))
    slow = replace(batch, rate_mbps=np.array([1000.0, 2.0]), cpus=np.array([0.1, 0.1, 2]))
    cuts = [
        make_agent("offload", name, weighing(scenario, error_weight=weight), lossy).decide(slow).second_cut
        for weight in (0, 0.01, 5)
    ]
    assert cuts == [2, 2, 3]


@pytest.mark.parametrize("name", ["poadq", "exhaustive"])
def test_work_leaves_a_hungry_node_when_servers_energy_costs(name, batch, scenario, profile):
    nodes = [
        node.model_copy(update={"busy_power_w": 1 if node.name == "hop" else 200}) for node in scenario.nodes
    ]
    hungry, far = scenario.model_copy(update={"nodes": nodes}), replace(batch, delay_s=np.array([0.002, 0.5]))
    places = [
        make_agent("offload", name, weighing(hungry, server_energy_weight=weight), profile).decide(far).node
        for weight in (0, 0.1)
    ]
    assert np.concatenate(places).tolist() == [0, 1]
