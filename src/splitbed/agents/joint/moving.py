"""Where a cluster's service should be, given where the cluster is heading."""

import numpy as np

from splitbed.agents.joint.loads import Loads
from splitbed.agents.joint.partitioning import Partitioner
from splitbed.agents.migration import move_cost
from splitbed.control.api import Context, MigrationDecision, MigrationObservation

# In horizons after the decision.
_AHEAD = np.array([0.15, 0.5, 0.85, 1.4])
_MOST_TARGETS = 5


class Mover:
    def __init__(self, context: Context, loads: Loads, partitioner: Partitioner) -> None:
        self._context, self._loads, self._partitioner = context, loads, partitioner
        self._sites = np.array([complex(*edge.position_m) for edge in context.scenario.edges])

    def decide(self, seen: MigrationObservation) -> MigrationDecision:
        by, members = self._loads.corrections, np.array(seen.members)
        nearest = [
            cell
            for cell in seen.distance_m.argsort().tolist()
            if seen.reachable[cell] and cell != seen.source
        ]
        homes, ahead_s = np.array([seen.source, *nearest[:_MOST_TARGETS]]), by.move_horizon_s * _AHEAD
        course = complex(*seen.position_m) + complex(*seen.velocity_mps) * ahead_s
        cells = np.abs(course[:, None] - self._sites).argmin(axis=1)
        # Shadows and hysteresis can keep a UE at a cell that is not the nearest.
        cells[cells == seen.distance_m.argmin()] = seen.cell if seen.cell >= 0 else seen.source
        home, cell, ue = (each.ravel() for each in np.meshgrid(homes, cells, members, indexing="ij"))
        task_cost = self._partitioner.costs(ue, cell, home).min(axis=1).reshape(len(homes), len(cells), -1)
        rate_hz = self._partitioner.rate_hz[members]
        cost_per_s = task_cost @ rate_hz
        # The source's prices include the cluster's own load, and the others' do not.
        added = rate_hz.sum() * self._loads.task_s[self._context.routes.cell_nodes[homes[1:]]]
        moved_per_s = (
            cost_per_s[1:]
            * (1 + by.move_margin * (1 + 10 * by.move_crowding * np.minimum(added, 1)))[:, None]
        )
        spans_s = np.diff(np.maximum(np.append(0, ahead_s * 1.2), seen.copy_s[homes[1:], None]), axis=1)
        saved = ((cost_per_s[0] - moved_per_s) * spans_s).sum(axis=1)
        saved -= move_cost(self._context.scenario, seen, rate_hz.sum(), by.move_pause)[homes[1:]]
        return MigrationDecision(int(homes[1 + saved.argmax()]) if (saved > 0).any() else None)
