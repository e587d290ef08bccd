"""A user's app in real services, with the real journal."""

import json
from pathlib import Path

import pytest
from live.harness import start, wait_for_results

from splitbed.experiments.app_checks import replay, source_of
from splitbed.results.history import check_history
from splitbed.services.status import MoveRequest

pytestmark = pytest.mark.live

SAMPLES = Path(__file__).parents[1] / "apps" / "samples.py"
MODEL = f"{Path(__file__).parents[2] / 'benchmarks' / 'chaos_model.py'}:factory"


@pytest.mark.parametrize("how", ["spin", pytest.param("sleep", marks=pytest.mark.slow)])
def test_an_app_that_hangs_fails_only_those_tasks_through_a_move_and_a_kill(tmp_path, how):
    # With its costs given, the app is not measured, which would leave a thread spinning in this process.
    costs = {
        "time_s": 0,
        "result_bytes": 0,
        "tasks": [0, 1],
        "state_bytes": [0, 0],
        "rewritten_bytes": [0, 0],
    }
    (tmp_path / "costs.json").write_text(
        json.dumps({"app": f"samples.py:Faulty:{how}", "workloads": {"default": costs}})
    )
    service = {"app": f"{SAMPLES}:Faulty:{how}", "app_timeout_ms": 400, "profile": tmp_path / "costs.json"}
    with start(tmp_path, changes={"workload.model": MODEL, "service": service}) as testbed:
        wait_for_results(testbed, 6)
        testbed.client.move(MoveRequest("edge-b", ues=[0, 1]))
        wait_for_results(testbed, 4)
        testbed.fault(kill="service:edge-b", for_s=0.2)
        wait_for_results(testbed, 8)
        run = testbed.finish()
    assert check_history(run) == []
    assert run.effects.epoch.max() == 2
    failed = run.tasks[run.tasks.status == "failed"]
    assert set(failed.reason) == {"app_timeout"}
    assert set(failed.task_id) == {f"0-{n}" for n in range(1, (run.tasks.ue == 0).sum(), 3)}
    for _, tasks in run.completed.groupby("ue"):
        assert sorted(json.loads(result)["seen"] for result in tasks.result) == list(range(1, len(tasks) + 1))
    assert replay(run, source_of(run.scenario)) == []
    run.effects.loc[3, "result"] = "0"
    assert len(replay(run, source_of(run.scenario))) == 1
