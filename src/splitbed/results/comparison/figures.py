"""A comparison's figures. Matplotlib draws them, since it writes PDF with no browser."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from splitbed.results.comparison.analysis import Comparison, Group
from splitbed.results.comparison.design import plain
from splitbed.results.comparison.metrics import METRICS
from splitbed.results.comparison.text_tables import HEADLINE
from splitbed.results.report.render import PALETTE

PLATES = ("latency", "differences", "distribution", "tradeoff", "deadlines", "migrations")
MAX_SETTINGS = 12
WIDTH_IN = 10
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9edf1",
    "errorbar.capsize": 2.5,
    "figure.constrained_layout.use": True,
    # Publishers refuse Type 3 fonts, and a $ in a user's name is not mathematics.
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
# Shapes and dashes differ too: colours are lost in print, and equal results would hide one another.
_MARKERS = "osD^vPX"
_DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class Plate:
    name: str
    title: str
    caption: str
    figure: Figure


class Plotter:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        counted = [group for group in comparison.groups if group.outcomes]
        self._settings = list(dict.fromkeys(group.setting_label for group in counted))
        self._variants = list(dict.fromkeys(group.variant for group in comparison.groups))
        self._groups = counted
        across = comparison.design.across
        numeric = len(across) == 1 and all(type(g.setting[across[0]]) in (int, float) for g in counted)
        self._axis_key = across[0] if numeric and len(self._settings) > 1 else None

    def plates(self) -> Iterator[Plate]:
        if not self._groups:
            return
        cut = f" The first {MAX_SETTINGS} settings are drawn." if len(self._settings) > MAX_SETTINGS else ""
        bars = "Means over seeds, with 95 % intervals." + ("" if self._axis_key else cut)
        yield Plate(
            "latency", "Latency", bars, self._metrics(["latency_mean_ms", "latency_p50_ms", "latency_p95_ms"])
        )
        if any(change.count for group in self._groups for change in group.differences.values()):
            baseline = plain(self._comparison.design.baseline)
            caption = f"Each run minus that of {baseline} with the same seed. Below zero is better."
            yield Plate(
                "differences", "Paired differences", caption, self._metrics(list(HEADLINE), paired=True)
            )
        caption = "Each run weighs the same. Failed tasks keep a curve below 100 %." + cut
        yield Plate("distribution", "Latency distributions", caption, self._distributions())
        caption = "Down and to the left is better. Energy is modelled." + cut
        yield Plate("tradeoff", "Latency against energy", caption, self._tradeoff())
        yield Plate("deadlines", "Deadline misses", bars, self._metrics(["missed_percent", "failed_percent"]))
        if self._comparison.varying(["migrations"]):
            metrics = ["migrations", "interruption_p50_ms", "interruption_p99_ms"]
            yield Plate("migrations", "Migration interruption", bars, self._metrics(metrics))

    def _look(self, variant: Any) -> dict[str, Any]:
        index = self._variants.index(variant)
        return {
            "color": PALETTE[index % len(PALETTE)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 6,
            "markerfacecolor": "none",
            "linestyle": _DASHES[index % len(_DASHES)],
        }

    def _panels(self, count: int, columns: int, height_in: float, **shared: Any) -> tuple[Figure, list[Axes]]:
        rows = math.ceil(count / columns)
        legend_columns = max(1, 110 // (8 + max(len(plain(variant)) for variant in self._variants)))
        legend_in = 0.25 * math.ceil(len(self._variants) / legend_columns)
        figure = Figure(figsize=(WIDTH_IN, height_in * rows + legend_in))
        panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
        for unused in panels[count:]:
            unused.remove()
        by = self._comparison.design.by
        figure.legend(
            [Line2D([], [], **self._look(variant)) for variant in self._variants],
            [plain(variant) if by == "agent" else f"{by} = {plain(variant)}" for variant in self._variants],
            loc="outside upper center",
            ncols=legend_columns if by == "agent" else min(legend_columns, 3),
            frameon=False,
        )
        return figure, panels[:count]

    def _by_setting(self) -> tuple[Figure, list[tuple[Axes, list[Group]]]]:
        settings = self._settings[:MAX_SETTINGS]
        columns = 2 if len(settings) == 4 else min(len(settings), 3)
        figure, panels = self._panels(len(settings), columns, 3.4 if columns == 1 else 2.8)
        for panel, setting in zip(panels, settings, strict=True):
            panel.set_title(setting.replace(", ", "\n"))
        members = [[group for group in self._groups if group.setting_label == s] for s in settings]
        return figure, list(zip(panels, members, strict=True))

    def _metrics(self, metrics: list[str], paired: bool = False) -> Figure:
        rows = len(self._variants) * min(len(self._settings), MAX_SETTINGS)
        height_in = 2.8 if self._axis_key else min(0.9 + 0.24 * rows, 9)
        figure, panels = self._panels(len(metrics), len(metrics), height_in, sharey=not self._axis_key)
        draw = self._along_sweep if self._axis_key else self._in_rows
        for panel, metric in zip(panels, metrics, strict=True):
            panel.locator_params(axis="x", nbins=4)
            draw(panel, metric, paired)
        return figure

    def _series(
        self, variant: Any, metric: str, paired: bool
    ) -> tuple[list[Group], list[float], list[float]]:
        """A variant's groups, with the mean and half interval of each."""
        groups = [g for g in self._groups if g.variant == variant and (g.differences or not paired)]
        if self._axis_key:
            groups.sort(key=lambda group: list(group.setting.values()))
        else:
            groups = [group for group in groups if group.setting_label in self._settings[:MAX_SETTINGS]]
        intervals = [(group.differences if paired else group.means)[metric] for group in groups]
        return groups, [i.mean for i in intervals], [i.half_width for i in intervals]

    def _along_sweep(self, panel: Axes, metric: str, paired: bool) -> None:
        drawn = []
        for variant in self._variants:
            groups, means, errors = self._series(variant, metric, paired)
            swept = [group.setting[str(self._axis_key)] for group in groups]
            panel.errorbar(swept, means, yerr=errors, linewidth=1.3, **self._look(variant))
            drawn += means
        panel.set(xlabel=self._axis_key, ylabel=METRICS[metric].title)
        if paired:
            panel.axhline(0, color=self._look(self._comparison.design.baseline)["color"], linewidth=1)
        else:
            _scale(panel, "y", drawn)

    def _in_rows(self, panel: Axes, metric: str, paired: bool) -> None:
        drawn = []
        count = len(self._variants)
        for index, variant in enumerate(self._variants):
            groups, means, errors = self._series(variant, metric, paired)
            rows = [self._settings.index(group.setting_label) * (count + 1) + index for group in groups]
            look: dict[str, Any] = self._look(variant) | {"linestyle": "none"}
            panel.errorbar(means, rows, xerr=errors, **look)
            drawn += means
        settings = self._settings[:MAX_SETTINGS]
        if len(settings) == 1:
            panel.set_yticks(range(count), [plain(variant)[:40] for variant in self._variants])
        else:
            middles = [row * (count + 1) + (count - 1) / 2 for row in range(len(settings))]
            panel.set_yticks(middles, [setting.replace(", ", "\n") for setting in settings])
        panel.set(xlabel=METRICS[metric].title, ylim=(len(settings) * (count + 1) - 1.4, -0.6))
        panel.grid(False, axis="y")
        if paired:
            panel.axvline(0, color=self._look(self._comparison.design.baseline)["color"], linewidth=1)
        else:
            _scale(panel, "x", drawn)

    def _distributions(self) -> Figure:
        figure, panels = self._by_setting()
        for panel, groups in panels:
            drawn = []
            for group in groups:
                pooled_ms = np.sort(np.concatenate([outcome.quantiles_ms for _, outcome in group.outcomes]))
                percent = 100 * np.arange(1, len(pooled_ms) + 1) / len(pooled_ms)
                kept = np.flatnonzero(np.isfinite(pooled_ms))[:: -len(group.outcomes)][::-1]
                panel.plot(pooled_ms[kept], percent[kept], markevery=0.25, **self._look(group.variant))
                drawn += pooled_ms[kept].tolist()
            panel.set(xlabel="Latency (ms)", ylabel="Tasks completed within (%)", ylim=(0, 102))
            _scale(panel, "x", drawn)
        return figure

    def _tradeoff(self) -> Figure:
        figure, panels = self._by_setting()
        for panel, groups in panels:
            for group in groups:
                energy, latency = group.means["energy_mj"], group.means["latency_mean_ms"]
                look = self._look(group.variant)
                panel.errorbar(
                    energy.mean, latency.mean, xerr=energy.half_width, yerr=latency.half_width, **look
                )
            panel.set(xlabel=METRICS["energy_mj"].title, ylabel=METRICS["latency_mean_ms"].title)
            _scale(panel, "x", [group.means["energy_mj"].mean for group in groups])
            _scale(panel, "y", [group.means["latency_mean_ms"].mean for group in groups])
        return figure


def _scale(panel: Axes, side: str, values: list[float]) -> None:
    """From zero, so that gaps look their size, or logarithmic where one value would flatten the rest."""
    known = [value for value in values if not math.isnan(value)]
    axis = panel.xaxis if side == "x" else panel.yaxis
    if known and min(known) > 0 and max(known) > 25 * min(known):
        panel.set(**{f"{side}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 3) if max(known) < 300 * min(known) else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    else:
        high = 1.05 * axis.get_view_interval()[1] if any(known) else 1
        panel.set(**{f"{side}lim": (-0.03 * high, high)})
