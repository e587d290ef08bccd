"""Charts of how long tasks took."""

import numpy as np
import pandas as pd

from splitbed.results.loading import Run
from splitbed.results.records import STAGES
from splitbed.results.report import chart
from splitbed.results.report.chart import Chart, Spec, axis, dots, line, text, thin
from splitbed.results.report.render import number

MAX_MARKS = 300
MAX_CUT_ROWS = 5

# Waiting is grey, the network orange, and computing blue or green.
_STAGE_LOOKS = {
    "ue_queue_ms": ("UE queue", "#c3ccd5"),
    "ue_compute_ms": ("UE compute", "#009e73"),
    "radio_ms": ("Radio", "#e69f00"),
    "relay_ms": ("Relay to service", "#cc79a7"),
    "dispatch_ms": ("Dispatch", "#66747f"),
    "edge_ms": ("Edge", "#56b4e9"),
    "transfer_ms": ("Between workers", "#f3d27a"),
    "router_ms": ("Router", "#0072b2"),
    "cloud_ms": ("Cloud", "#332288"),
    "return_ms": ("Return", "#a9744f"),
    "retry_ms": ("Retries", "#d55e00"),
}
_EVENT_LOOKS = {
    "migration": (chart.GREEN, "diamond"),
    "failed move": (chart.RED, "diamond-open"),
    "fault": (chart.RED, "triangle-down"),
    "recovery": (chart.SKY, "triangle-up"),
    "swap": (chart.PINK, "square"),
    "fallback": (chart.ORANGE, "circle"),
    "overload": (chart.INK, "hourglass"),
    "failed task": (chart.RED, "x"),
}
_MOVE_LANES = {"completed": "migration", "failed": "failed move"}


def task_dots(tasks: pd.DataFrame, x: "pd.Series[float]") -> Spec:
    labels = [
        f"task {text(task_id)}: {number(latency_ms)} ms, cut {text(cut)}"
        for task_id, latency_ms, cut in zip(tasks.task_id, tasks.latency_ms, tasks.cut, strict=True)
    ]
    opacity = 0.55 if len(tasks) < 1_000 else 0.3
    return dots("Task", x, tasks.latency_ms, labels, chart.SKY, opacity=opacity)


