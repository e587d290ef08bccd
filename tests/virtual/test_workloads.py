"""Several workloads and real devices' times in one scenario: in the units, the twin and the agents."""

from dataclasses import replace

import chaos
import numpy as np
import pytest
from virtual.scenarios import driving, edge, link, scenario
from virtual.test_one_set_of_rules import both

import splitbed
from splitbed.agents.conformance import check_agent
from splitbed.agents.registry import BUILT_IN
from splitbed.scenario.load import dump_scenario, load_scenario
from splitbed.scenario.model import Scenario
from splitbed.twin.run import simulate
from splitbed.world.profile import Cut, Device, Profile

HEAVY = Profile(
    "heavy", "raw", (Cut("input", 0, 0, 40_000), Cut("neck", 1, 0.02, 4000), Cut("output", 2, 0.09, 3))
)
TINY = Profile("tiny", "raw", (Cut("input", 0, 0, 300), Cut("output", 1, 0.004, 1)))
MIXED = replace(chaos.PROFILE, others=(HEAVY, TINY))


def mixed(partition="greedy", offload="exhaustive", **keys):
    return Scenario.model_validate(
        {
            "duration_s": 12,
            "workloads": {
                "camera": {"rate_hz": 5},
                "lidar": {"rate_hz": 2, "arrivals": "periodic", "deadline_ms": 50},
                "meter": {"rate_hz": 10},
            },
            "nodes": [edge("west"), edge("east", 300), {"name": "cloud", "role": "cloud", "cpus": 3}],
            "links": [link(name, "cloud", rate_mbps=50, delay_ms=5) for name in ("west", "east")],
            "ues": [driving(2, 60, 400, 25) | {"workload": name} for name in ("lidar", "camera", "meter")],
            "agents": {"partition": partition, "offload": offload},
        }
        | keys
    )


@pytest.mark.parametrize(
    "agents", [("greedy", "exhaustive"), ("fixed:camera=3,lidar=neck,meter=input", "cloud")]
)
def test_each_workload_has_its_own_model_rate_and_deadline(agents):
    live, twin = both(mixed(*agents), MIXED)
    medians = [run.completed.groupby("workload").latency_ms.median().to_dict() for run in (live, twin)]
    assert medians[1] == pytest.approx(medians[0], rel=0.1, abs=4)
    for run in (live, twin):
        tasks = run.tasks.groupby("workload")
        assert tasks.ue.unique().map(sorted).to_dict() == {"lidar": [0, 1], "camera": [2, 3], "meter": [4, 5]}
        assert tasks.size().to_dict() == pytest.approx({"lidar": 48, "camera": 120, "meter": 240}, rel=0.25)
        assert tasks.deadline_missed.mean().to_dict() == pytest.approx(
            {"lidar": 1, "camera": 0, "meter": 0}, abs=0.5
        )
        assert set(tasks.get_group("lidar").cut) <= set(HEAVY.names)
    busy_s = [run.nodes.groupby("node").busy_s.sum().sum() for run in (live, twin)]
    assert busy_s[1] == pytest.approx(busy_s[0], rel=0.1)


def test_each_workload_gives_up_in_its_own_time():
    workloads = {"camera": {"give_up_s": 20}, "lidar": {"give_up_s": 1}, "meter": {"give_up_s": 20}}
    faults = [{"at_s": 1, "pause": "worker:west", "for_s": 1.9}]
    stalled = mixed(
        "edge",
        "none",
        workloads={k: v | {"rate_hz": 3} for k, v in workloads.items()},
        faults=faults,
        duration_s=3,
    )
    for run in both(stalled, MIXED):
        assert set(run.tasks.workload[run.tasks.status == "failed"]) == {"lidar"}


