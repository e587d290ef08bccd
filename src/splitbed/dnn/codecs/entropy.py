"""Entropy-codes integers that come in groups of similar size.

Each group is coded with the two-sided geometric distribution that fits it best in this very image,
and one byte says which. So nothing is stored about the statistics, and unusual images cost little extra.
"""

import functools
from itertools import pairwise
from typing import Any

import constriction
import numpy as np
from numpy.typing import NDArray

from splitbed.dnn.codecs.payloads import Body, PayloadError

LIMIT = 2047
MEANS_APART = 1.25
# Mean magnitudes from 2**-12 to 2**10, built by multiplying so that every machine gets the same bits.
MEANS = np.cumprod([2.0**-12] + [MEANS_APART] * 68)
ALL_ZERO = 255
# The largest magnitude that each distribution can code. Short tables decode faster.
REACH = np.minimum(15 + 32 * MEANS, LIMIT).astype(np.int32)


@functools.cache
def distribution(index: int) -> Any:
    mean = MEANS[index]
    ratio = mean / (1 + np.sqrt(1 + mean * mean))
    side = np.cumprod(np.full(REACH[index], ratio))
    return constriction.stream.model.Categorical(np.concatenate([side[::-1], [1.0], side]), perfect=False)


def pack(symbols: NDArray[np.int32], edges: tuple[int, ...]) -> list[Body]:
    """Group `i` is `symbols[edges[i]:edges[i + 1]]`. Magnitudes must not exceed LIMIT."""
    magnitudes = np.abs(symbols)
    means = np.add.reduceat(magnitudes, edges[:-1]) / np.diff(edges)
    nearest = np.searchsorted(MEANS[:-1] * MEANS_APART**0.5, means)
    wide_enough = np.searchsorted(REACH, np.maximum.reduceat(magnitudes, edges[:-1]))
    choices = np.where(means > 0, np.maximum(nearest, wide_enough), ALL_ZERO).astype(np.uint8).tobytes()
    coder = constriction.stream.stack.AnsCoder()
    for choice, (start, stop) in reversed(list(zip(choices, pairwise(edges), strict=True))):
        if choice != ALL_ZERO:
            coder.encode_reverse(symbols[start:stop] + REACH[choice], distribution(choice))
    return [choices, coder.get_compressed().astype("<u4").tobytes()]


def unpack(body: Body, edges: tuple[int, ...]) -> NDArray[np.int32]:
    groups = len(edges) - 1
    choices = bytes(body[:groups])
    if len(choices) < groups or any(len(MEANS) <= choice < ALL_ZERO for choice in choices):
        raise PayloadError("its table of distributions is damaged")
    coder = constriction.stream.stack.AnsCoder(np.frombuffer(body[groups:], "<u4").astype(np.uint32))
    symbols = np.zeros(edges[-1], np.int32)
    for choice, (start, stop) in zip(choices, pairwise(edges), strict=True):
        if choice != ALL_ZERO:
            symbols[start:stop] = coder.decode(distribution(choice), stop - start) - REACH[choice]
    if not coder.is_empty():
        raise PayloadError("its coded values are damaged")
    return symbols
