"""A cut's whole autoencoder: for each tensor, optional deep layers and then the light transform."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import nn

from splitbed.dnn.codecs.learned import TrainedCut
from splitbed.dnn.models.card import Shape
from splitbed.dnn.models.exporting import to_onnx
from splitbed.training.vision.features import Features
from splitbed.training.vision.transform import (
    Analysis,
    Synthesis,
    Transform,
    fit_transform,
    from_planes,
    group_sizes,
    to_planes,
)


@dataclass(frozen=True)
class Part:
    """Serves one of the tensors that cross a cut."""

    shape: Shape
    deep_encoder: nn.Module
    deep_decoder: nn.Module
    transform: Transform


def fit_part(
    features: Features, deep_encoder: nn.Module, deep_decoder: nn.Module, device: torch.device
) -> Part:
    """Fit the transform to what the deep encoder gives. The light codec passes two identities."""

    def latents() -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for values, gradients in features.batches(device):
            with torch.no_grad():
                latent = deep_encoder(to_planes(values))
            _, slopes = torch.autograd.functional.vjp(deep_decoder, latent, to_planes(gradients))
            yield latent, slopes

    shape = (1, *features.values.shape[1:])
    return Part(shape, deep_encoder, deep_decoder, fit_transform(latents))


class Encoder(nn.Module):
    def __init__(self, parts: list[Part], step: float) -> None:
        super().__init__()
        self.paths = nn.ModuleList(
            nn.Sequential(part.deep_encoder, Analysis(part.transform, step)) for part in parts
        )

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return torch.cat(
            [path(to_planes(tensor)) for path, tensor in zip(self.paths, tensors, strict=True)], 1
        )


class Decoder(nn.Module):
    def __init__(self, parts: list[Part], step: float) -> None:
        super().__init__()
        self.paths = nn.ModuleList(
            nn.Sequential(Synthesis(part.transform, step), part.deep_decoder) for part in parts
        )
        self.shapes = [part.shape for part in parts]
        self.sizes = [sum(group_sizes(part.transform, step)) for part in parts]

    def forward(self, coefficients: torch.Tensor) -> tuple[torch.Tensor, ...]:
        pieces = zip(self.paths, coefficients.split(self.sizes, 1), self.shapes, strict=True)
        return tuple(from_planes(path(piece), shape) for path, piece, shape in pieces)


@dataclass(frozen=True)
class Exported:
    encoder: bytes
    decoder: bytes
    trained: TrainedCut


def export(parts: list[Part], step: float) -> Exported:
    """The autoencoder for one quantiser step, as it will run."""
    sizes = [size for part in parts for size in group_sizes(part.transform, step)]
    trained = TrainedCut(step=step, edges=tuple(accumulate(sizes, initial=0)))
    encoder, decoder = (copy.deepcopy(kind(parts, step)).cpu() for kind in (Encoder, Decoder))
    # Folding constants would store the float16 matrices as float32.
    return Exported(
        to_onnx(encoder, [part.shape for part in parts], fold_constants=False),
        to_onnx(decoder, [(1, sum(sizes))], fold_constants=False),
        trained,
    )
