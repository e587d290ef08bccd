"""What a comparison makes of saved runs."""

import csv

import numpy as np
import pytest
from msgspec import structs
from results.histories import History, failed_task, scenario, state, task, totals
from scipy import stats

from splitbed.errors import InputError
from splitbed.results import provenance
from splitbed.results.comparison.analysis import analyse
from splitbed.results.comparison.design import lay_out, trials_of
from splitbed.results.comparison.export import export
from splitbed.results.comparison.latex import to_latex
from splitbed.results.comparison.metrics import HEADLINE
from splitbed.results.comparison.text_tables import differences_table, means_table


class Runs:
    """Saves runs of four local tasks with a given latency."""

    def __init__(self, folder):
        self.folder, self.paths = folder, []

    def add(self, agent, seed, latency_ms, failures=0, ending={}, runtime="local", **changes):  # noqa: B006
        local = {"service": "", "epoch": None, "seq": None, "latency_ms": latency_ms}
        tasks = [failed_task(0, n) if n < failures else task(0, n, **local) for n in range(4)]
        states = [structs.replace(state(ue, ""), context_digest="") for ue in (0, 1)]
        setting = scenario(seed=seed, agents={"partition": agent}, **changes)
        history = History(
            tasks, states, [], [], totals(**{"submitted": 4, "fallbacks": {}} | ending), setting
        )
        self.paths.append(self.folder / f"run-{len(self.paths)}")
        history.save(self.paths[-1], runtime=runtime)

    def compare(self, baseline=None, labels={}):  # noqa: B006
        trials, notes = trials_of(self.paths)
        return analyse("toy", lay_out(trials, baseline, labels), {}, notes)


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


def test_differences_are_paired_by_seed_whatever_the_order(runs):
    for seed, latency_ms in [(1, 100), (2, 500), (3, 900)]:
        runs.add("edge", seed, latency_ms)
    for seed, latency_ms in [(3, 889), (4, 5), (1, 90), (2, 491)]:
        runs.add("greedy", seed, latency_ms)
    comparison = runs.compare()
    row = comparison.differences().set_index("metric").loc["latency_mean_ms"]
    expected = stats.ttest_rel([90, 491, 889], [100, 500, 900]).confidence_interval()
    assert (row.agent, row.baseline, row.pairs) == ("greedy", "edge", 3)
    assert (row.low, row.high) == pytest.approx(expected)
    cell = differences_table(comparison, HEADLINE).rows[0][2]
    assert (cell.text, cell.verdict) == ("\N{MINUS SIGN}10.0 ± 2.5", "good")
    assert comparison.notes == []


def test_failing_tasks_cannot_make_an_agent_look_better(runs):
    runs.add("careful", 1, 200)
    runs.add("dropper", 1, 10, failures=2)
    dropper = runs.compare().table().set_index("agent").loc["dropper"]
    assert dropper.latency_mean_ms == (10 + 30_000) / 2
    assert (dropper.missed_percent, dropper.failed_percent, dropper.energy_mj) == (50, 50, 500)


@pytest.mark.parametrize(
    "ending", [{"invalid_because": ["overload"]}, {"interrupted": True}, {"submitted": 5}]
)
def test_runs_that_are_not_valid_are_never_averaged_in(runs, ending):
    runs.add("edge", 1, 100)
    runs.add("edge", 2, 9_000, ending=ending)
    comparison = runs.compare()
    assert comparison.table()[["runs", "left_out", "latency_mean_ms"]].to_numpy().tolist() == [[1, 1, 100]]
    assert "1 of 2 runs are left out" in comparison.notes[0]


def test_repeats_of_a_seed_do_not_narrow_the_interval(runs):
    runs.add("edge", 1, 100)
    runs.add("edge", 1, 102)
    row = runs.compare().table().iloc[0]
    assert row.latency_mean_ms == 101
    assert np.isnan(row.latency_mean_ms_ci)


