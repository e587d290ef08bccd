"""A model whose cuts carry what ResNet18's do not: 1.6 MB, 3.2 MB and 1 KB."""

from collections import OrderedDict

from torch import nn


def factory() -> nn.Module:
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 8, 1),
        large=nn.ReLU(),
        conv2=nn.Conv2d(8, 16, 1),
        larger=nn.ReLU(),
        small=nn.AvgPool2d(56),
        flatten=nn.Flatten(),
        scores=nn.Linear(256, 10),
    )
    return nn.Sequential(layers)
