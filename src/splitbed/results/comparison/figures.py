"""A comparison's figures. Matplotlib draws them, since it writes PDF with no browser."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from splitbed.results.comparison.analysis import Comparison, Group
from splitbed.results.comparison.charts import (
    Panel,
    Series,
    along_axis,
    draw_intervals,
    in_rows,
    look_of,
    point_look_of,
)
from splitbed.results.comparison.design import plain
from splitbed.results.comparison.metrics import HEADLINE, METRICS, metric_of
from splitbed.results.comparison.scales import Scale, scale_for
from splitbed.results.comparison.sheet import Frame, make_sheet
from splitbed.results.comparison.style import Style
from splitbed.results.statistics import NO_VALUES, Interval

_MEANS = {
    "latency": ("Latency", ("latency_mean_ms", "latency_p50_ms", "latency_p95_ms")),
    "cost": ("Cost and energy", ("weighted_cost", "energy_mj")),
    "deadlines": ("Deadline misses", ("missed_percent", "failed_percent")),
    "migrations": ("Migration interruption", ("migrations", "interruption_p50_ms", "interruption_p99_ms")),
}
PLATES = (*_MEANS, "metrics", "differences", "distribution", "tradeoff")
MAX_SETTINGS = 12
_PAGE_HEIGHT_IN = 9


@dataclass(frozen=True)
class Plate:
    name: str
    title: str
    caption: str
    figure: Figure


class Plotter:
    def __init__(self, comparison: Comparison, style: Style) -> None:
        self._comparison, self._style = comparison, style
        self._groups = [group for group in comparison.groups if group.outcomes]
        self._variants = list(dict.fromkeys(group.variant for group in comparison.groups))
        settings = list(dict.fromkeys(group.setting_label for group in self._groups))
        self._by_setting = {
            setting.replace(", ", "\n"): [group for group in self._groups if group.setting_label == setting]
            for setting in settings[:MAX_SETTINGS]
        }
        self._cut = f" The first {MAX_SETTINGS} settings are drawn." if len(settings) > MAX_SETTINGS else ""
        across = comparison.design.across
        swept = [value for group in self._groups for value in group.setting.values()]
        numeric = len(across) == 1 and all(type(v) in (int, float) and math.isfinite(v) for v in swept)
        self._axis_key = across[0] if numeric and len(settings) > 1 else None

    def plates(self) -> Iterator[Plate]:
        for plate in self._plates() if self._groups else ():
            if plate.figure.get_figheight() > _PAGE_HEIGHT_IN:
                advice = " It is taller than a page: choose fewer metrics or settings, or a greater width."
                plate = replace(plate, caption=plate.caption + advice)
            yield plate

    def _plates(self) -> Iterator[Plate]:
        chosen = self._style.metrics
        cut = "" if self._axis_key else self._cut
        for name, (title, metrics) in ({"metrics": ("Chosen metrics", chosen)} if chosen else _MEANS).items():
            if name != "migrations" or self._comparison.varying(["migrations"]):
                caption = "Means over seeds, with 95 % intervals." + cut
                yield Plate(name, title, caption, self._metrics(metrics))
        if any(change.count for group in self._groups for change in group.differences.values()):
            baseline = plain(self._comparison.design.baseline)
            caption = f"Each run minus that of {baseline} with the same seed."
            if all(metric_of(metric).better < 0 for metric in chosen):
                caption += " Below zero is better."
            figure = self._metrics(chosen or HEADLINE, paired=True)
            yield Plate("differences", "Paired differences", caption + cut, figure)
        if not chosen or any(metric.startswith("latency_") and metric in METRICS for metric in chosen):
            caption = "Each run weighs the same. Failed tasks keep a curve below 100 %." + self._cut
            yield Plate("distribution", "Latency distributions", caption, self._distributions())
        pair = chosen[:2] or ("latency_mean_ms", "energy_mj")
        if len(pair) == 2 and any(all(group.means[key].count for key in pair) for group in self._groups):
            y, x = pair
            both_costs = metric_of(x).better < 0 and metric_of(y).better < 0
            caption = "Means over seeds." + " Down and to the left is better." * both_costs
            yield Plate("tradeoff", "Trade-off", caption + self._cut, self._tradeoff(x, y))

    def _label(self, variant: Any) -> str:
        by = self._comparison.design.by
        return plain(variant) if by == "agent" else f"{by} = {plain(variant)}"

    def _metrics(self, metrics: Sequence[str], paired: bool = False) -> Figure:
        panels = [self._panel(metric, paired) for metric in metrics]
        if self._axis_key:
            return along_axis(panels, self._axis_key, self._style)
        return in_rows(panels, self._style)

    def _panel(self, key: str, paired: bool) -> Panel:
        if self._axis_key:
            placed = [(group.setting[self._axis_key], group) for group in self._groups]
        else:
            placed = [(setting, group) for setting, groups in self._by_setting.items() for group in groups]
        series = []
        for look, variant in enumerate(self._variants):
            points = {place: NO_VALUES for place, _ in placed} | {
                place: (group.differences if paired else group.means).get(key, NO_VALUES)
                for place, group in placed
                if group.variant == variant
            }
            if not (paired and variant == self._comparison.design.baseline):
                series.append(Series(self._label(variant), look, points))
        metric = metric_of(key)
        title = f"\N{GREEK CAPITAL LETTER DELTA} {metric.title}" if paired else metric.title
        return Panel(title, series, signed=paired or metric.signed, zero_line=paired)

    def _distributions(self) -> Figure:
        curves = [[(group, *_curve(group)) for group in groups] for groups in self._by_setting.values()]
        share = Scale("Tasks completed (%)", 0, 103)
        frames = [
            Frame(self._latency_scale([latency_ms for _, latency_ms, _ in own]), share, setting)
            for setting, own in zip(self._by_setting, curves, strict=True)
        ]
        legend = {self._label(variant): look_of(look) for look, variant in enumerate(self._variants)}
        figure, panels = make_sheet(frames, legend, self._style.width_in)
        for panel, own in zip(panels, curves, strict=True):
            for group, latency_ms, percent in own:
                look = self._variants.index(group.variant)
                # Staggered, so that the markers of equal curves all show.
                every = math.ceil(len(percent) / 4) or 1
                first = every * (look + 1) // (len(self._variants) + 1)
                panel.plot(latency_ms, percent, markevery=(first, every), **look_of(look))
        return figure

    def _latency_scale(self, curves_ms: Sequence[np.ndarray]) -> Scale:
        """Each curve counts with its start, its median and its end, so a long tail can flatten it too."""
        points = []
        for curve_ms in filter(len, curves_ms):
            start, median, end = np.quantile(curve_ms, [0, 0.5, 1])
            points += [Interval(start, start, median, 1), Interval(end, end, end, 1)]
        return scale_for("Latency (ms)", points, self._style.scale)

    def _tradeoff(self, x: str, y: str) -> Figure:
        def scale(key: str, groups: list[Group]) -> Scale:
            metric, means = metric_of(key), [group.means[key] for group in groups]
            return scale_for(metric.title, means, self._style.scale, metric.signed)

        scales = {setting: (scale(x, own), scale(y, own)) for setting, own in self._by_setting.items()}
        frames = [Frame(*both, setting) for setting, both in scales.items()]
        legend = {self._label(variant): point_look_of(look) for look, variant in enumerate(self._variants)}
        figure, panels = make_sheet(frames, legend, self._style.width_in)
        for panel, (setting, (x_scale, y_scale)) in zip(panels, scales.items(), strict=True):
            for group in self._by_setting[setting]:
                look, across, up = self._variants.index(group.variant), group.means[x], group.means[y]
                draw_intervals(panel, "x", [up.mean], [across], x_scale, look)
                draw_intervals(panel, "y", [across.mean], [up], y_scale, look)
                panel.plot(across.mean, up.mean, **point_look_of(look))
        return figure


def _curve(group: Group) -> tuple[np.ndarray, np.ndarray]:
    """Latencies in ms, and the percentage of tasks that completed within each."""
    pooled_ms = np.sort(np.concatenate([outcome.quantiles_ms for _, outcome in group.outcomes]))
    percent = 100 * np.arange(1, len(pooled_ms) + 1) / len(pooled_ms)
    kept = np.flatnonzero(np.isfinite(pooled_ms))[:: -len(group.outcomes)][::-1]
    return pooled_ms[kept], percent[kept]
