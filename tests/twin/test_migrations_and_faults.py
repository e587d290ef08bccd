import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from splitbed.results.history import check_history
from splitbed.results.records import STAGES
from splitbed.twin.overheads import NO_OVERHEADS, Overheads
from splitbed.twin.run import simulate


def sound(run):
    assert check_history(run) == []
    assert len(run.completed) == run.totals.submitted
    assert run.tasks[list(STAGES)].sum(axis=1).tolist() == pytest.approx(run.tasks.latency_ms.tolist())
    return run


@pytest.fixture
def drive(build, profile, drivers):
    def run(migration="nearest", offload="none", **changes):
        scenario = build("edge", offload, migration, ues=drivers, **{"duration_s": 16} | changes)
        return simulate(scenario, profile, NO_OVERHEADS)

    return run


def test_a_service_left_behind_costs_the_relay(drive):
    left, moved = (sound(drive(agent)).tasks.query("submitted_s > 12") for agent in ("never", "nearest"))
    assert left.relay_ms.min() == pytest.approx(2 * (8 + 2))
    assert moved.relay_ms.max() == 0
    assert (set(left.node), set(moved.node)) == ({"edge-a"}, {"edge-b"})


def test_a_cold_move_pauses_for_the_whole_copy_and_a_live_one_does_not(drive):
    cold, live = (sound(drive(service={"state_mb": 10, "strategy": s})) for s in ("cold", "live"))
    (cold_move,), (live_move,) = cold.migrations.itertuples(), live.migrations.itertuples()
    assert 800 < cold_move.interruption_ms < 830
    assert 8 <= live_move.interruption_ms < 40
    assert live_move.copy_ms > 800
    assert live_move.sent_bytes > cold_move.sent_bytes == 10_000_000
    assert cold.tasks.relay_ms.max() > 300
    assert live.tasks.relay_ms.max() < 60


def test_a_dead_nodes_ues_are_recovered_on_the_other(drive):
    run = sound(drive("never", faults=[{"at_s": 3, "kill": "edge-a", "for_s": 60}]))
    assert [service[:14] for service in set(run.states.service)] == ["service-edge-b"]
    assert run.ownership.query("change == 'acquired' and epoch == 1").time_s.tolist() == pytest.approx(
        [4.95] * 2, abs=0.1
    )
    retried = run.tasks.query("attempts > 1")
    assert len(retried) > 0
    assert (retried.retry_ms > 0).all()


@pytest.mark.parametrize("action", ["kill", "pause"])
@pytest.mark.parametrize("unit", ["worker:edge-a", "service:edge-a", "edge-a", "redis"])
def test_no_result_comes_while_a_needed_unit_is_away(drive, action, unit):
    tasks = sound(drive("never", duration_s=7, faults=[{"at_s": 3, action: unit, "for_s": 1.5}])).tasks
    during = tasks.query("3 < submitted_s < 4.5")
    ended_s = during.submitted_s + during.latency_ms / 1e3
    assert 4.5 <= ended_s.min() <= ended_s.max() < 5.6
    assert (during.attempts > 1).any() == (action == "kill" and unit != "redis")


def test_tasks_keep_to_the_edge_while_the_cloud_is_cut_off(drive):
    tasks = sound(drive("never", "cloud", faults=[{"at_s": 3, "cut": ("hop", "cloud"), "for_s": 2}])).tasks
    assert set(tasks.query("3.1 < submitted_s < 4.9").node) == {"edge-a"}
    assert set(tasks.query("5 < submitted_s").node) == {"cloud"}


def test_a_degraded_link_is_slower_for_a_while(drive):
    fault = {"at_s": 3, "degrade": ("cloud", "hop"), "delay_ms": 100, "for_s": 2}
    tasks = sound(drive("never", "cloud", duration_s=7, faults=[fault])).tasks
    assert tasks.query("3 < submitted_s < 4.5").return_ms.min() == pytest.approx(102)
    assert tasks.query("5.2 < submitted_s").return_ms.max() < 23


