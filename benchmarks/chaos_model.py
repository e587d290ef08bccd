"""A model that costs the host next to nothing, so that its nodes' pace alone sets the latency."""

from torch import nn


def factory() -> nn.Module:
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(4, 8, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 3),
    )
    model.input_size = (3, 16, 16)
    return model
