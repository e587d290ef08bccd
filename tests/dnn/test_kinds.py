import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from dnn.cutting import ODD, assert_every_cut_gives, output_for
from typer.testing import CliRunner

from splitbed.cli.workload import commands
from splitbed.dnn.conformance import check_kind
from splitbed.dnn.engine import Engine
from splitbed.dnn.models.building import instantiate
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.workload import (
    check_workload,
    export_workload,
    profile_for,
    relocate_workload,
    workload_samples,
)
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload
from splitbed.world.values import pack

pytestmark = pytest.mark.usefixtures("brief_timing")


def kind_with(folder, *methods):
    lines = ["import numpy as np, splitbed", "class Mine(splitbed.WorkloadKind):", *methods]
    (folder / "mine.py").write_text("\n    ".join(lines).replace("\n    class", "\nclass"))
    return f"{folder}/mine.py:Mine"


def forward_of(name, flatten):
    def forward(*arrays):
        with torch.no_grad():
            return flatten(instantiate(f"{ODD}:{name}", pretrained=False)(*map(torch.tensor, arrays)))

    return forward


@pytest.mark.parametrize(
    ("name", "flatten", "outputs", "crossing"),
    [
        ("Pair", list, ["0", "1"], 2),
        ("Nested", lambda out: [out["mask"], *out["extra"]], ["mask", "extra.low", "extra.high"], 1),
        ("Picky", list, ["output"], 2),
    ],
)
def test_any_tensors_reach_the_class_by_name(tmp_path, name, flatten, outputs, crossing):
    kind = kind_with(tmp_path, "def finish(self, outputs): return list(outputs)")
    engine = assert_every_cut_gives(Workload(model=f"{ODD}:{name}", kind=kind), forward_of(name, flatten))
    assert output_for(engine) == outputs
    assert len(engine.model.card.cuts[engine.names.index("blocks.1")].shapes) == crossing
    assert not [name for name in engine.names if name.startswith("tail")]


def test_a_model_that_its_graph_cannot_repeat_is_refused():
    with pytest.raises(InputError, match="gives another `0`"):
        stored_model(Workload(model=f"{ODD}:Noisy"))


def test_a_model_that_is_no_classifier_asks_for_a_kind():
    with pytest.raises(InputError, match=r"workload.kind: .*output \[\d+, 6\].* not one row of class scores"):
        Engine(Workload(model=f"{ODD}:Picky"))
    with pytest.raises(InputError, match="backend: torch` needs"):
        Engine(Workload(model=f"{ODD}:Pair", backend="torch"))


@pytest.fixture
def signals(tmp_path):
    (tmp_path / "waves").mkdir()
    for index, wave in enumerate(np.random.default_rng(0).normal(size=(5, 10))):
        np.savetxt(tmp_path / f"waves/{index}.TXT", wave)
    (tmp_path / "truth.json").write_text(json.dumps({"1.TXT": 0.25}))
    (tmp_path / "parsing.py").write_text("def numbers(data): return [list(map(float, data.split()))]")
    kind = kind_with(
        tmp_path,
        "suffixes = ('.txt',)",
        "def load(self, data): import parsing; return {'sensor': [3], 'wave': parsing.numbers(data)}",
        "def finish(self, outputs): return {'level': outputs[0][0]}",
        "def score(self, output, sample): return sample.truth",
    )
    return Workload(
        model=f"{ODD}:Signal", kind=kind, images=tmp_path / "waves", truth=tmp_path / "truth.json"
    )


def test_inputs_need_not_be_images(signals):
    forward = forward_of("Signal", lambda out: [out])
    engine = assert_every_cut_gives(
        signals, lambda sensor, wave: forward(wave, sensor), signals.images / "0.TXT"
    )
    profile = profile_for(signals)
    assert (profile.bytes[0], profile.cuts[0].agreement) == (3 + 8 + 10 * 4, 1)
    assert profile.bytes[-1] == len(pack(output_for(engine, signals.images / "0.TXT")))
    assert profile.cuts[-1].encode_s > 0
    (signals.images / "9.txt").write_text("1 2 3")
    assert "9.txt: load() gave" in check_workload(signals)[0]
    with pytest.raises(InputError, match="Pad or crop"):
        engine.load(b"1 2 3")


def test_a_node_runs_an_exported_class_with_its_modules_and_without_torch(
    signals, tmp_path, tmp_path_factory
):
    here, there = tmp_path_factory.mktemp("here"), tmp_path_factory.mktemp("there") / "bundle"
    expected = output_for(Engine(signals), signals.images / "1.TXT")["level"].tolist()
    moved = relocate_workload(export_workload(signals, here), here, here.rename(there))
    shutil.rmtree(tmp_path)
    script = """
import sys
from splitbed.dnn.engine import Engine
from splitbed.dnn.workload import Workload, workload_samples
workload = Workload.model_validate_json(sys.argv[1])
engine, sample = Engine(workload), workload_samples(workload)[1]
output = engine.run(engine.front(engine.load(sample.path.read_bytes()), 0), 0, engine.last)
heavy = {"torch", "transformers", "onnx"} & set(sys.modules)
print([output["level"].tolist(), engine.score(output, sample), heavy])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, moved.model_dump_json()], text=True)
    assert printed.strip() == str([expected, 0.25, set()])


def test_the_template_passes_its_check_and_scores_by_class_folder(tiny, colours, tmp_path):
    runner, kind = CliRunner(), f"{tmp_path}/top.py:MyWorkload"
    runner.invoke(commands, ["workload", "new", f"{tmp_path}/top"], catch_exceptions=False)
    arguments = ["--model", tiny("Described").model, "--images", str(colours / "test")]
    arguments += ["--set", "classes=[RED, x, y]"]
    done = runner.invoke(commands, ["workload", "check", kind, *arguments], catch_exceptions=False)
    assert done.exit_code == 0 and "mean score 0.25" in done.output
    assert {sample.label for sample in workload_samples(tiny(kind=kind, images=colours))} == {None}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["def finish(self, o): return {1}"], "it holds a set"),
        (["def finish(self, o): return bytes(17_000_000)"], "17 MB, over the limit of 16"),
        (["def finish(self, o): return o['boxes']"], "and no 'boxes'"),
        (["def finish(self, o): return 1 / 0"], "mine.py, line 3"),
        (["def finish(self, o): return np.random.rand()"], "keep no state"),
        (["def finish(self, o): return 1", "def score(self, o, s): return 7"], "score() gave 7"),
        (["def finish(self, o): return 1", "def agreement(self, o, w): return 0"], "with itself"),
    ],
)
def test_the_check_names_what_a_class_does_wrong(tiny, tmp_path, methods, message):
    (problem,) = check_kind(tiny(kind=kind_with(tmp_path, *methods))).problems
    assert message in problem


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["pass"], "define finish()"),
        (["suffixes = '.wav'", "def finish(self, o): pass"], "as a tuple"),
        (["suffixes = ('.wav',)", "def finish(self, o): pass"], "give the folder of .wav files"),
        (["def load(self, data): return 'text'", "def finish(self, o): pass"], "must give a PIL image"),
    ],
)
def test_a_class_that_cannot_start_is_named_before_the_model_loads(tmp_path, methods, message):
    (problem,) = check_workload(Workload(kind=kind_with(tmp_path, *methods)))
    assert message in problem
