"""Writing, checking and measuring an app, and what the twin makes of that."""

import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import splitbed
from splitbed.cli.main import app
from splitbed.runtimes.prepare import prepare

SAMPLES = Path(__file__).parent / "samples.py"
MODEL = f"{Path(__file__).parents[2] / 'benchmarks' / 'chaos_model.py'}:factory"
SCENARIO = {
    "duration_s": 10,
    "workload": {"model": MODEL, "codec": "raw", "rate_hz": 5, "arrivals": "periodic"},
    "nodes": [{"name": "a", "role": "edge"}, {"name": "b", "role": "edge", "position_m": [300, 0]}],
    "links": [{"between": ["a", "b"], "rate_mbps": 100}],
    "ues": [{"mobility": {"waypoints_m": [[20, 10], [400, 10]], "speed_mps": 30}}],
    "agents": {"partition": "edge"},
}


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(yaml.safe_dump(SCENARIO))
    return lambda *words: CliRunner().invoke(app, ["app", *words], catch_exceptions=False)


def test_a_new_app_passes_its_check_and_its_costs_serve_the_twin(command):
    assert command("new", "mine").exit_code == 0
    checked = command("check", "mine.py", "--scenario", "s.yaml", "--out", "costs.json")
    assert (checked.exit_code, "passed" in checked.output) == (0, True)
    costs = json.loads(Path("costs.json").read_text())
    costs["workloads"]["default"]["time_s"] = 0.05
    Path("costs.json").write_text(json.dumps(costs))
    service = {"app": "mine.py", "profile": "costs.json"}
    assert splitbed.run(SCENARIO | {"service": service}, runtime="twin").summary.stages_ms[
        "app"
    ] == pytest.approx(50, abs=1)
    with pytest.raises(
        splitbed.InputError, match=r"service.profile: .* is of the app mine.py, not samples.py:Tally"
    ):
        prepare(SCENARIO | {"service": service | {"app": f"{SAMPLES}:Tally"}})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Faulty:raise", "KeyError: 'no such lane'"),
        ("Faulty:set", "key 'lanes'"),
        ("Forgetful", "when it moved"),
    ],
)
def test_the_check_says_what_is_wrong(command, name, words):
    checked = command("check", f"{SAMPLES}:{name}", "--scenario", "s.yaml")
    assert checked.exit_code == 1
    assert words in checked.output


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import lidar_sdk", "No module named 'lidar_sdk'"),
        ("class A: pass", "is not an app"),
        (
            "import splitbed\nclass A(splitbed.App):\n def handle(self, s, t): 1 / 0",
            "failed on all .* ZeroDivisionError",
        ),
        (
            "import splitbed, time\nclass A(splitbed.App):\n def handle(self, s, t): time.sleep(60)",
            "no answer within",
        ),
    ],
)
def test_an_app_that_cannot_work_is_named_before_the_run(tmp_path, source, words):
    (tmp_path / "a.py").write_text(source)
    with pytest.raises(splitbed.InputError, match=f"service.app: .*{words}"):
        prepare(SCENARIO | {"service": {"app": f"{tmp_path}/a.py:A", "app_timeout_ms": 20}})


def test_the_twin_follows_a_state_that_grows_and_one_that_is_rewritten():
    def moved(name):
        run = splitbed.run(SCENARIO | {"service": {"app": f"{SAMPLES}:{name}"}}, runtime="twin")
        return run.migrations.iloc[0]

    diary, grid = moved("Diary"), moved("Grid")
    assert diary.state_bytes == pytest.approx(diary.started_s * 5 * 10_000, rel=0.1)
    assert grid.state_bytes == pytest.approx(2e6, rel=0.001)
    assert grid.state_bytes < grid.sent_bytes < grid.state_bytes + 4 * 16_384
