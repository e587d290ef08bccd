"""Observations and decisions as plain values, for the bus and for decisions.csv, and back again.

JSON has no infinity, so null stands for it, and the text "-inf" for its negative.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from functools import cache, partial
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from splitbed.control import api
from splitbed.scenario.model import Slot

TYPES: dict[Slot, tuple[Any, Any]] = {
    "partition": (api.PartitionObservation, api.PartitionDecision),
    "offload": (api.OffloadObservation, api.OffloadDecision),
    "migration": (api.MigrationObservation, api.MigrationDecision),
}
"""Of each slot's observation and decision."""
_encode = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode


def observation_from(slot: Slot, fields: Mapping[str, Any]) -> api.Observation:
    return _rebuild(TYPES[slot][0], fields)


def decision_from(slot: Slot, fields: Mapping[str, Any]) -> api.Decision:
    return _rebuild(TYPES[slot][1], fields)


def to_json(fields: Mapping[str, Any]) -> str:
    text = _encode(fields)
    return (_encode(_signed(fields)) if b"null" in text else text).decode()


class Changes:
    """Gives the fields of each observation in a series that differ from those of the one before."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}
        self._marks: dict[str, Any] = {}

    def of(self, observation: Any) -> dict[str, Any]:
        changed, values, marks = {}, self._values, self._marks
        for name in observation.__dataclass_fields__:
            value = getattr(observation, name)
            if value is values.get(name, self):
                continue
            values[name] = value
            if hasattr(value, "__dataclass_fields__"):
                if not isinstance(marks.get(name), Changes):
                    marks[name] = Changes()
                if part := marks[name].of(value):
                    changed[name] = part
            elif (mark := _mark(value)) != marks.get(name, self):
                changed[name], marks[name] = value, mark
        return changed


def updated(fields: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Undoes `Changes`."""
    return dict(fields) | {
        name: updated(fields.get(name) or {}, value) if isinstance(value, dict) else value
        for name, value in changes.items()
    }


def _mark(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, tuple) and value and isinstance(value[0], np.ndarray):
        return tuple(map(_mark, value))
    return value


def _signed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _signed(value.tolist()) if value.dtype.kind == "f" and (value == -math.inf).any() else value
    if isinstance(value, dict):
        return {name: _signed(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_signed(part) for part in value]
    return "-inf" if isinstance(value, float) and value == -math.inf else value


def _rebuild(kind: Any, fields: Mapping[str, Any]) -> Any:
    readers = _readers(kind)
    return kind(**{name: readers[name](value) for name, value in fields.items()})


@cache
def _readers(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: _reader(hint) for name, hint in get_type_hints(kind).items()}


def _reader(hint: Any) -> Callable[[Any], Any]:
    origin, parts = get_origin(hint), get_args(hint)
    if is_dataclass(hint):
        return lambda value: value and _rebuild(hint, value)
    if origin in (Union, UnionType):
        first = _reader(parts[0])
        return lambda value: first(value) if isinstance(value, list | dict) else value
    if origin is tuple:
        each = _reader(parts[0])
        return lambda value: tuple(map(each, value))
    for alias, dtype in ((api.Floats, np.float64), (api.Ints, np.int64), (api.Bools, np.bool_)):
        if hint == alias:
            return partial(_array, dtype)
    return _float if hint is float else lambda value: value


def _float(value: Any) -> float:
    return math.inf if value is None else float(value)


def _array(dtype: Any, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value
    array = np.array(value, dtype)
    return np.where(np.isnan(array), math.inf, array) if dtype is np.float64 else array
