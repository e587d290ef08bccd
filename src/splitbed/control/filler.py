"""A UE's filler state: incompressible bytes that follow from the seed and the tasks recorded so far.

Being a pure function of those, it can be rebuilt after a crash and verified after a migration.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from splitbed.scenario.model import Service

PAGE_BYTES = 16_384


def state_sizes(service: Service, starting_cells: Sequence[int]) -> list[int]:
    """Each UE's bytes of filler, given the cell whose service it starts in."""
    if service.ue_state_mb is not None:
        return [round(service.ue_state_mb * 1e6)] * len(starting_cells)
    sharers = np.bincount(starting_cells)
    return [round(service.state_mb * 1e6 / sharers[cell]) for cell in starting_cells]


def rewrite(filler: bytearray, task_id: str, size_bytes: int) -> range:
    """Apply one task's change and return the pages it touched."""
    size_bytes = min(size_bytes, len(filler))
    if size_bytes == 0:
        return range(0)
    rng = np.random.default_rng(list(task_id.encode()))
    start = int(rng.integers((len(filler) - size_bytes) // PAGE_BYTES + 1)) * PAGE_BYTES
    # XOR keeps every task's mark: a page lost in a migration cannot be hidden by a later write.
    window = np.frombuffer(filler, np.uint8, size_bytes, start)
    window ^= np.frombuffer(rng.bytes(size_bytes), np.uint8)
    return range(start // PAGE_BYTES, (start + size_bytes - 1) // PAGE_BYTES + 1)


def replay(seed: int, ue: int, size_bytes: int, task_ids: Iterable[str], rewrite_bytes: int) -> bytearray:
    filler = bytearray(np.random.default_rng([seed, ue]).bytes(size_bytes))
    for task_id in task_ids:
        rewrite(filler, task_id, rewrite_bytes)
    return filler


def digest(filler: bytearray) -> str:
    return hashlib.sha256(filler).hexdigest()[:32]
