"""Range asymmetric numeral systems (Duda, 2013), with a 64-bit state, 32-bit words and 24-bit probabilities.

A distribution is a row of `starts`: symbol `s` takes the range from `starts[s]` to `starts[s + 1]`. Words
are a stack, with the final state on top. Both loops compile on import, so that no task waits for that.
"""

import numba
import numpy as np
from numpy.typing import NDArray

PRECISION = 24
# As numba would otherwise mix unsigned values with signed literals into floats.
_BITS, _WORD_BITS, _ZERO = np.uint64(PRECISION), np.uint64(32), np.uint64(0)
_SLOT_MASK, _FULL_FROM = np.uint64(2**PRECISION - 1), np.uint64(64 - PRECISION)

Array = NDArray[np.int32]


@numba.njit("uint32[::1](int32[::1], int64[:, ::1], int32[:, ::1])", nogil=True)
def encode(symbols: Array, groups: NDArray[np.int64], starts: Array) -> NDArray[np.uint32]:
    """Each row of `groups` is a first symbol, an end, a distribution, and its symbol for the value 0."""
    words = np.empty(len(symbols) + 2, np.uint32)
    state, count = _ZERO, 0
    for group in range(len(groups) - 1, -1, -1):
        first, end, distribution, centre = groups[group]
        row = starts[distribution]
        for index in range(end - 1, first - 1, -1):
            symbol = symbols[index] + centre
            start, width = np.uint64(row[symbol]), np.uint64(row[symbol + 1] - row[symbol])
            if state >> _FULL_FROM >= width:
                words[count] = state
                state, count = state >> _WORD_BITS, count + 1
            state = (state // width << _BITS) + start + state % width
    while state:
        words[count] = state
        state, count = state >> _WORD_BITS, count + 1
    return words[:count]


@numba.njit("boolean(uint32[::1], int64[:, ::1], int32[:, ::1], int32[::1])", nogil=True)
def decode(words: NDArray[np.uint32], groups: NDArray[np.int64], starts: Array, symbols: Array) -> bool:
    """Fills `symbols`, and tells whether that used the words up exactly."""
    state, count = _ZERO, len(words)
    for _ in range(min(count, 2)):
        state, count = state << _WORD_BITS | np.uint64(words[count - 1]), count - 1
    for group in range(len(groups)):
        first, end, distribution, centre = groups[group]
        row = starts[distribution]
        for index in range(first, end):
            # Small magnitudes are the likely ones, so the search goes outwards from 0.
            slot, symbol = np.int64(state & _SLOT_MASK), centre
            while slot < row[symbol]:
                symbol -= 1
            while slot >= row[symbol + 1]:
                symbol += 1
            symbols[index] = symbol - centre
            state = (state >> _BITS) * np.uint64(row[symbol + 1] - row[symbol]) + np.uint64(
                slot - row[symbol]
            )
            if count and not state >> _WORD_BITS:
                state, count = state << _WORD_BITS | np.uint64(words[count - 1]), count - 1
    return count == 0 and state == 0
