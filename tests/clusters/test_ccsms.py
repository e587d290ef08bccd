"""The shipped migration agents, their training and the paper's cost model, all in the twin."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from splitbed.agents.checkpoint import SHIPPED, load_checkpoint
from splitbed.agents.conformance import check_agent
from splitbed.agents.loading import make_agent
from splitbed.errors import InputError
from splitbed.experiments.reproduce.ccsms import metrics, reproduce
from splitbed.scenario.load import dump_scenario, load_scenario
from splitbed.training.ccsms import Config
from splitbed.training.ccsms.episode import play
from splitbed.training.loop import train
from splitbed.training.setting import load_setting
from splitbed.world.profile import Cut, Profile

LEARNERS = ("ccsms", "dqn", "ddqn")
PRICES = Config(algorithm="ccsms")
SMALL = {"ues.0.count": 20, "duration_s": 15}


def run(agent, scenario, profile):
    return play(scenario, profile, make_agent("migration", agent, scenario, profile).decide)


@pytest.mark.parametrize("ours", ["ccsms:paper", pytest.param("ccsms", marks=pytest.mark.slow)])
def test_ccsms_costs_less_than_the_rules_when_servers_are_busy(ours):
    """On average: in about one world in three, `nearest` does as well."""
    settings = [load_setting("ccsms", {"seed": seed}) for seed in range(1001, 1005)]
    cost = {
        agent: sum(run(agent, *setting).cost_per_task(PRICES) for setting in settings)
        for agent in (ours, "nearest", "never")
    }
    assert cost[ours] < min(cost["nearest"], cost["never"])


def test_ccsms_follows_the_platoon_in_the_demo():
    scenario = load_scenario("demo", {"agents.all": "greedy+poadq+ccsms", "duration_s": 30})
    profile = Profile("resnet18", "int8", (Cut("input", 0, 0, 30_000), Cut("output", 4e9, 0.022, 0)))
    ours, nearest = (run(agent, scenario, profile).migrations for agent in ("ccsms", "nearest"))
    assert len(nearest) >= 2
    assert [(one.target, one.ues) for one in ours] == [(one.target, one.ues) for one in nearest]
    assert [one.started_s for one in ours] == pytest.approx([one.started_s for one in nearest], abs=2.1)


@pytest.mark.parametrize("agent", [*LEARNERS, "ccsms:paper"])
@pytest.mark.parametrize(("rows", "ues"), [(1, 1), (8, 500)])
def test_shipped_agents_decide_for_any_number_of_stations_and_ues(agent, rows, ues):
    setting = load_setting("ccsms", {"stations.grid.rows": rows, "ues.0.count": ues})
    assert check_agent(agent, *setting).problems == []


def test_deciding_needs_neither_torch_nor_numba():
    code = (
        "import sys, splitbed.agents.ccsms.agent, splitbed.control.clusters;"
        "sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_another_algorithms_checkpoint_is_refused_by_name():
    with pytest.raises(InputError, match=r"ddqn\.safetensors is for the migration agent ddqn"):
        make_agent("migration", f"ccsms:{SHIPPED / 'ddqn.safetensors'}", *load_setting("ccsms"))


def test_the_cost_adds_up_delay_migrations_misses_and_failed_handovers():
    episode = run(
        "nearest",
        *load_setting("ccsms", {"ues.0.count": 60, "duration_s": 20, "clustering.signalling_ms": 2500}),
    )
    tasks, moved = episode.tasks, sum(len(record.ues.split()) for record in episode.migrations)
    assert min(moved, len(episode.failures), tasks.missed.sum()) > 0
    total = (
        0.7 * tasks.latency_s.sum() + 0.3 * 0.1 * 1.25 * moved + tasks.missed.sum() + len(episode.failures)
    )
    assert episode.cost_per_task(PRICES) == pytest.approx(total / len(tasks.ue))
    assert 0 < metrics(episode)["handover_success_percent"] < 100


def brief_training(tmp_path, algorithm, steps=150, overrides=SMALL):
    path = tmp_path / "small.yaml"
    path.write_text(dump_scenario(load_scenario("ccsms", overrides)))
    keys = {"episode_s": 15, "updates_per_episode": 5, "hidden": (8,)}
    return Config(algorithm=algorithm, scenario=str(path), steps=steps, **keys)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_seed_fixes_a_training_whose_checkpoint_runs(tmp_path, algorithm):
    config = brief_training(tmp_path, algorithm)
    first, second = (load_checkpoint(train(config, tmp_path / name)).tensors for name in "ab")
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert check_agent(f"{algorithm}:{tmp_path / 'a'}", *load_setting(config.scenario)).problems == []


def test_training_resumes_where_it_stopped(tmp_path):
    before = load_checkpoint(train(brief_training(tmp_path, "ccsms"), tmp_path / "out"))
    after = load_checkpoint(train(brief_training(tmp_path, "ccsms", 300), tmp_path / "out", resume=True))
    assert pd.read_csv(tmp_path / "out" / "curve.csv")["step"].tolist() == [150, 300]
    assert 0 < np.abs(after.tensors["q.0.weight"] - before.tensors["q.0.weight"]).max() < 0.02


def test_the_papers_form_records_the_settings_that_its_saved_trainings_hold():
    """A resume refuses a folder whose record differs."""
    saved = load_checkpoint(SHIPPED / "ccsms-paper.safetensors").training
    assert Config(algorithm="ccsms", clustering=True).record(saved["steps"]) == saved


def test_a_scenario_with_nothing_to_decide_is_refused(tmp_path):
    config = brief_training(tmp_path, "dqn", overrides={"ues": [{"position_m": [10, 0]}]})
    with pytest.raises(InputError, match="UEs move between"):
        train(config, tmp_path / "out")


@pytest.mark.slow
@pytest.mark.long
def test_training_learns_to_beat_greedy_sp(tmp_path):
    checkpoint = train(Config(algorithm="ccsms"), tmp_path / "out")
    settings = [load_setting("ccsms", {"seed": seed}) for seed in range(1001, 1007)]
    ours, theirs = (
        sum(run(agent, *setting).cost_per_task(PRICES) for setting in settings)
        for agent in (f"ccsms:{checkpoint}", "nearest")
    )
    assert ours < theirs


@pytest.mark.slow
@pytest.mark.long
def test_the_quick_reproduction_writes_every_experiment_and_scheme(tmp_path):
    reproduce(tmp_path, quick=True)
    table = pd.read_csv(tmp_path / "table.csv")
    experiments = {"comparison", "ccsms_saves", "delay_weight", "devices", "tasks", "speed_mps"}
    assert set(table["experiment"]) == {path.stem for path in tmp_path.glob("*.png")} == experiments
    assert table["scheme"].nunique() == 10
    assert np.isfinite(table["mean"]).all()
    saved = table[table["experiment"] == "ccsms_saves"].set_index("scheme")["mean"]
    assert min(saved["Greedy-SP, no clusters"], saved["never"]) > 0
