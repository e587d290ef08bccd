"""Models that are no plain classifiers."""

from collections import namedtuple

import torch
import torchvision
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(8, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1)

    def forward(self, x):
        return torch.relu(x + self.second(torch.relu(self.first(x))))


class Net(nn.Module):
    """Its last layers use a size from before the first, and a constant made from that."""

    input_size = (3, 16, 24)

    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 8, 3, padding=1), nn.Linear(8, 6)
        self.blocks = nn.Sequential(Block(), Block(), Block())

    def features(self, x):
        batch, _, height, width = x.shape
        early = self.stem(x)
        late = self.blocks(early).reshape(batch, 8, height * width) + torch.arange(height * width) / 1000
        return early, self.head(late.transpose(1, 2))

    def forward(self, x):
        return self.features(x)[1].amax(1)


class Pair(Net):
    def forward(self, x):
        early, late = self.features(x)
        return late.amax(1), early


class Nested(Net):
    def forward(self, x):
        late = self.features(x)[1]
        return {"mask": late.argmax(2), "extra": namedtuple("Extra", "low high")(late.amin(), late.amax(1))}


class Noisy(Pair):
    def forward(self, x):
        return super().forward(x + torch.rand_like(x))


class Picky(Net):
    """How many rows reach its last layers depends on the image."""

    def __init__(self):
        super().__init__()
        self.tail = nn.Sequential(nn.Linear(6, 6), nn.ReLU(), nn.Linear(6, 6))

    def forward(self, x):
        rows = self.features(x)[1][0]
        return [self.tail(rows[x[0, 0].flatten() > x[0, 0].mean()])]


class Finder(Net):
    """A box for each pixel of the top row, in pixels, as torchvision's detectors give them."""

    classes = ("person", "car", "dog", "cat", "bus", "bird")

    def forward(self, x):
        scores, labels = self.features(x)[1][0, :24].softmax(1).max(1)
        left = torch.arange(24.0)
        boxes = torch.stack([left, left * 0, left + 1, left * 0 + 8], 1)
        kept = scores > scores.mean()
        return [{"boxes": boxes[kept], "labels": labels[kept], "scores": scores[kept]}]


class Signal(nn.Module):
    def __init__(self):
        super().__init__()
        self.sensors = nn.Embedding(4, 8)
        self.layers = nn.Sequential(nn.Linear(10, 8), nn.ReLU(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2))

    def forward(self, wave, sensor):
        return self.layers[1:](self.layers[0](wave) + self.sensors(sensor))


def ssd():
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=4)
    # Untrained layers fade to nothing unless the norms have seen some data, and all scores would tie.
    for part in model.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.momentum = 1
    model.head(list(model.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()))
    model.input_size, model.detections_per_img = (3, 320, 320), 5
    return model
