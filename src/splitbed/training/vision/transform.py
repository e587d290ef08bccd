"""The light autoencoder: a 1x1 convolution and a block DCT each way, fitted in closed form.

Features are first scaled by how much the model's answer depends on them, and then turned into uncorrelated
coefficients. In that space equal quantiser steps are the best use of bits, so one step sets the size, and the
coefficients that are much smaller than it need not be computed at all.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft
import torch
from torch import nn

from splitbed.dnn.models.card import Shape

MAX_BLOCK = 8
# Gradients tell only of small errors on a few images. This share of the mean weight goes to every direction.
EVEN_WEIGHT = 0.05
# Coefficients whose deviation is below this share of the step are all but always zero.
KEEP_FROM = 0.1
GROUP_SPREAD = 1.35
MIN_GROUP_VALUES = 128

Batches = Callable[[], Iterable[tuple[torch.Tensor, torch.Tensor]]]
"""Gives features and their gradients, as planes, as often as it is called."""


def to_planes(tensor: torch.Tensor) -> torch.Tensor:
    """As (batch, channels, height, width). Tokens and vectors have their channels last."""
    if tensor.ndim == 4:
        return tensor
    return tensor.reshape(tensor.shape[0], -1, 1, tensor.shape[-1]).permute(0, 3, 1, 2)


def from_planes(planes: torch.Tensor, shape: Shape) -> torch.Tensor:
    return planes if len(shape) == 4 else planes.permute(0, 2, 3, 1).reshape(-1, *shape[1:])


class BlockDct(nn.Module):
    """Between planes and rows, where a row is one frequency of one channel in every block."""

    down: torch.Tensor
    across: torch.Tensor

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.block = [max(n for n in range(1, MAX_BLOCK + 1) if side % n == 0) for side in (height, width)]
        self.grid = [height // self.block[0], width // self.block[1]]
        self.frequencies, self.blocks = math.prod(self.block), math.prod(self.grid)
        for name, size, count in zip(("down", "across"), self.block, self.grid, strict=True):
            basis = scipy.fft.dct(np.eye(size), axis=0, norm="ortho")
            # Sorted by frequency, then by block.
            matrix = np.einsum("fp,bc->fbcp", basis, np.eye(count)).reshape(size * count, -1)
            self.register_buffer(name, torch.tensor(matrix, dtype=torch.float32))

    def to_rows(self, planes: torch.Tensor) -> torch.Tensor:
        spectrum = self.down @ planes @ self.across.T
        tiles = spectrum.reshape(planes.shape[0], -1, self.grid[0], self.block[1], self.grid[1])
        return tiles.transpose(2, 3).reshape(planes.shape[0], -1, self.blocks)

    def to_planes(self, rows: torch.Tensor) -> torch.Tensor:
        tiles = rows.reshape(rows.shape[0], -1, self.block[1], *self.grid).transpose(2, 3)
        return self.down.T @ tiles.reshape(rows.shape[0], -1, len(self.down), len(self.across)) @ self.across


def mix_channels(matrix: torch.Tensor, planes: torch.Tensor) -> torch.Tensor:
    return nn.functional.conv2d(planes, matrix[:, :, None, None])


@dataclass(frozen=True)
class Transform:
    """For one tensor, with every coefficient kept."""

    mean: torch.Tensor
    analysis: torch.Tensor
    synthesis: torch.Tensor
    dct: BlockDct
    weights: torch.Tensor
    """Of each row."""
    deviations: torch.Tensor
    """Of each row, once weighted."""


def fit_transform(batches: Batches) -> Transform:
    mean, covariance, fisher = channel_moments(batches)
    strengths, axes = torch.linalg.eigh(fisher)
    roots = (strengths.clamp(min=0) + EVEN_WEIGHT * strengths.mean() + 1e-12).sqrt()
    stretch = axes * roots
    components = torch.linalg.eigh(stretch.T @ covariance @ stretch)[1].flip(1)
    analysis, synthesis = (stretch @ components).T.float(), ((axes / roots) @ components).float()
    # Rows of unit length keep both matrices within the range of float16, in which they are stored.
    lengths = analysis.norm(dim=1)
    analysis, synthesis = analysis / lengths[:, None], synthesis * lengths
    sample = next(iter(batches()))[0]
    dct, centre = BlockDct(*sample.shape[2:]).to(sample.device), mean.float()[:, None, None]
    energy = sensitivity = sample.new_zeros(())
    count = 0
    for values, gradients in batches():
        energy = energy + dct.to_rows(mix_channels(analysis, values - centre)).square().mean(2).sum(0)
        sensitivity = sensitivity + dct.to_rows(mix_channels(synthesis.T, gradients)).square().mean(2).sum(0)
        count += len(values)
    even = EVEN_WEIGHT * strengths.mean().float() * synthesis.square().sum(0)
    weights = (sensitivity / count + even.repeat_interleave(dct.frequencies) + 1e-8).sqrt()
    deviations = weights * (energy / count).sqrt()
    return Transform(centre, analysis, synthesis, dct, weights, deviations)


def channel_moments(batches: Batches) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The mean, the covariance and the gradients' second moment."""
    total = products = fisher = torch.zeros((), dtype=torch.float64)
    count = 0
    for values, gradients in batches():
        columns, slopes = (each.transpose(0, 1).flatten(1) for each in (values, gradients))
        total = total + columns.sum(1).double()
        products = products + (columns @ columns.T).double()
        fisher = fisher + (slopes @ slopes.T).double()
        count += columns.shape[1]
    mean = total / count
    return mean, products / count - mean.outer(mean), fisher / count


