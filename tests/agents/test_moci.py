from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from splitbed import InputError, make_agent
from splitbed.agents.checkpoint import save_checkpoint
from splitbed.agents.moci.actions import Heads
from splitbed.agents.moci.actors import PerUeActors, SharedActor
from splitbed.agents.moci.features import FEATURES
from splitbed.errors import RunError
from splitbed.experiments.reproduce.moci import reproduce
from splitbed.experiments.reproduce.moci_fixed import best_fixed
from splitbed.training.config import load_config
from splitbed.training.loop import train
from splitbed.training.moci.critic import Critic
from splitbed.training.moci.mappo import Mappo
from splitbed.training.moci.objective import Policy, advantages, clipped_surrogate, wasserstein
from splitbed.training.setting import load_setting
from splitbed.twin.batch import PartitionBatch
from splitbed.twin.moci import paper_figures

PAPER = {"scenario": "moci", "free_server": True, "form": "per-ue", "rollout_ues": 20, "rollout_frames": 8}


def learner_of(algorithm="moci", **settings):
    torch.manual_seed(0)
    return Mappo(load_config(algorithm, PAPER | settings))


def policy(cut=(1.0, 0.0), channel=(1.0,), mean=0.5, deviation=0.1):
    return Policy(torch.tensor(cut).log(), torch.tensor(channel).log(), *torch.tensor([mean, deviation]))


def paper_cost(decide, scenario, profile, episodes=3):
    figures = paper_figures(scenario, profile, decide, episodes, seed=99)
    return (figures.delay_s + figures.energy_j).mean() / 2


def test_the_wasserstein_distance_of_each_head():
    low, high = (0.5, 0.5, 0.0), (0.0, 0.5, 0.5)
    assert wasserstein(policy(cut=low), policy(cut=high)) == pytest.approx(1 / 2)
    assert wasserstein(policy(channel=low), policy(channel=high)) == pytest.approx(0.5)
    assert wasserstein(policy(), policy(mean=0.8, deviation=0.5)) == pytest.approx(0.25)
    assert wasserstein(policy(cut=(1.0, 0, 0)), policy(cut=(0, 0, 1.0))) == pytest.approx(1)
    assert wasserstein(policy(channel=(1.0, 0, 0)), policy(channel=(0, 1.0, 0))) == pytest.approx(1)


def test_the_hybrid_log_probability_is_the_sum_of_its_heads():
    torch.manual_seed(0)
    heads = Heads(torch.randn(3, 6), torch.randn(3, 2), torch.randn(3, 2))
    hybrid, cut, channel = Policy.of(heads), torch.tensor([0, 5, 2]), torch.tensor([1, 0, 1])
    power = torch.tensor([-0.2, 0.4, 1.3])
    expected = (
        torch.distributions.Categorical(logits=heads.cut).log_prob(cut)
        + torch.distributions.Categorical(logits=heads.channel).log_prob(channel)
        + torch.distributions.Normal(hybrid.mean, hybrid.deviation).log_prob(power)
    )
    assert torch.allclose(hybrid.log_probability(cut, channel, power), expected + np.log(2 * np.pi) / 2)


def test_the_surrogate_is_clipped_only_where_that_is_cautious():
    ratios, signs = torch.tensor([2.0, 2.0, 0.5, 0.5, 1.1]), torch.tensor([1.0, -1, 1, -1, 1])
    assert clipped_surrogate(ratios.log(), signs, 0.2).tolist() == pytest.approx([1.2, -2, 0.5, -0.8, 1.1])


def test_advantages_stop_at_the_end_of_an_episode():
    ended = torch.tensor([[False], [True], [False], [False]])
    assert advantages(torch.ones(4, 1, 1), ended, 0.5).flatten().tolist() == [1.5, 1, 1.5, 1]


@pytest.mark.parametrize(
    ("recurrent", "reached"), [(True, [False, False, True, True]), (False, [False] * 3 + [True])]
)
def test_the_lstm_carries_the_gradient_back_through_frames_but_not_into_the_last_episode(recurrent, reached):
    torch.manual_seed(0)
    critic, states = Critic(3, 16, recurrent), torch.randn(4, 1, 1, 3, requires_grad=True)
    ended = torch.tensor([[False], [True], [False], [False]])
    critic(states, ended, torch.zeros(1, 1, critic.memory_width))[0][-1].sum().backward()
    assert (states.grad.flatten(1).abs().sum(1) > 0).tolist() == reached


def actor_gradient(drift=0.0, forget=False, **settings):
    """On one and the same rollout, after the actor has drifted from the policy that made it."""
    learner = learner_of(**settings)
    (worlds,) = learner.worlds()
    rollout, _ = worlds.roll(learner.act)
    if forget:
        learner.critic.first.weight_hh.data.zero_()
    batch = learner.windows(worlds, rollout)
    learner.actor.biases[-1].data += drift * torch.linspace(-1, 1, 10)
    distance = learner.backward(batch)["wasserstein"]
    return torch.cat([parameter.grad.flatten() for parameter in learner.actor.parameters()]), distance


def test_the_lstm_and_its_memory_change_the_actors_gradient():
    moci = actor_gradient()[0]
    assert torch.equal(moci, actor_gradient()[0])
    assert not torch.allclose(moci, actor_gradient(critic="dense")[0], atol=1e-6)
    assert not torch.allclose(moci, actor_gradient(forget=True)[0], atol=1e-6)


