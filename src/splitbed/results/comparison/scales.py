"""Chooses an axis for some values: linear or logarithmic, its limits, and ticks that have room."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
from matplotlib.scale import LinearScale, LogScale, ScaleBase, SymmetricalLogScale
from matplotlib.ticker import MaxNLocator

from splitbed.results.statistics import Interval

FLATTENING_RATIO = 10
"""An axis turns logarithmic when one value reaches more than this many times as far from zero as another."""
OVERHANG_PT = 4
"""How far a tick's label may reach past the end of its axis."""

_PADDING = 0.06
_MOST_DECADES = 6
_MOST_TICKS = 8
_TICK_GAP_PT = 5
_SUFFIXES = {"G": 1e9, "M": 1e6, "k": 1e3}


@dataclass(frozen=True)
class Scale:
    title: str
    low: float
    high: float
    log: bool = False
    linear_within: float = 0
    """If above zero, a logarithmic axis is linear this close to zero, and so can show zero and below."""
    marks: tuple[float, ...] = ()
    """Where to put the ticks if they have room."""

    @property
    def label(self) -> str:
        return f"{self.title}, log" if self.log else self.title

    def for_matplotlib(self) -> ScaleBase:
        if self.linear_within:
            return SymmetricalLogScale(None, linthresh=self.linear_within, linscale=0.7)
        return LogScale(None) if self.log else LinearScale(None)

    def padded(self) -> "Scale":
        """With room for markers at both ends."""
        transform = self.for_matplotlib().get_transform()
        low, high = transform.transform(np.array([self.low, self.high], dtype=float))
        margin = _PADDING * (high - low)
        low, high = transform.inverted().transform(np.array([low - margin, high + margin]))
        return replace(self, low=low, high=high)

    def ticks(self, length_pt: float, size_pt: Callable[[str], float]) -> dict[float, str]:
        """The densest round values whose labels, of this size along the axis, stay apart and on it."""
        transform = self.for_matplotlib().get_transform()
        best: dict[float, str] = {}
        for candidates in self._candidates():
            values = [value for value in candidates if self.low <= value <= self.high]
            start, end, *places = transform.transform(np.array([self.low, self.high, *values], dtype=float))
            ticks, spans_pt = {}, []
            for value, place, text in zip(values, places, _texts(values), strict=True):
                middle_pt, half_pt = length_pt * (place - start) / (end - start), size_pt(text) / 2
                if half_pt - OVERHANG_PT <= middle_pt <= length_pt - half_pt + OVERHANG_PT:
                    ticks[value] = text
                    spans_pt.append((middle_pt - half_pt, middle_pt + half_pt))
            apart = all(after[0] - before[1] >= _TICK_GAP_PT for before, after in pairwise(spans_pt))
            if apart and 2 <= len(ticks) <= _MOST_TICKS:
                return ticks
            best = best or dict(list(ticks.items())[:1])
        return best

    def _candidates(self) -> Iterator[Sequence[float]]:
        yield self.marks
        if self.log:
            farthest = max(-self.low, self.high)
            first, last = (math.floor(math.log10(v)) for v in (self.linear_within or self.low, farthest))
            if not self.linear_within:
                for steps in (1, 2, 5), (1, 3):
                    yield [step * 10.0**power for power in range(first, last + 1) for step in steps]
            for stride in range(1, last - first + 2):
                for top in last, last - 1:
                    powers = [10.0**power for power in range(top, first - 1, -stride)]
                    yield sorted([*powers, 0.0, *(-power for power in powers)])
        for bins in range(6, 1, -1):
            yield self._round_values(bins)
        # On a short axis with long labels, any two that fit still give the scale.
        yield from sorted(combinations(self._round_values(10), 2), key=lambda pair: pair[0] - pair[1])

    def _round_values(self, bins: int) -> list[float]:
        return np.asarray(
            MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]).tick_values(self.low, self.high)
        ).tolist()


def scale_for(title: str, points: Iterable[Interval], choice: str, signed: bool = False) -> Scale:
    """The axis for these means and their intervals. `choice` is auto, linear or log.

    Unless the values are `signed`, the axis ends at zero and cuts off an interval that reaches below it.
    """
    known = [point for point in points if math.isfinite(point.mean)]
    ends = [[end for end in (p.mean, p.low, p.high) if math.isfinite(end)] for p in known]
    reaches = [reach for own in ends if (reach := max(map(abs, own)))]
    if not reaches:
        return Scale(title, 0, 1).padded()
    low, high = min(map(min, ends)), max(map(max, ends))
    least_mean = min(point.mean for point in known)
    if not signed and least_mean >= 0:
        low = max(low, 0)
    if choice == "log" or (choice == "auto" and max(reaches) > FLATTENING_RATIO * min(reaches)):
        if least_mean > 0 and (low > 0 or not signed):
            # An interval that ends near or below zero would take up most of the axis.
            low = max(low, least_mean / 3)
            spare = max(1, math.sqrt(2 * low / high))
            return Scale(title, low / spare, high * spare, log=True).padded()
        nearest = max(min(reaches), max(reaches) / 10**_MOST_DECADES)
        return Scale(title, min(low, 0), max(high, 0), True, 10.0 ** round(math.log10(nearest))).padded()
    # From zero, so that gaps look their size, unless the near half of the axis would then be empty.
    if not 1e-4 * max(reaches) < high - low < max(reaches) / 2:
        low, high = min(low, 0), max(high, 0)
    return Scale(title, low, high).padded()


def swept_scale(title: str, swept: Iterable[float]) -> Scale:
    """Logarithmic for values such as 1, 10, 100, which are then spaced more evenly."""
    values = np.array(sorted(set(swept)), dtype=float)

    def evenness(places: np.ndarray) -> float:
        return np.diff(places).min() / np.ptp(places)

    wide = 0 < FLATTENING_RATIO * values[0] < values[-1]
    log = bool(wide and evenness(np.log(values)) > evenness(values))
    return Scale(title, values[0], values[-1], log, marks=tuple(values)).padded()


def _texts(values: Sequence[float]) -> list[str]:
    """Thousands become k where a label would otherwise have five digits."""
    shorten = any(abs(value) >= 1e4 for value in values)
    texts = []
    for value in values:
        suffix = next((s for s, size in _SUFFIXES.items() if shorten and abs(value) >= size), "")
        texts.append(f"{value / _SUFFIXES.get(suffix, 1):z.8g}{suffix}".replace("-", "\N{MINUS SIGN}"))
    return texts
