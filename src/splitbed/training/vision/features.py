"""Caches a frozen model's features, and how much its answer depends on each of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import fx

from splitbed.dnn.models.card import ModelCard
from splitbed.training.vision.data import Progress, batches, disk_array, to_input

BATCH = 8
CACHE_BYTES = 1_200_000_000
# A model is sure of its training images. Softening brings in the classes that others would be taken for.
TEMPERATURE = 2.0
HALF_MAX = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Features:
    """One tensor that crosses a cut, for many images."""

    values: NDArray[np.float16]
    gradients: NDArray[np.float16]
    """Their second moment is the Fisher information of the model's answer, with each image counting alike."""

    def batches(self, device: torch.device) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for part in batches(len(self.values), 2 * BATCH):
            yield as_tensor(self.values[part], device), as_tensor(self.gradients[part], device)


def as_tensor(values: NDArray[np.float16], device: torch.device) -> torch.Tensor:
    return torch.from_numpy(values).to(device).float()


def as_half(tensor: torch.Tensor) -> NDArray[np.float16]:
    return tensor.detach().clamp(-HALF_MAX, HALF_MAX).half().cpu().numpy()


def affordable_groups(card: ModelCard, cuts: Sequence[int], images: int) -> list[list[int]]:
    """One pass over the images serves all the cuts whose features fit in the cache together."""
    groups: list[list[int]] = []
    room = 0
    for cut in cuts:
        size = 4 * images * sum(math.prod(shape) for shape in card.cuts[cut].shapes)
        if size > room:
            groups.append([])
            room = CACHE_BYTES
        groups[-1].append(cut)
        room -= size
    return groups


def probe(scores: torch.Tensor) -> torch.Tensor:
    """A random mix of the scores, whose gradient is a sample from the Fisher information."""
    shares = (scores.detach() / TEMPERATURE).softmax(1)
    centred = scores - (shares * scores).sum(1, keepdim=True)
    mix = shares.sqrt() * torch.randn_like(scores)
    return (mix * centred).sum()


def cache_features(
    segments: list[fx.GraphModule],
    card: ModelCard,
    cuts: list[int],
    pixels: NDArray[np.uint8],
    device: torch.device,
    progress: Progress,
) -> dict[int, list[Features]]:
    shapes = {cut: [(len(pixels), *shape[1:]) for shape in card.cuts[cut].shapes] for cut in cuts}
    cache = {
        cut: [Features(disk_array(shape, np.float16), disk_array(shape, np.float16)) for shape in shapes[cut]]
        for cut in cuts
    }
    for part in progress.track(list(batches(len(pixels), BATCH)), "Caching features"):
        images = to_input(torch.from_numpy(pixels[part]).to(device), card.recipe.preprocess)
        tensors = [images.contiguous(memory_format=torch.channels_last)]
        taps: list[tuple[int, Features, torch.Tensor]] = []
        for cut, segment in enumerate(segments):
            if cut in cache:
                tensors = [tensor.clone().requires_grad_() for tensor in tensors]
                taps += [(cut, *pair) for pair in zip(cache[cut], tensors, strict=True)]
            # A segment may work in place on what it is given.
            tensors = segment(*(tensor.clone() for tensor in tensors))
        gradients = torch.autograd.grad(probe(tensors[0]), [tap for *_, tap in taps], materialize_grads=True)
        for cut in cuts:
            here = [
                (into, tap, slope)
                for (at, into, tap), slope in zip(taps, gradients, strict=True)
                if at == cut
            ]
            size = torch.cat([slope.flatten(1) for *_, slope in here], 1).square().mean(1).sqrt() + 1e-20
            for into, tap, slope in here:
                into.values[part] = as_half(tap)
                into.gradients[part] = as_half(slope / size.view(-1, *[1] * (slope.ndim - 1)))
    return cache
