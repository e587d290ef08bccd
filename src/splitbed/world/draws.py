"""Random numbers that are a function of the seed, a UE and a count.

No generator is carried around, so every process and the twin see the same tasks in whatever order they ask.
"""

from typing import Any

import numpy as np

GAP, IMAGE, SIZE, DEADLINE, BACKLOG, SHADOWING, REPORTS = range(7)
_STREAMS = 8
_MORE_THAN_UES = 2**32


def mix(bits: Any) -> Any:
    """One step of SplitMix64 (Steele, Lea and Flood, 2014), on unsigned 64-bit values."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def ue_keys(seed: int, ues: Any) -> Any:
    """The key of each UE in an array."""
    return mix(mix(np.array([seed], np.uint64)) + np.uint64(ues))


def way_keys(seed: int, ways: Any) -> Any:
    """The key of each direction of a link in an array."""
    return ue_keys(seed, ways + _MORE_THAN_UES)


def uniform(key: Any, stream: int, count: Any) -> Any:
    """Draw number `count` of a UE's stream, in (0, 1). Outside numba, `key` must be an array."""
    bits = mix(key ^ mix(key + np.uint64(count * _STREAMS + stream)))
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52