def test_a_device_takes_its_own_times_and_agents_go_by_them():
    """The cloud takes 30 ms for a call wherever the model is cut, so it pays only for early cuts."""
    flat = tuple(replace(cut, time_s=0.0, decode_s=0.03) for cut in HEAVY.cuts)
    board = tuple(
        replace(cut, device_s=s, power_w=4.0) for cut, s in zip(HEAVY.cuts, (0, 0.1, 0.5), strict=True)
    )
    profile = replace(HEAVY, devices=(Device(("cloud",), flat), Device(("ues.1",), board)))
    keys = {
        "nodes": [edge("west"), {"name": "cloud", "role": "cloud"}],
        "links": [link("west", "cloud")],
        "ues": [{"position_m": [20, 0], "cpus": 1}] * 2,
        "workload": {"rate_hz": 1, "arrivals": "periodic"},
        "agents": {"partition": "fixed:neck", "offload": "exhaustive"},
    }
    for run in both(scenario(**keys), profile):
        by_ue = run.completed.groupby("ue")
        assert by_ue.ue_compute_ms.median().tolist() == pytest.approx([20, 100], abs=1)
        assert by_ue.energy_j.median().tolist() == pytest.approx([0.05, 0.4], abs=0.005)
        assert (run.completed.cloud_ms.median(), set(run.completed.node)) == (
            pytest.approx(30, abs=1),
            {"cloud"},
        )
        assert run.nodes.busy_s.sum() == pytest.approx(0.03 * len(run.tasks), rel=0.05)


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name != "fixed"])
def test_every_built_in_agent_handles_several_workloads(name, monkeypatch):
    monkeypatch.setattr("splitbed.agents.conformance.DECISIONS", 20)
    assert check_agent(name, mixed(), MIXED).problems == []


def test_an_agent_for_one_workload_is_refused_by_name_until_it_says_otherwise():
    seen = []

    class Mine(splitbed.PartitionAgent):
        def decide(self, observation):
            seen.append(observation.workload.tolist())
            return splitbed.PartitionDecision(self.context.profile.last)

    with pytest.raises(
        splitbed.InputError, match="'Mine' is written for one workload, and this scenario has camera, lidar"
    ):
        splitbed.make_agent("partition", Mine, mixed(), MIXED)
    Mine.handles_several_workloads = True
    run = simulate(
        mixed(duration_s=1),
        MIXED,
        agents={"partition": splitbed.make_agent("partition", Mine, mixed(), MIXED)},
    )
    assert seen[0] == [1, 1, 0, 0, 2, 2]
    assert "cut must be from 0 to 2 for UE 0's workload, not 3" in run.events.detail.iloc[0]


@pytest.mark.parametrize("kind", [splitbed.PartitionEnv, splitbed.OffloadEnv])
def test_environments_take_any_action_on_several_workloads(kind):
    env = kind(mixed("edge", duration_s=3), profile=MIXED)
    env.action_space.seed(0)
    env.reset(seed=1)
    rewards, done = [], False
    while not done:
        seen, reward, _, done, _ = env.step(env.action_space.sample())
        rewards.append(reward)
        assert seen in env.observation_space
    assert len(rewards) > 4
    assert np.sum(rewards) < 0


def test_several_workloads_are_saved_and_loaded_and_set_by_name(tmp_path):
    (path := tmp_path / "s.yaml").write_text(dump_scenario(mixed()))
    assert load_scenario(path) == mixed()
    assert load_scenario(path, {"workloads.lidar.rate_hz": 9}).of_each_ue("rate_hz") == [9, 9, 5, 5, 10, 10]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"workload.rate_hz": 2}, "name one, as in workloads.camera.rate_hz"),
        ({"ues.1.workload": "camra"}, "unknown workload 'camra'; did you mean camera"),
        ({"ues.1.workload": None}, "name its workload; choose from camera, lidar, meter"),
        ({"workloads.lidar.rate": 2}, "did you mean rate_hz"),
        ({"workloads.a b": {}}, "cannot name a workload"),
        ({"workloads": ["camera"]}, "give `name: value` pairs"),
        ({"nodes.2.device_profile": {"camera": "a.csv"}}, "add a file for lidar, meter"),
        ({"nodes.2.device_profile": "a.csv", "workloads.lidar.model": "vgg11"}, "one for each workload"),
        ({"service.app": "tally"}, "give file.py:Class"),
        ({"service.app": "a.py", "service.image": "b"}, "app or image, not both"),
        ({"service.image": "--privileged"}, "cannot name an image"),
        ({"service.journal_node": "clod"}, "did you mean cloud"),
    ],
)
def test_mistakes_are_named(change, words):
    with pytest.raises(splitbed.InputError, match=words):
        load_scenario(mixed(), change)
