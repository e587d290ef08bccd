"""Writes a model folder: the card, the weights, and each segment as ONNX if that gives the same output."""

import hashlib
import io
import os
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from splitbed.dnn.files import first_line, write_record
from splitbed.dnn.images import normalise, photo_paths, read_image
from splitbed.dnn.models.card import CARD_FILE, WEIGHTS_FILE, CutPoint, ModelCard, Recipe, Shape, segment_file
from splitbed.dnn.models.graphs import TOLERANCE, OnnxGraph
from splitbed.dnn.models.tracing import split
from splitbed.scenario.workload import split_factory


def fingerprint(module: nn.Module, recipe: Recipe) -> str:
    hashed = hashlib.sha256(recipe.preprocess.model_dump_json().encode())
    for name, tensor in sorted(module.state_dict().items()):
        if tensor.is_floating_point():
            hashed.update(name.encode())
            hashed.update(np.ascontiguousarray(tensor.numpy()).data)
    return hashed.hexdigest()[:24]


@contextmanager
def no_native_output() -> Iterator[None]:
    """When the exporter fails, its C++ prints the whole graph to standard output."""
    sys.stdout.flush()
    original = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def to_onnx(module: nn.Module, shapes: Sequence[Shape], fold_constants: bool = True) -> bytes:
    return export(module, tuple(torch.zeros(shape) for shape in shapes), fold_constants)


def export(module: nn.Module, examples: tuple[torch.Tensor, ...], fold_constants: bool = True) -> bytes:
    buffer = io.BytesIO()
    names = [f"input_{index}" for index in range(len(examples))]
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), no_native_output():
        # The TorchScript exporter takes a tenth of the time of the newer one.
        torch.onnx.export(
            module.eval(),
            examples,
            buffer,  # type: ignore[arg-type]
            input_names=names,
            opset_version=17,
            do_constant_folding=fold_constants,
            dynamo=False,
        )
    return buffer.getvalue()


def save_weights(module: nn.Module, path: Path) -> None:
    # Copies, because safetensors refuses tensors that share memory.
    state = {name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}
    path.write_bytes(safetensors.torch.save(state))


def write_model_folder(folder: Path, module: nn.Module, recipe: Recipe) -> None:
    cuts, segments = split(module, recipe.preprocess.shape)
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(module, folder / WEIGHTS_FILE)
    if factory := split_factory(recipe.architecture):
        shutil.copyfile(factory[0], folder / factory[0].name)
        recipe = recipe.model_copy(
            update={"architecture": f"{factory[0].name}:{factory[1]}", "origin": factory[0]}
        )
    problem = export_segments(folder, module, recipe, cuts, segments)
    if problem:
        for index in range(len(segments)):
            segment_file(folder, index).unlink(missing_ok=True)
    card = ModelCard(
        recipe=recipe, fingerprint=fingerprint(module, recipe), cuts=tuple(cuts), onnx_problem=problem
    )
    write_record(folder / CARD_FILE, card)


def export_segments(
    folder: Path, module: nn.Module, recipe: Recipe, cuts: list[CutPoint], segments: Sequence[nn.Module]
) -> str | None:
    """Return why ONNX Runtime cannot stand in for torch, or None if it can."""
    if whole := [name for name, part in module.named_modules() if getattr(part, "indivisible", False)]:
        return f"{whole[0]} may branch on its input, and an export would keep one branch only"
    inputs = [normalise(read_image(path, recipe.preprocess), recipe.preprocess) for path in photo_paths()]
    values = [[image] for image in inputs]
    for index, part in enumerate(segments):
        try:
            exported = to_onnx(part, cuts[index].shapes)
            graph = OnnxGraph(exported)
            values = [graph(tensors) for tensors in values]
        except Exception as error:  # The exporter and the runtime share no base class.
            return f"the layers before {cuts[index + 1].name} do not export ({first_line(error)})"
        segment_file(folder, index).write_bytes(exported)
    with torch.no_grad():
        expected = np.concatenate([module(torch.from_numpy(image)).numpy() for image in inputs])
    found = np.concatenate([tensors[0] for tensors in values])
    error_size = np.abs(found - expected).max()
    return (
        None if error_size <= TOLERANCE * np.abs(expected).max() else f"its scores differ by {error_size:.2g}"
    )
