"""Charts of what a run used: the nodes' time and energy, and the app's state."""

import math

import numpy as np

from splitbed.results.app import state_sizes
from splitbed.results.loading import Run
from splitbed.results.nodes import NodeUse, utilisation_between, working_span_s
from splitbed.results.records import POSITION_EVERY_S
from splitbed.results.report import chart
from splitbed.results.report.chart import Chart, axis, line, text
from splitbed.results.report.render import PALETTE

MAX_STEPS = 120
MAX_STATE_POINTS = 500
_SIZE_UNITS = {"MB": 1e6, "kB": 1e3, "bytes": 1}


def busiest(nodes: dict[str, NodeUse], count: int) -> dict[str, NodeUse]:
    """In the scenario's order."""
    kept = set(sorted(nodes, key=lambda name: -nodes[name].busy_s)[:count])
    return {name: use for name, use in nodes.items() if name in kept}


def utilisation(run: Run, nodes: dict[str, NodeUse]) -> Chart:
    drawn, span_s = busiest(nodes, len(PALETTE)), working_span_s(run)
    step_s = POSITION_EVERY_S * math.ceil(span_s / POSITION_EVERY_S / MAX_STEPS)
    edges_s = step_s * np.arange(math.ceil(span_s / step_s) + 1, dtype=float)
    traces = [
        line(text(name), edges_s[1:] - step_s / 2, 100 * utilisation_between(run, name, edges_s), colour)
        for name, colour in zip(drawn, PALETTE, strict=False)
    ]
    layout = {"xaxis": axis("Time (s)"), "yaxis": axis("Used (%)", range=[0, 102]), "showlegend": True}
    caption = f"The part of each node's speed that tasks held, over each {step_s:g} s."
    return Chart("Node utilisation", caption + chart.shown(len(drawn), len(nodes), "nodes"), traces, layout)


def node_energy(nodes: dict[str, NodeUse]) -> Chart:
    drawn = busiest(nodes, len(PALETTE))
    energies_j = [use.energy_j for use in drawn.values()]
    traces = [chart.bars("", [text(name) for name in drawn], energies_j, chart.GREEN, "J")]
    layout = {"xaxis": axis("Energy (J)"), "yaxis": chart.rows_axis(), "bargap": chart.bar_gap(len(drawn))}
    caption = "Modelled from each node's idle and busy power, not measured."
    caption += chart.shown(len(drawn), len(nodes), "nodes")
    return Chart("Energy by node (modelled)", caption, traces, layout)


def state_size(run: Run) -> Chart | None:
    sizes = state_sizes(run)
    if sizes.empty:
        return None
    growth = sizes.state_bytes - sizes.groupby("ue").state_bytes.shift(fill_value=0)
    sizes = sizes.assign(total_bytes=growth.cumsum())
    largest = sizes.ue.iloc[int(sizes.state_bytes.argmax())]
    total, own = (chart.thin(rows, MAX_STATE_POINTS) for rows in (sizes, sizes[sizes.ue == largest]))
    unit = next((unit for unit, size in _SIZE_UNITS.items() if sizes.total_bytes.max() >= size), "bytes")
    traces = [
        line("All UEs", total.time_s, total.total_bytes / _SIZE_UNITS[unit], chart.BLUE, shape="hv"),
        line(
            f"UE {largest}, the largest",
            own.time_s,
            own.state_bytes / _SIZE_UNITS[unit],
            chart.ORANGE,
            shape="hv",
        ),
    ]
    layout = {"xaxis": axis("Time (s)"), "yaxis": axis(f"State ({unit})", rangemode="tozero")}
    caption = "What a migration has to copy. A UE counts from its first result on."
    if run.provenance.runtime == "twin":
        caption += " The twin takes these sizes from the app's profile."
    return Chart("State size", caption, traces, layout, wide=True, height_px=260)
