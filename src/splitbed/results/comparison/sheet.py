"""Lays panels out on a figure of an exact width, with text of one size that neither overlaps nor is cut off.

Matplotlib's own layouts neither wrap a label nor thin out ticks, and shrink panels to nothing instead.
Here text is measured first, and the figure is as tall as that makes it.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import NullFormatter, NullLocator

from splitbed.results.comparison.scales import OVERHANG_PT, Scale
from splitbed.results.comparison.wrapping import wrap

_PT_PER_IN = 72
_FONT_PT = 8
# Matplotlib ships both. The first matches a paper's Times, and the second has more alphabets.
_FONTS = ["STIXGeneral", "DejaVu Sans"]
_LINE_SPACING = 1.15
_LINE_PT = 9.5
_MOST_LINES = 4
_TICK_PT = 2.5
_PAD_PT = 2
_MARGIN_PT = OVERHANG_PT + 1
_GAP_PT = 2 * OVERHANG_PT + 2
_HANDLE_PT = 22
_POINT_ROW_PT = 5
_LEAST_PANEL_PT = 64
_ROOMY_PANEL_PT = 115
_ROOMY_ROWS_PANEL_PT = 80
_TALL_PT = 5.5 * _PT_PER_IN

_SETTINGS: dict[str, Any] = {
    "font.family": _FONTS,
    "font.size": _FONT_PT,
    "axes.titlesize": _FONT_PT,
    "axes.titlepad": 2 * _PAD_PT,
    "axes.labelpad": _PAD_PT,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e3e7eb",
    "grid.linewidth": 0.5,
    "lines.linewidth": 0.9,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "text.hinting": "no_hinting",
    # Publishers refuse Type 3 fonts, and a $ in a user's name is not mathematics.
    "pdf.fonttype": 42,
    "text.parse_math": False,
} | {
    f"{side}tick.{key}": value
    for side in "xy"
    for key, value in {"major.size": _TICK_PT, "major.pad": _PAD_PT, "major.width": 0.6}.items()
}


def paper_settings() -> AbstractContextManager[None]:
    """Draw and save within this. A user's own settings, such as a tight box, would change the width."""
    return matplotlib.style.context(["default", _SETTINGS])


@dataclass(frozen=True)
class Rows:
    """A vertical axis of names, the first on top. Row N spans N - 0.5 to N + 0.5."""

    names: Sequence[str]
    points_each: int = 1


@dataclass(frozen=True)
class Frame:
    """A panel's axes. Either all frames of a figure have the same rows, or none has any."""

    x: Scale
    y: Scale | Rows
    title: str = ""


@dataclass(frozen=True)
class _Grid:
    """Where the panels go. Lengths are in points."""

    columns: int
    left: float
    stride: float
    panel_width: float
    panel_height: float
    above: float
    below: float
    rows: int

    @property
    def row_height(self) -> float:
        return self.above + self.panel_height + self.below


def make_sheet(
    frames: Sequence[Frame], legend: Mapping[str, dict[str, Any]], width_in: float
) -> tuple[Figure, list[Axes]]:
    """A figure with an empty panel for each frame. `legend` has each entry's line properties."""
    width_pt = width_in * _PT_PER_IN
    figure = Figure(figsize=(width_in, 1), dpi=_PT_PER_IN)
    legend_pt = _add_legend(figure, legend, width_pt) if legend else 0
    grid = _best_grid(frames, width_pt)
    height_pt = legend_pt + grid.rows * grid.row_height
    figure.set_figheight(height_pt / _PT_PER_IN)
    panels = []
    for index, frame in enumerate(frames):
        row, column = divmod(index, grid.columns)
        left_pt = grid.left + column * grid.stride
        bottom_pt = (grid.rows - 1 - row) * grid.row_height + grid.below
        size = grid.panel_width / width_pt, grid.panel_height / height_pt
        panels.append(figure.add_axes((left_pt / width_pt, bottom_pt / height_pt, *size)))
        _set_axes(panels[-1], frame, grid, width_pt, leftmost=column == 0)
    _space_lines(figure)
    return figure, panels


def _best_grid(frames: Sequence[Frame], width_pt: float) -> _Grid:
    """The lowest with roomy panels and few holes, or else the lowest that fits."""
    grids = [_grid(frames, 1, width_pt)]
    for columns in range(2, len(frames) + 1):
        if (grid := _grid(frames, columns, width_pt)).panel_width < _LEAST_PANEL_PT:
            break
        grids.append(grid)
    roomy_pt = _ROOMY_ROWS_PANEL_PT if isinstance(frames[0].y, Rows) else _ROOMY_PANEL_PT
    roomy = [g for g in grids if g.panel_width >= roomy_pt and g.rows * g.row_height <= _TALL_PT]
    if roomy:
        return min(roomy, key=lambda g: (g.rows * (1.6 if len(frames) % g.columns else 1), g.columns))
    return min(grids, key=lambda g: (g.rows, g.columns))


