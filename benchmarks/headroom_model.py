"""A model so cheap that a task's cost is the framework's."""

from torch import nn


def factory() -> nn.Module:
    model = nn.Sequential(nn.Conv2d(3, 2, 5, 3), nn.ReLU(), nn.Flatten(), nn.Linear(98, 3))
    model.input_size = (3, 24, 24)
    return model
