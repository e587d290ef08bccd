"""Runs a model folder's segments on torch."""

import numpy as np
import torch
from torch import fx

from splitbed.dnn.models.building import rebuild
from splitbed.dnn.models.folder import StoredModel
from splitbed.dnn.models.graphs import Layers, Segment, Tensors
from splitbed.dnn.models.hardware import Hardware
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


def eager_layers(model: StoredModel, hardware: Hardware) -> Layers:
    torch.set_num_threads(hardware.threads)
    if not hardware.on_gpu:
        return Layers([on_arrays(segment) for segment in stored_segments(model)])
    # As with ONNX Runtime: TF32 would make the output depend on which node ran a layer.
    torch.backends.cudnn.allow_tf32 = False
    return Layers(
        [on_gpu(segment.cuda()) for segment in stored_segments(model)],
        lambda tensors: [torch.tensor(tensor, device="cuda") for tensor in tensors],
        lambda values: [value.cpu().numpy() for value in values],
    )


def on_gpu(segment: fx.GraphModule) -> Segment:
    def run(values: list[torch.Tensor]) -> list[torch.Tensor]:
        with torch.inference_mode():
            outputs = segment(*(value.clone(memory_format=torch.contiguous_format) for value in values))
        torch.cuda.synchronize()
        return list(outputs)

    return run


def on_arrays(segment: fx.GraphModule) -> Segment:
    def run(tensors: Tensors) -> Tensors:
        # Copied because a layer may work in place, and so that a cut never changes the memory layout.
        with torch.inference_mode():
            outputs = segment(*(torch.from_numpy(np.array(tensor, order="C")) for tensor in tensors))
        return [output.numpy() for output in outputs]

    return run
