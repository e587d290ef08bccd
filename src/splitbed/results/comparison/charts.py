"""Draws means as points with their intervals: in named rows, or along a swept number.

There are no bars, since a bar's length means nothing on a logarithmic axis.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure

from splitbed.results.comparison.scales import Scale, scale_for, swept_scale
from splitbed.results.comparison.sheet import Frame, Rows, make_sheet
from splitbed.results.comparison.style import Style
from splitbed.results.report.render import PALETTE
from splitbed.results.statistics import Interval

# Darker than in a run's report, since thin orange or light blue lines fade in greyscale.
_COLOURS = [to_hex(0.85 * to_rgba_array(colour)[0, :3]) for colour in PALETTE]
# Shapes and dashes differ too: colours are lost in print, and equal results would hide one another.
_MARKERS = "osD^vx<>*pd+h"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2, 2.5)), (0, (4, 1, 1, 1, 1, 1)))
_MOST_MARKED_POINTS = 12
_ZERO = Interval(0, 0, 0, 0)
_ZERO_LINE: dict[str, Any] = {"color": "#555555", "linewidth": 0.6, "zorder": 1}


@dataclass(frozen=True)
class Series:
    label: str
    look: int
    """The number of its colour, marker and dashes."""
    points: Mapping[Any, Interval]
    """By swept number, or by the name of the setting."""


@dataclass(frozen=True)
class Panel:
    title: str
    series: Sequence[Series]
    signed: bool = False
    """Whether values can be below zero."""
    zero_line: bool = False

    def scale(self, style: Style) -> Scale:
        points = [point for series in self.series for point in series.points.values()]
        return scale_for(self.title, points + [_ZERO] * self.zero_line, style.scale, self.signed)


def look_of(number: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "markerfacecolor": "none",
        "linestyle": _DASHES[number % len(_DASHES)],
    }


def point_look_of(number: int) -> dict[str, Any]:
    return look_of(number) | {"linestyle": "none"}


def in_rows(panels: Sequence[Panel], style: Style) -> Figure:
    """A row for each setting, or for each series if there is one setting."""
    looks = _looks(panels)
    settings = list(dict.fromkeys(_places(panels)))
    several = len(settings) > 1
    rows = Rows(settings, len(looks)) if several else Rows(list(looks))
    scales = [panel.scale(style) for panel in panels]
    legend = {label: point_look_of(look) for label, look in looks.items() if several}
    figure, all_axes = make_sheet([Frame(scale, rows) for scale in scales], legend, style.width_in)
    for axes, panel, scale in zip(all_axes, panels, scales, strict=True):
        for series in panel.series:
            index = list(looks).index(series.label)
            offset = (index + 1) / (len(looks) + 1) - 0.5
            places = [settings.index(setting) + offset if several else index for setting in series.points]
            points = list(series.points.values())
            draw_intervals(axes, "x", places, points, scale, series.look)
            axes.plot([point.mean for point in points], places, **point_look_of(series.look))
        if panel.zero_line:
            axes.axvline(0, **_ZERO_LINE)
        _say_if_empty(axes, panel)
    return figure


def along_axis(panels: Sequence[Panel], swept: str, style: Style) -> Figure:
    """A line for each series, over at least two swept numbers."""
    x = swept_scale(swept, _places(panels))
    scales = [panel.scale(style) for panel in panels]
    legend = {label: look_of(look) for label, look in _looks(panels).items()}
    figure, all_axes = make_sheet([Frame(x, scale) for scale in scales], legend, style.width_in)
    for axes, panel, scale in zip(all_axes, panels, scales, strict=True):
        for series in panel.series:
            places = sorted(series.points)
            points = [series.points[place] for place in places]
            look, every = look_of(series.look), 1
            if len(places) > _MOST_MARKED_POINTS:
                every = math.ceil(2 * len(places) / _MOST_MARKED_POINTS)
                axes.fill_between(places, *_ends(points, scale), color=look["color"], alpha=0.15, linewidth=0)
            else:
                draw_intervals(axes, "y", places, points, scale, series.look)
            axes.plot(places, [p.mean for p in points], markevery=(series.look % every, every), **look)
        if panel.zero_line:
            axes.axhline(0, **_ZERO_LINE)
        _say_if_empty(axes, panel)
    return figure


def draw_intervals(
    axes: Axes, side: str, places: Sequence[float], points: Sequence[Interval], scale: Scale, look: int
) -> None:
    """Along the side x or y. An interval that the axis cuts off runs to its edge, and has no cap there."""
    lows, highs = _ends(points, scale)
    gaps = np.full(len(points), math.nan)
    along = np.column_stack([lows, highs, gaps]).ravel()
    across = np.column_stack([places, places, gaps]).ravel()
    axes.plot(
        *((along, across) if side == "x" else (across, along)),
        color=look_of(look)["color"],
        linewidth=0.6,
        marker="|" if side == "x" else "_",
        markersize=3,
        markeredgewidth=0.6,
        markevery=(along > scale.low).tolist(),
    )


def _ends(points: Sequence[Interval], scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    return np.maximum([point.low for point in points], scale.low), np.array([point.high for point in points])


def _looks(panels: Sequence[Panel]) -> dict[str, int]:
    return {series.label: series.look for panel in panels for series in panel.series}


def _places(panels: Sequence[Panel]) -> Iterable[Any]:
    return (place for panel in panels for series in panel.series for place in series.points)


def _say_if_empty(axes: Axes, panel: Panel) -> None:
    if not any(math.isfinite(point.mean) for series in panel.series for point in series.points.values()):
        axes.text(0.5, 0.5, "no values", transform=axes.transAxes, ha="center", va="center")
