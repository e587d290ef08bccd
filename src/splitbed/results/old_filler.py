"""The filler of runs that have no effects.csv. Their history is checked by making it again."""

import hashlib
from collections.abc import Iterable

import numpy as np

_PAGE_BYTES = 16_384


def filler_digest(seed: int, ue: int, size_bytes: int, task_ids: Iterable[str], rewrite_bytes: int) -> str:
    filler = np.frombuffer(np.random.default_rng([seed, ue]).bytes(size_bytes), np.uint8).copy()
    rewrite_bytes = min(rewrite_bytes, size_bytes)
    for task_id in task_ids if rewrite_bytes else ():
        rng = np.random.default_rng(list(task_id.encode()))
        start = int(rng.integers((size_bytes - rewrite_bytes) // _PAGE_BYTES + 1)) * _PAGE_BYTES
        filler[start : start + rewrite_bytes] ^= np.frombuffer(rng.bytes(rewrite_bytes), np.uint8)
    return hashlib.sha256(filler.data).hexdigest()[:32]
