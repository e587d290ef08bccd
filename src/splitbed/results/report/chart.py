"""Plotly figures as plain dictionaries, and the thinning that bounds their size."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from splitbed.results.report.render import PALETTE

Spec = dict[str, Any]

MAX_POINTS = 3_000
BLUE, ORANGE, GREEN, PINK, SKY, RED = PALETTE[:6]
INK, GREY, GRID = "#1c2733", "#8593a1", "#e9edf1"


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    traces: list[Spec]
    layout: Spec
    wide: bool = False
    height_px: int = 320

    @property
    def figure(self) -> Spec:
        layout = {
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "margin": {"l": 10, "r": 14, "t": 34, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
            "hovermode": "closest",
        }
        return {"data": self.traces, "layout": layout | self.layout}


def axis(title: str = "", **options: Any) -> Spec:
    label = {"text": title, "standoff": 8, "font": {"size": 12}}
    return {"title": label, "automargin": True, "gridcolor": GRID, "zeroline": False, **options}


def rows_axis(**options: Any) -> Spec:
    """Names down the left side, first on top."""
    return axis(type="category", autorange="reversed", showgrid=False, ticklabelstandoff=6, **options)


def latency_axis(latency_ms: "pd.Series[float]", **options: Any) -> Spec:
    """Logarithmic when a few slow tasks would flatten all others."""
    if latency_ms.max() > 20 * latency_ms.median():
        ticks_ms = [digit * 10.0**power for power in range(-2, 9) for digit in (1, 3)]
        return axis("Latency (ms, log scale)", type="log", tickvals=ticks_ms, tickformat=",~f", **options)
    return axis("Latency (ms)", rangemode="tozero", **options)


def text(value: object) -> str:
    """Plotly reads some HTML, links included, in its labels."""
    return html.escape(str(value)[:120], quote=False)


def numbers(values: ArrayLike) -> list[float | None]:
    """Short in JSON. None breaks a line."""
    return [None if np.isnan(value) else float(f"{value:.7g}") for value in np.asarray(values, dtype=float)]


def line(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Spec:
    style = {"color": colour, "width": 2} | style
    return {"name": name, "x": numbers(x), "y": numbers(y), "mode": "lines", "line": style}


def dots(name: str, x: ArrayLike, y: ArrayLike, labels: list[str], colour: str, **style: Any) -> Spec:
    return {
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "hovertext": labels,
        "hoverinfo": "text",
        "mode": "markers",
        "marker": {"color": colour, "size": 5} | style,
    }


def bars(name: str, rows: list[str], values: ArrayLike, colour: str, unit: str) -> Spec:
    return {
        "type": "bar",
        "orientation": "h",
        "name": name,
        "y": rows,
        "x": numbers(values),
        "marker": {"color": colour},
        "hovertemplate": f"%{{x:,.3r}} {unit}",
    }


def columns(name: str, x: ArrayLike, values: ArrayLike, colour: str, unit: str) -> Spec:
    return {
        "type": "bar",
        "name": name,
        "x": numbers(x),
        "y": numbers(values),
        "marker": {"color": colour},
        "hovertemplate": f"%{{y:,.0f}} {unit}",
    }


def bar_gap(count: int) -> float:
    """Keeps one or two bars from filling the chart."""
    return max(0.25, 1 - count / 6)


def thin(table: pd.DataFrame, limit: int = MAX_POINTS) -> pd.DataFrame:
    """At most `limit` rows, evenly spread."""
    if len(table) <= limit:
        return table
    return table.iloc[np.linspace(0, len(table) - 1, limit).round().astype(int)]


def shown(drawn: int, total: int, things: str) -> str:
    """A caption's note that not everything is drawn."""
    return f" {drawn:,} of {total:,} {things} are drawn." if drawn < total else ""


def bin_centres(values: "pd.Series[float]", count: int) -> "pd.Series[float]":
    """The centre of each value's bin, out of `count` equal ones."""
    low = values.min()
    width = (values.max() - low) / count or 1.0
    return low + (((values - low) // width).clip(upper=count - 1) + 0.5) * width