def _grid(frames: Sequence[Frame], columns: int, width_pt: float) -> _Grid:
    if isinstance(rows := frames[0].y, Rows):
        names = _row_names(rows, width_pt)
        height_pt = _row_edges_pt(rows, names)[-1]
        left_pt = max(map(_width_pt, names)) + _TICK_PT + 2 * _PAD_PT
        between_pt = float(_GAP_PT)
    else:
        height_pt = min(max(0.45 * width_pt / columns, 80), 160)
        left_pt = max(_left_pt(frame.y, height_pt) for frame in frames if isinstance(frame.y, Scale))
        between_pt = left_pt + _MARGIN_PT
    panel_pt = (width_pt - left_pt - _MARGIN_PT - (columns - 1) * between_pt) / columns
    text_pt = max(panel_pt, _LEAST_PANEL_PT / 2)
    above_pt = _MARGIN_PT + max(_height_pt(_wrapped(frame.title, text_pt)) for frame in frames)
    label_pt = max(_height_pt(_wrapped(frame.x.label, text_pt)) for frame in frames)
    below_pt = _TICK_PT + 2 * _PAD_PT + _LINE_PT + label_pt
    count = math.ceil(len(frames) / columns)
    return _Grid(columns, left_pt, panel_pt + between_pt, panel_pt, height_pt, above_pt, below_pt, count)


def _left_pt(scale: Scale, height_pt: float) -> float:
    ticks_pt = max(map(_width_pt, scale.ticks(height_pt, _tick_height_pt).values()), default=0)
    return _height_pt(_wrapped(scale.label, height_pt)) + ticks_pt + _TICK_PT + 3 * _PAD_PT


def _set_axes(panel: Axes, frame: Frame, grid: _Grid, width_pt: float, leftmost: bool) -> None:
    # A fixed height spares Matplotlib from measuring the whole panel to place the title.
    panel.set_title(_wrapped(frame.title, grid.panel_width), y=1)
    _set_scale(panel, "x", frame.x, grid.panel_width)
    if isinstance(frame.y, Scale):
        _set_scale(panel, "y", frame.y, grid.panel_height)
        return
    names = _row_names(frame.y, width_pt)
    edges, edges_pt = np.arange(len(names) + 1) - 0.5, _row_edges_pt(frame.y, names)
    there, back = partial(np.interp, xp=edges, fp=edges_pt), partial(np.interp, xp=edges_pt, fp=edges)
    panel.set_yscale("function", functions=(there, back))
    panel.set_ylim(len(names) - 0.5, -0.5)
    shown = names if leftmost else []
    panel.set_yticks(range(len(shown)), shown)
    panel.grid(False, axis="y")
    for row in range(1, len(names), 2):
        panel.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", linewidth=0, zorder=0)


def _set_scale(panel: Axes, side: str, scale: Scale, length_pt: float) -> None:
    panel.set(**{f"{side}scale": scale.for_matplotlib()})
    axis = panel.xaxis if side == "x" else panel.yaxis
    ticks = scale.ticks(length_pt, _width_pt if side == "x" else _tick_height_pt)
    axis.set_ticks(list(ticks), list(ticks.values()))
    axis.set_minor_locator(NullLocator())
    axis.set_minor_formatter(NullFormatter())
    panel.set(**{f"{side}lim": (scale.low, scale.high), f"{side}label": _wrapped(scale.label, length_pt)})


def _add_legend(figure: Figure, entries: Mapping[str, dict[str, Any]], width_pt: float) -> float:
    """Returns its height in points."""
    room_pt, handle_pt = width_pt - 2 * _PAD_PT, _HANDLE_PT + 2 * _PAD_PT
    labels = [_wrapped(label, room_pt - handle_pt) for label in entries]
    widths_pt = [handle_pt + _width_pt(label) + _FONT_PT for label in labels]
    for rows in range(1, len(labels) + 1):
        columns = np.array_split(widths_pt, math.ceil(len(labels) / rows))
        if sum(map(max, columns)) - _FONT_PT <= room_pt:
            break
    legend = figure.legend(
        [Line2D([], [], **look) for look in entries.values()],
        labels,
        loc="upper center",
        ncols=len(columns),
        frameon=False,
        borderpad=0,
        borderaxespad=_PAD_PT / _FONT_PT,
        labelspacing=0.25,
        columnspacing=1,
        handlelength=_HANDLE_PT / _FONT_PT,
        handletextpad=2 * _PAD_PT / _FONT_PT,
    )
    _space_lines(figure)
    return legend.get_window_extent().height + 2 * _PAD_PT


def _space_lines(figure: Figure) -> None:
    """The default depends on the font and on Matplotlib's version, and has no setting."""
    for text in figure.findobj(Text):
        text.set_linespacing(_LINE_SPACING)


def _row_edges_pt(rows: Rows, names: Sequence[str]) -> np.ndarray:
    """A long name makes only its own row taller."""
    heights_pt = [max(_height_pt(name) + 3, _POINT_ROW_PT * (rows.points_each + 1)) for name in names]
    return np.cumsum([0, *heights_pt])


def _row_names(rows: Rows, width_pt: float) -> list[str]:
    return [_wrapped(name, min(0.38 * width_pt, 150)) for name in rows.names]


def _wrapped(text: str, width_pt: float) -> str:
    """A text of too many lines loses its middle, since names mostly differ at their ends."""
    kept = []
    for paragraph in text.splitlines():
        lines = wrap(paragraph, width_pt, _width_pt)
        kept += lines if len(lines) <= _MOST_LINES else [lines[0], "\N{HORIZONTAL ELLIPSIS}", *lines[-2:]]
    return "\n".join(kept)


def _height_pt(text: str) -> float:
    return _LINE_PT * len(text.splitlines())


def _tick_height_pt(_: str) -> float:
    return _FONT_PT


@lru_cache(maxsize=4096)
def _width_pt(text: str) -> float:
    font = FontProperties(family=_FONTS, size=_FONT_PT)
    sizes = (text_to_path.get_text_width_height_descent(line, font, False) for line in text.splitlines())
    return max((size[0] for size in sizes), default=0)
