"""How the kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from splitbed.world import arrivals, cpu, draws, links, radio, steps, synthetic

F = TypeVar("F", bound=Callable[..., Any])

# The kernel allocates nothing, and reference counts on its dozen arrays would cost more than its work.
_OPTIONS: dict[str, Any] = {"no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

_PHYSICS = (
    draws.mix,
    draws.uniform,
    arrivals.gap_s,
    synthetic.between,
    radio.sinr_rate_bps,
    radio.shared_rate_bps,
    cpu.job_speed,
    links.flight_s,
    steps.total_by,
    steps.time_of,
)
for _formula in _PHYSICS:
    register_jitable(**_OPTIONS)(_formula)


def _source_digest() -> str:
    paths = {*Path(__file__).parent.glob("*.py"), *(Path(f.__code__.co_filename) for f in _PHYSICS)}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:12]


def compiled(function: F) -> F:
    """For a function that only the kernel calls. It is inlined, since a World is a hundred words to pass."""
    return cast(F, numba.njit(forceinline=True, **_INNER_OPTIONS)(function))


def called(function: F) -> F:
    """For a function with few arguments and many callers, which would lengthen the compile if inlined."""
    return cast(F, numba.njit(**_INNER_OPTIONS)(function))


def merged(function: F) -> F:
    """For a function near the top with one caller. Compiled apart, all below it is optimised twice."""
    return cast(F, numba.njit(inline="always", **_INNER_OPTIONS)(function))


def entry_point(function: F) -> F:
    """For the function that Python calls.

    numba's cache watches only that function's own file. The digest in its name covers all that it calls.
    """
    function.__qualname__ += f"_{_source_digest()}"
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the package's folder nor the home folder can be written.
        return cast(F, numba.njit(**_OPTIONS)(function))