def over_time(run: Run) -> Chart:
    done = run.completed
    # Thinning alone would drop the spikes, which are what readers look for.
    slowest = done.latency_ms.groupby(chart.bin_centres(done.submitted_s, 500)).idxmax()
    drawn = done.loc[thin(done).index.union(pd.Index(slowest))]
    traces = [task_dots(drawn, drawn.submitted_s)]
    bins = done.latency_ms.groupby(chart.bin_centres(done.submitted_s, min(len(done) // 15 + 1, 150)))
    median = bins.median()
    traces.append(line("Median", median.index, median, chart.BLUE, shape="hvh"))
    if len(done) >= 3_000:
        traces.append(line("95th percentile", median.index, bins.quantile(0.95), chart.ORANGE, shape="hvh"))
    deadline_ms = run.scenario.workload.deadline_ms
    if deadline_ms < 1.5 * done.latency_ms.max() and run.scenario.workload.arrivals != "backlog":
        span_s = [0, done.submitted_s.max()]
        traces.append(line("Deadline", span_s, [deadline_ms] * 2, chart.GREY, dash="dash", width=1.5))

    marks = _marks(run)
    lanes = [kind for kind in _EVENT_LOOKS if kind in set(marks.kind)]
    traces += [_lane(kind, marks[marks.kind == kind]) for kind in lanes]
    height_px = 360 + 20 * len(lanes)
    lanes_share = 22 * len(lanes) / (height_px - 80)
    layout = {
        "xaxis": axis("Arrival time (s)", anchor="y2" if lanes else "y"),
        "yaxis": chart.latency_axis(done.latency_ms, domain=[lanes_share + 0.02, 1]),
        "yaxis2": chart.rows_axis(domain=[0, lanes_share or 0.01], visible=bool(lanes)),
        "shapes": _guides(marks),
    }
    caption = "From a task's scheduled arrival to its result, so waiting and pauses count."
    if len(drawn) < len(done):
        caption += chart.shown(len(drawn), len(done), "tasks") + " The lines use all, and spikes are kept."
    return Chart("Latency over time", caption, traces, layout, wide=True, height_px=height_px)


def _marks(run: Run) -> pd.DataFrame:
    moves = thin(run.migrations, MAX_MARKS)
    failed = thin(run.tasks[run.tasks.status == "failed"], MAX_MARKS)
    kinds = [thin(events, MAX_MARKS) for kind, events in run.events.groupby("kind") if kind in _EVENT_LOOKS]
    rows = [
        *((_MOVE_LANES[str(m.status)], m.started_s, f"{m.source} → {m.target}") for m in moves.itertuples()),
        *(("failed task", t.submitted_s, f"{t.task_id} {t.reason}") for t in failed.itertuples()),
        *((e.kind, e.time_s, f"{e.subject} {e.detail}") for events in kinds for e in events.itertuples()),
    ]
    return pd.DataFrame(rows, columns=["kind", "time_s", "label"])


def _lane(kind: str, marks: pd.DataFrame) -> Spec:
    colour, symbol = _EVENT_LOOKS[kind]
    labels = [
        f"{time_s:.2f} s: {text(label)}" for time_s, label in zip(marks.time_s, marks.label, strict=True)
    ]
    trace = dots(kind, marks.time_s, [], labels, colour, symbol=symbol, size=8)
    return trace | {"y": [kind] * len(marks), "yaxis": "y2", "showlegend": False}


def _guides(marks: pd.DataFrame) -> list[Spec]:
    """Lines up from the marks, for the kinds that are rare enough to leave the chart readable."""
    return [
        {
            "type": "line",
            "opacity": 0.7,
            "yref": "y domain",
            "x0": time_s,
            "x1": time_s,
            "y0": 0,
            "y1": 1,
            "line": {"color": _EVENT_LOOKS[kind][0], "width": 1, "dash": "dot"},
        }
        for kind in ("migration", "fault", "swap")
        if len(times_s := marks.time_s[marks.kind == kind].tolist()) <= 25
        for time_s in times_s
    ]


def distribution(run: Run) -> Chart:
    latency_ms = run.completed.latency_ms
    levels = np.linspace(0, 1, min(len(latency_ms) + 1, 1_001))
    quantiles_ms = np.quantile(latency_ms, levels, method="inverted_cdf")
    curve = line("", quantiles_ms, 100 * levels * len(latency_ms) / len(run.tasks), chart.BLUE, shape="hv")
    curve |= {"fill": "tozeroy", "fillcolor": "#0072b214", "hovertemplate": "%{y:.1f} % within %{x:,.3r} ms"}
    layout = {
        "xaxis": chart.latency_axis(latency_ms),
        "yaxis": axis("Tasks completed within (%)", range=[0, 102]),
        "showlegend": False,
    }
    caption = "Of all tasks, so failures keep the curve below 100 %."
    return Chart("Latency distribution", caption, [curve], layout)


def stages(run: Run) -> Chart:
    done = run.completed
    times = done[list(STAGES)]
    rows = {
        "All tasks": times.mean(),
        "Slowest 5 %": times[done.latency_ms >= done.latency_ms.quantile(0.95)].mean(),
    }
    if len(cuts := done.cut.value_counts().index[:MAX_CUT_ROWS]) > 1:
        rows |= {f"Cut {text(cut)}": times[done.cut == cut].mean() for cut in cuts}
    means = pd.DataFrame(rows).T
    labels = [f"{row}<br><b>{number(total_ms)} ms</b>" for row, total_ms in means.sum(axis=1).items()]
    traces = [
        chart.bars(name, labels, means[stage], colour, "ms")
        | {"customdata": chart.numbers(means[stage]), "hovertemplate": "%{customdata:,.3r} ms"}
        for stage, (name, colour) in _STAGE_LOOKS.items()
        if means[stage].any()
    ]
    layout = {
        "barmode": "stack",
        # Shares, since the slowest tasks would otherwise leave no room to read the rest.
        "barnorm": "percent",
        "xaxis": axis("Share of the mean latency (%)", range=[0, 100]),
        "yaxis": chart.rows_axis(),
        "showlegend": True,
        "bargap": chart.bar_gap(len(rows)),
        "legend": {"traceorder": "normal", "font": {"size": 11}},
        "margin": {"l": 10, "r": 10, "t": 14, "b": 10},
    }
    return Chart("Time per stage", "A task's stages add up to its latency.", traces, layout)
