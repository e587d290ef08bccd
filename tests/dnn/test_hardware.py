import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import pytest
from dnn.cutting import CAT, ODD
from typer.testing import CliRunner

from splitbed.cli.models import commands
from splitbed.dnn.engine import Engine
from splitbed.dnn.models import hardware
from splitbed.dnn.models.graphs import OnnxGraph, device_layers
from splitbed.dnn.profiling.profiles import load_profile, on_node, save_profile
from splitbed.dnn.workload import accelerator_problems, profile_for
from splitbed.errors import InputError
from splitbed.scenario.workload import Workload

PROFILE = load_profile(Path(__file__).parent / "saved/profile.json")


def outputs(engine, cut):
    return engine.advance(
        engine.decode(engine.front(engine.load(CAT.read_bytes()), cut), cut), cut, engine.last
    )


def profiled(workload, out, *options):
    arguments = ["profile", workload.model, "--out", str(out), *options]
    assert CliRunner().invoke(commands, arguments, catch_exceptions=False).exit_code == 0
    return load_profile(out)


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_gpu_gives_the_cpus_output_at_every_cut_and_is_profiled(tiny, tmp_path, backend):
    if problems := accelerator_problems("cuda", backend):
        pytest.skip(problems[0])
    workload = tiny("skip", codec="raw", backend=backend)
    on_gpu, expected = Engine(workload, accelerator="cuda"), outputs(Engine(workload), 0)[0]
    (value,) = on_gpu.layers.to_device([expected])
    assert value.is_cuda if backend == "torch" else value.device_name() == "cuda"
    for cut in range(on_gpu.last):
        np.testing.assert_allclose(outputs(on_gpu, cut)[0], expected, atol=1e-4 * np.abs(expected).max())
    profile = profiled(workload, tmp_path / "gpu.json", "--accelerator", "cuda", "--backend", backend)
    assert profile.measured_with == "cuda, 1 thread" and profile.time_s[-1] > 0


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_missing_gpu_is_an_error(tiny, backend):
    assert accelerator_problems("cpu") == [] and "cpu or cuda" in accelerator_problems("tpu")[0]
    if not accelerator_problems("cuda", backend):
        pytest.skip("this host has a GPU")
    with pytest.raises(InputError, match="nvidia-smi"):
        Engine(tiny(backend=backend), accelerator="cuda")


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.skipif(hardware.CUDA_PROVIDER in onnxruntime.get_available_providers(), reason="a GPU build")
def test_a_session_that_fell_back_to_the_cpu_is_refused(tiny):
    with pytest.raises(InputError, match="could not load CUDA"):
        OnnxGraph(Engine(tiny()).model.folder / "segment-0.onnx", hardware.Hardware(accelerator="cuda"))


def test_values_that_stay_on_the_device_give_the_same_outputs():
    """The GPU's way through ONNX Runtime, with the CPU as the device."""
    engine = Engine(Workload(model=f"{ODD}:Pair", codec="raw"))
    tensors = engine.pipeline.input.tensors(engine.load(CAT.read_bytes()))
    found = device_layers(engine.layers.segments, "cpu").run(tensors)
    for ours, theirs in zip(found, outputs(engine, 0), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_threads_are_started_and_change_no_output(tiny):
    one, before = Engine(tiny(codec="raw")), {each.id for each in psutil.Process().threads()}
    three = Engine(tiny(codec="raw"), threads=3)
    assert len({each.id for each in psutil.Process().threads()} - before) >= 2
    np.testing.assert_allclose(outputs(three, 1)[0], outputs(one, 1)[0], atol=1e-5)


def test_a_profile_on_several_threads_counts_waiting_and_leaves_this_hosts_times(
    tiny, tmp_path, monkeypatch, brief_timing
):
    workload, run = tiny("tutorial"), OnnxGraph.__call__
    before = profile_for(workload)
    monkeypatch.setattr(OnnxGraph, "__call__", lambda *given: time.sleep(0.002) or run(*given))
    profile = profiled(workload, tmp_path / "new/server.json", "--threads", "2")
    assert profile.measured_with == "cpu, 2 threads" and profile.time_s[-1] > 3 * 0.002
    assert profile_for(workload) == before
    assert on_node(before, tmp_path / "new/server.json").work_s(1, 3) == pytest.approx(profile.work_s(1, 3))


def test_every_task_pays_a_nodes_cost_of_a_call(tmp_path):
    (tmp_path / "gpu.csv").write_text("cut,time_ms,power_w\ninput,2,60\nstage.0,2.5,200\noutput,2.45,250\n")
    profile = on_node(PROFILE, tmp_path / "gpu.csv")
    work_ms = [1000 * profile.work_s(*span) for span in ((0, 1), (0, 2), (1, 2))]
    assert work_ms == pytest.approx([2.5, 2.5, 2])
    assert [cut.power_w for cut in profile.cuts] == [60, 200, 250]
    assert list(profile.bytes) == list(PROFILE.bytes)


def test_times_of_something_else_are_refused_without_naming_a_key(tmp_path):
    (tmp_path / "layers.csv").write_text("cut,time_ms\nstage.0,9\noutput,3\n")
    save_profile(replace(PROFILE, codec="int4"), tmp_path / "codec.json")
    save_profile(replace(PROFILE, input_size=(800, 800)), tmp_path / "size.json")
    for name, message in (("layers.csv", "each layer"), ("codec.json", "codec int4"), ("size.json", "800")):
        with pytest.raises(InputError, match=message) as raised:
            on_node(replace(PROFILE, input_size=(320, 320)), tmp_path / name)
        assert str(raised.value).startswith(str(tmp_path))
