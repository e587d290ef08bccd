"""The limit on an image's size, and how deep pixels become 8-bit ones."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from splitbed.errors import InputError

MAX_PIXELS = 120_000_000


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{width} x {height} pixels is over the limit of {MAX_PIXELS // 10**6} million. Scale it down."
        )


def stretch(values: NDArray[np.float32], black: float, white: float) -> Image.Image:
    """Deep images rarely fill their type's range: 12-bit sensors are saved in 16 bits."""
    scaled = (values - black) * (255 / (white - black) if white > black else 0)
    return Image.fromarray(scaled.clip(0, 255).round().astype(np.uint8))
