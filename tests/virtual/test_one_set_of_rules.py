"""Scenarios that the real units, in virtual time, and the twin must get right, and get alike."""

import json

import chaos
import numpy as np
import pytest
from virtual.scenarios import driving, edge, link, scenario, two_cells
from virtual.testbed import VirtualTestbed

from splitbed.results.history import check_history
from splitbed.results.records import STAGES
from splitbed.scenario.model import Scenario
from splitbed.twin.run import simulate


def both(scenario, profile=chaos.PROFILE):
    runs = VirtualTestbed(scenario, profile).run(), simulate(scenario, profile)
    for run in runs:
        assert check_history(run) == []
        assert run.totals.invalid_because == []
        assert run.completed[list(STAGES)].sum(axis=1).tolist() == pytest.approx(
            run.completed.latency_ms.tolist()
        )
    return runs


def assert_alike(live, twin, latency=0.1, failures=0.02):
    for figure in (np.mean, np.median, lambda values: np.percentile(values, 95)):
        assert figure(twin.completed.latency_ms) == pytest.approx(
            figure(live.completed.latency_ms), rel=latency, abs=4
        )
    assert len(twin.tasks) == len(live.tasks)
    assert abs(len(twin.completed) - len(live.completed)) <= failures * len(live.tasks)


def faults_of(run):
    return run.events[run.events.kind == "fault"]


def test_a_link_that_no_task_uses_blinks_and_nothing_is_sent_again():
    blinks = [{"at_s": at_s, "cut": ["west", "spur"], "for_s": 0.4} for at_s in (8, 9, 10)]
    faults = [{"at_s": 2, "pause": "worker:west", "for_s": 5}, *blinks]
    nodes = [edge("west"), {"name": "spur", "role": "router"}]
    live, twin = both(scenario(nodes=nodes, links=[link("west", "spur")], faults=faults))
    assert set(live.tasks.attempts) == set(twin.tasks.attempts) == {1}
    assert len(live.completed) == len(twin.completed) == len(live.tasks)
    # The median falls between the tasks that waited for the worker and those that did not.
    for figure in (np.mean, lambda values: np.percentile(values, [25, 75, 95])):
        assert figure(twin.completed.latency_ms) == pytest.approx(figure(live.completed.latency_ms), rel=0.1)


def test_copies_of_tasks_that_are_still_on_their_way_add_no_load():
    """The router's worker was on offer, so the cell sends all again, but no task had been given to it."""
    nodes = [edge("west"), {"name": "hop", "role": "router"}, {"name": "cloud", "role": "cloud"}]
    links = [link("west", "hop", rate_mbps=0.1), link("hop", "cloud")]
    calm = scenario("cloud", nodes=nodes, links=links, duration_s=6)
    faults = [{"at_s": 6 - 0.1, "kill": "worker:hop", "for_s": 1}]
    undisturbed = VirtualTestbed(calm, chaos.PROFILE).run()
    live, twin = both(scenario("cloud", nodes=nodes, links=links, duration_s=6, faults=faults))
    assert (live.tasks.attempts > 1).sum() > 5
    assert (live.tasks.retry_ms == 0).all()
    assert live.completed.latency_ms.max() == pytest.approx(undisturbed.completed.latency_ms.max(), rel=0.02)
    assert_alike(live, twin)


def test_a_paused_worker_does_no_work():
    workload = {"arrivals": "backlog", "backlog_tasks": 30, "backlog_exact": True}
    faults = [{"at_s": 0.5, "pause": "worker:west", "for_s": 1.5}]
    for run in both(scenario(workload=workload, faults=faults, duration_s=2)):
        assert run.completed.latency_ms.max() == pytest.approx(90 * 20 + 1500, rel=0.02)


def test_each_migration_takes_one_phase_fault_in_the_order_listed():
    faults = [
        {"in_phase": "drain", "pause": "target", "for_s": 0.5},
        {"in_phase": "copy", "pause": "source", "for_s": 1},
    ]
    for run in both(two_cells(ues=[driving(3, 60, 240, 45)], faults=faults)):
        first_s, second_s = faults_of(run).time_s
        assert faults_of(run).detail.str.split().str[-1].tolist() == ["drain", "copy"]
        assert run.migrations.started_s[0] < first_s < run.migrations.started_s[1] < second_s