def kept_rows(transform: Transform, step: float) -> torch.Tensor:
    """Largest first."""
    order = transform.deviations.argsort(descending=True)
    return order[: max(1, int((transform.deviations > KEEP_FROM * step).sum()))]


def group_sizes(transform: Transform, step: float) -> list[int]:
    """Runs of coefficients of about one size, which can share a distribution in the entropy coder."""
    deviations = transform.deviations[kept_rows(transform, step)].tolist()
    edges = [0]
    for row, deviation in enumerate(deviations):
        large_enough = (row - edges[-1]) * transform.dct.blocks >= MIN_GROUP_VALUES
        if large_enough and deviation * GROUP_SPREAD < deviations[edges[-1]]:
            edges.append(row)
    return [(stop - start) * transform.dct.blocks for start, stop in pairwise([*edges, len(deviations)])]


class Analysis(nn.Module):
    """From planes to the coefficients that matter at this step."""

    def __init__(self, transform: Transform, step: float) -> None:
        super().__init__()
        rows = kept_rows(transform, step)
        channels = int(rows.max()) // transform.dct.frequencies + 1
        self.dct, self.mean = transform.dct, nn.Buffer(transform.mean)
        self.matrix = nn.Buffer(transform.analysis[:channels].half())
        self.rows, self.weights = nn.Buffer(rows.int()), nn.Buffer(transform.weights[rows, None].half())

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        rows = self.dct.to_rows(mix_channels(self.matrix.float(), planes - self.mean))
        return (rows.index_select(1, self.rows) * self.weights.float()).flatten(1)


class Synthesis(nn.Module):
    def __init__(self, transform: Transform, step: float) -> None:
        super().__init__()
        rows = kept_rows(transform, step)
        channels = int(rows.max()) // transform.dct.frequencies + 1
        self.dct, self.mean = transform.dct, nn.Buffer(transform.mean)
        self.matrix = nn.Buffer(transform.synthesis[:, :channels].half())
        self.weights = nn.Buffer(transform.weights[rows, None].half())
        # Rows that were not kept all read a row of zeros, put after the last.
        places = rows.new_full((channels * transform.dct.frequencies,), len(rows))
        places[rows] = torch.arange(len(rows), device=rows.device)
        self.places = nn.Buffer(places.int())

    def forward(self, coefficients: torch.Tensor) -> torch.Tensor:
        rows = coefficients.reshape(coefficients.shape[0], -1, self.dct.blocks) / self.weights.float()
        rows = torch.cat([rows, torch.zeros_like(rows[:, :1])], 1).index_select(1, self.places)
        # Not clamped at zero, even after a ReLU: that would turn harmless noise into a bias.
        return mix_channels(self.matrix.float(), self.dct.to_planes(rows)) + self.mean
