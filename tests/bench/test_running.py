"""`splitbed bench`, with real runs."""

import hashlib
from dataclasses import replace
from pathlib import Path

import pandas as pd
import platformdirs
import pytest
import yaml
from live.harness import TWO_CELLS
from typer.testing import CliRunner

import splitbed
from splitbed.cli.main import app
from splitbed.errors import InputError
from splitbed.experiments.bench import bench, published, running
from splitbed.experiments.compare.workers import Workers
from splitbed.results.summary import summarise
from splitbed.scenario.load import benchmarks

AGENTS = """
import os, signal, splitbed

class Stays(splitbed.MigrationAgent):
    handles_several_workloads = True

    def decide(self, observation):
        return splitbed.MigrationDecision()

class Crashes(Stays):
    def decide(self, observation):
        os.kill(os.getpid(), signal.SIGKILL)

class Raises(Stays):
    def decide(self, observation):
        raise ValueError("no idea")

class Refuses(Stays):
    handles_several_workloads = False
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(AGENTS)
    Path("cache").mkdir()
    monkeypatch.setattr(running, "cache_path", lambda _, name: tmp_path / "cache" / name)


@pytest.fixture
def traces(tmp_path, monkeypatch):
    """A new home, and a folder of made-up files that pass for the published ones."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    content = b"0 3\n2 1\n4 2\n"
    sha256 = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(published, "TRACES", [replace(each, sha256=sha256) for each in published.TRACES])
    Path("data").mkdir()
    for trace in published.TRACES:
        Path("data", trace.name).write_bytes(content)
    return Path("data")


@pytest.fixture
def asked(monkeypatch):
    """The agents of the runs that are asked for, none of which is done."""
    agents = []
    monkeypatch.setattr(Workers, "run", lambda _, jobs, *__: agents.extend(j._seeded().agents for j in jobs))
    return agents


def test_a_crash_a_refusal_and_an_invalid_run_each_cost_one_rank(request):
    names = ["Stays", "Crashes", "Raises", "Refuses"]
    mine = {"migration": [f"mine.py:{name}" for name in names]}
    options = {"scenarios": "mixed-workloads", "seeds": [3], "rivals": "never", "jobs": 1}
    with pytest.warns(UserWarning) as warned:
        table = bench(mine, names=names, out="out", **options).set_index("entrant")
    assert table.index[table["rank"].isna()].tolist() == names[1:]
    for note, cause in zip(warned, ("signal 9", "no idea", "written for one workload"), strict=True):
        assert cause in str(note.message)
    assert table.score["Stays"] == table.score["migration=never"] != table.score["rules"]
    run = splitbed.run("mixed-workloads-v1", runtime="twin", agents={"migration": "never"}, seed=3, out="run")
    results = pd.read_csv("out/results.csv").set_index("entrant")
    assert results.cost["Stays"] == pytest.approx(run.summary.cost_per_task, rel=1e-4)
    assert table.score["Stays"] == pytest.approx(results.cost["Stays"] / results.lower_bound["Stays"])

    asked = request.getfixturevalue("asked")

    def asked_for(out):
        asked.clear()
        with pytest.warns(UserWarning):
            bench(mine, out=out, **options)
        return [agents.migration.rpartition(":")[2] for agents in asked]

    assert asked_for("out") == names[1:]
    assert asked_for("other") == names
    Path("mine.py").write_text(AGENTS + "# changed")
    assert asked_for("out") == names
    request.getfixturevalue("monkeypatch").setattr(running, "_code_digest", lambda: "another splitbed")
    assert len(asked_for("out")) == len(names) + 2


def test_the_digest_of_the_code_covers_shipped_weights(tmp_path):
    weights = tmp_path / "agents" / "shipped" / "one.safetensors"
    weights.parent.mkdir(parents=True)
    digests = set()
    for content in (b"1", b"2"):
        weights.write_bytes(content)
        digests.add(running._code_digest.__wrapped__(tmp_path))
    assert len(digests) == 2


def test_without_its_traces_a_scenario_is_left_out(traces, asked):
    with pytest.warns(UserWarning) as warned:
        table = bench(scenarios=["real-traces", "faults"], seeds=1, rivals="rules")
    assert "faults-v1" in table and "real-traces-v1" not in table
    assert "published at github.com/ravinet/mahimahi" in str(warned[0].message)
    (traces / "norway_bus_1").write_text("0 9\n")
    with pytest.raises(InputError, match="norway_bus_1 does not have the SHA-256"):
        bench(data=traces)
    with pytest.raises(InputError, match="real-traces-v1 is left out"):
        bench(scenarios="real-traces")
    assert not published.FOLDER.expanduser().exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": "rush"}, "no scenario 'rush'"),
        ({"seeds": 0}, "at least 1"),
        ({"seeds": 5000}, "more than 10,000 runs"),
        ({"jobs": 0}, "at least 1"),
        ({"runtime": "local", "jobs": 2}, "--jobs is for the twin"),
        ({"runtime": "cloud"}, "no runtime 'cloud'"),
        ({"out": "."}, "not empty"),
        ({"data": "nowhere"}, "norway_bus_1 is missing"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, message):
    with pytest.raises(InputError, match=message):
        bench(**options)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_decisions_matter_in_every_scenario(traces):
    arguments = "bench --data data --seeds 1 --agent all=edge+none+nearest --name naive --rivals local,never"
    result = CliRunner().invoke(app, [*arguments.split(), "--out", "out"])
    assert result.exit_code == 0, result.output
    assert all(word in result.output for word in ("naive", "partition=local", "leaderboard.html"))
    scores = pd.read_csv("out/leaderboard.csv")[list(benchmarks())]
    assert (scores.min() > 1.4).all()
    assert (scores.max() > 3 * scores.min()).all()


@pytest.mark.live
@pytest.mark.slow
@pytest.mark.long
def test_a_live_run_counts_only_if_it_is_valid(monkeypatch):
    Path("short-v1.yaml").write_text(yaml.safe_dump(TWO_CELLS | {"duration_s": 2, "compute": "cached"}))
    monkeypatch.setattr(running, "benchmarks", lambda: {"short-v1": Path("short-v1.yaml")})
    result = CliRunner().invoke(app, ["bench", "--runtime=local", "--seeds=1", "--rivals=rules", "--out=out"])
    [row] = pd.read_csv("out/results.csv").itertuples()
    summary = summarise(splitbed.load_run(Path("out", row.run)))
    assert summary.runtime == "local"
    assert summary.cost_per_task > row.lower_bound
    assert (result.exit_code == 0) == summary.valid == (row.cost == pytest.approx(summary.cost_per_task))
    assert not any(Path("cache").iterdir())
