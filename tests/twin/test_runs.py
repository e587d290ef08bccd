import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from splitbed.errors import InputError
from splitbed.results.loading import load_run
from splitbed.results.records import STAGES
from splitbed.results.summary import summarise
from splitbed.twin.batch import PartitionBatch
from splitbed.twin.run import run_twin, simulate, summarise_twin


def agent_file(folder, slot, body):
    path = folder / "agent.py"
    lines = [
        "import os, signal, splitbed as s",
        f"class A(s.{slot.title()}Agent):",
        "    def decide(self, o):",
    ]
    path.write_text("\n".join([*lines, *(f"        {line}" for line in body.splitlines())]))
    return f"{path}:A"


def test_a_run_folder_is_valid_and_equals_the_run_in_memory(build, profile, drivers, tmp_path):
    scenario = build("greedy", "cloud", "nearest", ues=drivers)
    run = load_run(run_twin(scenario, profile, tmp_path / "run", report=False))
    summary = summarise(run)
    assert summary.valid, summary.invalid_because
    assert summary.tasks.completed == summary.tasks.submitted > 60
    assert summary.migrations.completed == 1
    assert run.tasks[list(STAGES)].sum(axis=1).tolist() == pytest.approx(run.tasks.latency_ms.tolist())
    assert run.positions.groupby("ue").size().tolist() == [21, 21]
    pd.testing.assert_frame_equal(run.tasks, simulate(scenario, profile).tasks)


def test_a_seed_fixes_a_run_and_all_agents_meet_the_same_tasks(build, profile):
    ues = [{"count": 3, "mobility": {"random_waypoint": {"area_m": [(0, 0), (500, 50)]}, "speed_mps": 30}}]

    def run(partition, seed):
        return simulate(build(partition, migration="nearest", ues=ues, seed=seed, duration_s=8), profile)

    first, other_agent = run("random", 1), run("local", 1)
    pd.testing.assert_frame_equal(first.tasks, run("random", 1).tasks)
    assert set(first.tasks.submitted_s) == set(other_agent.tasks.submitted_s)
    assert first.positions.x_m[:24].tolist() == other_agent.positions.x_m[:24].tolist()
    assert not set(first.tasks.submitted_s) & set(run("random", 2).tasks.submitted_s)


@pytest.mark.parametrize("slot", ["partition", "offload", "migration"])
@pytest.mark.parametrize(("body", "cause"), [("1 / 0", "ZeroDivisionError"), ("return 7", "must return")])
def test_a_broken_agent_loses_no_task(build, profile, drivers, tmp_path, slot, body, cause):
    run = simulate(build(ues=drivers, duration_s=12, **{slot: agent_file(tmp_path, slot, body)}), profile)
    assert run.totals.fallbacks[slot] == run.totals.decisions[slot] > 0
    assert len(run.completed) == run.totals.submitted
    assert run.events[run.events.kind == "fallback"].detail.str.contains(cause).all()


def test_ctrl_c_keeps_the_results_so_far(build, profile, tmp_path):
    body = "if o.time_s == 5: os.kill(os.getpid(), signal.SIGINT)\nreturn s.PartitionDecision(3)"
    scenario = build(agent_file(tmp_path, "partition", body), workload={"rate_hz": 5})
    run = load_run(run_twin(scenario, profile, tmp_path / "run", report=False))
    assert run.totals.interrupted
    assert set(run.tasks.reason) == {"", "interrupted"}
    assert summarise(run).history.passed
    assert run.tasks.submitted_s.max() < 5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_full_queue_and_a_hopeless_wait_fail_tasks(build, profile):
    overloaded = summarise_twin(build("local", workload={"rate_hz": 10, "queue_limit": 3}), profile)
    assert set(overloaded.failure_reasons) == {"overload"}
    assert overloaded.latency_ms.max <= 3 * 400 + 1e-6
    hopeless = summarise_twin(
        build("edge", radio={"bandwidth_mhz": 1e-5}, workload={"give_up_s": 2}), profile
    )
    assert hopeless.failure_reasons == {"gave_up": hopeless.tasks.submitted}
    assert overloaded.valid
    assert hopeless.valid


