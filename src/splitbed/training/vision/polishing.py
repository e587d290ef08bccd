"""Trains the decoder's last layers to undo what quantising does to the model's answer.

Quantiser noise has no mean, but the ReLUs after the cut give it one. That bias is the same from image to
image, so a few steps through the frozen model remove much of it, at no cost to the device.
"""

from dataclasses import replace

import torch
from torch import fx, nn
from torch.nn import functional

from splitbed.dnn.codecs.learned import ROUND_UP_FROM
from splitbed.training.vision.autoencoder import Decoder, Encoder, Part
from splitbed.training.vision.data import Progress, batches
from splitbed.training.vision.devices import fast_precision
from splitbed.training.vision.features import Features, as_tensor
from splitbed.training.vision.transform import to_planes

HIDDEN_CHANNELS = 48
BATCH = 4
SAMPLE_IMAGES = 32
PEAK_RATE = 3e-3
# The per-channel terms start at zero and must travel furthest, in few steps.
GAIN_SPEED = 3


class Polish(nn.Module):
    """A small residual network that starts as the identity."""

    def __init__(self, sample: torch.Tensor) -> None:
        super().__init__()
        channels = sample.shape[1]
        self.mean = nn.Buffer(sample.mean((0, 2, 3))[:, None, None])
        self.scale = nn.Buffer(sample.std((0, 2, 3), correction=0)[:, None, None] + 0.1 * sample.std() + 1e-6)
        self.inner = nn.Conv2d(channels, HIDDEN_CHANNELS, 3, padding=1)
        self.outer = nn.Conv2d(HIDDEN_CHANNELS, channels, 1)
        self.gain, self.rectified = (nn.Parameter(torch.zeros(channels, 1, 1)) for _ in range(2))
        for parameter in self.outer.parameters():
            nn.init.zeros_(parameter)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        standard = (planes - self.mean) / self.scale
        per_channel = self.gain * (planes - self.mean) + self.rectified * (-planes).relu()
        return planes + self.scale * self.outer(self.inner(standard).relu()) + GAIN_SPEED * per_channel


def outcomes(tail: list[fx.GraphModule], tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    """The last features, which give a dense signal, and the scores about their mean."""
    tensors = [
        each.contiguous(memory_format=torch.channels_last) if each.ndim == 4 else each for each in tensors
    ]
    with fast_precision(tensors[0].device):
        for segment in tail:
            last, tensors = tensors, segment(*(tensor.clone() for tensor in tensors))
    scores = tensors[0].float()
    return [last[0].float(), scores - scores.mean(1, keepdim=True)]


def polished(
    parts: list[Part],
    step: float,
    features: list[Features],
    tail: list[fx.GraphModule],
    epochs: int,
    progress: Progress,
) -> list[Part]:
    """The same parts, with a network after each decoder that is trained for this step."""
    device, count = parts[0].transform.mean.device, len(features[0].values)

    def read(rows: slice) -> list[torch.Tensor]:
        return [as_tensor(each.values[rows], device) for each in features]

    networks = nn.ModuleList(Polish(to_planes(tensor)).to(device) for tensor in read(slice(SAMPLE_IMAGES)))
    parts = [
        replace(part, deep_decoder=nn.Sequential(part.deep_decoder, network))
        for part, network in zip(parts, networks, strict=True)
    ]
    encoder, decoder = Encoder(parts, step), Decoder(parts, step)
    chunks = list(batches(count, BATCH))
    with torch.no_grad():
        targets = [outcomes(tail, read(rows)) for rows in chunks]
    spreads = [torch.cat(each).var() + 1e-12 for each in zip(*targets, strict=True)]
    optimiser = torch.optim.Adam(networks.parameters(), PEAK_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * len(chunks))
    for rows, wanted in progress.track(
        epochs * list(zip(chunks, targets, strict=True)), "Training the decoder"
    ):
        with torch.no_grad():
            steps = encoder(*read(rows)) / step
        rebuilt = decoder((steps + steps.sign() * (1 - ROUND_UP_FROM)).trunc() * step)
        pairs = zip(outcomes(tail, list(rebuilt)), wanted, spreads, strict=True)
        loss = torch.stack(
            [functional.mse_loss(found, target) / spread for found, target, spread in pairs]
        ).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    networks.requires_grad_(False)
    return parts
