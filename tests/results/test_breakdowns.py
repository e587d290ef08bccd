"""Results by workload, by node and of the app, against figures worked out by hand."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs
from results.histories import PROFILE, History, failed_task, scenario, state, task, totals
from results.test_report import MARKUP, charts, report_of

from splitbed.cli.display import console, show_result
from splitbed.experiments.fidelity.agreement import agreement
from splitbed.results.app import state_sizes
from splitbed.results.comparison.analysis import analyse
from splitbed.results.comparison.design import lay_out, trials_of
from splitbed.results.comparison.export import export
from splitbed.results.comparison.text_tables import workloads_table
from splitbed.results.loading import load_run
from splitbed.results.nodes import utilisation_between
from splitbed.results.records import EffectRecord, EventRecord, NodeRecord
from splitbed.world.app_profile import AppProfile
from splitbed.world.profile import Cut, Profile

UNSERVED = {"service": "", "epoch": None, "seq": None}
NODES = [
    {"name": "edge-a", "role": "edge", "idle_power_w": 2, "busy_power_w": 12},
    {"name": "edge-b", "role": "edge", "idle_power_w": 1, "position_m": [500, 0]},
]


def profile_of(model, **agreements):
    inner = [Cut(name, 1e8, 0.01, 4e3, agreement=share) for name, share in agreements.items()]
    return Profile(model, "int8", (PROFILE.cuts[0], *inner, PROFILE.cuts[-1]))


def mixed(slower_ms=0.0, **changes):
    """`spare` comes first and no UE runs it. Each model has a `layer1` of its own."""
    workloads = {
        "spare": {"deadline_ms": 1, "weights": "random"},
        "camera": {"deadline_ms": 250, "give_up_s": 1},
        "scan": {"deadline_ms": 2000, "give_up_s": 9},
    }
    ues = [{"workload": name, "position_m": [40, 0]} for name in ("camera", "scan")]
    camera = [
        task(0, n, workload="camera", label=281 + (n == 0), deadline_missed=n >= 2, **UNSERVED)
        for n in range(4)
    ]
    scan = [
        task(1, n, workload="scan", cut=cut, latency_ms=1500 + slower_ms, score=n / 4, **UNSERVED)
        for n, cut in enumerate(["layer1", "stem", "stem"])
    ]
    others = profile_of("small", layer1=0.9), profile_of("large", stem=0.5, layer1=None)
    return History(
        tasks=[*camera, *scan, structs.replace(failed_task(1, 3), workload="scan")],
        states=[structs.replace(state(ue, ""), context_digest="") for ue in (0, 1)],
        ownership=[],
        others=[NodeRecord(time_s=1, node="edge-a", busy_s=0.9)],
        totals=totals(fallbacks={}),
        scenario=scenario(workloads=workloads, ues=ues, nodes=NODES, **changes),
        profile=replace(PROFILE, others=others),
    )


def printed(folder):
    with console.capture() as screen:
        show_result(folder)
    return screen.get()


def test_each_workload_has_its_own_figures_and_the_whole_stays_right(tmp_path):
    summary = mixed().save(tmp_path)
    camera, scan = summary.workloads.values()
    assert list(summary.workloads) == ["camera", "scan"]
    assert (camera.model, camera.deadline_ms, camera.latency_ms.p50, camera.missed_deadlines) == (
        "small",
        250,
        250,
        2,
    )
    assert (scan.tasks.failed, scan.latency_ms.p50, scan.cuts) == (1, 1500, {"stem": 2, "layer1": 1})
    assert (camera.accuracy, scan.accuracy, summary.accuracy) == (0.75, None, 0.75)
    assert (camera.score, scan.score, summary.score) == (None, 0.25, None)
    # Three take 1.5 s and 0.5 J, and the failed one this workload's 9 s.
    assert scan.cost_per_task == pytest.approx(0.5 * (3 * 2 + 9) / 4)
    assert (camera.agreement.expected, scan.agreement.expected) == pytest.approx((0.9, 0.5))
    assert summary.agreement.expected == pytest.approx((4 * 0.9 + 2 * 0.5) / 6)
    assert (summary.agreement.unknown_tasks, summary.agreement.unknown_cuts) == (1, ["layer1 of scan"])
    assert "scan: median 1500 ms, p95 1500 ms; 3 completed, 1 failed (1 gave_up)" in printed(tmp_path)


def test_the_report_draws_each_workload_with_its_deadline_and_its_order_of_cuts(tmp_path):
    drawn = charts(report_of(mixed(), tmp_path))
    over_time = drawn["Latency over time"]
    assert {name: trace["y"][0] for name, trace in over_time.items() if name.startswith("Deadline")} == {
        "Deadline of camera": 250,
        "Deadline of scan": 2000,
    }
    assert list(drawn["Cuts chosen: scan"]) == ["stem", "layer1"]
    assert drawn["Latency distribution"]["scan"]["y"][-1] == 75
    assert drawn["Failed tasks by reason"]["gave_up"]["y"] == [1]
    assert drawn["Node utilisation"]["edge-a"]["y"] == [90, 0, 0, 0]


def test_a_comparison_and_the_twins_error_are_given_for_each_workload_and_node(tmp_path):
    paths = [tmp_path / name for name in ("local", "edge")]
    for path, slower_ms in zip(paths, (0, 300), strict=True):
        mixed(slower_ms, agents={"partition": path.name}).save(path)
    comparison = analyse("toy", lay_out(trials_of(paths)[0], "local", {}), {})
    table = comparison.table().set_index("agent")
    changes = comparison.differences().set_index("metric").difference
    assert (changes["latency_p50_ms:camera"], changes["latency_p50_ms:scan"]) == (0, 300)
    assert table.loc["local", "latency_mean_ms:scan"] == (3 * 1500 + 9000) / 4
    assert table.loc["local", "accuracy_percent"] == 75
    assert table.loc["local", ["utilisation_percent:edge-a", "node_energy_j"]].tolist() == [22.5, 17 + 4]
    assert [row[0].text for row in workloads_table(comparison).rows] == ["camera"] * 2 + ["scan"] * 2
    errors = agreement(*map(load_run, paths)).set_index("quantity").error_percent
    assert (errors["latency_p50_ms:camera"], errors["latency_p50_ms:scan"]) == pytest.approx((0, 20))


@pytest.mark.slow
def test_a_comparisons_report_has_workloads_and_nodes(tmp_path):
    mixed().save(tmp_path / "run")
    comparison = analyse("toy", lay_out(trials_of([tmp_path / "run"])[0], None, {}), {})
    page = export(comparison, tmp_path).read_text(encoding="utf-8")
    assert ">scan</td>" in page
    assert ">edge-b</td>" in page


def test_work_that_drains_after_the_end_counts_and_gives_at_most_full_use(tmp_path):
    history = History(scenario=scenario(nodes=NODES))
    history.others += [NodeRecord(time_s=second, node="edge-a", busy_s=1) for second in range(1, 11)]
    history.others += [NodeRecord(time_s=7, node="edge-b", busy_s=0.5)]
    run = history.load(tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text())["nodes"] == {
        "edge-a": {"busy_s": 10, "utilisation": 1, "energy_j": 120},
        "edge-b": {"busy_s": 0.5, "utilisation": 0.05, "energy_j": 10 + 5},
    }
    assert list(utilisation_between(run, "edge-b", np.array([0.0, 6, 8, 10]))) == [0, 0.25, 0]


def test_a_run_that_recorded_no_use_of_nodes_does_not_call_them_idle(tmp_path):
    shutil.copytree(Path(__file__).with_name("sample-run"), tmp_path / "old")
    run = load_run(tmp_path / "old")
    run.tasks["node"] = "edge-a"
    assert run.summary.nodes == {}
    assert run.summary.workloads["default"].latency_ms == run.summary.latency_ms


def with_an_app():
    history = History(scenario=scenario(service={"app": "/lab/tally.py:Tally"}))
    history.profile = replace(PROFILE, app=AppProfile(0.001, 9, (0, 1), (0, 700), (0, 700)))
    history.tasks[0].app_ms, history.tasks[0].result = 8.0, "=1+1"
    for each in history.tasks:
        fields = {key: getattr(each, key) for key in ("ue", "seq", "task_id", "service", "epoch", "result")}
        size = 1000 * (each.seq + 1) if each.ue else 500
        history.others.append(
            EffectRecord(**fields, state_before="", state_after="", state_bytes=size, packed_task="")
        )
    history.others += [
        EventRecord(time_s=3, kind="app", subject="task 1-9", detail="later"),
        EventRecord(time_s=2, kind="app", subject="task 0-9", detail=f"KeyError: \x1b[2J{MARKUP}"),
    ]
    return history


def test_the_apps_time_state_and_first_error_are_shown_as_text(tmp_path):
    page = report_of(with_an_app(), tmp_path)
    drawn = charts(page)
    assert drawn["Time per stage"]["App"]["x"][0] == 1
    assert drawn["State size"]["UE 1, the largest"]["y"] == [1, 2, 3, 4]
    assert drawn["State size"]["All UEs"]["y"][-1] == 4.5
    assert "Its first error, at task 0-9: KeyError" in page
    assert "<a href='x'>" not in page
    assert "First error, at task 0-9: KeyError: \\x1b[2J</script>" in printed(tmp_path)
    assert (tmp_path / "effects.csv").read_text().count(",'=1+1,") == 1
    assert load_run(tmp_path).effects.result[0] == "=1+1"


def test_the_twins_state_sizes_follow_the_apps_profile(tmp_path):
    with_an_app().save(tmp_path, runtime="twin")
    sizes = state_sizes(load_run(tmp_path))
    assert sizes.state_bytes[sizes.ue == 0].tolist() == [700, 1400, 2100, 2800]
