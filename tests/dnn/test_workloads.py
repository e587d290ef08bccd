import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from splitbed.dnn.engine import Engine
from splitbed.dnn.profiling.profiles import load_profile
from splitbed.dnn.workload import (
    check_workload,
    export_workload,
    profile_for,
    relocate_workload,
    workload_samples,
)
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload

SAVED = Path(__file__).parent / "saved"
ABSENT = "elsewhere/tiny_models.py:residual"


def test_a_profile_is_measured_once_and_rises_with_the_cut(tiny):
    profile = profile_for(tiny(codec="raw"))
    assert profile.time_s[0] == 0
    assert (np.diff(profile.time_s) > 0).all()
    assert list(profile.bytes) == [3 + 32 * 32 * 3, *[3 + 4 * 16**3] * 3, 0]
    assert profile_for(tiny(codec="raw")) == profile
    assert profile_for(tiny(codec="int4")).bytes[1] < profile.bytes[1] / 8


def test_all_problems_are_reported_together(tmp_path):
    (tmp_path / "torn.png").write_bytes(b"\x89PNG")
    workload = Workload(model="resnet19", codec="int9", images=tmp_path, profile=tmp_path / "none.json")
    model, images, codec, profile = check_workload(workload)
    assert model.startswith("workload.model") and "Did you mean resnet18" in model
    assert images.startswith("workload.images") and "torn.png" in images
    assert codec.startswith("workload.codec") and "Did you mean int" in codec
    assert profile.startswith("workload.profile")
    assert check_workload(Workload()) == []


def test_paths_are_relative_to_the_scenario(tmp_path):
    workload = Workload.model_validate(
        {"model": "net.py:make", "codec": "mine"}, context={"folder": tmp_path}
    )
    assert (workload.model, workload.codec) == (f"{tmp_path}/net.py:make", f"{tmp_path}/mine")
    assert Workload(model="ResNet18", codec="INT8") == Workload(model="resnet18")


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_an_exported_workload_works_after_it_is_moved(tiny, colours, tmp_path, backend):
    original = tiny(images=colours, backend=backend)
    exported = export_workload(original, tmp_path / "here")
    moved = relocate_workload(exported, tmp_path / "here", (tmp_path / "here").rename(tmp_path / "there"))

    def seen(workload):
        engine = Engine(workload)
        return [
            (s.name, engine.front(engine.load(s.path.read_bytes()), 2)) for s in workload_samples(workload)
        ]

    assert seen(moved) == seen(original)
    assert profile_for(moved) == profile_for(original)


def test_a_node_runs_without_torch(tiny, tmp_path):
    script = """
import sys
from splitbed.dnn.engine import Engine
from splitbed.dnn.workload import Workload, profile_for, workload_samples
workload = Workload.model_validate_json(sys.argv[1])
Engine(workload), profile_for(workload), workload_samples(workload)
print(bool({"torch", "numba", "pandas"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, export_workload(tiny(), tmp_path).model_dump_json()]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_a_given_profile_needs_no_model_and_may_list_some_cuts_only(tiny):
    assert profile_for(Workload(model=ABSENT, profile=SAVED / "profile.json")).work_s(1, 2) == pytest.approx(
        0.021
    )
    engine, full = Engine(tiny(profile=SAVED / "profile.json")), Engine(tiny())
    image = engine.load(workload_samples(tiny())[0].path.read_bytes())
    assert engine.front(image, 1) == full.front(image, full.names.index("stage.0"))
    with pytest.raises(InputError, match="its cuts"):
        Engine(tiny("grey", profile=SAVED / "profile.json"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(format=2), "newer"),
        (lambda data: data["cuts"][1].update(time_s=1), "cannot be less"),
        (lambda data: data["cuts"][1].update(bytes=-1), "not negative"),
        (lambda data: data["cuts"][1].update(time_ms=1), r"cuts\.1\.time_ms"),
        (lambda data: data["cuts"].pop(), "end with `output`"),
    ],
)
def test_a_bad_profile_names_the_cause(tmp_path, change, message):
    data = json.loads((SAVED / "profile.json").read_text())
    change(data)
    (tmp_path / "bad.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=message):
        load_profile(tmp_path / "bad.json")


def with_device(path, text):
    path.write_text(text)
    return profile_for(Workload(model=ABSENT, profile=SAVED / "profile.json", device_profile=path))


@pytest.mark.parametrize(
    "text",
    [
        "cut,time_ms,power_w\nstage.0,16.5,2.6\noutput,49,\n",
        "Jetson Nano\n\nCut;Time (ms);Power (W)\nStage.0;16,5;2,6\nOutput;49\n",
    ],
)
def test_a_devices_times_replace_the_ues_and_leave_the_workers(tmp_path, text):
    profile = with_device(tmp_path / "device.csv", text)
    assert list(profile.device_s) == pytest.approx([0, 0.0165, 0.049])
    assert [cut.power_w for cut in profile.cuts] == [None, 2.6, None]
    assert profile.work_s(1, 2) == pytest.approx(0.021)


def test_a_profile_made_on_a_device_is_a_device_profile():
    workload = Workload(model=ABSENT, profile=SAVED / "profile.json", device_profile=SAVED / "profile.json")
    assert profile_for(workload).cuts[1].device_s == pytest.approx(0.012)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cut,time_ms\noutput,49", r"no time for stage\.0"),
        ("cut;time_ms\noutput;1,234", "decimals or thousands"),
        ("cut,time_ms\noutput,fast", ":2: time_ms"),
        ("cut,time_ms\noutput,49\n,12", ":3: the cut is empty"),
        ("cut,time_ms\noutput,-49", "negative"),
        ("cut,time_s\noutput,1", "time_ms"),
    ],
)
def test_a_bad_device_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        with_device(tmp_path / "device.csv", text)