def test_a_dead_node_s_ues_are_rebuilt_on_the_node_nearest_to_them():
    nodes = [edge("home"), edge("near-home", 250), edge("near-ue", -380)]
    links = [
        link("home", "near-home", delay_ms=15),
        link("home", "near-ue", delay_ms=15),
        link("near-home", "near-ue", delay_ms=15),
    ]
    faults = [{"at_s": 2, "kill": "home", "for_s": 30}]
    live, twin = both(
        scenario(nodes=nodes, links=links, ues=[{"position_m": [-140, 0]}], faults=faults, duration_s=7)
    )
    assert live.ownership.node.iloc[-1] == twin.ownership.node.iloc[-1] == "near-ue"
    assert_alike(live, twin)


def test_a_copy_that_stalls_is_given_up(tmp_path):
    (tmp_path / "rates.txt").write_text("0 80\n3 0\n8 80\n60 80\n")
    for run in both(
        two_cells(link_keys={"trace": tmp_path / "rates.txt", "delay_ms": 3}, service={"state_mb": 20})
    ):
        first = run.migrations.iloc[0]
        assert (first.status, first.reason) == ("failed", "the target did not answer")
        assert first.started_s + (first.prepare_ms + first.copy_ms) / 1e3 == pytest.approx(3 + 2, abs=0.1)
        assert 0 < first.sent_bytes < 20e6


def test_a_task_that_gives_up_while_sending_has_spent_its_energy():
    workload = {"arrivals": "backlog", "backlog_tasks": 1, "backlog_exact": True, "give_up_s": 0.73}
    for run in both(
        scenario(workload=workload, radio={"bandwidth_mhz": 1e-4, "max_power_w": 0.5}, duration_s=2)
    ):
        assert set(run.tasks.reason) == {"gave_up"}
        assert run.tasks.energy_j.tolist() == pytest.approx([0.73 * 0.5] * 3, rel=0.01)


def test_small_frames_pay_for_their_headers():
    nodes = [edge("west"), {"name": "cloud", "role": "cloud"}]
    live, twin = both(
        scenario("cloud", nodes=nodes, links=[link("west", "cloud", rate_mbps=0.08, delay_ms=5)])
    )
    assert twin.completed.transfer_ms.min() == pytest.approx((771 + 200) * 8 / 80 + 5, abs=1)
    assert_alike(live, twin, latency=0.02)


@pytest.mark.parametrize("action", ["kill", "pause"])
def test_tasks_wait_out_redis(action):
    live, twin = both(scenario(faults=[{"at_s": 2, action: "redis", "for_s": 7}]))
    assert len(live.completed) == len(twin.completed) == len(live.tasks)
    # Percentiles depend on where a batch window happens to divide the backlog, also between two live runs.
    assert twin.completed.latency_ms.mean() == pytest.approx(live.completed.latency_ms.mean(), rel=0.1)


def test_a_large_state_takes_time_to_rebuild():
    faults = [{"in_phase": "copy", "kill": "source", "for_s": 2}]
    small, large = (
        simulate(two_cells(faults=faults, service={"state_mb": mb}), chaos.PROFILE) for mb in (1, 600)
    )
    assert large.completed.latency_ms.max() > small.completed.latency_ms.max() + 800
    assert_alike(*both(two_cells(faults=faults, service={"state_mb": 1})))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_overload_fails_as_many_tasks_in_the_twin(seed):
    live, twin = both(Scenario.model_validate(chaos.overload(seed)))
    assert set(live.tasks.attempts) == {1}
    assert live.completed.latency_ms.median() > 1000
    assert_alike(live, twin)


def test_lone_ues_share_a_service_and_a_source_drains():
    ues = [driving(1, 100, 700, 40, y_m) for y_m in (-90, 90)]
    slow_nodes = [edge("west", cpus=0.2), edge("east", 300)]
    live, twin = both(two_cells(ues=ues, nodes=slow_nodes, duration_s=6))
    for run in (live, twin):
        assert len(run.migrations) == 2
        assert run.migrations.target_service.nunique() == 1
    assert twin.migrations.drain_ms.max() > 100
    assert twin.migrations.drain_ms.sum() == pytest.approx(live.migrations.drain_ms.sum(), rel=0.2)


def test_tasks_are_not_slowed_however_many_copies_share_their_link():
    nodes = [edge("west"), edge("east", 300), {"name": "cloud", "role": "cloud"}]
    links = [link("west", "east", rate_mbps=40, delay_ms=2), link("east", "cloud")]
    movers = [driving(1, 110, 700, 20, y_m) for y_m in range(-210, 211, 60)]
    ues = [{"position_m": [-50, 0]}, *movers]
    settings = {"nodes": nodes, "links": links, "ues": ues, "workload": {"rate_hz": 3}, "duration_s": 8}
    for run in both(scenario("cloud", "nearest", service={"ue_state_mb": 2, "rewrite_kb": 1}, **settings)):
        assert run.migrations.copy_ms.max() > 4 * 2 * 8 / 40 * 1e3
        piece_ms = 16_584 * 8 / 40_000
        assert run.tasks.query("ue == 0").transfer_ms.max() < 2 + piece_ms + 3


