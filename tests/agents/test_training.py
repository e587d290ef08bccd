from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from splitbed import InputError, make_agent
from splitbed.agents.checkpoint import load_checkpoint
from splitbed.errors import RunError
from splitbed.experiments.reproduce import ccsms, moci
from splitbed.training import loop, poadq
from splitbed.training.config import load_config, parse_settings

TINY = ("--set", "states_per_round=8", "--set", "updates_per_round=1", "--set", "hidden=[8]")
EXAMPLES = sorted((Path(__file__).parents[2] / "agents").glob("*.yaml"))


def tiny_config(steps):
    return load_config("poadq", parse_settings(list(TINY[1::2])) | {"steps": steps})


def test_a_training_can_be_run_and_resumed_but_not_overwritten(splitbed, scenario, profile):
    code, output = splitbed("train", "poadq", "--out", "out", "--steps", 320, *TINY)
    assert code == 0
    assert "--agent offload=poadq:out/checkpoint.safetensors" in output
    assert make_agent("offload", "poadq:out", scenario, profile).slot == "offload"
    assert Path("out/curve.png").stat().st_size > 0
    assert b"excess_delay_percent" in next(Path("out/tensorboard").iterdir()).read_bytes()

    code, output = splitbed("train", "poadq", "--out", "out")
    assert (code, "add --resume" in output) == (2, True)
    code, output = splitbed("train", "out/config.yaml", "--out", "out", "--seed", 2, "--resume")
    assert (code, "another seed" in output) == (2, True)

    assert splitbed("train", "out/config.yaml", "--out", "out", "--steps", 640, "--resume")[0] == 0
    assert pd.read_csv("out/curve.csv")["step"].tolist() == [320, 640]
    assert load_checkpoint(Path("out/resume.safetensors")).tensors["optimiser.0.step"] == 80


def test_a_seed_fixes_the_weights(tmp_path):
    one, other = (load_checkpoint(loop.train(tiny_config(64), tmp_path / name)).tensors for name in "ab")
    assert all(np.array_equal(one[name], other[name]) for name in one)


def test_nan_stops_training_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    learner = poadq.make_learner(tiny_config(2000))
    advance = learner.advance

    def diverge_after_one_point():
        if learner.steps:
            learner.network[0].weight.data[0, 0] = np.nan
        return advance()

    learner.advance = diverge_after_one_point
    monkeypatch.setattr(poadq, "make_learner", lambda config: learner)
    with pytest.raises(RunError, match=r"NaN or infinite at step 640.*holds step 320"):
        loop.train(tiny_config(2000), tmp_path)
    assert load_checkpoint(tmp_path / "checkpoint.safetensors").training["steps"] == 320


def test_all_of_a_files_problems_are_named_with_their_lines(tmp_path):
    (tmp_path / "t.yaml").write_text("algorithm: POADQ\nlearning-rate: 1e-3\nsteps: -4\n")
    with pytest.raises(InputError) as refused:
        load_config(str(tmp_path / "t.yaml"), {})
    assert "t.yaml:2: learning-rate: unknown key; did you mean learning_rate?" in str(refused.value)
    assert "t.yaml:3: steps" in str(refused.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "holds keys and values"), ("steps: 4", "algorithm: missing"), ("version: 2", "upgrade splitbed")],
)
def test_what_is_no_training_file_is_refused(text, message, tmp_path):
    (tmp_path / "t.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(str(tmp_path / "t.yaml"), {})


def test_a_scenario_is_found_beside_the_training_file(tmp_path):
    (tmp_path / "t.yaml").write_text("algorithm: poadq\nscenario: mine.yaml\n")
    (tmp_path / "mine.yaml").touch()
    assert load_config(str(tmp_path / "t.yaml"), {}).scenario == str(tmp_path / "mine.yaml")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_every_example_file_loads(path):
    assert path.stem.startswith(load_config(str(path), {}).algorithm)


def test_the_training_files_hold_the_settings_that_reproduce_uses():
    folder = Path(__file__).parents[2] / "agents"
    for config in ccsms.LEARNERS.values():
        name = "ccsms-paper" if config.algorithm == "ccsms" else config.algorithm
        assert load_config(str(folder / f"{name}.yaml"), {}) == config
    algorithm, settings = moci.LEARNERS["MOCI"]
    reproduced = load_config(algorithm, settings | {"steps": moci.FRAMES * moci.Case.ues})
    assert load_config(str(folder / "moci-per-ue.yaml"), {}) == reproduced
