"""The Python API, in the twin. test_python_api_live.py has what needs real processes."""

import copy
import json
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
import yaml

import splitbed

ROAD = {
    "name": "road",
    "duration_s": 6,
    "workload": {"synthetic": {"size_mbit": [0.1, 0.2]}, "rate_hz": 3},
    "nodes": [
        {"name": "west", "role": "edge", "cpus": 4, "position_m": [0, 0]},
        {"name": "east", "role": "edge", "cpus": 4, "position_m": [300, 0]},
    ],
    "links": [{"between": ["west", "east"], "rate_mbps": 300, "delay_ms": 2}],
    "ues": [{"count": 3, "cpus": 1, "mobility": {"waypoints_m": [[60, 5], [290, 5]], "speed_mps": 45}}],
    "agents": {"partition": "edge", "migration": "nearest"},
}

COIN = """
import splitbed

class Coin(splitbed.PartitionAgent):
    def decide(self, observation):
        cuts = self.context.rng.choice([0, self.context.profile.last], len(observation.cell))
        return splitbed.PartitionDecision(cuts)
"""


class Greedy(splitbed.PartitionAgent):
    """Named like a built-in agent, and unlike it."""

    def decide(self, observation):
        return splitbed.PartitionDecision(self.context.profile.last)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_memory(scenario=ROAD, **options):
    return splitbed.run(scenario, runtime="twin", save=False, **options)


def problems(scenario=ROAD, **options):
    with pytest.raises(splitbed.InputError) as refusal:
        splitbed.run(scenario, **{"runtime": "twin"} | options)
    assert not Path("runs").exists()
    return str(refusal.value)


def test_a_run_gives_what_the_command_saves():
    Path("road.yaml").write_text(yaml.safe_dump(ROAD))
    options = "--runtime twin --agent migration=never --seed 3 --duration 4 --set workload.rate_hz=5"
    subprocess.run(
        [sys.executable, "-m", "splitbed", "run", "road.yaml", *options.split(), "--out=a"], check=True
    )

    run = splitbed.run(
        "road.yaml",
        runtime="twin",
        agents={"migration": "never"},
        seed=3,
        duration_s=4,
        overrides={"workload.rate_hz": 5},
        out="b",
    )

    pd.testing.assert_frame_equal(run.tasks, splitbed.load_run("a").tasks)
    assert run.summary.seed == 3
    assert run.summary.tasks.completed == len(run.tasks) > 30
    assert run.migrations.empty
    assert msgspec.to_builtins(run.summary) == json.loads(Path("b/summary.json").read_text())
    assert Path("b/report.html").exists()


def test_every_form_of_a_scenario_gives_the_same_run():
    Path("road.yaml").write_text(yaml.safe_dump(ROAD))
    untouched = copy.deepcopy(ROAD)
    computed = ROAD | {
        "duration_s": np.float64(6),
        "links": ({**ROAD["links"][0], "between": ("west", "east")},),
    }
    forms = ["road.yaml", Path("road.yaml"), ROAD, computed, splitbed.load_scenario("road.yaml")]

    first, *others = [in_memory(form, seed=np.int64(8), agents={"offload": "none"}) for form in forms]

    assert len(first.migrations)
    for other in others:
        pd.testing.assert_frame_equal(other.tasks, first.tasks)
    assert untouched == ROAD
    assert [path.name for path in Path().iterdir()] == ["road.yaml"]


def test_every_form_of_a_scenario_is_checked():
    links = [{"between": ["west", "north"]}]
    Path("road.yaml").write_text(yaml.safe_dump(ROAD | {"links": links}))
    built = splitbed.Scenario.model_validate(ROAD | {"links": links})
    for form in ("road.yaml", ROAD | {"links": links}, built):
        said = problems(form, agents={"offload": "clod"}, runtime="twinn")
        for word in ("north", "did you mean 'cloud'", "twinn"):
            assert word in said
    assert "duration_s" in problems(splitbed.load_scenario(ROAD).model_copy(update={"duration_s": -1}))


