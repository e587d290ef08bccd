"""Users' apps in the real units, in virtual time, and beside the twin."""

import json
from dataclasses import replace
from pathlib import Path

import chaos
import pytest
from virtual.scenarios import driving, edge, link, scenario, two_cells
from virtual.soak import problems_of, soak
from virtual.test_one_set_of_rules import assert_alike, both
from virtual.testbed import VirtualTestbed

from splitbed.results.history import check_history
from splitbed.services.service.state import UeState
from splitbed.services.worker.copies import Copies
from splitbed.world.app_profile import AppProfile

SAMPLES = Path(__file__).parents[1] / "apps" / "samples.py"


def with_app(size_bytes=10):
    return replace(chaos.PROFILE, app=AppProfile(0.0, 10, (0, 1), (size_bytes,) * 2, (0, 10)))


def counts(tasks):
    return [json.loads(result)["seen"] for result in tasks.sort_values("seq").result]


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_tracker_gives_the_results_of_one_process_through_migrations_and_faults(seed):
    run = soak(seed, duration_s=16, tracker=True)
    assert problems_of(run) == []
    assert (run.migrations.status == "completed").sum() > 30
    assert 0 < (run.tasks.cut == "output").sum() < len(run.tasks)
    assert run.tasks.result.nunique() > 10


def test_a_service_that_forgets_its_answers_is_caught(monkeypatch):
    # The link is cut while results are on it, so their tasks come again.
    keys = {"link_keys": {"delay_ms": 200}, "faults": [{"at_s": 8, "cut": ["west", "east"], "for_s": 1}]}
    cut = two_cells("never", service={"app": f"{SAMPLES}:Tally"}, **keys)
    run = VirtualTestbed(cut, with_app()).run()
    assert (check_history(run), len(run.completed)) == ([], len(run.tasks))
    assert run.tasks.attempts.max() > 1
    monkeypatch.setattr(UeState, "answer", lambda *_: None)
    monkeypatch.setattr(Copies, "absorb", lambda *_: False)
    assert any(
        "more than once" in problem for problem in check_history(VirtualTestbed(cut, with_app()).run())
    )


def test_outputs_wait_out_a_gap_in_coverage_and_each_counts_once():
    gap = two_cells(
        nodes=[edge("west", range_m=100), edge("east", 300, range_m=100)],
        ues=[driving(2, 40, 330, 25)],
        service={"app": f"{SAMPLES}:Tally"},
        workload={"rate_hz": 2},
    )
    live, twin = both(gap, with_app())
    assert_alike(live, twin)
    assert live.completed.latency_ms.max() > 2000
    assert (live.tasks.reason == "no_coverage").any()
    for _, tasks in live.tasks.groupby("ue"):
        assert counts(tasks) == list(range(1, len(tasks) + 1))


@pytest.mark.parametrize(("how", "words"), [("raise", "KeyError: 'no such lane'"), ("set", "key 'lanes'")])
def test_an_app_that_fails_fails_that_task_and_leaves_the_state(how, words):
    run = VirtualTestbed(
        two_cells(service={"app": f"{SAMPLES}:Faulty:{how}"}, duration_s=5), with_app()
    ).run()
    assert check_history(run) == []
    failed = run.tasks[run.tasks.status == "failed"]
    assert set(failed.reason) == {"app_error"}
    assert set(failed.task_id) == {f"0-{n}" for n in range(1, (run.tasks.ue == 0).sum(), 3)}
    for _, tasks in run.completed.groupby("ue"):
        assert counts(tasks) == list(range(1, len(tasks) + 1))
    assert words in run.events.detail[run.events.kind == "app"].iloc[0]


@pytest.mark.parametrize("service", [{"app": f"{SAMPLES}:Tally"}, {"state_mb": 0.05}])
def test_neither_the_journal_nor_a_migration_grows_with_the_run(service):
    ues = [{"mobility": {"waypoints_m": [[20, 10], [280, 10], [20, 10]] * 3, "speed_mps": 100}}]
    testbed = VirtualTestbed(two_cells(ues=ues, service=service, workload={"rate_hz": 40}), with_app())
    run = testbed.run()
    assert len(run.effects) > 400
    assert len(testbed.data.journals[0]) < 30
    assert len(run.migrations) >= 3
    assert run.migrations.sent_bytes.max() < 3 * run.migrations.state_bytes.max() + 2000


def test_a_rebuild_takes_as_long_as_the_way_from_the_journal():
    def longest_ms(**keys):
        far = scenario(
            nodes=[edge("west"), {"name": "cloud", "role": "cloud"}],
            links=[link("west", "cloud", rate_mbps=8)],
            ues=[{"position_m": [30, 0]}],
            service={"app": f"{SAMPLES}:Grid"} | keys,
            faults=[{"at_s": 2, "kill": "service:west", "for_s": 0.5}],
            duration_s=5,
        )
        live, twin = both(far, with_app(2e6))
        assert live.tasks.result.astype(float).max() == len(live.tasks)
        return live.tasks.latency_ms.max(), twin.tasks.latency_ms.max()

    for near_ms, far_ms in zip(longest_ms(), longest_ms(journal_node="cloud"), strict=True):
        assert far_ms - near_ms == pytest.approx(2000, rel=0.1)
