"""Tells whether a factory left its model's weights as they were drawn at random."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

# The last steps of torch's and timm's initialisers. A truncated normal ends by clamping.
DRAWS = ("uniform_", "normal_", "clamp_")


def checksum(tensor: torch.Tensor) -> int:
    return zlib.crc32(tensor.detach().cpu().float().contiguous().numpy().data)


class RandomDraws(TorchFunctionMode):
    """Notes every draw while it is entered. Loading or training then changes a weight from what was drawn."""

    def __init__(self) -> None:
        super().__init__()
        self._drawn: set[int] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "").endswith(DRAWS) and not result.is_meta:
            self._drawn.add(checksum(result))
        return result

    def left_in(self, module: nn.Module) -> bool:
        """In its last layer, as when a pretrained model gets a new one, or in most of them."""
        drawn = [checksum(weight) in self._drawn for weight in module.parameters() if weight.ndim > 1]
        return bool(drawn) and (drawn[-1] or sum(drawn) > len(drawn) / 2)
