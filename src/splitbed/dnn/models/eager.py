"""Runs a model folder's segments on torch."""

import numpy as np
import torch
from torch import fx

from splitbed.dnn.models.building import rebuild
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Segment, Tensors
from splitbed.dnn.models.tracing import split
from splitbed.errors import InputError


def stored_segments(model: StoredModel) -> list[fx.GraphModule]:
    module, recipe = rebuild(model.folder, model.card.recipe)
    cuts, segments = split(module, recipe.preprocess.shape, only=model.card.names)
    if [cut.name for cut in cuts] != model.card.names:
        raise InputError(
            f"{model.folder}: {recipe.architecture} now has other cuts than when this folder was made. "
            "Install the version of its library that made the folder."
        )
    return segments


def eager_segments(model: StoredModel) -> list[Segment]:
    torch.set_num_threads(1)
    return [on_arrays(segment) for segment in stored_segments(model)]


def on_arrays(segment: fx.GraphModule) -> Segment:
    def run(tensors: Tensors) -> Tensors:
        # Copied because a layer may work in place, and so that a cut never changes the memory layout.
        with torch.inference_mode():
            outputs = segment(*(torch.from_numpy(np.array(tensor, order="C")) for tensor in tensors))
        return [output.numpy() for output in outputs]

    return run
