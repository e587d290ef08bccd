"""Results go to the agent that was deciding, and say what a lossy codec has cost."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from results.histories import PROFILE, History, failed_task, scenario, task, totals

import splitbed
from splitbed.control.stretches import Stretch
from splitbed.results.records import EventRecord

SAMPLE = Path(__file__).parent / "sample-run"
TYPO = "raised: AttributeError: no attribute 'gane' (mine.py, line 7)"


def event(time_s, kind, subject, detail):
    return EventRecord(time_s=time_s, kind=kind, subject=subject, detail=detail)


def of_partition(summary):
    return [stretch for stretch in summary.stretches if stretch.slot == "partition"]


def swapped(fallbacks=0):
    """As release 0.1.0 saved it: `mine.py` takes over halfway, and makes 4 of the 8 decisions."""
    history = History(totals=totals(fallbacks={"partition": fallbacks}))
    history.others.append(event(2, "swap", "partition", "greedy -> mine.py:Mine"))
    history.others += [event(2.1 + n / 2, "fallback", "partition", TYPO) for n in range(fallbacks)]
    return history


def test_each_recorded_stretch_gets_its_own_tasks(tmp_path):
    stretches = [
        Stretch(slot="partition", spec="greedy", until_s=3, decisions=6),
        Stretch(
            slot="partition", spec="/lab/mine.py:Mine", from_s=3, decisions=5, fallbacks=1, first_error=TYPO
        ),
    ]
    history = History(totals=totals(submitted=9, stretches=stretches))
    history.tasks.append(failed_task(1, 4, "overload"))
    summary = history.save(tmp_path, report=True)
    first, second = of_partition(summary)
    assert summary.agents["partition"] == "greedy -> mine.py:Mine"
    assert (first.tasks, first.failed, first.latency_mean_ms, first.fallbacks) == (6, 0, 200, 0)
    assert (second.tasks, second.failed, second.latency_mean_ms, second.fallbacks) == (3, 1, 400, 1)
    assert first.cost_per_task == pytest.approx(0.5 * 0.2 + 0.5 * 0.5)
    assert second.cost_per_task == pytest.approx((0.5 * (0.4 + 0.4 + 30) + 0.5 * 1.0) / 3)
    assert "First error: raised: AttributeError" in (tmp_path / "report.html").read_text()


def test_a_task_that_waited_out_a_swap_goes_to_the_agent_that_cut_it(tmp_path):
    history = swapped()
    history.tasks[1].ue_queue_ms = 1_500
    assert [stretch.tasks for stretch in of_partition(history.save(tmp_path))] == [3, 5]


@pytest.mark.parametrize(("fallbacks", "valid"), [(1, True), (4, False)])
def test_an_older_folder_is_credited_and_judged_by_its_events(tmp_path, fallbacks, valid):
    summary = swapped(fallbacks).save(tmp_path)
    counts = [(each.spec, each.decisions, each.fallbacks, each.first_error) for each in of_partition(summary)]
    assert counts == [("greedy", 4, 0, ""), ("mine.py:Mine", 4, fallbacks, TYPO)]
    assert summary.valid == valid


@pytest.mark.parametrize(
    ("runtime", "struck", "cause", "valid"),
    [
        ("local", "agent:partition", "absent: its service is not running", True),
        ("local", "agent:offload", "absent: its service is not running", False),
        ("local", "agent:partition", TYPO, False),
        ("twin", "controller", "no answer", True),
        ("twin", "controller", "ZeroDivisionError: division by zero (mine.py, line 3)", False),
    ],
)
def test_an_older_folder_excuses_what_a_fault_caused(tmp_path, runtime, struck, cause, valid):
    history = History(totals=totals(fallbacks={"partition": 7}))
    history.others.append(event(0.4, "fault", struck, "kill for 3.5 s"))
    history.others += [event(n / 2, "fallback", "partition", cause) for n in range(1, 8)]
    assert history.save(tmp_path, runtime=runtime).valid == valid


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_comparison_keeps_swapped_and_broken_runs_apart(tmp_path):
    History().save(tmp_path / "plain")
    swapped().save(tmp_path / "swapped")
    broken = History(
        scenario=scenario(agents={"partition": "typo"}), totals=totals(fallbacks={"partition": 8})
    )
    broken.others.append(event(0, "fallback", "partition", TYPO))
    broken.save(tmp_path / "broken")
    # Release 0.1.0 called such a run valid.
    (tmp_path / "broken" / "summary.json").write_bytes((SAMPLE / "summary.json").read_bytes())
    out = tmp_path / "out"
    table = splitbed.compare([tmp_path / name for name in ("plain", "swapped", "broken")], out=out)
    assert dict(zip(table.agent, table.runs, strict=True)) == {
        "greedy": 1,
        "greedy -> mine.py:Mine": 1,
        "typo": 0,
    }
    assert TYPO in pd.read_csv(out / "runs.csv").left_out[2]
    stretches = pd.read_csv(out / "stretches.csv")
    assert stretches[stretches.spec == "mine.py:Mine"].latency_mean_ms.tolist() == [350]


@pytest.mark.parametrize(
    ("duration_s", "recorded_s", "length_s"), [(60, None, 3), (1, None, 3), (4, None, 4), (60, 3.5, 3.5)]
)
def test_a_testbed_that_stayed_up_has_its_real_length(tmp_path, duration_s, recorded_s, length_s):
    history = History(scenario=scenario(duration_s=duration_s), totals=totals(length_s=recorded_s))
    assert history.save(tmp_path, report=bool(recorded_s)).length_s == length_s
    if recorded_s:
        assert "· 3.5 s ·" in (tmp_path / "report.html").read_text()


def agreement(tmp_path, shares, routes, codec="int4", **workload):
    cuts = tuple(replace(cut, agreement=share) for cut, share in zip(PROFILE.cuts, shares, strict=True))
    history = History(scenario=scenario(workload=workload))
    history.tasks = [task(0, n, cut=cut, second_cut=second) for n, (cut, second) in enumerate(routes)]
    run = replace(history.load(tmp_path), profile=replace(PROFILE, codec=codec, cuts=cuts))
    return run.summary.agreement


def test_agreement_follows_the_cuts_that_tasks_crossed(tmp_path):
    routes = [("output", ""), ("layer1", "output"), ("layer1", "layer1"), ("input", "layer1")]
    found = agreement(tmp_path, [0.9, 0.5, None], routes)
    assert (found.expected, found.unknown_tasks) == (pytest.approx((1 + 0.5 + 0.5 + 0.45) / 4), 0)


def test_agreement_says_where_it_is_unknown(tmp_path):
    found = agreement(tmp_path, [0.9, None, None], [("input", "output"), ("input", "layer1")])
    assert (found.expected, found.unknown_tasks, found.unknown_cuts) == (0.9, 1, ["layer1"])


@pytest.mark.parametrize(("input_codec", "lossy"), [(None, False), ("jpeg", True)])
def test_the_raw_codec_loses_nothing_but_a_jpeg_does(tmp_path, input_codec, lossy):
    found = agreement(tmp_path, [None] * 3, [("input", "layer1")], "raw", input_codec=input_codec)
    assert (found is not None) == lossy