SPY = """
import json, splitbed
class Spy(splitbed.MigrationAgent):
    def decide(self, seen):
        with open(self.context.argument, "a") as file:
            print(json.dumps([seen.time_s, bool(seen.reachable[1]), seen.relay_delay_s[0]]), file=file)
        return splitbed.MigrationDecision()
"""


def test_the_migration_agent_sees_the_links_as_they_are(tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    faults = [
        {"at_s": 4, "degrade": ["west", "east"], "delay_ms": 70, "for_s": 2},
        {"at_s": 6.5, "cut": ["west", "east"], "for_s": 2},
    ]
    for name, run in (("live", lambda *inputs: VirtualTestbed(*inputs).run()), ("twin", simulate)):
        spec = f"{tmp_path}/spy.py:Spy:{tmp_path}/{name}.txt"
        run(two_cells(spec, faults=faults, ues=[driving(1, 150, 400, 20)], duration_s=11), chaos.PROFILE)
        lines = (tmp_path / f"{name}.txt").read_text().splitlines()
        seen = [json.loads(line) for line in lines]
        assert {delay_s for time_s, _, delay_s in seen if 4.1 < time_s < 6} == {0.07}
        assert {delay_s for time_s, _, delay_s in seen if time_s > 8.6} == {0.004}
        assert not any(reachable for time_s, reachable, _ in seen if 6.6 < time_s < 8.5)


def test_a_move_that_would_outlast_the_run_is_cancelled():
    slow = two_cells(link_keys={"rate_mbps": 2, "delay_ms": 5}, service={"state_mb": 30}, duration_s=5)
    testbed, reasons = VirtualTestbed(slow, chaos.PROFILE), set()
    live = testbed.run(on_status=lambda status: reasons.add(status.waiting_for))
    assert any("west to east" in reason for reason in reasons)
    for run in (live, simulate(slow, chaos.PROFILE)):
        (move,) = run.migrations.itertuples()
        assert (move.status, move.reason) == ("failed", "the run ended")
        assert move.started_s + move.copy_ms / 1e3 < 5 + 7
        assert check_history(run) == []


def errors_under_faults(seeds):
    errors = []
    for seed in seeds:
        live, twin = both(Scenario.model_validate(chaos.scenario(seed)))
        assert live.tasks.attempts.max() <= 12
        assert abs(len(twin.completed) - len(live.completed)) <= 0.03 * len(live.tasks)
        assert abs(len(twin.migrations) - len(live.migrations)) <= 3
        errors.append(abs(twin.completed.latency_ms.mean() / live.completed.latency_ms.mean() - 1))
    return errors


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(
            211,
            id="a controller that is back makes up its slot",
            marks=pytest.mark.xfail(reason="the twin is 15.9 % off", raises=AssertionError),
        ),
        pytest.param(226, id="a last round that has left arrives though its source is paused"),
        pytest.param(229, id="UEs leave a dead cell between slots"),
        pytest.param(238, id="tasks that wait on their way to a dead service are sent again"),
    ],
)
def test_the_twin_meets_a_coincidence_of_faults_as_the_units_do(seed):
    assert errors_under_faults([seed]) < [0.15]


def test_a_controller_that_is_back_makes_up_its_slot():
    """Whether the units later make one more move depends on their messages' jitter, so there are two runs."""
    faulty = Scenario.model_validate(chaos.scenario(211))
    live, twin = both(faulty)
    lives = live, VirtualTestbed(faulty, chaos.PROFILE, seed=1).run()
    for run in lives:
        assert sorted(twin.migrations.started_s)[:2] == pytest.approx(
            sorted(run.migrations.started_s)[:2], abs=0.1
        )
        assert run.tasks.attempts.max() <= 12
        assert abs(len(twin.completed) - len(run.completed)) <= 0.03 * len(run.tasks)
        assert abs(len(twin.migrations) - len(run.migrations)) <= 3


def test_the_twin_follows_the_units_through_overlapping_faults():
    assert np.median(errors_under_faults(range(200, 203))) < 0.1


@pytest.mark.slow
def test_the_twin_s_error_under_faults_is_bounded():
    """One late millisecond can decide whether a fault meets a backlog, so the bound spares the worst."""
    errors = errors_under_faults(range(203, 233))
    assert np.median(errors) < 0.05
    assert np.percentile(errors, 90) < 0.2
