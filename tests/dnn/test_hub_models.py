import json
import sys

import numpy as np
import pytest
import torch
from dnn.cutting import CAT, assert_every_cut_gives, output_for
from PIL import Image

from splitbed.dnn.images import PHOTOS
from splitbed.dnn.models.building import load_model
from splitbed.dnn.models.cache import stored_model
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


def forward_of(model, **options):
    def forward(pixels):
        with torch.no_grad():
            return model.eval()(pixel_values=torch.from_numpy(pixels), **options).to_tuple()

    return forward


@pytest.fixture
def small_vit(transformers, tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
    config = transformers.ViTConfig(image_size=16, patch_size=8, id2label=dict(enumerate("abc")), **sizes)
    model = transformers.ViTForImageClassification(config)
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}, image_mean=[0.3] * 3).save_pretrained(
        tmp_path
    )
    return model


def test_a_saved_folder_is_cut_after_each_layer_and_describes_itself(small_vit, tmp_path):
    workload = Workload(model=str(tmp_path))
    engine = assert_every_cut_gives(workload, forward_of(small_vit))
    assert [name.rpartition(".")[2] for name in engine.names[:4]] == ["input", "embeddings", "0", "1"]
    recipe = engine.model.card.recipe
    assert (recipe.classes, recipe.preprocess.mean) == (("a", "b", "c"), (0.3, 0.3, 0.3))
    wide = workload.model_copy(update={"input_size": (16, 32)})
    assert_every_cut_gives(wide, forward_of(small_vit, interpolate_pos_encoding=True))
    with pytest.raises(InputError, match="Training needs a torch model"):
        load_model(workload)


def test_neither_a_folders_code_nor_its_pickle_runs(small_vit, tmp_path):
    (tmp_path / "model.safetensors").unlink()
    torch.save(small_vit.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="must be in safetensors"):
        stored_model(Workload(model=str(tmp_path)))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Own"}})
    )
    with pytest.raises(InputError, match="never run"):
        stored_model(Workload(model=str(tmp_path)))
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"splitbed\[hf\]"):
        stored_model(Workload(model="hf:lab/net"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_the_hubs_classifiers_give_their_own_output_at_every_cut(transformers, name):
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    engine = assert_every_cut_gives(Workload(model=f"hf:{name}"), forward_of(model))
    assert engine.last > 12
    theirs = transformers.AutoImageProcessor.from_pretrained(name)(Image.open(CAT), return_tensors="np")
    ours = engine.pipeline.input.tensors(engine.load(CAT.read_bytes()))[0]
    # The two round a crop's edge differently.
    assert np.abs(ours - theirs["pixel_values"]).mean() < 0.1
    assert engine.model.card.recipe.classes[output_for(engine, PHOTOS / "coffee.jpg")] == "espresso"


@pytest.mark.slow
def test_detr_gives_its_own_output_at_every_cut_and_its_own_boxes(transformers):
    name = "facebook/detr-resnet-50"
    model = transformers.AutoModelForObjectDetection.from_pretrained(name).eval()
    workload = Workload(model=f"hf:{name}", input_size=(256, 320))
    engine = assert_every_cut_gives(workload, forward_of(model), tolerance=1e-3)
    assert {name.partition(".")[0] for name in engine.names} >= {"backbone", "encoder", "decoder"}
    cup = PHOTOS / "coffee.jpg"
    with torch.no_grad():
        outputs = model(torch.from_numpy(engine.pipeline.input.tensors(engine.load(cup.read_bytes()))[0]))
    (theirs,) = transformers.AutoImageProcessor.from_pretrained(name).post_process_object_detection(
        outputs, 0.5
    )
    order, found = theirs["scores"].argsort(descending=True), output_for(engine, cup)
    assert "cup" in [each["label"] for each in found]
    assert [each["class"] for each in found] == theirs["labels"][order].tolist()
    np.testing.assert_allclose([each["box"] for each in found], theirs["boxes"][order].clip(0, 1), atol=1e-3)
    np.testing.assert_allclose([each["score"] for each in found], theirs["scores"][order], atol=1e-3)
