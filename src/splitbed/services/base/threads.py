"""Threads for long computations, which must not hold up packets, timers and decisions."""

import asyncio
import contextlib
import ctypes
import os
import platform
import struct
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

# A third of an ordinary thread's claim on a core. Any less, and other programs on the host could starve it.
_NICENESS = 5
# From Linux 6.12, a thread that wakes takes the core at once from one with a longer slice, not a tick later.
_SLICE_NS = 20_000_000
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
_SCHED_ATTR = struct.Struct("IIQiIQQQ")  # size, policy, flags, niceness, priority, slice, deadline, period


def _give_way() -> None:
    """Best effort: neither Python nor most C libraries wrap this call, and a sandbox may refuse it."""
    if call := _SCHED_SETATTR.get(platform.machine()):
        niceness = os.nice(0) + _NICENESS
        wish = _SCHED_ATTR.pack(_SCHED_ATTR.size, os.SCHED_OTHER, 0, niceness, 0, _SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, wish, 0)


class SideThread:
    """Makes calls in turn. An executor's second future and its locks would cost each task over half a ms."""

    def __init__(self, gives_way: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._gives_way = gives_way
        self._start()

    def _start(self) -> None:
        self._orders: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, args=[self._orders], daemon=True)
        self._thread.start()

    def run(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        future = self._loop.create_future()
        self._orders.put(partial(self._call, future, function, arguments))
        return future

    def close(self) -> None:
        """The thread ends after the calls already ordered."""
        self._orders.put(None)

    def interrupt(self) -> None:
        """Raise SystemExit in the current call, and make the later ones on a new thread.

        A call that waits in C code ends only when that returns.
        """
        orders, ident = self._orders, ctypes.c_ulong(self._thread.ident or 0)
        self._start()
        with contextlib.suppress(Empty):
            while True:
                self._orders.put(orders.get_nowait())
        orders.put(None)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))

    def _work(self, orders: "SimpleQueue[Callable[[], None] | None]") -> None:
        if self._gives_way:
            _give_way()
        for order in iter(orders.get, None):
            order()

    def _call(
        self, future: asyncio.Future[T], function: Callable[..., T], arguments: tuple[object, ...]
    ) -> None:
        try:
            self._loop.call_soon_threadsafe(_settle, future, future.set_result, function(*arguments))
        except BaseException as error:
            self._loop.call_soon_threadsafe(_settle, future, future.set_exception, error)


def _settle(future: asyncio.Future[Any], settle: Callable[[Any], None], outcome: object) -> None:
    if not future.cancelled():
        settle(outcome)