def test_the_wasserstein_term_pulls_the_actor_back_to_the_old_policy():
    assert actor_gradient()[1] == pytest.approx(0, abs=1e-6)
    (pulled, distance), (free, _) = (actor_gradient(0.5, wasserstein_weight=weight) for weight in (0.1, 0))
    assert distance > 0.01
    # The last biases come last, and descent moves against the gradient.
    assert (pulled - free)[-50:] @ torch.linspace(-1, 1, 10).repeat(5) > 1e-3


def test_plain_mappo_has_neither_addition():
    config = load_config("mappo", {})
    assert (config.critic, config.wasserstein_weight) == ("dense", 0)


@pytest.mark.parametrize("form", ["per-ue", "shared"])
def test_numpy_runs_an_actor_as_torch_does(form):
    learner, (scenario, profile) = learner_of(form=form), load_setting("moci")
    features = FEATURES[form](scenario, profile)(PartitionBatch(scenario, profile, 3).reset())
    checkpoint = learner.checkpoint()
    actor = SharedActor(checkpoint, 2) if form == "shared" else PerUeActors(checkpoint, scenario, profile, 2)
    expected = learner.actor({name: torch.from_numpy(part) for name, part in features.items()})
    for ours, theirs in zip(actor(features), expected, strict=True):
        assert ours == pytest.approx(theirs.detach().numpy(), abs=1e-5)


def test_a_world_looks_the_same_alone_as_in_a_batch():
    scenario, profile = load_setting("moci", {"radio.channels": 1})
    batch = PartitionBatch(scenario, profile, 3)
    batch.reset()
    worlds, see = batch.step(1, 0, 0.5).observation, FEATURES["shared"](scenario, profile)
    last = replace(worlds, **{name: array[2:] for name, array in vars(worlds).items() if name != "network"})
    for name, part in see(last).items():
        assert part[0] == pytest.approx(see(worlds)[name][2], abs=1e-5)


def test_the_papers_form_is_refused_for_another_number_of_ues(tmp_path):
    save_checkpoint(learner_of().checkpoint(), tmp_path / "five.safetensors")
    with pytest.raises(InputError, match=r"five.safetensors.*ues 5, not 6.*splitbed train moci"):
        make_agent(
            "partition", f"moci:{tmp_path}/five.safetensors", *load_setting("moci", {"ues.0.count": 6})
        )


@pytest.mark.parametrize("algorithm", ["moci", "dueling-dqn"])
def test_a_training_resumes_and_stops_when_it_diverges(algorithm, tmp_path):
    for steps in (160, 320):
        train(load_config(algorithm, PAPER | {"steps": steps}), tmp_path / "good", resume=True)
    assert pd.read_csv(tmp_path / "good" / "curve.csv")["step"].tolist() == [160, 320]
    with pytest.raises(RunError, match="NaN or infinite"):
        train(load_config(algorithm, PAPER | {"learning_rate": 1e30}), tmp_path / "bad")


@pytest.mark.parametrize(("ues", "channels"), [(2, 1), (5, 2), (24, 8)])
def test_the_shipped_moci_beats_local_and_random_at_any_size(ues, channels):
    scenario, profile = load_setting("moci", {"ues.0.count": ues, "radio.channels": channels})
    moci, local, random = (
        paper_cost(make_agent("partition", name, scenario, profile).decide, scenario, profile)
        for name in ("moci", "local", "random")
    )
    assert moci < 0.7 * min(local, random)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["moci", "dueling-dqn"])
def test_a_short_training_beats_random_actions(algorithm, tmp_path):
    path = train(load_config(algorithm, PAPER | {"steps": 75_000, "rollout_ues": 160}), tmp_path)
    scenario, profile = load_setting("moci")
    trained, random = (
        paper_cost(make_agent("partition", spec, scenario, profile).decide, scenario, profile, 10)
        for spec in (f"{algorithm}:{path}", "random")
    )
    assert trained < 0.8 * random


@pytest.mark.slow
def test_the_best_fixed_policy_beats_every_single_cut():
    scenario, profile = load_setting("moci-evaluation")
    decision = best_fixed(scenario, profile)
    uniform = [make_agent("partition", f"fixed:{cut}@0.1", scenario, profile) for cut in profile.names[1:]]
    least = min(paper_cost(agent.decide, scenario, profile, 1) for agent in uniform)
    assert paper_cost(lambda _: decision, scenario, profile, 1) < least


@pytest.mark.slow
@pytest.mark.long
def test_the_quick_reproduction_puts_the_shipped_moci_ahead_of_the_papers_baselines(tmp_path):
    reproduce(tmp_path, quick=True)
    table = pd.read_csv(tmp_path / "table.csv")
    assert list(table)[:6] == ["experiment", "x", "scheme", "metric", "mean", "ci95"]
    assert {"ues", "tasks", "latency_weight"} < {path.stem for path in tmp_path.glob("*.png")}
    cost = table.query("experiment == 'comparison' and metric == 'cost'").set_index("scheme")["mean"]
    assert cost["MOCI (shipped)"] < cost[["LO", "EO", "RO"]].min()
