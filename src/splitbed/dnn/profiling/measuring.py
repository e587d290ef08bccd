"""Measures what each cut costs on this host."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from PIL import Image

from splitbed.dnn.engine import Engine
from splitbed.dnn.images import normalise
from splitbed.world.profile import Cut, Profile

RESULT_BYTES = 0
MIN_PASSES, MAX_PASSES = 5, 40
BUDGET_S = 1.0
# Other work on the host only ever adds time, through shared caches, so a low quantile is the steady one.
QUANTILE = 0.25

Result = TypeVar("Result")


def timed(function: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    """The thread's CPU time does not count waiting for a core."""
    start = time.thread_time()
    result = function(*arguments)
    return result, time.thread_time() - start


def one_pass(engine: Engine, image: Image.Image) -> list[tuple[float, float, float, int]]:
    """For each cut: the seconds since the one before, to encode and to decode, and the bytes."""
    tensor, normalise_s = timed(normalise, image, engine.preprocess)
    features, layers_s = [[tensor]], [0.0]
    for cut in range(engine.last):
        tensors, seconds = timed(engine.advance, features[-1], cut, cut + 1)
        features.append(tensors)
        layers_s.append(seconds)
    layers_s[1] += normalise_s
    rows = []
    for cut in range(engine.last):
        payload, encode_s = timed(engine.encode, features[cut], cut) if cut else timed(engine.front, image, 0)
        assert isinstance(payload, bytes)
        decode_s = timed(engine.decode, payload, cut)[1] - (0 if cut else normalise_s)
        rows.append((layers_s[cut], encode_s, max(decode_s, 0), len(payload)))
    return [*rows, (layers_s[-1], 0.0, 0.0, RESULT_BYTES)]


def measure(engine: Engine, images: Sequence[Image.Image], codec: str) -> Profile:
    """The engine must have all of its model's cuts. Bytes are the mean over `images`."""
    passes: list[list[tuple[float, float, float, int]]] = []
    deadline = time.thread_time() + BUDGET_S
    while len(passes) < max(MIN_PASSES, len(images)) or (
        len(passes) < MAX_PASSES and time.thread_time() < deadline
    ):
        passes.append(one_pass(engine, images[len(passes) % len(images)]))
    table = np.array(passes)
    layers_s, encode_s, decode_s = np.quantile(table[:, :, :3], QUANTILE, axis=0).T
    each_size, time_s = table[: len(images), :, 3], layers_s.cumsum()
    sizes = each_size.mean(axis=0)
    ratios = (each_size / np.maximum(sizes, 1)).round(3).T.tolist()
    card = engine.model.card
    cuts = [
        Cut(
            point.name,
            point.flops,
            time_s=float(time_s[i]),
            bytes=float(sizes[i]),
            encode_s=float(encode_s[i]),
            decode_s=float(decode_s[i]),
            size_ratios=tuple(ratios[i]) if np.ptp(each_size[:, i]) else None,
        )
        for i, point in enumerate(card.cuts)
    ]
    return Profile(card.recipe.name, codec, tuple(cuts))
