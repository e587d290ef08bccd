"""Runs the segments between a model's cuts, on one thread.

ONNX Runtime is used wherever it gives torch's output: it is faster, and a node that does not import
torch starts sooner and takes less memory.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from splitbed.dnn.models.cache import StoredModel
from splitbed.dnn.models.card import segment_file
from splitbed.errors import InputError

Tensors = list[NDArray[np.float32]]
Segment = Callable[[Tensors], Tensors]


@functools.cache
def session_options() -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return options


class OnnxGraph:
    def __init__(self, source: bytes | Path) -> None:
        self._session = onnxruntime.InferenceSession(source, session_options(), ["CPUExecutionProvider"])
        self._inputs = [value.name for value in self._session.get_inputs()]

    def __call__(self, tensors: Tensors) -> Tensors:
        return self._session.run(None, dict(zip(self._inputs, tensors, strict=True)))


def open_graph(path: Path) -> OnnxGraph:
    try:
        return OnnxGraph(path)
    except Exception as error:  # ONNX Runtime's errors derive from Exception directly.
        raise InputError(f"{path}: missing or damaged. Copy or make its folder again.") from error


def backend_name(model: StoredModel, wanted: str) -> str:
    return "torch" if wanted == "torch" or model.card.onnx_problem else "onnxruntime"


def open_segments(model: StoredModel, wanted: str = "auto") -> list[Segment]:
    if backend_name(model, wanted) == "torch":
        from splitbed.dnn.models.eager import eager_segments

        return eager_segments(model)
    return [open_graph(segment_file(model.folder, index)) for index in range(len(model.card.cuts) - 1)]


def run_segments(segments: list[Segment], tensors: Tensors) -> Tensors:
    for segment in segments:
        tensors = segment(tensors)
    return tensors
