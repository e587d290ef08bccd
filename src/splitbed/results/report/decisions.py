"""Charts of what the agents chose, and the energy it took."""

import pandas as pd
from plotly.colors import sample_colorscale

from splitbed.results.loading import Run
from splitbed.results.report import chart
from splitbed.results.report.chart import Chart, axis, text
from splitbed.world.profile import OUTPUT_CUT

MAX_ROWS = 12
MAX_UE_BARS = 200


def _common_cuts(run: Run) -> list[str]:
    """The most used cuts, in the model's order."""
    depth = {name: index for index, name in enumerate(run.profile.names)}
    return sorted(run.completed.cut.value_counts().index[:MAX_ROWS], key=lambda cut: depth.get(cut, -1))


def cuts_over_time(run: Run) -> Chart:
    done, cuts = run.completed, _common_cuts(run)
    centres_s = chart.bin_centres(done.submitted_s, min(len(done) // 15 + 1, 40))
    shares = 100 * done.cut.groupby(centres_s).value_counts(normalize=True).unstack(fill_value=0)
    colours = sample_colorscale(
        "Viridis", [0.25 + 0.65 * n / max(len(cuts) - 1, 1) for n in range(len(cuts))]
    )
    traces = [
        chart.columns(text(cut), shares.index, shares[cut], colour, "%")
        for cut, colour in zip(cuts, colours, strict=True)
    ]
    layout = {
        "barmode": "stack",
        "bargap": 0.06,
        "showlegend": True,
        "xaxis": axis("Arrival time (s)"),
        "yaxis": axis("Tasks (%)", range=[0, 100]),
    }
    caption = "At input a UE sends the image; at output it computes everything."
    return Chart("Cuts chosen", caption + chart.shown(len(cuts), done.cut.nunique(), "cuts"), traces, layout)


def placements(run: Run) -> Chart:
    counts = run.completed[["node", "cut", "second_cut"]].value_counts()
    rows = [
        text(
            f"{node} to {second}, then cloud" if second not in ("", first, OUTPUT_CUT) else node or "UE alone"
        )
        for node, first, second in counts.index
    ]
    shares = (100 * counts / counts.sum()).groupby(pd.Index(rows)).sum().nlargest(MAX_ROWS)
    traces = [chart.bars("", list(shares.index), shares, chart.BLUE, "%")]
    layout = {"xaxis": axis("Tasks (%)"), "yaxis": chart.rows_axis(), "bargap": chart.bar_gap(len(shares))}
    caption = "Where the layers after the first cut ran." + chart.shown(len(shares), len(set(rows)), "routes")
    return Chart("Offloading", caption, traces, layout)


def energy_by_cut(run: Run) -> Chart:
    cuts = _common_cuts(run)
    means_mj = 1000 * run.completed.groupby("cut").energy_j.mean()[cuts]
    traces = [chart.bars("", [text(cut) for cut in cuts], means_mj, chart.GREEN, "mJ")]
    layout = {
        "xaxis": axis("Mean energy a task (mJ)"),
        "yaxis": chart.rows_axis(),
        "bargap": chart.bar_gap(len(cuts)),
    }
    caption = "Modelled from the UE's compute time and transmit power, not measured."
    return Chart("Energy by cut (modelled)", caption, traces, layout, height_px=260)


def energy_by_ue(run: Run) -> Chart:
    every = run.tasks.groupby("ue")[["energy_j"]].sum()
    drawn = chart.thin(every, MAX_UE_BARS)
    trace = {
        "type": "bar",
        "x": [str(ue) for ue in drawn.index],
        "y": chart.numbers(drawn.energy_j),
        "marker": {"color": chart.GREEN},
        "hovertemplate": "UE %{x}: %{y:,.3r} J<extra></extra>",
    }
    layout = {
        "xaxis": axis("UE", type="category", nticks=16, tickangle=0),
        "yaxis": axis("Energy (J)"),
        "bargap": chart.bar_gap(len(drawn)),
    }
    caption = "Over the whole run, failed tasks included." + chart.shown(len(drawn), len(every), "UEs")
    return Chart("Energy by UE (modelled)", caption, [trace], layout, height_px=260)
