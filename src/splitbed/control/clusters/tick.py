"""What the protocol is told: the fixed layout of the cells, and the world in one tick."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splitbed.control.api import Bools, Floats, Ints
from splitbed.control.network import Conditions
from splitbed.scenario.clustering import Clustering
from splitbed.scenario.model import Scenario

# Points and velocities are x + iy, which makes a distance two numpy calls instead of five.
Points = NDArray[np.complex128]

# Tick times are sums of floats, so a timer due on a tick boundary must not miss it by a rounding error.
EPSILON_S = 1e-9


def as_points(pairs: Floats) -> Points:
    return np.ascontiguousarray(pairs, dtype=np.float64).view(np.complex128)[..., 0]


class Cells:
    def __init__(self, scenario: Scenario, conditions: Conditions) -> None:
        edges = scenario.edges
        self.names = [edge.name for edge in edges]
        self.position = as_points(np.array([edge.position_m for edge in edges]))
        self.range_m = np.array([edge.range_m for edge in edges], dtype=np.float64)
        self.cpus = np.array([edge.cpus for edge in edges], dtype=np.float64)
        self._conditions, self._version = conditions, -1
        self.follow_conditions()

    def follow_conditions(self) -> None:
        if self._version == self._conditions.version:
            return
        self._version = self._conditions.version
        self._delays_s: dict[int, Floats] = {}
        island = np.full(len(self.names), -1)
        for cell in range(len(island)):
            if island[cell] < 0:
                island[np.isfinite(self.relay_delay_s(cell))] = cell
        self.peers: Bools = (island[:, None] == island) & ~np.eye(len(island), dtype=bool)
        """For each cell, the others that its state can be copied to now."""

    def relay_delay_s(self, cell: int) -> Floats:
        """One way to every cell's node. Infinite where no route leads."""
        if cell not in self._delays_s:
            delays_s = np.array(
                [self._conditions.path_delay_s(self.names[cell], name) for name in self.names]
            )
            delays_s.flags.writeable = False
            self._delays_s[cell] = delays_s
        return self._delays_s[cell]

    def time_to_edge_s(self, cell: int, position: complex, velocity: complex) -> float:
        """Until a straight course leaves the cell's range: zero outside it, infinite at rest."""
        offset = position - self.position.item(cell)
        room = self.range_m.item(cell) ** 2 - abs(offset) ** 2
        if room <= 0:
            return 0.0
        speed_squared = abs(velocity) ** 2
        if speed_squared == 0:
            return math.inf
        outward = (offset * velocity.conjugate()).real
        return (math.sqrt(outward**2 + speed_squared * room) - outward) / speed_squared


@dataclass(slots=True)
class Tick:
    """One tick. A forecast makes one of many, whose arrays have a leading axis of ticks.

    The rules that only compute, and leave the roster as it is, take either.
    """

    settings: Clustering
    cells: Cells
    time_s: Any
    """A number, or a column of them."""
    position: Points
    velocity: Points
    heard: Bools
    """UEs by cells: in range of a cell that is up."""
    speaking: Bools
    """UEs that are attached to a cell and neither silent nor reconnecting."""

    def reached(self, time_s: float | Floats) -> Any:
        return self.time_s + EPSILON_S >= time_s

    def __getitem__(self, ticks: int | slice | Ints) -> "Tick":
        arrays: tuple[Any, ...] = self.time_s, self.position, self.velocity, self.heard, self.speaking
        return Tick(self.settings, self.cells, *[array[ticks] for array in arrays])


def in_a_row(before: Ints | int, holds: Bools) -> Ints:
    """For how many ticks something has held of each UE, given the count before this tick or these."""
    if holds.ndim == 1:
        return (before + 1) * holds
    ticks = np.arange(len(holds))[:, None]
    return ticks - np.maximum.accumulate(np.where(holds, -1 - before, ticks))
