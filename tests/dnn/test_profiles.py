import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from splitbed.cli.models import commands
from splitbed.dnn import files
from splitbed.dnn.codecs.learned import SHIPPED
from splitbed.dnn.engine import Engine
from splitbed.dnn.models.cache import stored_model
from splitbed.dnn.profiling import timing
from splitbed.dnn.profiling.profiles import load_profile, save_profile
from splitbed.dnn.profiling.reference import ReferenceTimes, fixed_times
from splitbed.dnn.workload import export_workload, host_model_s, profile_for, workload_samples
from splitbed.errors import InputError
from splitbed.scenario.load import load_scenario
from splitbed.scenario.workload import BUILTIN_MODELS, Workload
from splitbed.world.profile import Cut, Profile

SAVED = Path(__file__).parent / "saved"


def every_step_takes(monkeypatch, seconds):
    monkeypatch.setattr(timing.time, "thread_time", itertools.count(0, seconds).__next__)


def forget_all_but_models():
    for kind in ("times", "crossings"):
        shutil.rmtree(files.cache_path(kind).parent)


def given(tmp_path, model, codec, **keys):
    cuts = Cut("input", 0, 0, 9000), Cut("maxpool", 1, 0.01, 500), Cut("output", 2, 0.02, 0)
    save_profile(Profile(model, codec, cuts, **keys), tmp_path / "given.json")
    return tmp_path / "given.json"


@pytest.mark.slow
def test_nothing_of_this_host_reaches_a_built_in_models_profile(monkeypatch, tmp_path):
    own_codec = str(shutil.copytree(SHIPPED, tmp_path / "own"))
    workloads = [Workload(), Workload(codec="learned", backend="torch"), Workload(codec="int4")]
    first = list(map(profile_for, workloads))
    forget_all_but_models()
    every_step_takes(monkeypatch, 1.0)
    assert list(map(profile_for, workloads)) == first
    assert profile_for(Workload(model="resnet18")) == first[0]
    assert first[1].time_s[-1] > first[0].time_s[-1]
    assert first[2].cuts[1].agreement == pytest.approx(0.87, abs=0.03)
    estimated = fixed_times(stored_model(Workload())).codec(own_codec)
    for cut in first[1].cuts[1:-1]:
        found = estimated.encode_s[cut.name], estimated.decode_s[cut.name]
        assert found == pytest.approx((cut.encode_s, cut.decode_s), rel=0.5, abs=3e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILTIN_MODELS)
def test_every_built_in_model_has_reference_times_for_its_cuts(name):
    model = stored_model(Workload(model=name, weights="random"))
    times = fixed_times(model)
    assert isinstance(times, ReferenceTimes)
    assert all(list(times.layers(backend).time_s) == model.card.names for backend in ("auto", "torch"))
    assert all(
        list(times.codec(codec).decode_s) == model.card.names[1:-1] for codec in ("raw", "int8", "int4")
    )


def test_no_codec_or_image_changes_the_time_of_a_users_layers(tiny, colours):
    plain = profile_for(tiny())
    for keys in ({"codec": "raw"}, {"images": colours}, {"input_codec": "pixels"}):
        assert list(profile_for(tiny(**keys)).time_s) == list(plain.time_s)
    coarse = profile_for(tiny(jpeg_quality=20))
    assert coarse.cuts[1:] == plain.cuts[1:]
    assert coarse.bytes[0] < plain.bytes[0]
    assert host_model_s(tiny()) == plain.time_s[-1]


def test_a_busy_spell_does_not_change_a_time(monkeypatch):
    durations_s = itertools.cycle([9, 5, 1, 7, 1, 6, 8])
    monkeypatch.setattr(timing, "cpu_time_s", lambda _: next(durations_s))
    assert timing.steady_times_s([int, int], 0.1) == [1, 1]


