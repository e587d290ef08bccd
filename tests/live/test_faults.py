import time

import pytest
from live.harness import CHAIN, assert_nothing_lost, events, start, wait_for_results

from splitbed.errors import InputError
from splitbed.runtimes.driver.client import Unreachable
from splitbed.services.status import MoveRequest

pytestmark = pytest.mark.live

PHASES = ("prepare", "copy", "switch", "drain")


def settle(testbed, for_s):
    time.sleep(for_s)
    testbed.wait_until(lambda s: not s.moving and all(unit.state == "ready" for unit in s.units))
    status = wait_for_results(testbed, 2)
    return testbed.wait_until(lambda now: now.completed >= status.submitted)


def strike_migration(testbed, action, victim, phase, for_s):
    (service,) = testbed.wait_until(lambda status: len(status.services) == 1).services
    ended = testbed.client.status()
    testbed.client.inject({"in_phase": phase, action: victim, "for_s": for_s})
    try:
        testbed.client.move(MoveRequest({"edge-a": "edge-b", "edge-b": "edge-a"}[service.node], service.id))
    except Unreachable:
        assert victim == "controller"
    count = ended.migrations_completed + ended.migrations_failed
    testbed.wait_until(lambda status: status.migrations_completed + status.migrations_failed > count)
    settle(testbed, 0)


def test_a_killed_service_is_rebuilt_with_its_results(tmp_path):
    with start(tmp_path) as testbed:
        killed = wait_for_results(testbed).services[0].id
        testbed.client.inject({"kill": "service:edge-a", "for_s": 1})
        testbed.wait_until(lambda status: status.services[0].id != killed)
        settle(testbed, 0)
        with pytest.raises(InputError, match="edge-z"):
            testbed.client.inject({"kill": "worker:edge-z"})
        run = testbed.finish()
    assert_nothing_lost(run)
    recorded_before = set(run.tasks[run.tasks.service == killed].task_id)
    assert recorded_before
    assert recorded_before <= set(" ".join(run.states.task_ids).split())
    assert killed not in set(run.states.service)
    assert run.tasks.attempts.max() > 1


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["source", "target", "controller", "redis"])
def test_a_kill_in_each_phase_of_a_migration_loses_nothing(tmp_path, victim):
    with start(tmp_path) as testbed:
        for phase in PHASES:
            strike_migration(testbed, "kill", victim, phase, 1)
        run = testbed.finish()
    assert_nothing_lost(run)
    assert [detail.split()[-1] for detail in events(run, "fault").detail] == list(PHASES)
    # Up to the commit, a death rolls the move back. The controller and Redis only delay it.
    expected = ["failed"] * 3 + ["completed"] if victim in ("source", "target") else ["completed"] * 4
    assert list(run.migrations.status) == expected


@pytest.mark.slow
def test_faults_of_the_scenario_lose_nothing(tmp_path):
    faults = [
        {"at_s": 1, "kill": "worker:cloud", "for_s": 1},
        {"at_s": 5, "pause": "service:edge", "for_s": 3},
        {"at_s": 10, "cut": ["hop", "cloud"], "for_s": 1},
        {"at_s": 12, "degrade": ["edge", "hop"], "delay_ms": 200, "for_s": 2},
        {"at_s": 15, "kill": "hop", "for_s": 1},
        {"at_s": 19, "pause": "redis", "for_s": 3},
        {"at_s": 24, "pause": "controller", "for_s": 3},
        {"at_s": 28, "kill": "agent:offload", "for_s": 1},
        {"at_s": 28, "drop_head": 0, "for_s": 1},
    ]
    with start(tmp_path, CHAIN, {"faults": faults, "agents.offload": "cloud"}) as testbed:
        testbed.wait_until(lambda status: status.time_s > 29)
        settle(testbed, 1)
        run = testbed.finish()
    assert_nothing_lost(run)
    tasks = run.tasks
    assert len(events(run, "fault")) == len(faults)
    assert tasks[tasks.submitted_s.between(10.2, 10.7)].node.eq("edge").all()
    assert tasks[tasks.submitted_s.between(12.3, 13.3)].latency_ms.min() > 400
    assert run.totals.fallbacks["offload"] > 0


@pytest.mark.slow
def test_ues_of_a_dead_node_are_served_elsewhere_or_compute_locally(tmp_path):
    ues = [{"position_m": [200, 0], "cpus": 0.5}, {"position_m": [-100, 0], "cpus": 0.5}]
    with start(tmp_path, changes={"ues": ues}) as testbed:
        wait_for_results(testbed)
        testbed.client.inject({"kill": "edge-a", "for_s": 6})
        testbed.wait_until(lambda status: [service.node for service in status.services] == ["edge-b"])
        settle(testbed, 0)
        run = testbed.finish()
    assert_nothing_lost(run)
    assert "edge-b" in set(run.tasks[run.tasks.ue == 0].cell)
    stranded = run.tasks[run.tasks.reason == "no_coverage"]
    assert set(stranded.ue) == {1}
    assert set(stranded.cut) == {"output"}
