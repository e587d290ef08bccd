import argparse
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from splitbed.dnn.engine import Engine
from splitbed.dnn.images import Preprocess, normalise, photo_paths
from splitbed.dnn.models.backends import backend_name
from splitbed.dnn.models.building import load_model
from splitbed.dnn.models.cache import built_by_factories, stored_model
from splitbed.dnn.workload import check_workload, profile_for
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload


def assert_every_cut_gives_the_unsplit_output(workload):
    engine, (module, _) = Engine(workload), load_model(workload)
    image = engine.load(photo_paths()[0].read_bytes())
    tensor = normalise(image, engine.preprocess)
    with torch.no_grad():
        expected = module(torch.from_numpy(tensor.copy())).numpy()
    unsplit = engine.advance([tensor], 0, engine.last)[0]
    np.testing.assert_allclose(unsplit, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
    for cut in range(engine.last):
        payload = engine.front(image, cut)
        assert np.array_equal(engine.advance(engine.decode(payload, cut), cut, engine.last)[0], unsplit)
    assert engine.run(payload, cut, engine.last) == engine.front(image, engine.last) == expected.argmax()
    return engine


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize(
    ("factory", "cuts"),
    [
        ("residual", ["pool", "stage.0", "stage"]),
        ("skip", ["pool", "stage.0", "stage"]),
        ("tutorial", ["pool", "pool@2"]),
        ("grey", ["1", "3"]),
        ("attention", ["patch_embed", "blocks.0", "blocks"]),
    ],
)
def test_raw_gives_the_unsplit_output_at_every_cut(tiny, factory, cuts, backend):
    engine = assert_every_cut_gives_the_unsplit_output(tiny(factory, codec="raw", backend=backend))
    assert engine.names == ["input", *cuts, "output"]
    assert engine.model.card.onnx_problem is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "some_cuts"),
    [
        ("resnet18", {"maxpool", "layer1.0", "layer1", "layer2.0", "layer2", "layer3.0", "layer4.0"}),
        ("mobilenetv2", {"blocks.0", "blocks.1.0", "blocks.2.0", "blocks.3.0"}),
        ("alexnet", {"features.2", "features.5", "features"}),
        ("vgg11", {"features.2", "features.5", "features.10", "features.15"}),
        ("vgg19", {"features.4", "features.9", "features.18", "features.27"}),
    ],
)
def test_built_in_models_give_the_unsplit_output_at_every_cut(model, some_cuts):
    engine = assert_every_cut_gives_the_unsplit_output(Workload(model=model, weights="random", codec="raw"))
    assert some_cuts <= set(engine.names)
    assert engine.model.card.onnx_problem is None


def test_several_tensors_may_cross_a_cut(tiny):
    assert stored_model(tiny("skip")).card.cuts[2].shapes == ((1, 16, 16, 16),) * 2


def test_flops_count_from_the_input(tiny):
    stem, convolution = 2 * 32 * 32 * 16 * 27, 2 * 16 * 16 * 16 * 144
    flops = [cut.flops for cut in stored_model(tiny()).card.cuts]
    assert flops[:4] == [0, stem, stem + 2 * convolution, stem + 4 * convolution]


def test_a_model_that_does_not_export_runs_on_torch(tiny):
    engine = assert_every_cut_gives_the_unsplit_output(tiny("not_exportable", codec="raw"))
    assert backend_name(engine.model, "auto") == "torch"


def test_a_model_that_cannot_be_traced_names_the_module_and_its_remedy_works(tiny):
    with pytest.raises(InputError, match=r"`stage\.1`, a Moody.*indivisible = True"):
        stored_model(tiny("branching"))
    engine = assert_every_cut_gives_the_unsplit_output(tiny("branching_kept_whole", codec="raw"))
    # An export would keep only the branch that its example took.
    assert backend_name(engine.model, "auto") == "torch"


@pytest.mark.parametrize(("factory", "message"), [("not_a_model", "gave a str"), ("absent", "no attribute")])
def test_a_bad_factory_is_explained(tiny, factory, message):
    with pytest.raises(InputError, match=message):
        stored_model(tiny(factory))


def with_objects(state):
    options = argparse.Namespace(folder=Path("runs"), seen=defaultdict(list, a=[1]))
    return {"args": options, "best": np.float32(0.5), "counts": np.arange(4), "weights": state}


SAVERS = {
    "safetensors": safetensors.torch.save_file,
    "state dict": torch.save,
    "wrapped": lambda state, path: torch.save(
        {"epoch": 3, "state_dict": {f"module.{key}": value for key, value in state.items()}}, path
    ),
    "with its run's objects": lambda state, path: torch.save(with_objects(state), path),
    "legacy": lambda state, path: torch.save(with_objects(state), path, _use_new_zipfile_serialization=False),
    "any key": lambda state, path: torch.save({"student": state, "best": torch.ones(1)}, path),
    "any prefix": lambda state, path: torch.save(
        {
            "state_dict": {f"a.b.{key}": value for key, value in state.items()}
            | {"loss.weight": torch.ones(3)}
        },
        path,
    ),
    "beside an average": lambda state, path: torch.save(
        {"ema": {key: value * 0 for key, value in state.items()}, "model": state}, path
    ),
}


