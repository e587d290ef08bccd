"""Keeps the last finite `weights` of an agent, and puts them back when learning has spoilt them."""

import copy
import math
from collections.abc import Mapping, MutableMapping
from typing import Any

import numpy as np


class WeightsGuard:
    """`weights` is an array, a number, an object with `state_dict`, or dicts and lists of those."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._good: Any = None
        self.check()

    def check(self) -> bool:
        """Whether they are finite. If not, they are rolled back."""
        weights = getattr(self._agent, "weights", None)
        if _is_finite(weights):
            self._good = _copy(weights)
            return True
        if self._good is None:
            return True  # They never were, so what is not finite in them is meant.
        self._agent.weights = _restored(weights, self._good)
        return False


class _Module:
    """Kept with its state, since an optimiser refers to the very object."""

    def __init__(self, module: Any) -> None:
        self.module, self.state = module, copy.deepcopy(module.state_dict())


def _is_finite(weights: Any) -> bool:
    if isinstance(weights, np.ndarray | np.generic):
        return weights.dtype.kind not in "fc" or bool(np.isfinite(weights).all())
    if isinstance(weights, float):
        return math.isfinite(weights)
    if hasattr(weights, "state_dict"):
        return _is_finite(weights.state_dict())
    if isinstance(weights, Mapping):
        return all(map(_is_finite, weights.values()))
    if isinstance(weights, list | tuple):
        return all(map(_is_finite, weights))
    return bool(weights.isfinite().all()) if hasattr(weights, "isfinite") else True


def _copy(weights: Any) -> Any:
    if isinstance(weights, np.ndarray):
        return weights.copy()
    if hasattr(weights, "state_dict"):
        return _Module(weights)
    if isinstance(weights, Mapping):
        return {key: _copy(part) for key, part in weights.items()}
    if isinstance(weights, list | tuple):
        return [_copy(part) for part in weights]
    return weights.detach().clone() if hasattr(weights, "detach") else weights


def _restored(weights: Any, good: Any) -> Any:
    """In place where that can be done, since the agent may hold other references to the parts."""
    if isinstance(good, _Module):
        good.module.load_state_dict(good.state)
        return good.module
    if isinstance(good, dict):
        whole = weights if isinstance(weights, MutableMapping) else {}
        whole.update({key: _restored(whole.get(key), part) for key, part in good.items()})
        for key in whole.keys() - good.keys():
            del whole[key]
        return whole
    if isinstance(good, list):
        fits = isinstance(weights, list | tuple) and len(weights) == len(good)
        parts = [_restored(weights[at] if fits else None, part) for at, part in enumerate(good)]
        if isinstance(weights, list):
            weights[:] = parts
            return weights
        return getattr(weights, "_make", tuple)(parts) if isinstance(weights, tuple) else parts
    same_kind = all(getattr(weights, key, None) == getattr(good, key, None) for key in ("shape", "dtype"))
    if isinstance(good, np.ndarray) and isinstance(weights, np.ndarray) and same_kind:
        if weights.flags.writeable:
            weights[...] = good
            return weights
    elif hasattr(good, "detach") and same_kind:
        weights.detach().copy_(good)
        return weights
    return _copy(good)
