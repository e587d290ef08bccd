"""Requests to end a live run early. The first lets it wind up, and a second does not wait for that."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

# Under make, one Ctrl-C can arrive twice: from the terminal and from make.
_SAME_INTERRUPT_S = 0.5
_WIND_UP_S = 15.0


class Interrupts:
    def __init__(self) -> None:
        self._times_s: list[float] = []

    def __bool__(self) -> bool:
        return bool(self._times_s)

    def add(self) -> None:
        self._times_s.append(time.monotonic())

    @property
    def wait_no_longer(self) -> bool:
        if not self._times_s:
            return False
        first_s, last_s = self._times_s[0], self._times_s[-1]
        return last_s - first_s > _SAME_INTERRUPT_S or time.monotonic() - first_s > _WIND_UP_S

    @contextlib.contextmanager
    def from_signals(self) -> Iterator[None]:
        """Puts off the KeyboardInterrupt until the block has ended. Only the main thread gets signals."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        signals = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] if on_main_thread else []
        # nohup's choice stands.
        signals = [n for n in signals if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
        earlier = len(self._times_s)
        before = [signal.signal(number, lambda *_: self.add()) for number in signals]
        try:
            yield
        finally:
            for number, handler in zip(signals, before, strict=True):
                signal.signal(number, handler)
        if on_main_thread and len(self._times_s) > earlier:
            raise KeyboardInterrupt
