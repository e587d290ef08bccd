"""What agents logged: the rows of metrics.csv, and their figures over a whole run."""

import pandas as pd
from msgspec import structs

from splitbed.control.metrics import Figures, Metrics
from splitbed.results.records import MetricRecord


def take_metrics(slot: str, metrics: Metrics, until_s: float) -> list[MetricRecord]:
    return [
        MetricRecord(time_s=second, slot=slot, name=name, **structs.asdict(figures))
        for second, name, figures in metrics.take(until_s)
    ]


def metric_figures(metrics: pd.DataFrame) -> dict[str, Figures]:
    """By `SLOT.NAME`."""
    figures = {}
    for (slot, name), rows in metrics.sort_values("time_s", kind="stable").groupby(["slot", "name"]):
        count = int(rows["count"].sum())
        figures[f"{slot}.{name}"] = Figures(
            count=count,
            mean=float((rows["mean"] * rows["count"]).sum() / count),
            min=float(rows["min"].min()),
            max=float(rows["max"].max()),
            last=float(rows["last"].iloc[-1]),
        )
    return figures
