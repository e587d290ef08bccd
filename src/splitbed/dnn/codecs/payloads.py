"""How images and features travel.

A payload is one byte for its kind, two for its cut, and a body. The model fixes the shapes at each cut,
so a body never says how much memory to take.
"""

import io
import math
import struct
from enum import IntEnum
from itertools import accumulate
from typing import Protocol

import numpy as np
import zstandard
from numpy.typing import NDArray
from PIL import Image

from splitbed.dnn.images import Preprocess
from splitbed.dnn.models.card import Shape
from splitbed.dnn.models.graphs import Tensors

HEADER = struct.Struct("<BH")

Body = bytes | memoryview


class Kind(IntEnum):
    PIXELS = 1
    JPEG = 2
    RAW = 3
    INT8 = 4
    INT4 = 5
    LEARNED = 6
    ARRAYS = 7


class PayloadError(ValueError):
    """The payload is damaged, or was made for another cut, model or codec."""


class FeatureCodec(Protocol):
    kind: Kind

    def encode(self, tensors: Tensors) -> list[Body]:
        """The parts of the body, which the caller joins to the header in one copy."""

    def decode(self, body: Body) -> Tensors: ...


def unflatten(values: NDArray[np.generic], shapes: tuple[Shape, ...]) -> list[NDArray[np.generic]]:
    edges = list(accumulate(map(math.prod, shapes), initial=0))
    if len(values) != edges[-1]:
        raise PayloadError(f"{len(values)} values arrived, where {edges[-1]} cross this cut")
    return [values[edges[n] : edges[n + 1]].reshape(shape) for n, shape in enumerate(shapes)]


class Raw:
    kind = Kind.RAW

    def __init__(self, shapes: tuple[Shape, ...]) -> None:
        self.shapes = shapes

    def encode(self, tensors: Tensors) -> list[Body]:
        return [np.ascontiguousarray(tensor, "<f4").data.cast("B") for tensor in tensors]

    def decode(self, body: Body) -> Tensors:
        # The copy also aligns the values, which follow a header of odd length.
        return [part.astype(np.float32) for part in unflatten(np.frombuffer(body, "<f4"), self.shapes)]


class Quantised:
    """Each tensor in equal steps from its least to its greatest value, then zstd."""

    def __init__(self, shapes: tuple[Shape, ...], bits: int) -> None:
        self.shapes, self.bits = shapes, bits
        self.kind = Kind.INT8 if bits == 8 else Kind.INT4
        self.count = sum(math.prod(shape) for shape in shapes)
        self.ranges = struct.Struct(f"<{2 * len(shapes)}f")

    def encode(self, tensors: Tensors) -> list[Body]:
        ranges, parts = [], []
        for tensor in tensors:
            low = tensor.min()
            step = (tensor.max() - low) / (2**self.bits - 1) or np.float32(1)
            scaled = tensor.ravel() - (low - step / 2)
            scaled /= step
            ranges += [low, step]
            parts.append(np.minimum(scaled, 2**self.bits - 1, out=scaled).astype(np.uint8))
        levels = np.concatenate(parts)
        if self.bits == 4:
            levels = np.append(levels, np.zeros(self.count % 2, np.uint8))
            levels = levels[0::2] * np.uint8(16) + levels[1::2]
        return [self.ranges.pack(*ranges), zstandard.compress(levels.data, 1)]

    def decode(self, body: Body) -> Tensors:
        ranges = self.ranges.unpack_from(body)
        packed = body[self.ranges.size :]
        if zstandard.frame_content_size(packed) != math.ceil(self.count * self.bits / 8):
            raise PayloadError(f"it does not hold the {self.count} values that cross this cut")
        levels = np.frombuffer(zstandard.decompress(packed), np.uint8)
        if self.bits == 4:
            levels = np.stack([levels >> 4, levels & 15], axis=1).ravel()[: self.count]
        tensors = [part.astype(np.float32) for part in unflatten(levels, self.shapes)]
        for tensor, low, step in zip(tensors, ranges[0::2], ranges[1::2], strict=True):
            tensor *= step
            tensor += low
        return tensors


def encode_features(codec: FeatureCodec, tensors: Tensors, cut: int) -> bytes:
    return b"".join([HEADER.pack(codec.kind, cut), *codec.encode(tensors)])


def builtin_codec(name: str, shapes: tuple[Shape, ...]) -> FeatureCodec:
    return Raw(shapes) if name == "raw" else Quantised(shapes, bits=int(name.removeprefix("int")))


def encode_jpeg(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    # Without the comment, which Pillow would copy over from the user's file.
    image.save(buffer, "JPEG", quality=quality, comment=b"")
    return buffer.getvalue()


def encode_image(image: Image.Image, jpeg_quality: int | None) -> bytes:
    """The payload of a task that is offloaded whole. With no quality it holds the pixels."""
    if jpeg_quality is None:
        return HEADER.pack(Kind.PIXELS, 0) + image.tobytes()
    return HEADER.pack(Kind.JPEG, 0) + encode_jpeg(image, jpeg_quality)


def decode_image(kind: int, body: Body, preprocess: Preprocess) -> Image.Image:
    size = preprocess.width, preprocess.height
    if kind == Kind.PIXELS:
        return Image.frombytes(preprocess.mode, size, bytes(body))
    image = Image.open(io.BytesIO(body), formats=["JPEG"])
    if (image.size, image.mode) != (size, preprocess.mode):
        raise PayloadError(f"the image is {image.mode} {image.size}, not {preprocess.mode} {size}")
    image.load()
    return image
