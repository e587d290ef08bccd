"""Fits devices, servers and links to measured splits.

Real tables hold stray rows, such as a run whose clock was not set, so these fits go by medians.
Each takes a row for each configuration, with `cut` as a number.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression, least_squares
from scipy.stats import theilslopes

from splitbed.control.api import Floats
from splitbed.experiments.calibrate.cuts import Cuts

LEAST_MS = 0.001
"""Energy is power times time, so a device that spends any must take some."""
ASSUMED_RATE_MBPS = 100.0
_LEAST_SIZE_SPREAD = 1.5
_STRAY_ERROR = 0.05


def at_every_cut(known: "pd.Series[float]", cuts: Cuts) -> Floats:
    """Straight lines between the known cuts, and their general slope beyond them."""
    depths, values = cuts.depths[known.index], known.to_numpy()
    slope = theilslopes(values, depths).slope if len(known) > 1 else 0.0
    beyond = cuts.depths - cuts.depths.clip(depths[0], depths[-1])
    return np.maximum(np.interp(cuts.depths, depths, values) + slope * beyond, 0)


def _exponents(rows: pd.DataFrame) -> list[float]:
    """Of the clock in the time, from each two clocks at one cut."""
    by_clock = rows.groupby("log_clock").log_ms.median()
    return [
        (b - a) / (high - low)
        for (low, a), (high, b) in combinations(zip(by_clock.index, by_clock, strict=True), 2)
    ]


class Device:
    """Its time at a cut is a power of its clock, whose exponent is near 0 where an accelerator works."""

    def __init__(self, rows: pd.DataFrame, cuts: Cuts) -> None:
        self._cuts = cuts
        rows = rows.assign(
            log_clock=np.log(rows.clock_mhz.clip(lower=1)), log_ms=np.log(rows.device_ms.clip(lower=LEAST_MS))
        )
        pairs = {cut: _exponents(own) for cut, own in rows.groupby("cut")}
        usual = float(np.median([each for own in pairs.values() for each in own] or [-1.0]))
        # The usual exponent has two votes, so that one stray pair cannot set a cut's.
        self._exponents = pd.Series({cut: np.median([*own, usual, usual]) for cut, own in pairs.items()})
        self._levels = (
            (rows.log_ms - rows.cut.map(self._exponents) * rows.log_clock).groupby(rows.cut).median()
        )
        self._clocks_mhz = np.array([rows.clock_mhz.min(), rows.clock_mhz.max()])
        self._watts = self._fit_watts(rows[rows.energy_j > 0])

    def time_ms(self, clock_mhz: float) -> Floats:
        known = pd.Series(np.exp(self._levels + self._exponents * np.log(max(clock_mhz, 1))))
        # Sending the input costs a device next to nothing, unless it was measured to.
        known = known.combine_first(pd.Series({0: 0.0}))
        return np.maximum(at_every_cut(known, self._cuts), LEAST_MS)

    def energy_j(self, clock_mhz: float, waiting_ms: Floats) -> Floats | None:
        if self._watts is None:
            return None
        return self._energy_j(self._watts, np.array(clock_mhz), self.time_ms(clock_mhz), waiting_ms)

    def _energy_j(self, watts: Floats, clock_mhz: Floats, working_ms: Floats, waiting_ms: Floats) -> Floats:
        """`watts` are drawn while working, at the lowest and the highest clock, and then while waiting."""
        working_w, waiting_w = (np.interp(clock_mhz, self._clocks_mhz, ends) for ends in watts.reshape(2, 2))
        return (working_w * working_ms + waiting_w * waiting_ms) / 1000

    def _fit_watts(self, rows: pd.DataFrame) -> Floats | None:
        if rows.empty:
            return None
        clock_mhz, working_ms, energy_j = rows[["clock_mhz", "device_ms", "energy_j"]].to_numpy().T
        waiting_ms = rows[["server_ms", "transfer_ms"]].sum(axis=1).to_numpy()
        mean_w = np.median(1000 * energy_j / np.maximum(working_ms + waiting_ms, LEAST_MS))

        def errors(parts: Floats) -> Floats:
            return self._energy_j(parts * mean_w, clock_mhz, working_ms, waiting_ms) / energy_j - 1

        # If no row waited, nothing moves that power from its start, which must then be about none.
        start = [1, 1, *[1 if waiting_ms.any() else 1e-9] * 2]
        return (
            mean_w * least_squares(errors, start, bounds=(0, np.inf), loss="soft_l1", f_scale=_STRAY_ERROR).x
        )


def server_ms(rows: pd.DataFrame, cuts: Cuts) -> Floats | None:
    """From each cut to the output. At `output` itself this is the cost of a call with nothing to do."""
    by_cut = rows[rows.cut < cuts.last].dropna(subset="server_ms").groupby("cut").server_ms
    if not by_cut.ngroups:
        return None
    # A worker's time for its layers cannot grow as they get fewer.
    steady_ms = isotonic_regression(by_cut.median(), weights=by_cut.size(), increasing=False).x
    return at_every_cut(pd.Series(steady_ms, by_cut.median().index), cuts)


def sizes_bytes(rows: pd.DataFrame, cuts: Cuts, of_model: Floats | None) -> Floats:
    """As measured, or else the model's, or else what would give the transfer times at an assumed rate."""
    sent = rows[rows.cut < cuts.last].groupby("cut")[["bytes", "transfer_ms"]].median()
    known = sent["bytes"].dropna()
    if of_model is not None:
        return known.reindex(range(len(of_model))).fillna(pd.Series(of_model)).to_numpy()
    if known.empty:
        known = ((sent.transfer_ms - sent.transfer_ms.min()) * ASSUMED_RATE_MBPS * 125).dropna()
    if known.empty:
        return np.zeros(len(cuts.names))
    return np.append(np.interp(cuts.depths[:-1], cuts.depths[known.index], known), 0.0)


@dataclass(frozen=True)
class Network:
    fixed_ms: float
    """There and back."""
    ms_per_byte: float

    def transfer_ms(self, size_bytes: Floats) -> Floats:
        return self.fixed_ms + self.ms_per_byte * size_bytes


def network(rows: pd.DataFrame, sizes: Floats, least_fixed_ms: float) -> Network | None:
    took_ms = rows[rows.cut < len(sizes) - 1].groupby("cut").transfer_ms.median().dropna()
    if took_ms.empty:
        return None
    size_bytes = sizes[took_ms.index]
    if size_bytes.max() > _LEAST_SIZE_SPREAD * size_bytes.min():
        slope = max(float(theilslopes(took_ms, size_bytes).slope), 0.0)
        if (fixed_ms := float(np.median(took_ms - slope * size_bytes))) >= 0:
            return Network(fixed_ms, slope)
    # Sizes that are much alike cannot tell delay from rate, and a tensor's time is mostly its bytes.
    if not (typical_bytes := float(np.median(size_bytes))):
        return Network(float(took_ms.median()), 0.0)
    fixed_ms = min(least_fixed_ms, float(took_ms.median()))
    return Network(fixed_ms, (float(took_ms.median()) - fixed_ms) / typical_bytes)
