"""How much each node was used, and the energy that this is modelled to take."""

import numpy as np
import pandas as pd
from msgspec import Struct

from splitbed.control.api import Floats
from splitbed.results.loading import Run
from splitbed.results.records import POSITION_EVERY_S
from splitbed.world.energy import node_energy_j


class NodeUse(Struct):
    busy_s: float
    utilisation: float
    """From 0 to 1."""
    energy_j: float
    """Modelled, its idle time included."""


def working_span_s(run: Run) -> float:
    """The run's length, or until its work had drained if that was later."""
    results_s = run.completed.submitted_s + run.completed.latency_ms / 1000
    # A node may still work on tasks that have given up, and leave no result to show it.
    busy_s = run.nodes.groupby("node").busy_s.sum()
    return float(np.max([run.length_s, *busy_s, results_s.to_numpy().max(initial=0.0)]))


def node_use(run: Run) -> dict[str, NodeUse]:
    """Empty if nodes worked and the run did not record it, as in release 0.1.0."""
    if run.nodes.empty and (run.completed.node != "").any():
        return {}
    span_s, recorded_s = working_span_s(run), run.nodes.groupby("node").busy_s.sum()
    use = {}
    for node in run.scenario.nodes:
        busy_s = float(recorded_s.get(node.name, 0.0))
        energy_j = node_energy_j(node, run.profile, span_s, busy_s)
        use[node.name] = NodeUse(busy_s, busy_s / span_s if span_s else 0.0, energy_j)
    return use


def utilisation_between(run: Run, node: str, edges_s: Floats) -> Floats:
    """From each of these times to the next."""
    own = run.nodes[run.nodes.node == node].sort_values("time_s")
    if own.empty:
        return np.zeros(len(edges_s) - 1)
    # An idle node leaves no record, so one covers a single period and not all the time since the last.
    period_s = max(POSITION_EVERY_S, run.scenario.radio.frame_s)
    from_s = np.maximum(own.time_s - own.busy_s.clip(lower=period_s), own.time_s.shift(fill_value=0.0))
    total_s: pd.Series[float] = own.busy_s.cumsum()
    times_s = np.column_stack([from_s, own.time_s]).ravel()
    totals_s = np.column_stack([total_s - own.busy_s, total_s]).ravel()
    # A timer that rings late moves a little of one period's work into the one before.
    return np.minimum(np.diff(np.interp(edges_s, times_s, totals_s)) / np.diff(edges_s), 1.0)
