"""What an agent logs with `context.log`, summed up by the second."""

import math
import re
import reprlib
import threading
from collections.abc import Callable
from typing import Any

from msgspec import Struct

MOST_NAMES = 32
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]{0,63}")
# Far below the largest float, so that no sum of values overflows.
_LARGEST = 1e100
# An agent logs as it decides and as it learns, which live are two threads. One lock for all agents leaves
# each of them free to be copied.
_LOCK = threading.Lock()


class Figures(Struct):
    count: int
    mean: float
    min: float
    max: float
    last: float

    def add(self, value: float) -> None:
        self.count += 1
        self.mean += (value - self.mean) / self.count
        self.min, self.max, self.last = min(self.min, value), max(self.max, value), value


class Metrics:
    """Until they `follow` a clock, all values fall in second 0, and take no more room."""

    def __init__(self) -> None:
        self._now_s: Callable[[], float] = float
        self.refused: dict[str, str] = {}
        """For each kind of mistake, the first."""
        self._names: set[str] = set()
        self._figures: dict[tuple[int, str], Figures] = {}

    def follow(self, now_s: Callable[[], float]) -> None:
        # A method would be copied with an agent that copies itself, and its whole object with it.
        self._now_s = now_s if now_s is float else lambda: now_s()

    def log(self, name: Any, value: Any) -> None:
        number, second = _number(value), max(int(self._now_s()), 0)
        with _LOCK:
            if not (isinstance(name, str) and (name in self._names or _NAME.fullmatch(name))):
                self._refuse(name, "a name is a letter, then up to 63 letters, digits or any of _ . / -")
            elif not abs(number) <= _LARGEST:
                self._refuse(name, "a value must be one finite number", f", not {reprlib.repr(value)}")
            elif figures := self._figures.get((second, name)):
                figures.add(number)
            elif name in self._names or len(self._names) < MOST_NAMES:
                self._names.add(name)
                self._figures[second, name] = Figures(1, number, number, number, number)
            else:
                self._refuse(name, f"an agent may log {MOST_NAMES} names")

    def take(self, until_s: float) -> list[tuple[int, str, Figures]]:
        """The seconds that were over by then."""
        with _LOCK:
            over = [key for key in self._figures if key[0] + 1 <= until_s]
            return [(*key, self._figures.pop(key)) for key in over]

    def _refuse(self, name: object, rule: str, detail: str = "") -> None:
        self.refused.setdefault(rule, f"log({reprlib.repr(name)}) was dropped: {rule}{detail}")


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, str | bytes) else float(value)
    except Exception:  # Converting runs the object's own code, which may raise anything.
        return math.nan
