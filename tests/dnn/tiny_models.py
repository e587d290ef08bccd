"""Small models of each shape that splitbed must cut."""

import torch
from torch import nn


def sized(model, channels=3):
    model.input_size = (channels, 32, 32)
    return model


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x):
        return (x + self.norm(self.second(self.first(x).relu()))).relu()


class Residual(nn.Module):
    def __init__(self, block=Block):
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, padding=1)
        self.pool = nn.MaxPool2d(2)
        self.stage = nn.Sequential(Block(16), block(16))
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        return self.head(self.stage(self.pool(self.stem(x).relu())).mean((2, 3)))


def residual():
    return sized(Residual())


class Skip(Residual):
    """The stem's output goes round the stage, so two tensors cross its cuts."""

    def forward(self, x):
        early = self.pool(self.stem(x).relu())
        return self.head((self.stage(early) * early).mean((2, 3)))


def skip():
    return sized(Skip())


def grey():
    layers = [nn.Conv2d(1, 4, 3), nn.ReLU(inplace=True), nn.Conv2d(4, 4, 3, 2), nn.ReLU(inplace=True)]
    model = sized(nn.Sequential(*layers, nn.Flatten(), nn.Linear(4 * 14 * 14, 2)), channels=1)
    model.classes = ["well", "ill"]
    return model


class Tutorial(nn.Module):
    """Uses one pool twice, and flattens with a view."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 5), nn.Conv2d(4, 4, 5)
        self.pool, self.head = nn.MaxPool2d(2), nn.Linear(100, 3)

    def forward(self, x):
        x = self.pool(self.second(self.pool(self.first(x).relu())).relu())
        return self.head(x.view(x.size(0), -1))


def tutorial():
    return sized(Tutorial())


def attention():
    from timm.models.vision_transformer import VisionTransformer

    return sized(VisionTransformer(32, 8, num_classes=3, embed_dim=16, depth=2, num_heads=2))


class Moody(Block):
    def forward(self, x):
        return super().forward(x) if x.mean() > 0.2 else x


def branching():
    return sized(Residual(Moody))


def branching_kept_whole():
    model = branching()
    model.stage[1].indivisible = True
    return model


class Spectral(Block):
    def forward(self, x):
        return super().forward(x) + torch.fft.fft2(x).abs() / 100


def not_exportable():
    return sized(Residual(Spectral))


class Described(Residual):
    input_size = (3, 24, 16)
    mean = (0.1, 0.2, 0.3)

    def __init__(self):
        super().__init__()
        self.register_buffer("std", torch.ones(3))

    @property
    def classes(self):
        return list("abc")


class OneImage(Residual):
    input_size = (3, 8, 8)

    def forward(self, x):
        return self.head(self.pool(self.stem(x)).mean((2, 3)).view(1, -1))


def parallel():
    model = Residual()
    model.stage = nn.DataParallel(model.stage)
    return sized(nn.DataParallel(model))


def one_layer():
    return sized(nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 2)))


def uneven_pool():
    print("building")
    return sized(nn.Sequential(nn.Conv2d(3, 2, 2), nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(18, 2)))


def seeded():
    torch.manual_seed(5)
    return residual()


def loaded():
    model = residual()
    model.load_state_dict(
        {name: value.flip(-1) if value.ndim else value for name, value in model.state_dict().items()}
    )
    return model


def new_head():
    model = loaded()
    model.head = nn.Linear(16, 4)
    return model


def fitted():
    model = residual()
    model(torch.rand(2, 3, 8, 8)).sum().backward()
    torch.optim.SGD(model.parameters(), 0.1).step()
    return model


def not_a_model():
    return "resnet"
