"""Ends whatever a user's code has started."""

import contextlib
import ctypes
import signal
import sys
from collections.abc import Iterable, Iterator

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _started_since(earlier: set[psutil.Process]) -> set[psutil.Process]:
    found, spared = set(descendants()), set(earlier)
    for process in earlier:
        with contextlib.suppress(psutil.Error):
            spared.update(process.children(recursive=True))
    return found - spared


def signal_all(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


@contextlib.contextmanager
def leaving_no_process() -> Iterator[None]:
    """On leaving, kills all that this process started meanwhile. It is for a `main`, not for a library.

    Linux hands this process every orphan below it, so even a child that forks twice is found.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    # A shell can leave its own children to a command, as in `splitbed run demo > >(tee log)`.
    earlier = set(descendants())
    try:
        yield
    finally:
        # All are stopped first, so that none can take the place of one that dies.
        stopped: set[psutil.Process] = set()
        while running := _started_since(earlier) - stopped:
            signal_all(running, signal.SIGSTOP)
            stopped |= running
        signal_all(stopped, signal.SIGKILL)