@pytest.mark.parametrize("saver", SAVERS)
def test_weights_files_load_and_set_the_number_of_classes(tiny, tmp_path, saver):
    state = load_model(tiny())[0].state_dict() | {
        "head.weight": torch.zeros(5, 16),
        "head.bias": torch.eye(5)[3],
    }
    SAVERS[saver](state, tmp_path / "weights")
    engine = Engine(tiny(weights=tmp_path / "weights"))
    assert engine.front(engine.load(photo_paths()[0].read_bytes()), engine.last) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [(torch.nn.Linear(1, 1), "could run code"), ({"other": torch.zeros(1)}, "for another model")],
)
def test_unfit_weights_are_refused(tiny, tmp_path, content, message):
    torch.save(content, tmp_path / "weights.pt")
    with pytest.raises(InputError, match=message):
        stored_model(tiny(weights=tmp_path / "weights.pt"))


def test_a_checkpoints_code_never_runs(tiny, tmp_path):
    class Writer:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    torch.save({"extra": Writer(), "model": load_model(tiny())[0].state_dict()}, tmp_path / "weights.pt")
    load_model(tiny(weights=tmp_path / "weights.pt"))
    assert not (tmp_path / "written").exists()


def test_two_sets_of_weights_are_not_chosen_between(tiny, tmp_path):
    state = load_model(tiny())[0].state_dict()
    torch.save({"teacher": state, "student": state}, tmp_path / "weights.pt")
    with pytest.raises(InputError, match="teacher and student"):
        load_model(tiny(weights=tmp_path / "weights.pt"))


def test_a_class_body_describes_the_model_but_a_buffer_does_not(tiny):
    recipe = load_model(tiny("Described"))[1]
    assert (recipe.preprocess.shape, recipe.classes) == ((1, 3, 24, 16), ("a", "b", "c"))
    assert (recipe.preprocess.mean, recipe.preprocess.std) == ((0.1, 0.2, 0.3), Preprocess().std)


def test_data_parallel_hides_no_cut_and_its_checkpoint_loads(tiny, tmp_path):
    state = load_model(tiny())[0].state_dict()
    torch.save(
        {f"module.{key.replace('stage', 'stage.module')}": state[key] for key in state}, tmp_path / "saved"
    )
    parallel, plain = (
        stored_model(tiny("parallel", weights=tmp_path / "saved")).card,
        stored_model(tiny()).card,
    )
    assert (parallel.cuts, parallel.fingerprint) == (plain.cuts, plain.fingerprint)


def test_a_model_may_take_one_image_only(tiny):
    assert (
        assert_every_cut_gives_the_unsplit_output(tiny("OneImage", codec="raw")).model.card.onnx_problem
        is None
    )


@pytest.mark.parametrize(
    ("factory", "untrained"),
    [
        ("residual", True),
        ("attention", True),
        ("seeded", True),
        ("new_head", True),
        ("loaded", False),
        ("fitted", False),
    ],
)
def test_weights_that_were_never_loaded_are_noticed(tiny, factory, untrained):
    assert load_model(tiny(factory))[1].never_loaded == untrained


def test_a_model_with_no_inner_cut_or_no_weights_says_so(tiny, caplog):
    assert profile_for(tiny("one_layer")).names == ["input", "output"]
    assert "has no inner cut" in caplog.text and "is untrained" in caplog.text


@pytest.mark.slow
def test_making_a_model_folder_writes_nothing_to_standard_output(tiny, tmp_path):
    script = """
import sys
from pathlib import Path
from splitbed.dnn.models import building
building.Built(sys.argv[1], "random", {}, []).write(Path(sys.argv[2]))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tiny("uneven_pool").model, tmp_path]) == b""
    assert "do not export" in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("ResNet101", "mean timm:resnet101?"),
        ("efficientnet-b0", "mean timm:efficientnet_b0?"),
        ("resnet34.a1_in1k", "mean timm:resnet34.a1_in1k?"),
        ("mobilenet_v2", "mean mobilenetv2?"),
        ("net.tflite", "Export the model as ONNX"),
        ("best.pth", "Give it as `weights`"),
        ("net.py", "net.py:factory"),
    ],
)
def test_what_is_no_model_gets_advice(model, advice):
    assert advice in check_workload(Workload(model=model))[0]


def test_a_factory_may_read_files_beside_it_and_their_changes_are_seen(tmp_path):
    (tmp_path / "net.py").write_text("""
from pathlib import Path
import torch
def make():
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 3))
    model[1].bias.data[int(Path(__file__).with_name("class.txt").read_text())] = 100
    model.input_size = (3, 2, 2)
    return model
""")
    for wanted in (1, 2):
        (tmp_path / "class.txt").write_text(str(wanted))
        built_by_factories.clear()
        for backend in ("auto", "torch"):
            engine = Engine(Workload(model=f"{tmp_path}/net.py:make", backend=backend))
            assert engine.front(engine.load(photo_paths()[0].read_bytes()), engine.last) == wanted


def test_random_weights_do_not_depend_on_the_callers_seed(tiny):
    weights = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        weights.append(load_model(tiny(weights="random"))[0].head.weight)
    assert torch.equal(*weights)