def test_a_class_decides_as_its_file_does():
    Path("coin.py").write_text(COIN)
    defined = {"__name__": "__main__"}
    exec(COIN, defined)
    coin = defined["Coin"]

    from_file = in_memory(agents={"partition": Path("coin.py")})
    saved = splitbed.run(ROAD, runtime="twin", agents={"partition": coin}, report=False)
    in_the_dict = in_memory(ROAD | {"agents": ROAD["agents"] | {"partition": coin}})

    assert len(from_file.summary.cuts) == 2
    assert saved.summary.cuts == from_file.summary.cuts
    pd.testing.assert_frame_equal(in_the_dict.tasks, from_file.tasks)
    assert saved.summary.agents["partition"] == "__main__.Coin"


def test_a_saved_run_of_a_class_is_not_repeated_with_a_namesake():
    run = splitbed.run(ROAD, runtime="twin", agents={"partition": Greedy}, out="first", report=False)
    assert "unknown agent" in problems(run.path / "scenario.yaml")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"agents": {"offload": Greedy}}, "for the partition slot"),
        ({"agents": {"offload": dict}}, "not an agent"),
        ({"agents": {"partition": lambda observation: 0}}, "agents.partition"),
        ({"agents": {"ofload": "cloud"}}, "offload"),
        ({"agents": {"partition": Greedy}, "runtime": "local"}, "'FILE.py:Greedy'"),
        ({"runtime": "local", "save": False}, "save=False"),
        ({"runtime": "local", "overheads": splitbed.Overheads()}, "overheads"),
        ({"agents": {"partition": Greedy(None)}}, "the class Greedy itself"),
        ({"agents": "greedy"}, "are dicts"),
        ({"seed": -1}, "seed"),
        ({"scenario": None}, "scenario"),
    ],
)
def test_bad_arguments_are_named(options, said):
    assert said in problems(**options)


def test_the_twin_cannot_be_started():
    with pytest.raises(splitbed.InputError, match=r"use splitbed\.run"), splitbed.start(ROAD, runtime="twin"):
        pass


@pytest.mark.parametrize("save", [True, False])
def test_overheads_reach_the_twin(save):
    usual, slow = (
        splitbed.run(
            ROAD, runtime="twin", save=save, report=False, overheads=overheads
        ).summary.latency_ms.p50
        for overheads in (None, splitbed.Overheads(dispatch_s=0.1))
    )
    assert slow > usual + 80


@pytest.mark.parametrize(("from_s", "valid"), [(1, False), (5, True)])
def test_an_agents_first_error_is_a_warning(from_s, valid):
    class Tiring(Greedy):
        def decide(self, observation):
            if observation.time_s >= from_s:
                raise LookupError(f"no table for {observation.time_s:g} s")
            return super().decide(observation)

    with pytest.warns(UserWarning, match=f"LookupError: no table for {from_s} s") as caught:
        run = in_memory(agents={"partition": Tiring})
    (warning,) = caught
    assert run.summary.valid == valid == ("not valid" not in str(warning.message))
    assert str(warning.message).count("LookupError") == 1
    assert warning.filename == __file__


def test_ctrl_c_ends_a_loop_of_runs_and_keeps_the_results():
    class Impatient(Greedy):
        def decide(self, observation):
            if observation.time_s == 3:
                signal.raise_signal(signal.SIGINT)
            return super().decide(observation)

    with pytest.raises(KeyboardInterrupt):
        splitbed.run(ROAD, runtime="twin", agents={"partition": Impatient}, out="cut", report=False)
    kept = splitbed.load_run("cut")
    assert kept.summary.interrupted
    assert kept.summary.tasks.completed > 0


def test_importing_everything_needs_only_what_an_agents_container_has():
    program = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "numba", "tensorboardX"]))
from splitbed import *
PartitionAgent, PartitionView, Mlp, compare, load_checkpoint, load_run, load_scenario, make_agent, run, start
print(*{"onnxruntime", "pandas", "plotly", "scipy", "torch"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
