"""What each UE hears of each cell, and which cell it is attached to."""

import math
from collections.abc import Collection
from functools import lru_cache
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from splitbed.scenario.model import Scenario
from splitbed.scenario.path_loss import load_path_loss
from splitbed.world import draws

# The shadowing map is a square of this many knots a side, and repeats beyond it.
_KNOTS = 128
_STRIDES, _CORNERS, _SIDES = (
    np.array([_KNOTS, 1.0]),
    np.array([0, 1, _KNOTS, _KNOTS + 1]),
    np.array([1.0, 0.0]),
)
# Nearer than this, the loss formula would turn into an amplifier.
MIN_DISTANCE_M = 1.0


def path_gain_db(distance_m: Any, loss_at_1m_db: float, exponent: float) -> Any:
    return -loss_at_1m_db - 10 * exponent * np.log10(np.maximum(distance_m, MIN_DISTANCE_M))


def of_cells(table: NDArray[Any], cells: NDArray[np.int64]) -> Any:
    """Each UE's entry for one cell, from a table by UEs and cells."""
    return table.take(_row_starts(table.shape) + cells)


@lru_cache(maxsize=16)
def _row_starts(shape: tuple[int, ...]) -> NDArray[np.int64]:
    return np.arange(0, math.prod(shape), shape[-1]).reshape(shape[:-1])


def _distances_m(positions: NDArray[np.float64], sites: NDArray[np.float64]) -> NDArray[np.float64]:
    """As complex numbers, which takes half the time."""
    return np.abs(
        np.ascontiguousarray(positions, np.float64).view(np.complex128) - sites.view(np.complex128).T
    )


def _sites(scenario: Scenario) -> NDArray[np.float64]:
    return np.array([edge.position_m for edge in scenario.edges], dtype=np.float64)


class _Shadowing:
    """A fixed map for each cell: Gaussian values at the knots of a grid, blended in between.

    Being a map, it gives UEs that travel together the same shadows, however often it is read.
    """

    def __init__(self, scenario: Scenario) -> None:
        rng = np.random.default_rng([scenario.seed, draws.SHADOWING])
        self._spacing_m = scenario.radio.shadowing_distance_m
        self._knots_db = rng.normal(0, scenario.radio.shadowing_db, _KNOTS**2)
        self._cell_offsets = rng.choice(_KNOTS**2, len(scenario.edges), replace=False)
        # A UE stays in one square of the grid for many ticks, so the values at its corners are kept.
        self._square = np.full(scenario.ue_count, np.nan)
        self._corners_db = np.zeros((scenario.ue_count, len(_CORNERS), len(scenario.edges)))

    def at(self, positions: NDArray[np.float64]) -> NDArray[np.float64]:
        whole = np.floor(in_knots := positions.reshape(-1, 2) / self._spacing_m)
        square, part = whole @ _STRIDES, in_knots - whole
        if positions.ndim == 2 and len(moved := (square != self._square).nonzero()[0]):
            self._square, self._corners_db[moved] = square, self._corners_of(square[moved])
        corners_db = self._corners_db if positions.ndim == 2 else self._corners_of(square)
        sides = np.abs(_SIDES - part[:, :, None])
        # Weights of unit length keep the variance the same between the knots as on them.
        sides /= np.hypot(sides[:, :, :1], sides[:, :, 1:])
        weights = (sides[:, 0, :, None] * sides[:, 1, None, :]).reshape(-1, len(_CORNERS))
        return np.einsum("uk,ukc->uc", weights, corners_db).reshape(*positions.shape[:-1], -1)

    def _corners_of(self, squares: NDArray[np.float64]) -> NDArray[np.float64]:
        knots = squares.astype(np.int64)[:, None, None] + _CORNERS[:, None] + self._cell_offsets
        return self._knots_db[knots & (_KNOTS**2 - 1)]


class Reception(NamedTuple):
    """What a `Coverage` holds at one time, or with a leading axis of times."""

    distance_m: NDArray[np.float64]
    gain: NDArray[np.float64]
    signal_dbm: NDArray[np.float64]
    in_range: NDArray[np.bool_]
    cell: NDArray[np.int64]
    silent_until_s: NDArray[np.float64]