def test_different_scenarios_are_named_and_kept_apart(runs):
    runs.add("edge", 1, 100)
    runs.add("edge", 1, 300, workload={"rate_hz": 4})
    comparison = runs.compare()
    assert "different scenarios" in comparison.notes[0]
    assert comparison.table().set_index("workload.rate_hz").latency_mean_ms.to_dict() == {1: 100, 4: 300}


def test_scenarios_that_differ_widely_go_by_name(runs):
    runs.add("edge", 1, 100)
    runs.add("edge", 1, 300, nodes=[{"name": "x", "role": "edge"}], links=[])
    assert runs.compare().table().scenario.tolist() == ["toy", "toy #2"]


def test_different_hosts_and_runtimes_are_named(runs, monkeypatch):
    runs.add("edge", 1, 100)
    monkeypatch.setattr(provenance, "this_host", lambda: provenance.Host("Other CPU", 64, 512, "Linux arm64"))
    runs.add("edge", 1, 110, runtime="twin")
    comparison = runs.compare()
    assert comparison.table().runtime.tolist() == ["local", "twin"]
    assert any("different hosts" in note and "Other CPU" in note for note in comparison.notes)


def test_an_agent_that_the_default_stood_in_for_is_named(runs):
    runs.add("edge", 1, 100)
    runs.add("broken", 1, 100, ending={"fallbacks": {"partition": 3}})
    assert runs.compare().notes[-1] == "The safe default made over 1 % of an agent's decisions for broken."


def test_the_baseline_can_be_chosen(runs):
    runs.add("edge", 1, 100)
    runs.add("/home/me/mine.py:Mine", 1, 80)
    assert runs.compare("./mine.py:Mine").differences().difference[0] == 20
    with pytest.raises(InputError, match=r"choose from edge, mine\.py:Mine"):
        runs.compare("egde")


def test_a_folder_with_brackets_is_left_out_of_a_name_too(runs):
    runs.add("edge", 1, 100)
    runs.add("/home/me/study [old]/mine.py:Mine", 1, 80)
    assert list(runs.compare().table().agent) == ["edge", "mine.py:Mine"]


@pytest.mark.parametrize("baseline", ["Ours", "mine.py:Mine:a.safetensors", "a.safetensors"])
def test_agents_take_the_labels_given(runs, baseline):
    runs.add("edge", 1, 100)
    runs.add("/home/me/mine.py:Mine:/home/me/a.safetensors", 1, 80)
    runs.add("/home/me/mine.py:Mine:/home/me/b.safetensors", 1, 90)
    comparison = runs.compare(baseline, {"EDGE": "EO", "a.safetensors": "Ours"})
    assert list(comparison.table().agent) == ["EO", "Ours", "mine.py:Mine:b.safetensors"]
    assert comparison.differences().loc[0, ["agent", "baseline", "difference"]].tolist() == ["EO", "Ours", 20]
    with pytest.raises(InputError, match="'Mine' fits more than one"):
        runs.compare(labels={"Mine": "Ours"})
    with pytest.raises(InputError, match="two agents would have one label"):
        runs.compare(labels={"a.safetensors": "edge"})


def test_exports_keep_names_as_text(runs, tmp_path):
    name = r"=$a_b$ \x <i> 5%"
    for seed in (1, 2):
        runs.add("edge", seed, 100 + seed)
        runs.add(name, seed, 50 + seed, failures=seed - 1)
    comparison = runs.compare()
    page = export(comparison, tmp_path).read_text(encoding="utf-8")
    assert "<i>" not in page
    assert page.count("data:image/svg+xml") == len(list(tmp_path.glob("*.pdf"))) == 6
    assert (tmp_path / "tradeoff.pdf").read_bytes().startswith(b"%PDF")
    with (tmp_path / "table.csv").open(encoding="utf-8") as file:
        assert [row["agent"] for row in csv.DictReader(file)] == ["edge", "'" + name]
    latex = to_latex(means_table(comparison, HEADLINE), width_in=7)
    assert r"=\$a\_b\$ \textbackslash{}x \textless{}i\textgreater{} 5\% & 2 & " in latex
    assert r"edge & 2 & 102$\pm$6 & " in latex