def test_only_retime_measures_a_users_model_again(tiny, monkeypatch, tmp_path):
    workload = tiny("tutorial", codec="raw")

    def after_profiling(*options):
        out = tmp_path / str(len(options))
        arguments = ["profile", workload.model, "--codec", "raw", "--out", str(out), *options]
        assert CliRunner().invoke(commands, arguments, catch_exceptions=False).exit_code == 0
        return profile_for(workload)

    first = profile_for(workload)
    every_step_takes(monkeypatch, 1.0)
    assert after_profiling() == first
    # A second to normalise the image, and one for each of three segments.
    assert list(after_profiling("--retime").time_s) == [0, 2, 3, 4]


def test_agreement_is_what_a_run_on_the_users_images_would_give(tmp_path):
    (tmp_path / "net.py").write_text("""
from torch import nn
def make():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 50, bias=False))
    model.input_size = (3, 8, 8)
    return model
""")
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (60, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
    workload = Workload(model=f"{tmp_path}/net.py:make", images=tmp_path, codec="int4", jpeg_quality=50)
    engine, profile = Engine(workload), profile_for(workload)
    images = [engine.load(sample.path.read_bytes()) for sample in workload_samples(workload)]
    for cut in (0, 1):
        same = [engine.run(engine.front(image, cut), cut, 2) == engine.front(image, 2) for image in images]
        assert 1 > profile.cuts[cut].agreement == pytest.approx(np.mean(same), abs=1e-4)
    forget_all_but_models()
    assert [cut.agreement for cut in profile_for(workload).cuts] == [cut.agreement for cut in profile.cuts]


def test_a_given_profile_of_a_built_in_model_gets_the_shipped_agreement(tmp_path):
    workload = Workload(codec="int4", profile=given(tmp_path, "resnet18", "int4"))
    whole, early, _ = profile_for(workload).cuts
    assert 0.8 < early.agreement < whole.agreement < 1
    assert profile_for(workload.model_copy(update={"images": tmp_path})).cuts[1].agreement is None


@pytest.mark.parametrize(
    ("keys", "both"),
    [
        ({"model": "alexnet"}, "model timm:resnet18.tv_in1k.* is alexnet"),
        ({"model": "net.py:make"}, "model timm:resnet18.tv_in1k.* is .*net.py:make"),
        ({"model": str(SAVED / "model")}, "model timm:resnet18.tv_in1k.* is .*saved/model"),
        ({"codec": "learned"}, "codec int8.* is learned"),
        ({"jpeg_quality": 40}, "jpeg 90.* jpeg 40"),
        ({"input_codec": "pixels"}, "jpeg 90.* pixels"),
    ],
)
def test_a_profile_of_something_else_is_refused_naming_both(tmp_path, keys, both):
    path = given(tmp_path, "timm:resnet18.tv_in1k", "int8", input_codec="jpeg 90")
    assert profile_for(Workload(model="ResNet18", profile=path)).time_s[-1] == 0.02
    with pytest.raises(InputError, match=both):
        profile_for(Workload(profile=path, **keys))


def test_a_device_profile_of_another_model_is_refused(tmp_path):
    path = given(tmp_path, "resnet18", "int8")
    save_profile(replace(load_profile(path), model="timm:resnet34"), tmp_path / "device.json")
    with pytest.raises(InputError, match=r"timm:resnet34.* is resnet18"):
        profile_for(Workload(profile=path, device_profile=tmp_path / "device.json"))


def test_the_papers_profiles_serve_the_twin_only(tmp_path):
    workload = load_scenario("moci").workload
    assert profile_for(workload) == load_profile(workload.profile)
    with pytest.raises(InputError, match=r"codec moci.* is raw"):
        profile_for(workload.model_copy(update={"codec": "raw"}))
    with pytest.raises(InputError, match="Run it in the twin"):
        export_workload(workload, tmp_path)


def test_a_bundles_profile_fits_its_copies_of_the_model_and_codec(tmp_path):
    codec = shutil.copytree(SAVED / "codec", tmp_path / "mine")
    workload = Workload(model=str(SAVED / "model"), codec=str(codec))
    assert profile_for(export_workload(workload, tmp_path / "bundle")) == profile_for(workload)
