import json
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from dnn.cutting import CAT, assert_every_cut_gives, output_for
from dnn.odd_models import Net
from onnxruntime import quantization
from PIL import Image

from splitbed.dnn.engine import Engine
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.workload import check_workload
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload

PLAIN = {"mean": 0, "std": 1}


class FromCamera(Net):
    def forward(self, x):
        return super().forward(x.permute(0, 3, 1, 2).float() / 255)


def exported(path, module=None, example=None, free=(), **metadata):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            (module or Net)().eval(),
            (torch.zeros(1, 3, 16, 24) if example is None else example,),
            path,
            input_names=["x"],
            dynamic_axes={"x": list(free)},
            dynamo=False,
        )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def run_by(path):
    return lambda x: onnxruntime.InferenceSession(path).run(None, {"x": x})


def test_free_axes_are_fixed_and_neither_sizes_nor_constants_cross(tmp_path):
    path = exported(tmp_path / "net.onnx", free=(0, 2, 3))
    engine = assert_every_cut_gives(Workload(model=str(path), input_size=(20, 12), **PLAIN), run_by(path))
    assert engine.names == ["input", "stem", "blocks.0", "blocks.1", "blocks", "output"]
    cuts = engine.model.card.cuts
    assert {cut.shapes for cut in cuts[1:-1]} == {((1, 8, 20, 12),)}
    assert [cut.flops for cut in cuts[:3]] == [0, 2 * 240 * 8 * 27, 2 * 240 * 8 * (27 + 2 * 72)]


def test_a_graph_with_no_names_and_in_no_order_is_cut_between_its_blocks(tmp_path):
    model = onnx.load(path := exported(tmp_path / "net.onnx"))
    for node in model.graph.node:
        node.name = ""
    model.graph.node.reverse()
    onnx.save(model, path)
    engine = assert_every_cut_gives(Workload(model=str(path), **PLAIN), run_by(path))
    assert engine.names[:4] == ["input", "conv@1", "relu@2", "relu@4"]


def test_bytes_with_channels_last_and_blue_first_get_the_frames_own_pixels(tmp_path):
    path = exported(tmp_path / "net.onnx", FromCamera, torch.zeros(1, 16, 24, 3, dtype=torch.uint8))
    pixels = np.asarray(Image.open(CAT).resize((24, 16), Image.Resampling.BILINEAR))[None]
    for bgr, fed in ((None, pixels), (True, pixels[..., ::-1].copy())):
        expected = run_by(path)(fed)
        assert_every_cut_gives(Workload(model=str(path), bgr=bgr), lambda _, e=expected: e, tolerance=1e-6)


def test_half_precision_and_quantised_files_are_cut(tmp_path):
    half = exported(tmp_path / "half.onnx", lambda: convolutions().half(), torch.zeros(1, 3, 8, 8).half())
    assert_every_cut_gives(
        Workload(model=str(half), **PLAIN), lambda x: run_by(half)(x.astype("f2")), CAT, 5e-3
    )

    class Calibration(quantization.CalibrationDataReader):
        batches = iter([{"x": np.random.default_rng(0).random((1, 3, 16, 24), np.float32)}])

        def get_next(self):
            return next(self.batches, None)

    small = tmp_path / "int8.onnx"
    quantization.quantize_static(exported(tmp_path / "net.onnx", convolutions), small, Calibration())
    assert_every_cut_gives(Workload(model=str(small), **PLAIN), run_by(small), CAT, 2e-2)


def convolutions():
    layers = [layer for size in (3, 4, 4) for layer in (torch.nn.Conv2d(size, 4, 3), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())


def test_weights_in_another_file_are_read_and_missed(tmp_path):
    path = exported(tmp_path / "net.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin", size_threshold=100)
    workload = Workload(model=str(path), **PLAIN)
    assert_every_cut_gives(workload, run_by(path))
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(InputError, match=r"weights\.bin, which is missing"):
        stored_model(workload)


def test_metadata_and_a_processors_file_describe_the_model_and_keys_replace_them(tmp_path):
    names = dict(enumerate("abcdef"))
    path = exported(
        tmp_path / "net.onnx", free=(2, 3), author="Ultralytics", names=str(names), imgsz="[8, 12]"
    )
    recipe = stored_model(Workload(model=str(path))).card.recipe
    assert (recipe.classes, recipe.input_size, recipe.preprocess.std) == (tuple("abcdef"), (8, 12), (1, 1, 1))
    (tmp_path / "names.txt").write_bytes("\r\n".join("uvwxyé").encode("utf-16"))
    stated = Workload(model=str(path), classes=tmp_path / "names.txt", input_size=6)
    assert (recipe := stored_model(stated).card.recipe).classes == tuple("uvwxyé")
    assert recipe.input_size == (6, 6)

    (tmp_path / "onnx").mkdir()
    processor = {"size": {"shortest_edge": 16}, "do_center_crop": True, "crop_size": 12}
    processor |= {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    (tmp_path / "config.json").write_text(json.dumps({"id2label": names}))
    # As in a download cache.
    (tmp_path / "onnx/model.onnx").symlink_to(exported(tmp_path / "blob", free=(2, 3)))
    recipe = stored_model(Workload(model=f"{tmp_path}/onnx/model.onnx")).card.recipe
    assert (recipe.input_size, recipe.preprocess.crop_fraction) == ((12, 12), 0.75)
    assert (recipe.preprocess.mean, recipe.classes) == ((0.1, 0.2, 0.3), tuple("abcdef"))


@pytest.mark.parametrize(
    ("free", "keys", "message"),
    [
        ((), {}, "workload.mean: .* does not say how its pixels are scaled"),
        ((2, 3), PLAIN, r"workload.input_size: .*\[1, 3, any, any\]"),
        ((1, 2, 3), PLAIN, "workload.layout: .* nchw or nhwc"),
        ((), PLAIN | {"input_size": 32}, r"takes only \[16, 24\]"),
        ((), {"mean": (123.7, 116.3, 103.5), "std": 58}, "divided by 255"),
        ((), PLAIN | {"classes": ("a", "b")}, "6 outputs but 2 classes"),
        ((), PLAIN | {"backend": "torch"}, "ONNX Runtime only"),
    ],
)
def test_what_is_unclear_or_at_odds_is_named(tmp_path, free, keys, message):
    with pytest.raises(InputError, match=message):
        stored_model(Workload(model=str(exported(tmp_path / "net.onnx", free=free)), **keys))


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_model_is_named(tmp_path, content):
    workload = Workload(model=f"{tmp_path}/net.onnx")
    assert "no file" in check_workload(workload)[0]
    (tmp_path / "net.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"net\.onnx .*Export or copy it again"):
        stored_model(workload)


@pytest.mark.slow
def test_a_users_trained_file_gives_its_own_output_at_every_cut(tmp_path):
    import timm

    def trained():
        model = torchvision.models.resnet18()
        model.load_state_dict(timm.create_model("resnet18.tv_in1k", pretrained=True).state_dict())
        return model

    path = exported(tmp_path / "resnet18.onnx", trained, torch.zeros(1, 3, 224, 224), free=(0,))
    keys = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "crop_pct": 0.875}
    engine = assert_every_cut_gives(Workload(model=str(path), **keys), run_by(path))
    assert {"maxpool", "layer1.0", "layer1", "layer3"} <= set(engine.names)
    assert output_for(engine) == output_for(Engine(Workload(model="resnet18")))
