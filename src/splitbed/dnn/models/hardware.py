"""What a model's layers run on, and ONNX Runtime sessions that run there or not at all."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

from splitbed.errors import InputError

ACCELERATORS = ("cpu", "cuda")
CUDA_PROVIDER = "CUDAExecutionProvider"
NO_GPU_REMEDY = "Check that `nvidia-smi` lists a GPU, or use `accelerator: cpu`."


@dataclass(frozen=True)
class Hardware:
    threads: int = 1
    accelerator: str = "cpu"

    @property
    def on_gpu(self) -> bool:
        return self.accelerator == "cuda"

    def __str__(self) -> str:
        return f"{self.accelerator}, {self.threads} thread{'s' * (self.threads > 1)}"


ONE_CORE = Hardware()


def session_options(threads: int = 1) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    # Each segment has its own threads, which would go on spinning while the next segment needs the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 3
    return options


def open_session(source: bytes | Path, hardware: Hardware = ONE_CORE) -> Any:
    options = session_options(hardware.threads)
    if not hardware.on_gpu:
        return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    # TF32 keeps 10 bits of each factor, so the output would depend on which node ran a layer.
    providers = [(CUDA_PROVIDER, {"use_tf32": "0"})]
    session = onnxruntime.InferenceSession(source, options, providers, enable_fallback=0)
    # ONNX Runtime falls back to the CPU in two more ways: when a run fails, and when a library is missing.
    session.disable_fallback()
    if CUDA_PROVIDER not in session.get_providers():
        raise InputError(
            "accelerator: ONNX Runtime could not load CUDA and cuDNN. Install them with "
            f"`pip install 'onnxruntime-gpu[cuda,cudnn]'`. {NO_GPU_REMEDY}"
        )
    return session


def hardware_problems(hardware: Hardware, on_torch: bool) -> list[str]:
    if hardware.accelerator not in ACCELERATORS:
        return [f"accelerator: {hardware.accelerator!r} is unknown. Use {' or '.join(ACCELERATORS)}."]
    if hardware.threads < 1:
        return [f"threads: {hardware.threads} is too few. Give 1 or more."]
    if not hardware.on_gpu:
        return []
    problem = torch_cuda_problem() if on_torch else onnx_cuda_problem()
    return [problem] if problem else []


def torch_cuda_problem() -> str | None:
    import torch

    if torch.cuda.is_available():
        return None
    if torch.version.cuda:
        return f"accelerator: cuda was asked for, but torch finds no GPU. {NO_GPU_REMEDY}"
    return (
        "accelerator: cuda was asked for, but this torch is built for CPUs only. Install a CUDA build "
        f"of torch. {NO_GPU_REMEDY}"
    )


@functools.cache
def onnx_cuda_problem() -> str | None:
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        return (
            "accelerator: cuda was asked for, but this ONNX Runtime is built for CPUs only. Run "
            "`pip uninstall onnxruntime` and then `pip install 'onnxruntime-gpu[cuda,cudnn]'`. "
            f"{NO_GPU_REMEDY}"
        )
    from onnx import parser

    # The GPU build lists its provider even with no GPU or driver. Only a session shows that it works.
    probe = parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    )
    try:
        onnxruntime.preload_dlls()
        open_session(probe.SerializeToString(), Hardware(accelerator="cuda"))
    except InputError as error:
        return str(error)
    except Exception as error:  # ONNX Runtime's errors derive from Exception directly.
        return f"accelerator: cuda was asked for, but it does not start ({error}). {NO_GPU_REMEDY}"
    return None
