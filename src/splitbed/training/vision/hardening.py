"""Shows a model coarsely quantised features while it is fine-tuned, so that it learns to bear a codec.

A backbone that has only seen exact features leans on detail that is costly to send. MobileNetV2 does so most.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import nn

from splitbed.dnn.models.tracing import boundaries
from splitbed.training.vision.transform import BlockDct, from_planes, mix_channels, to_planes

_EXACT_SHARE = 0.25
# Of a tensor's coefficients, the share that is not rounded to zero. 64x compression leaves about 8 %.
_LEAST_KEPT, _MOST_KEPT = 0.01, 0.12
_MOST_SORTED = 4096


@cache
def _dct(height: int, width: int, device: torch.device) -> BlockDct:
    return BlockDct(height, width).to(device)


def quantised(planes: torch.Tensor, kept: torch.Tensor) -> torch.Tensor:
    """Through a stand-in for the light codec, with a step that keeps each image's share of coefficients."""
    mean = planes.mean((0, 2, 3), keepdim=True)
    columns = (planes - mean).transpose(0, 1).flatten(1)
    axes = torch.linalg.eigh((columns @ columns.T).double())[1].float()
    dct = _dct(*planes.shape[2:], planes.device)
    rows = dct.to_rows(mix_channels(axes.T, planes - mean))
    sizes = rows.flatten(1)[:, torch.randint(rows[0].numel(), (_MOST_SORTED,))].abs().sort(1).values
    places = ((1 - kept) * (_MOST_SORTED - 1)).long().to(planes.device)
    step = 2 * sizes.gather(1, places[:, None])[..., None].clamp(min=1e-12)
    return mix_channels(axes, dct.to_planes((rows / step).round() * step)) + mean


def _spoil(images: torch.Tensor, _module: nn.Module, _inputs: object, output: Any) -> Any:
    if not isinstance(output, torch.Tensor) or output.ndim < 3 or len(output) <= images.max():
        return output
    images = images.to(output.device)
    with torch.no_grad(), torch.autocast(output.device.type, enabled=False):
        exact = output[images].float()
        # Diverged weights must reach the loss, where training reports them.
        if not exact.isfinite().all():
            return output
        kept = _LEAST_KEPT * (_MOST_KEPT / _LEAST_KEPT) ** torch.rand(len(images))
        error = from_planes(quantised(to_planes(exact), kept), exact.shape) - exact
    # Added as a constant, since rounding has no gradient.
    return output.index_add(0, images, error.to(output.dtype))


@contextmanager
def coarse_features(module: nn.Module, batch: int) -> Iterator[None]:
    """Quantise each image of the next batch at a few cuts. Early ones, the hardest, come up most."""
    paths = list({name: path for path, name in boundaries(module)}.values())
    chosen = torch.rand(len(paths), batch) < 1 / (torch.arange(len(paths))[:, None] + 3)
    chosen[:, : round(_EXACT_SHARE * batch)] = False
    with ExitStack() as hooks:
        for path, row in zip(paths, chosen, strict=True):
            if len(images := row.nonzero()[:, 0]):
                hooks.enter_context(module.get_submodule(path).register_forward_hook(partial(_spoil, images)))
        yield
