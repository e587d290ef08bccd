"""The few kinds of panel that the dashboards are made of."""

from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

SOURCE = style.DataSourceRef(type_val="prometheus", uid="prometheus")
SCRAPE_INTERVAL = "2s"


def _fill(panel: Any, title: str, about: str, queries: dict[str, str], instant: bool = False) -> Any:
    """`queries` maps each legend to its PromQL."""
    panel.title(title).description(about).datasource(SOURCE)
    for letter, (legend, promql) in zip("ABCDEF", queries.items(), strict=False):
        query = prometheus.Dataquery().datasource(SOURCE).ref_id(letter).expr(promql).legend_format(legend)
        panel.with_target(query.instant() if instant else query.range())
    return panel


def _colours(*steps: tuple[float | None, str]) -> dashboard.ThresholdsConfig:
    thresholds = [model.Threshold(value=value, color=colour) for value, colour in steps]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(thresholds)


def number(title: str, about: str, unit: str, promql: str, bad_from: float | None = None) -> stat.Panel:
    colours = _colours((None, "text")) if bad_from is None else _colours((None, "green"), (bad_from, "red"))
    return (
        _fill(stat.Panel(), title, about, {title: promql}, instant=True)
        .span(4)
        .height(4)
        .unit(unit)
        .thresholds(colours)
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def lines(
    title: str, about: str, unit: str, queries: dict[str, str], span: int = 12, stacked: bool = False
) -> timeseries.Panel:
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(style.LegendDisplayMode.LIST)
        .placement(style.LegendPlacement.BOTTOM)
    )
    tooltip = common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
    stacking = style.StackingMode.NORMAL if stacked else style.StackingMode.NONE
    return (
        _fill(timeseries.Panel(), title, about, queries)
        .span(span)
        .height(8)
        .unit(unit)
        .min(0)
        .legend(legend)
        .tooltip(tooltip)
        .fill_opacity(60 if stacked else 8)
        .stacking(common.StackingConfig().mode(stacking).group("A"))
    )


def _timeline(title: str, about: str, queries: dict[str, str], span: int) -> statetimeline.Panel:
    """A row for each series, blank where it does not exist."""
    panel = statetimeline.Panel().merge_values(True)
    panel.build().options.per_page = None  # The SDK would show 20 rows a page.
    return (
        _fill(panel, title, about, queries)
        .span(span)
        .height(9)
        .legend(common.VizLegendOptions().show_legend(False))
    )


def health(title: str, about: str, queries: dict[str, str]) -> statetimeline.Panel:
    """Red where a series is 0."""
    return (
        _timeline(title, about, queries, span=12)
        .show_value(style.VisibilityMode.NEVER)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(_colours((None, "red"), (1, "green")))
    )


def counts(title: str, about: str, queries: dict[str, str]) -> statetimeline.Panel:
    """Not coloured by thresholds, where Grafana would show a step's name in place of the number."""
    return (
        _timeline(title, about, queries, span=24)
        .show_value(style.VisibilityMode.AUTO)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.CONTINUOUS_BL_PU))
        .min(0)
    )


def annotation(name: str, colour: str, counter: str, labels: str, text: str) -> dict[str, Any]:
    """Marks each step in which the counter rose or first appeared, which increase() would miss."""
    before = f"last_over_time({counter}[5m] offset $__interval)"
    promql = f"sum by ({labels}) (({counter} > 0) != {before} or ({counter} > 0) unless {before})"
    target = prometheus.Dataquery().ref_id("Anno").expr(promql).interval(SCRAPE_INTERVAL).range()
    query = dashboard.AnnotationQuery().name(name).datasource(SOURCE).enable(True).icon_color(colour)
    fields = query.target(target).expr(promql).build().to_json()
    fields.pop("placement")  # The SDK would hide the switch in a menu.
    # It has no builder methods for the Prometheus data source's own annotation fields.
    return fields | {
        "step": SCRAPE_INTERVAL,
        "titleFormat": name,
        "textFormat": text,
        "tagKeys": labels.replace(" ", ""),
    }