def test_a_silent_agent_is_replaced_by_the_safe_default(drive):
    run = sound(drive("never", faults=[{"at_s": 3.1, "kill": "agent:partition", "for_s": 2}]))
    assert run.totals.fallbacks == {"partition": 4, "offload": 0, "migration": 0}


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("phase", ["prepare", "copy", "switch", "drain"])
def test_a_death_in_any_phase_of_a_move_loses_nothing(drive, phase, side):
    run = sound(drive(faults=[{"in_phase": phase, "kill": side}]))
    assert run.migrations.status[0] == ("completed" if phase == "drain" else "failed")
    assert all(service.startswith("service-edge-b") for service in run.states.service)


UNITS = [
    "edge-a",
    "edge-b",
    "hop",
    "cloud",
    "worker:edge-b",
    "service:edge-a",
    "service:edge-b",
    "controller",
]
ACTIONS = st.one_of(
    st.dictionaries(st.sampled_from(["kill", "pause"]), st.sampled_from(UNITS), min_size=1, max_size=1),
    st.sampled_from([{"cut": ("edge-a", "hop")}, {"cut": ("hop", "edge-b")}, {"drop_head": 0}]),
)
MOMENTS = st.one_of(
    st.builds(dict, at_s=st.floats(5, 12)), st.builds(dict, in_phase=st.sampled_from(["copy", "switch"]))
)
FAULTS = st.builds(
    lambda action, moment, for_s: action | moment | {"for_s": for_s}, ACTIONS, MOMENTS, st.floats(0.1, 4)
)


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(faults=st.lists(FAULTS, min_size=2, max_size=5), offload=st.sampled_from(["none", "cloud"]))
def test_overlapping_faults_lose_no_task(drive, faults, offload):
    sound(drive(offload=offload, faults=faults, service={"state_mb": 8}))


@pytest.mark.parametrize(("start_s", "back_s"), [(0.3, 4.3), (0.9, 4.3), (1.7, 5.1)])
def test_a_killed_worker_is_away_for_the_fault_or_for_its_start_whichever_is_longer(
    build, profile, start_s, back_s
):
    scenario = build(duration_s=7, faults=[{"at_s": 3, "kill": "worker:edge-a", "for_s": 1}])
    during = sound(simulate(scenario, profile, Overheads(start_s=start_s))).tasks.query(
        "3.1 < submitted_s < 4"
    )
    assert (during.submitted_s + during.latency_ms / 1e3).min() == pytest.approx(back_s, abs=0.2)


def test_a_cluster_waits_for_the_warm_pool_to_refill(build, profile):
    pairs = [
        {"count": 2, "mobility": {"waypoints_m": [(120, y), (600, y)], "speed_mps": 20}} for y in (-60, 60)
    ]

    overheads = Overheads(migration_s=0, start_s=4)

    def waits_ms(warm_pool):
        scenario = build(migration="nearest", ues=pairs, duration_s=14, service={"warm_pool": warm_pool})
        return sorted(sound(simulate(scenario, profile, overheads)).migrations.prepare_ms)

    assert waits_ms(warm_pool=2) == [0, 0]
    assert waits_ms(warm_pool=1) == pytest.approx([0, overheads.start_of("service") * 1e3], abs=300)


@pytest.mark.timeout(60, method="thread")
def test_a_run_ends_though_a_cold_copy_holds_tasks_past_their_giving_up(build, profile, drivers):
    service = {"state_mb": 500, "strategy": "cold"}
    workload = {"rate_hz": 4, "give_up_s": 2}
    run = simulate(
        build(migration="nearest", ues=drivers, duration_s=12, service=service, workload=workload), profile
    )
    assert run.summary.failure_reasons["gave_up"] > 10
    assert len(run.tasks) == run.totals.submitted and run.tasks.task_id.is_unique
    assert run.migrations.status.tolist() == ["failed"]
