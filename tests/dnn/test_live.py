import json

import numpy as np
import pytest
from live.harness import CHAIN, assert_nothing_lost, start, wait_for_results
from typer.testing import CliRunner

from splitbed.cli.models import commands
from splitbed.dnn.engine import Engine
from splitbed.dnn.workload import workload_samples

pytestmark = [pytest.mark.slow, pytest.mark.live]


@pytest.mark.parametrize(
    "runtime", ["local", pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.long])]
)
def test_from_a_folder_of_images_to_a_live_run(tiny, colours, tmp_path, runtime):
    model, codec = tmp_path / "model", tmp_path / "codec"
    for command in (
        ["finetune", tiny("skip").model, colours, "--out", model, "--epochs", 6, "--learning-rate", 0.005],
        ["compress", model, colours, "--out", codec, "--cut", "stage.0"],
    ):
        assert CliRunner().invoke(commands, list(map(str, command)), catch_exceptions=False).exit_code == 0
    changes = {
        "workload.model": str(model),
        "workload.codec": str(codec),
        "workload.images": str(colours),
        "workload.rate_hz": 10,
        "agents.partition": "fixed:stage.0",
    }
    with start(tmp_path, CHAIN, changes, runtime) as testbed:
        wait_for_results(testbed, 50)
        run = testbed.finish()

    assert_nothing_lost(run)
    engine, tasks = Engine(run.scenario.workload), run.tasks
    samples = {sample.name: sample for sample in workload_samples(run.scenario.workload)}
    assert (tasks.cut == "stage.0").sum() >= 40
    offline = []
    for task in tasks.itertuples():
        cut = engine.names.index(task.cut)
        sent = engine.front(engine.load(samples[task.image].path.read_bytes()), cut)
        offline.append(sent if cut == engine.last else engine.run(sent, cut, engine.last))
    assert list(tasks.prediction) == offline
    accuracy = np.mean(
        [samples[name].label == answer for name, answer in zip(tasks.image, offline, strict=True)]
    )
    assert json.loads((run.path / "summary.json").read_text())["accuracy"] == pytest.approx(
        accuracy, abs=1e-3
    )
