"""The checker passes correct histories and catches each planted fault."""

import pytest
from results.histories import CONTEXT_BYTES, History, failed_task, owns, state, task, totals

from splitbed.results.old_filler import filler_digest
from splitbed.results.records import EventRecord


@pytest.fixture
def history():
    return History()


@pytest.fixture
def problems(history, tmp_path):
    return lambda: history.save(tmp_path / "run").history.problems


def test_a_correct_history_passes(problems):
    assert problems() == []


def test_a_task_that_never_ended(history, problems):
    del history.tasks[1]
    assert problems()[:2] == ["8 tasks were submitted, but 7 endings are recorded", "UE 0: never ended: 0-1"]


def test_a_lost_last_task_shows_in_the_count(history, problems):
    history.totals = totals(submitted=9)
    assert problems() == ["9 tasks were submitted, but 8 endings are recorded"]


def test_a_duplicate_cannot_hide_a_loss(history, problems):
    history.tasks[3] = task(0, 2)
    assert "UE 0: ended more than once: 0-2" in problems()


def test_a_result_lost_from_the_state(history, problems):
    history.states[1] = state(1, "1-0 1-1 1-2")
    assert problems() == ["UE 1: completed, but lost from its state: 1-3"]


def test_a_result_recorded_twice(history, problems):
    history.states[1] = state(1, "1-0 1-1 1-2 1-3 1-3")
    assert problems()[0] == "UE 1: more than once in its state: 1-3"


def test_reordered_results(history, problems):
    history.states[1] = state(1, "1-0 1-2 1-1 1-3")
    assert problems() == ["UE 1: in its state at another place than the UE was told: 1-1, 1-2"]


@pytest.mark.parametrize(
    ("ending", "allowed"),
    [
        (failed_task(1, 3), True),
        (task(1, 3, service="", epoch=None, seq=None, attempts=2), True),
        (task(1, 3, service="", epoch=None, seq=None), False),
    ],
)
def test_a_result_that_never_reached_its_ue_needs_a_sent_attempt(history, problems, ending, allowed):
    history.tasks[7] = ending
    assert problems() == ([] if allowed else ["UE 1: in its state, but never sent by this UE: 1-3"])


def test_another_ues_task_in_the_state(history, problems):
    history.states[1] = state(1, "1-0 1-1 1-2 1-3 0-0")
    assert problems() == ["UE 1: in its state, but never sent by this UE: 0-0"]


def test_a_stale_page(history, problems):
    history.states[0].context_digest = filler_digest(1, 0, CONTEXT_BYTES, ["0-0", "0-1", "0-2"], 64_000)
    assert problems() == ["UE 0: its context on b-0 has a stale or damaged page"]


def test_two_final_states(history, problems):
    history.states.append(state(0, "0-0 0-1"))
    assert "UE 0: 2 services hold its final state" in problems()


@pytest.mark.parametrize("interrupted", [False, True])
def test_only_an_interrupted_run_may_lack_a_state(history, problems, interrupted):
    del history.states[1]
    history.totals = totals(interrupted=interrupted)
    assert problems() == ([] if interrupted else ["UE 1: no service holds its final state"])


def test_two_services_in_one_epoch(history, problems):
    history.tasks[3].service = "a-0"
    assert problems() == ["UE 0: two owners in epoch 1: b-0, a-0"]


def test_an_old_owner_that_writes_again(history, problems):
    history.tasks[3] = task(0, 3, service="a-0", epoch=0)
    assert problems() == ["UE 0: a-0 used epoch 0 after a later owner wrote"]


@pytest.mark.parametrize("skew_s", [-0.2, 0.2, 30])
def test_clocks_that_differ_make_no_second_owner(history, problems, skew_s):
    for change in history.ownership:
        change.time_s += skew_s if change.service == "a-0" else -skew_s
    assert problems() == []


@pytest.mark.parametrize("skew_s", [-0.2, 0, 0.2])
def test_an_old_owner_that_takes_the_state_back(history, problems, skew_s):
    history.ownership.append(owns(2.02, "acquired", "a-0", 0))
    history.ownership[3].time_s += skew_s
    assert problems() == ["UE 0: two owners: b-0 took epoch 1, but a-0 never let go of epoch 0"]


def test_two_services_that_acquire_one_epoch(history, problems):
    history.ownership += [owns(3, "acquired", "b-1", 1), owns(3.1, "released", "b-1", 1)]
    assert problems() == ["UE 0: two owners in epoch 1: b-0, b-1"]


def test_one_missing_release_is_found_among_many_moves(history, problems):
    history.ownership = [change for change in history.ownership if change.ue == 1 or change.epoch == 0]
    for epoch in range(1, 10_001):
        service, skew_s = f"b-{epoch - 1}", 0.2 * (-1) ** epoch
        history.ownership.append(owns(2 + epoch / 100 + skew_s, "acquired", service, epoch))
        if epoch != 7_000:
            history.ownership.append(owns(2.009 + epoch / 100 + skew_s, "released", service, epoch))
    assert problems() == ["UE 0: two owners: b-7000 took epoch 7001, but b-6999 never let go of epoch 7000"]


@pytest.mark.parametrize("declared_dead", [False, True])
def test_only_a_dead_service_may_skip_its_release(history, problems, declared_dead):
    del history.ownership[2]
    if declared_dead:
        history.others.append(EventRecord(time_s=2, kind="recovery", subject="a-0"))
    assert (problems() == []) == declared_dead


def test_a_rollback_takes_the_same_epoch_again(history, problems):
    history.ownership += [owns(1.0, "released", "a-0", 0), owns(1.1, "acquired", "a-0", 0)]
    assert problems() == []


def test_a_failed_check_makes_the_run_not_valid(history, tmp_path):
    del history.tasks[0]
    summary = history.save(tmp_path)
    assert not summary.valid
    assert "history check" in summary.invalid_because[0]
