"""Writes a model folder from an ONNX graph, and checks that its segments give the whole model's output."""

import hashlib
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from onnx import TensorProto, helper

from splitbed.dnn.datasets.inputs import Arrays
from splitbed.dnn.files import write_record
from splitbed.dnn.images import normalise, photo_paths, read_image
from splitbed.dnn.models.card import CARD_FILE, EXAMPLE_FILE, CutPoint, ModelCard, Recipe, segment_file
from splitbed.dnn.models.graphs import TOLERANCE, OnnxGraph, Tensors
from splitbed.dnn.models.onnx_cuts.analysis import OWN_PREFIX, Analysis, analyse, needed_for, sub_model
from splitbed.dnn.models.onnx_cuts.choosing import CROSSING_TYPES, Place, choose_cuts
from splitbed.errors import InputError

# Half precision and 8-bit layers round differently as soon as a runtime joins them differently.
COARSE_TYPES, COARSE_TOLERANCE = {"tensor(float16)", "tensor(int8)"}, 2e-2


def example_tensors(recipe: Recipe, arrays: Sequence[Arrays]) -> list[Tensors]:
    if arrays:
        return [[example[name] for name in recipe.inputs] for example in arrays]
    return [[normalise(read_image(path, recipe.preprocess), recipe.preprocess)] for path in photo_paths()]


def segment(graph: Analysis, start: Place, stop: Place) -> bytes:
    """At inner cuts it takes and gives float32, whatever the model computes in."""
    inputs, before, after = list(graph.model.graph.input) if start.end == 0 else [], [], []
    for name in start.crossing if start.end else ():
        given = f"{OWN_PREFIX}in:{name}"
        inputs.append(helper.make_tensor_value_info(given, TensorProto.FLOAT, graph.shapes[name]))
        before.append(helper.make_node("Cast", [given], [name], to=CROSSING_TYPES[graph.types[name]]))
    outputs = [f"{OWN_PREFIX}out:{index}" for index in range(len(stop.crossing))]
    for name, made in zip(stop.crossing, outputs, strict=True):
        if stop.end == len(graph.steps) or graph.types[name] == "tensor(float)":
            after.append(helper.make_node("Identity", [name], [made]))
        else:
            after.append(helper.make_node("Cast", [name], [made], to=TensorProto.FLOAT))
    nodes = needed_for(outputs, [*graph.constants, *before, *graph.steps[start.end : stop.end], *after])
    return sub_model(graph.model, nodes, inputs, outputs)


def write_graph_folder(
    folder: Path,
    model: onnx.ModelProto,
    recipe: Recipe,
    examples: list[Tensors],
    whole: Callable[[Tensors], Tensors],
) -> None:
    """`whole` runs the model as the user has it."""
    folder.mkdir(parents=True, exist_ok=True)
    graph = analyse(model, examples[0])
    cuts, values = choose_cuts(graph), examples
    hashed = hashlib.sha256(recipe.preprocess.model_dump_json().encode())
    for index, (start, stop) in enumerate(pairwise(cuts)):
        content = segment(graph, start, stop)
        hashed.update(content)
        segment_file(folder, index).write_bytes(content)
        values = list(map(OnnxGraph(content), values))
    tolerance = TOLERANCE if COARSE_TYPES.isdisjoint(graph.types.values()) else COARSE_TOLERANCE
    for example, found in zip(examples, values, strict=True):
        check_same(recipe, found, whole(example), tolerance)
    if recipe.inputs:
        arrays = dict(zip(recipe.inputs, map(np.ascontiguousarray, examples[0]), strict=True))
        (folder / EXAMPLE_FILE).write_bytes(safetensors.numpy.save(arrays))
    points = tuple(
        CutPoint(name=cut.name, flops=cut.flops, shapes=tuple(graph.shapes[name] for name in cut.crossing))
        for cut in cuts
    )
    write_record(
        folder / CARD_FILE, ModelCard(recipe=recipe, fingerprint=hashed.hexdigest()[:24], cuts=points)
    )


def check_same(recipe: Recipe, found: Tensors, expected: Tensors, tolerance: float) -> None:
    for name, ours, theirs in zip(recipe.outputs, found, expected, strict=True):
        margin = tolerance * np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0)
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 0, margin, equal_nan=True):
            raise InputError(
                f"workload.model: as an ONNX graph, {recipe.name} gives another `{name}` than it does "
                "itself. Remove what draws random numbers, and what branches or loops on a tensor's values."
            )