class Coverage:
    """`cell` has one entry a UE; the other arrays have a row a UE and a column a cell.

    Each update makes new arrays, so earlier ones may be kept.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._radio = scenario.radio
        self._sites = _sites(scenario)
        self._range_m = np.array([edge.range_m for edge in scenario.edges])
        self._shadowing = _Shadowing(scenario) if self._radio.shadowing_db else None
        shape = (scenario.ue_count, len(self._sites))
        self.cell: NDArray[np.int64] = np.full(scenario.ue_count, -1)
        """The strongest cell in range, give or take the hysteresis. -1 for none, and for an absent UE."""
        self.silent_until_s = np.zeros(scenario.ue_count)
        """The end of each UE's last handover, during which its radio carries nothing."""
        self._path_loss = self._radio.path_loss and load_path_loss(self._radio.path_loss)
        self.distance_m = np.full(shape, np.inf)
        self.gain = np.zeros(shape)
        self.signal_dbm = np.full(shape, -np.inf)
        """What the cell receives when the UE sends at full power."""
        self.in_range = np.zeros(shape, dtype=np.bool_)

    def update(
        self,
        positions: NDArray[np.float64],
        present: NDArray[np.bool_],
        down_cells: Collection[int] | None = None,
        time_s: float = 0.0,
    ) -> None:
        """`down_cells` holds the numbers of the cells whose node is dead."""
        self.take(self.after(positions, present, down_cells, time_s), ...)

    def take(self, reception: Reception, row: int | EllipsisType) -> None:
        self.distance_m, self.gain = reception.distance_m[row], reception.gain[row]
        self.signal_dbm, self.in_range = reception.signal_dbm[row], reception.in_range[row]
        self.cell, self.silent_until_s = reception.cell[row], reception.silent_until_s[row]

    def after(
        self,
        positions: NDArray[np.float64],
        present: NDArray[np.bool_],
        down_cells: Collection[int] | None,
        time_s: float | NDArray[np.float64],
    ) -> Reception:
        """What one update would give, or several in a row: then `time_s` is a column, and all lead by time.

        A user's own `path_loss` is written for one time, and must be given no more.
        """
        radio, distance_m = self._radio, _distances_m(positions, self._sites)
        if self._path_loss:
            gain_db = -self._path_loss(np.maximum(distance_m, MIN_DISTANCE_M), positions, self._sites)
        else:
            gain_db = path_gain_db(distance_m, radio.loss_at_1m_db, radio.path_loss_exponent)
        if self._shadowing:
            gain_db += self._shadowing.at(positions)
        in_range = (distance_m <= self._range_m) & present[..., None]
        if down_cells is not None and len(down_cells):
            in_range[..., list(down_cells)] = False
        before, cell = self._attach(np.where(in_range, gain_db, -np.inf), in_range)
        silent_until_s = (
            np.broadcast_to(self.silent_until_s, cell.shape) if cell.ndim > 1 else self.silent_until_s
        )
        if radio.handover_ms:
            changed = (before != cell) & (before >= 0) & (cell >= 0)
            silent_until_s = np.where(changed, time_s + radio.handover_ms / 1e3, silent_until_s)
            if cell.ndim > 1:
                silent_until_s = np.maximum.accumulate(silent_until_s)
        gain = np.exp(gain_db * (np.log(10) / 10))
        signal_dbm = gain_db + 10 * math.log10(radio.max_power_w * 1e3)
        return Reception(distance_m, gain, signal_dbm, in_range, cell, silent_until_s)

    def _attach(
        self, appeal_db: NDArray[np.float64], in_range: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each UE's cell before and after each update. Ties go to the lower number."""
        rows = _row_starts(appeal_db.shape)
        strongest = appeal_db.argmax(axis=-1)
        strongest_db = appeal_db.take(rows + strongest)
        strongest[~in_range.take(rows + strongest)] = -1

        def next_cells(before: NDArray[np.int64]) -> NDArray[np.int64]:
            held_db = appeal_db.take(rows + before) + self._radio.hysteresis_db
            stays = (held_db > strongest_db) | ((held_db == strongest_db) & (before < strongest))
            return np.where(stays & (before >= 0), before, strongest)

        if rows.ndim == 1:
            return self.cell, next_cells(self.cell)
        # Each round finds every UE's next handover, and supposes that it is the last.
        cells, ues = np.tile(self.cell, (len(rows) + 1, 1)), np.arange(len(self.cell))
        while np.count_nonzero(wrong := (found := next_cells(cells[:-1])) != cells[1:]):
            np.copyto(cells[1:], found[wrong.argmax(axis=0), ues], where=np.logical_or.accumulate(wrong))
        return cells[:-1], cells[1:]


def starting_cells(scenario: Scenario, positions: NDArray[np.float64]) -> NDArray[np.int64]:
    """Where each UE's service starts: at its cell, or at the nearest one when it is out of range."""
    coverage = Coverage(scenario)
    coverage.update(positions, np.ones(len(positions), dtype=np.bool_))
    return np.where(coverage.cell >= 0, coverage.cell, coverage.distance_m.argmin(axis=1))