def test_a_ue_that_leaves_coverage_finishes_its_task_itself(build, profile):
    ues = [{"cpus": 1, "mobility": {"waypoints_m": [(-390, 0), (-2000, 0)], "speed_mps": 20}}]
    workload = {"arrivals": "backlog", "backlog_tasks": 2, "backlog_exact": True}
    scenario = build("fixed:stem", ues=ues, workload=workload, radio={"bandwidth_mhz": 0.01}, duration_s=2)
    tasks = simulate(scenario, profile).tasks
    assert tasks[["status", "reason", "cut", "service"]].drop_duplicates().values.tolist() == [
        ["completed", "no_coverage", "output", ""]
    ]
    assert tasks.radio_ms.tolist() == pytest.approx([595, 0])
    assert tasks.ue_compute_ms.tolist() == pytest.approx([5 + 36, 40])


def test_each_image_has_its_own_encoded_size(build, profile):
    ratios = {"chelsea.jpg": 1.5, "clock_motion.png": 0.3, "coffee.jpg": 1.4, "rocket.jpg": 0.8}
    cuts = (replace(profile.cuts[0], size_ratios=tuple(ratios.values())), *profile.cuts[1:])
    tasks = simulate(build(), replace(profile, cuts=cuts)).tasks
    assert list(tasks.uplink_bytes) == [round(100_000 * ratios[image]) for image in tasks.image]


def test_external_load_is_refused_before_a_folder_is_made(build, profile, tmp_path):
    with pytest.raises(InputError, match="external"):
        run_twin(build(workload={"arrivals": "external"}), profile, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_twin_needs_no_torch_and_the_physics_no_numba():
    code = (
        "import sys, splitbed.world.radio, splitbed.world.arrivals, splitbed.twin.views\n"
        "assert 'numba' not in sys.modules\n"
        "import splitbed.twin.run, splitbed.twin.envs\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_batched_worlds_differ_restart_and_account_for_every_task(build, profile):
    workload = {"arrivals": "backlog", "backlog_tasks": 90, "backlog_exact": True}
    ues = [{"count": 2, "cpus": 1, "mobility": {"scatter": {}}}]
    batch = PartitionBatch(build(workload=workload, ues=ues), profile, worlds=2)
    first = batch.reset()
    assert first.queued_tasks.tolist() == [[90, 90], [90, 90]]
    assert len(set(first.distance_m.ravel())) == 4

    frames = [batch.step([[3], [0]], [0, 1], 1.0) for _ in range(8)]
    assert [frame.terminated[0] for frame in frames] == [False] * 7 + [True]
    assert sum(frame.completed[0] for frame in frames).tolist() == [90, 90]
    assert sum(frame.energy_j[0] for frame in frames) == pytest.approx([90 * 0.04 * 2.5] * 2)
    assert sum(frame.task_s[0] for frame in frames) == pytest.approx([0.04 * 90 * 91 / 2] * 2)
    assert frames[-1].final_observation.queued_tasks[0].tolist() == [0, 0]
    assert frames[-1].observation.queued_tasks[0].tolist() == [90, 90]
    assert frames[-1].observation.distance_m[0, 0] != first.distance_m[0, 0]


@pytest.mark.parametrize("action", [(4, 0, 1.0), (-1, 0, 1.0), (0, 2, 1.0), (0, 0, np.nan)])
def test_a_batch_refuses_actions_out_of_range(build, profile, action):
    batch = PartitionBatch(build(), profile, worlds=2)
    batch.reset()
    with pytest.raises(ValueError, match="must be from 0"):
        batch.step(*action)


def test_a_reused_layout_still_gets_new_tasks(monkeypatch, build, profile):
    monkeypatch.setattr("splitbed.twin.batch._KEPT_LAYOUTS", 2)
    scenario = build(workload={"arrivals": "backlog"}, ues=[{"mobility": {"scatter": {}}}])
    start = PartitionBatch(scenario, profile, worlds=12).reset()
    assert len(np.unique(start.distance_m)) == 2
    assert len(np.unique(start.queued_tasks)) > 4
