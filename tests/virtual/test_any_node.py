"""Offloading to nodes and clouds off the chain."""

from dataclasses import replace

import chaos
import pytest
from virtual.scenarios import edge, link, scenario
from virtual.soak import problems_of
from virtual.test_one_set_of_rules import assert_alike, both
from virtual.testbed import VirtualTestbed

import splitbed
from splitbed.agents.samples import Samples
from splitbed.control.checks import BadDecision, checked
from splitbed.scenario.model import Scenario
from splitbed.services.ue.sender import Sender
from splitbed.twin.run import simulate
from splitbed.world.profile import Cut

NEIGHBOURS = {
    "nodes": [edge("west", cpus=0.2), edge("east", 300)],
    "links": [link("west", "east", rate_mbps=1000, delay_ms=20)],
    "duration_s": 6,
}
CLOUDS = {
    "nodes": [
        edge("west", cpus=0.1),
        *({"name": n, "role": "cloud", "cpus": c} for n, c in (("near", 0.3), ("gpu", 20))),
    ],
    "links": [link("west", "near", delay_ms=1), link("west", "gpu", delay_ms=5, rate_mbps=50)],
    "duration_s": 6,
}


def test_an_idle_neighbour_takes_the_load():
    live, twin = both(scenario("fastest", **NEIGHBOURS))
    assert_alike(live, twin, latency=0.15)
    alone = simulate(scenario("exhaustive", **NEIGHBOURS), chaos.PROFILE)
    assert live.completed.latency_ms.median() < 80 < 1000 < alone.completed.latency_ms.median()
    assert (live.tasks.node == "east").mean() > 0.7


def test_the_faster_of_two_clouds_is_used():
    for run in both(scenario("fastest", **CLOUDS)):
        assert set(run.tasks.node) == {"gpu"}


def test_the_rule_does_not_flood_a_thin_link():
    photo = replace(
        chaos.PROFILE,
        cuts=(
            Cut("input", 0, 0, 50_000),
            *(replace(c, bytes=50_000 * (c.name != "output")) for c in chaos.PROFILE.cuts[1:]),
        ),
    )
    nodes = [edge("west", cpus=0.25), {"name": "gpu", "role": "cloud", "cpus": 20}]
    run = simulate(
        scenario("fastest", nodes=nodes, links=[link("west", "gpu", rate_mbps=5)], duration_s=60), photo
    )
    # Either alone carries 12.5 of the 18 tasks a second.
    assert run.completed.latency_ms.quantile(0.95) < 1000
    assert 0.3 < (run.tasks.node == "gpu").mean() < 0.7


@pytest.mark.parametrize("fault", [{"kill": "worker:east"}, {"cut": ["west", "east"]}, {"kill": "east"}])
def test_tasks_that_a_fault_takes_off_the_chain_are_sent_again(fault, monkeypatch):
    struck = scenario(
        "fastest",
        **NEIGHBOURS,
        workload={"rate_hz": 15, "give_up_s": 25},
        faults=[fault | {"at_s": 2, "for_s": 1}],
    )
    for run in both(struck):
        assert problems_of(run) == []
        assert run.tasks.attempts.max() > 1
    if "cut" in fault:
        monkeypatch.setattr(Sender, "on_detour", lambda *_: None)
        assert "gave_up" in problems_of(VirtualTestbed(struck, chaos.PROFILE).run())[0]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_no_task_is_lost_under_overlapping_faults(seed):
    settings = chaos.scenario(seed, duration_s=14, faults=5)
    # A queue must hold all that arrives while its worker is paused, or tasks rightly fail as overload.
    settings["workload"] |= {"rate_hz": 12, "give_up_s": 100, "queue_limit": 1000}
    settings["agents"]["offload"] = "fastest"
    run = VirtualTestbed(Scenario.model_validate(settings), chaos.PROFILE, seed).run()
    assert problems_of(run) == []
    assert run.tasks.node.nunique() > 2


def test_an_agent_sees_every_path_and_may_answer_by_name():
    seen = []

    class ByName(splitbed.OffloadAgent):
        def decide(self, observation):
            seen.append(observation)
            return splitbed.OffloadDecision(2, node="west", cloud="gpu")

    clouds = scenario(**CLOUDS)
    run = simulate(
        clouds,
        chaos.PROFILE,
        agents={"offload": splitbed.make_agent("offload", ByName, clouds, chaos.PROFILE)},
    )
    reach = seen[0].reach
    assert (seen[0].chain, reach.paths) == (("west", "near"), (("west",), ("west", "near"), ("west", "gpu")))
    assert (reach.delay_s.tolist(), reach.cpus.tolist()) == ([0, 0.001, 0.005], [0.1, 0.3, 20])
    assert reach.cloud_s_per_byte[1].tolist() == pytest.approx([1.6e-7, 1.6e-7, 0])
    assert set(run.nodes.node) == {"west", "gpu"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"node": "gpu"}, "no cloud, as gpu is"),
        ({"node": "mars"}, "'mars' is not in reach"),
        ({"cloud": 0}, "west is not"),
    ],
)
def test_a_wrong_place_is_named(keys, words):
    clouds = scenario(**CLOUDS)
    samples = Samples(clouds, chaos.PROFILE)
    seen = next(each for _ in range(20) if len((each := samples.draw("offload")).reach.nodes) == 3)
    with pytest.raises(BadDecision, match=words):
        checked(seen, splitbed.OffloadDecision(3, **keys), clouds, chaos.PROFILE)
