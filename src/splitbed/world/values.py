"""Plain values, as models' outputs and apps' state and results are: their bytes, and their JSON."""

import base64
import json
from typing import Any

import msgpack
import numpy as np

PLAIN = "None, numbers, text, bytes, numpy arrays, and lists, tuples or dicts of these"

_TUPLE, _ARRAY, _SCALAR = range(3)


class NotPlain(ValueError):
    """The message says what the value holds that cannot be saved."""


def pack(value: Any) -> bytes:
    """`unpack` gives back an equal value of the same types. Whatever it could not is refused."""
    try:
        return _pack(value)
    except NotPlain:
        raise
    except (ValueError, OverflowError, RecursionError) as error:
        raise NotPlain(f"it is nested too deeply, or holds too large an integer ({error})") from None


def unpack(data: bytes | bytearray | memoryview) -> Any:
    return msgpack.unpackb(data, ext_hook=_unpack_other, strict_map_key=False)


def check_array(array: Any) -> None:
    if array.dtype.kind not in "biufcSUmM":
        raise NotPlain(f"it holds an array of dtype {array.dtype}; use one of numbers or text")


def to_json(value: Any) -> str:
    """Arrays become lists, and bytes base64 text."""
    try:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=_as_json)
    except NotPlain:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise NotPlain(f"it has no JSON form ({error})") from None


def _pack(value: Any) -> bytes:
    return msgpack.packb(value, default=_pack_other, strict_types=True)


def _pack_other(value: Any) -> Any:
    if type(value) is tuple:
        return msgpack.ExtType(_TUPLE, _pack(list(value)))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        check_array(value)
        code = _ARRAY if isinstance(value, np.ndarray) else _SCALAR
        return msgpack.ExtType(code, _pack([value.dtype.str, list(value.shape), value.tobytes()]))
    if type(value) is int:
        raise OverflowError("over 64 bits")
    raise NotPlain(f"it holds a {type(value).__name__}; use {PLAIN}")


def _unpack_other(code: int, data: bytes) -> Any:
    if code == _TUPLE:
        return tuple(unpack(data))
    dtype, shape, content = unpack(data)
    array = np.ndarray(shape, dtype, bytearray(content))
    return array if code == _ARRAY else array[()]


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    raise NotPlain(f"it holds a {type(value).__name__}; use {PLAIN}")
