"""Entropy-codes integers that come in groups of similar size.

Each group is coded with the two-sided geometric distribution that fits it best in this very image,
and one byte says which. So nothing is stored about the statistics, and unusual images cost little extra.
"""

import functools
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from splitbed.dnn.codecs import ans
from splitbed.dnn.codecs.payloads import Body, PayloadError

LIMIT = 2047
MEANS_APART = 1.25
# Mean magnitudes from 2**-12 to 2**10, built by multiplying so that every machine gets the same bits.
MEANS = np.cumprod([2.0**-12] + [MEANS_APART] * 68)
ALL_ZERO = 255
# The largest magnitude that each distribution can code.
REACH = np.minimum(15 + 32 * MEANS, LIMIT).astype(np.int32)


@functools.cache
def distributions() -> NDArray[np.int32]:
    """Where each value's range starts. Saved payloads depend on every rounding here."""
    starts = np.full((len(MEANS), 2 * LIMIT + 2), 2**ans.PRECISION, np.int32)
    for row, mean, reach in zip(starts, MEANS, REACH, strict=True):
        side = np.cumprod(np.full(reach, mean / (1 + np.sqrt(1 + mean * mean))))
        below = np.cumsum(np.concatenate([[0.0], side[::-1], [1.0], side]))
        count = 2 * reach + 1
        # Every value gets one slot, and they share the rest by their probability.
        row[:count] = (below[:-1] * ((2**ans.PRECISION - count) / below[-1])).astype(np.int32) + np.arange(
            count
        )
    return starts


def coded_groups(choices: bytes, edges: tuple[int, ...]) -> NDArray[np.int64]:
    groups = zip(pairwise(edges), choices, strict=True)
    rows = [(*span, choice, REACH[choice]) for span, choice in groups if choice != ALL_ZERO]
    return np.array(rows, np.int64).reshape(-1, 4)


def pack(symbols: NDArray[np.int32], edges: tuple[int, ...]) -> list[Body]:
    """Group `i` is `symbols[edges[i]:edges[i + 1]]`. Magnitudes must not exceed LIMIT."""
    magnitudes = np.abs(symbols)
    # The compiled loops check no index, and the edges come from a file.
    if len(symbols) != edges[-1] or magnitudes.view(np.uint32).max() > LIMIT:
        raise ValueError(f"expected {edges[-1]} values of at most {LIMIT}")
    means = np.add.reduceat(magnitudes, edges[:-1]) / np.diff(edges)
    nearest = np.searchsorted(MEANS[:-1] * MEANS_APART**0.5, means)
    wide_enough = np.searchsorted(REACH, np.maximum.reduceat(magnitudes, edges[:-1]))
    choices = np.where(means > 0, np.maximum(nearest, wide_enough), ALL_ZERO).astype(np.uint8).tobytes()
    words = ans.encode(symbols, coded_groups(choices, edges), distributions())
    return [choices, words.astype("<u4").tobytes()]


def unpack(body: Body, edges: tuple[int, ...]) -> NDArray[np.int32]:
    groups = len(edges) - 1
    choices = bytes(body[:groups])
    if len(choices) < groups or any(len(MEANS) <= choice < ALL_ZERO for choice in choices):
        raise PayloadError("its table of distributions is damaged")
    words, symbols = np.frombuffer(body[groups:], "<u4").astype(np.uint32), np.zeros(edges[-1], np.int32)
    if not ans.decode(words, coded_groups(choices, edges), distributions(), symbols):
        raise PayloadError("its coded values are damaged")
    return symbols
