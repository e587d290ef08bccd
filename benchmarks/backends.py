"""Inference back ends side by side, each in a new process on one thread.

    python benchmarks/backends.py [MODEL]

The splitbed rows pass through every cut. The others run the whole model in one call. An image's time is the
lower quartile, since other work on the host only ever adds to it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

from splitbed.dnn.engine import Engine
from splitbed.dnn.models.cache import stored_model
from splitbed.scenario.workload import Workload

BACKENDS = ("splitbed", "splitbed on torch", "torch", "torch channels_last", "onnxruntime")
PASSES = 40


def open_backend(name: str, workload: Workload, whole_onnx: Path) -> Callable[[], object]:
    image = (
        np.random.default_rng(0).normal(size=stored_model(workload).card.recipe.preprocess.shape).astype("f")
    )
    if name.startswith("splitbed"):
        engine = Engine(workload.model_copy(update={"backend": "torch" if "torch" in name else "auto"}))
        return lambda: engine.advance([image], 0, engine.last)
    if name == "onnxruntime":
        from splitbed.dnn.models.graphs import OnnxGraph

        graph = OnnxGraph(whole_onnx)
        return lambda: graph([image])
    import torch

    from splitbed.dnn.models.building import load_model

    layout = torch.channels_last if name.endswith("channels_last") else torch.contiguous_format
    module = torch.inference_mode()(load_model(workload)[0].to(memory_format=layout))
    return lambda: module(torch.from_numpy(image).contiguous(memory_format=layout))


def child(model: str, name: str, whole_onnx: str) -> None:
    run = open_backend(name, Workload(model=model), Path(whole_onnx))
    run()
    marks = [time.process_time()]
    for _ in range(PASSES):
        run()
        marks.append(time.process_time())
    print(
        json.dumps(
            [marks[0], psutil.Process().memory_info().rss / 1e6, 1000 * np.quantile(np.diff(marks), 0.25)]
        )
    )


def main(model: str = "resnet18") -> None:
    from splitbed.dnn.models.building import load_model
    from splitbed.dnn.models.exporting import to_onnx

    workload = Workload(model=model)
    shape = stored_model(workload).card.recipe.preprocess.shape
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    print(f"{'CPU time of ' + model:28}{'start s':>9}{'MB':>6}{'image ms':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch) / "whole.onnx"
        whole.write_bytes(to_onnx(load_model(workload)[0], [shape]))
        for name in BACKENDS:
            command = [sys.executable, __file__, model, name, str(whole)]
            start_s, memory_mb, image_ms = json.loads(subprocess.check_output(command, env=environment))
            print(f"{name:28}{start_s:9.1f}{memory_mb:6.0f}{image_ms:10.1f}")


if __name__ == "__main__":
    (child if len(sys.argv) == 4 else main)(*sys.argv[1:])
