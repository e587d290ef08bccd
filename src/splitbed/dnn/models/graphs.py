"""A segment is the layers between two cuts. Here it is an ONNX graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from splitbed.dnn.models.hardware import ONE_CORE, Hardware, open_session
from splitbed.errors import InputError

# Relative to the largest value. Summing float32 in another order moves outputs by about 1e-6 of it.
TOLERANCE = 1e-3

Tensors = list[NDArray[Any]]
Segment = Callable[[list[Any]], list[Any]]


@dataclass(frozen=True)
class Layers:
    """A model's segments, ready to run. On a GPU, values stay there from one segment to the next."""

    segments: Sequence[Segment]
    """Each returns when its work is done, so it can be timed."""
    to_device: Callable[[Tensors], list[Any]] = list
    to_host: Callable[[list[Any]], Tensors] = list

    def run(self, tensors: Tensors, start: int = 0, stop: int | None = None) -> Tensors:
        values = self.to_device(tensors)
        for segment in self.segments[start:stop]:
            values = segment(values)
        return self.to_host(values)


class OnnxGraph:
    def __init__(self, source: bytes | Path, hardware: Hardware = ONE_CORE) -> None:
        self._session, self._device = open_session(source, hardware), hardware.accelerator
        self._inputs = [value.name for value in self._session.get_inputs()]
        self._outputs = [value.name for value in self._session.get_outputs()]

    def __call__(self, tensors: Tensors) -> Tensors:
        return self._session.run(None, dict(zip(self._inputs, tensors, strict=True)))

    def on_device(self, values: list[Any]) -> list[Any]:
        """From values in the device's memory to values there."""
        binding = self._session.io_binding()
        for name, value in zip(self._inputs, values, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in self._outputs:
            binding.bind_output(name, self._device)
        binding.synchronize_inputs()
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return binding.get_outputs()


def device_layers(graphs: Sequence[OnnxGraph], device: str) -> Layers:
    def to_device(tensors: Tensors) -> list[Any]:
        return [
            onnxruntime.OrtValue.ortvalue_from_numpy(np.asarray(tensor, order="C"), device, 0)
            for tensor in tensors
        ]

    return Layers(
        [graph.on_device for graph in graphs], to_device, lambda values: [v.numpy() for v in values]
    )


def open_graph(path: Path, hardware: Hardware = ONE_CORE) -> OnnxGraph:
    try:
        return OnnxGraph(path, hardware)
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's errors derive from Exception directly.
        if hardware.on_gpu and path.is_file():
            raise InputError(f"accelerator: {path} does not load on the GPU ({error}).") from error
        raise InputError(f"{path}: missing or damaged. Copy or make its folder again.") from error
