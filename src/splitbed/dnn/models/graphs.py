"""A segment is the layers between two cuts. Here it is an ONNX graph, run on one thread."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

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


def run_segments(segments: list[Segment], tensors: Tensors) -> Tensors:
    for segment in segments:
        tensors = segment(tensors)
    return tensors
