"""Bounded services, sharded UEs and synthetic tasks, in the real units and beside the twin."""

import chaos
import pytest
from virtual.scenarios import driving, scenario, two_cells
from virtual.soak import problems_of
from virtual.test_one_set_of_rules import assert_alike, both
from virtual.testbed import VirtualTestbed

from splitbed.scenario.model import Scenario
from splitbed.services.ue.shard import Shard
from splitbed.world.synthetic import synthetic_profile


@pytest.mark.parametrize("most", [1, 2])
def test_clusters_share_the_services_that_a_node_may_have(most):
    convoys = [driving(2, 100 - 45 * n, 450, 40, y_m=20 - 60 * n) for n in range(4)]
    crowded = two_cells(ues=convoys, workload={"rate_hz": 1}, service={"max_per_node": most})
    testbed, counts = VirtualTestbed(crowded, chaos.PROFILE), []
    testbed.run(lambda controller: counts.append(len(controller.driver.plane.state.wanted["east"])))
    assert max(counts) == most
    unbounded = two_cells(ues=convoys, workload={"rate_hz": 1})
    assert VirtualTestbed(unbounded, chaos.PROFILE).run().migrations.target_service.nunique() > 2
    for run in both(crowded):
        assert run.migrations.target_service.nunique() == most
        assert run.migrations.status.tolist() == ["completed"] * len(run.migrations)
        assert set(run.states.service.str.split("-").str[1]) == {"east"}


@pytest.mark.parametrize("seed", [4, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 9))])
def test_a_single_service_on_each_node_loses_nothing_under_faults(seed):
    settings = chaos.scenario(seed, duration_s=16, faults=6)
    settings["workload"]["give_up_s"] = 100
    settings["service"]["max_per_node"] = 1
    assert problems_of(VirtualTestbed(Scenario.model_validate(settings), chaos.PROFILE, seed).run()) == []


def test_shards_run_the_first_layers_and_one_that_dies_costs_no_task(monkeypatch):
    ran, take = [], Shard._take
    monkeypatch.setattr(
        Shard, "_take", lambda shard, frame: (ran.append(shard.settings.unit), take(shard, frame))
    )
    keys = {"agents": {"partition": "fixed:1"}, "workload": {"rate_hz": 8}, "duration_s": 6}
    models = {"model": lambda image: image, "images": 50}
    testbed = VirtualTestbed(scenario(ue_shards=2, **keys), chaos.PROFILE, **models)

    def kill_once(controller):
        if 2 < controller.clock.now_s() < 2.1:
            testbed.kill("shard-1")

    run, alone = testbed.run(kill_once), VirtualTestbed(scenario(**keys), chaos.PROFILE, **models).run()
    assert problems_of(run) == []
    assert set(ran) == {"shard-1", "shard-2"}
    assert len(ran) >= len(run.tasks)
    assert (
        run.tasks.set_index("task_id").prediction.to_dict()
        == alone.tasks.set_index("task_id").prediction.to_dict()
    )
    assert_alike(run, alone)


@pytest.mark.parametrize("partition", ["edge", "local"])
def test_synthetic_tasks_run_live_with_the_twins_sizes_and_deadlines(partition):
    tasks = {"size_mbit": [0.1, 0.4], "cycles_per_bit": 100, "deadline_ms": [20, 60]}
    ues = [{"count": 2, "position_m": [30, 0], "cpus": 1}]
    synthetic = scenario(
        workload={"synthetic": tasks}, agents={"partition": partition}, ues=ues, duration_s=20
    )
    live, twin = (
        run.tasks.set_index("task_id").sort_index()
        for run in both(synthetic, synthetic_profile(synthetic.workload.synthetic))
    )
    assert live.uplink_bytes.tolist() == pytest.approx(twin.uplink_bytes.tolist(), abs=1)
    assert live.latency_ms.tolist() == pytest.approx(twin.latency_ms.tolist(), abs=6)
    assert 0.1 < live.deadline_missed.mean() < 0.9
    assert (live.deadline_missed == twin.deadline_missed).mean() > 0.85
