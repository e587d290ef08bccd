"""Writes fitted devices as profiles, with a scenario for each set-up: a device at one clock, and a server."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from splitbed.control.api import Floats
from splitbed.experiments.calibrate import fitting
from splitbed.experiments.calibrate.cuts import Cuts
from splitbed.experiments.calibrate.fitting import LEAST_MS, Device, Network
from splitbed.experiments.calibrate.lab import MOST_DELAY_MS, lab_scenario, too_quick, write_scenario
from splitbed.world.profile import Cut, Profile

PROFILE_FILE = "profile.json"
NO_MODEL = {"model": "timm:measured", "codec": "raw"}
"""A scenario must name a model, though the twin needs only its profile."""
_RATES_MBPS = 0.01, 100_000


class Setup(NamedTuple):
    device: str
    clock_mhz: float
    server: str


@dataclass(frozen=True)
class Model:
    keys: dict[str, str]
    """Those of a workload that name it."""
    cuts: Cuts
    profile: Profile | None
    """None if the table alone describes it."""


@dataclass(frozen=True)
class Written:
    path: Path
    link: dict[str, float]
    with_cpus_only: dict[str, Any]
    """Changes to the scenario that put the best single `cpus` and power in place of each device profile."""


def _file_names(labels: Iterable[Iterable[object]], unnamed: str) -> list[str]:
    names: list[str] = []
    for parts in labels:
        words = "-".join(f"{part:g}mhz" if isinstance(part, float) else str(part) for part in parts if part)
        name = stem = re.sub(r"\W+", "-", words).strip("-")[:50] or unnamed
        while name in names:
            name = f"{stem}-{len(names)}" if name == stem else f"{name}-0"
        names.append(name)
    return names


def _ratio(over: Floats, under: Floats) -> float:
    usable = (over > LEAST_MS) & (under > LEAST_MS)
    return float(np.median(over[usable] / under[usable])) if usable.any() else 1.0


class Fit:
    """`rows` has one for each configuration. Its devices and servers must include those of `setups`."""

    def __init__(self, rows: pd.DataFrame, model: Model, setups: list[Setup], own_ms: float) -> None:
        self._model, self._setups, self._own_ms = model, setups, own_ms
        cuts = model.cuts
        self._devices = {str(name): Device(own, cuts) for name, own in rows.groupby("device")}
        self._sizes = fitting.sizes_bytes(rows, cuts, model.profile.bytes if model.profile else None)
        by_server = {setup.server: rows[rows.server == setup.server] for setup in setups}
        self._servers_ms = {name: fitting.server_ms(own, cuts) for name, own in by_server.items()}
        self._networks = {name: fitting.network(own, self._sizes, own_ms) for name, own in by_server.items()}
        self._profile = self._reference()

    @property
    def notes(self) -> list[str]:
        fixed_ms = [network.fixed_ms for network in self._networks.values() if network]
        return too_quick(self._own_ms, min(fixed_ms, default=self._own_ms))

    def _reference(self) -> Profile:
        """With no model, the slowest device is the reference core, being the likeliest to be a CPU."""
        if profile := self._model.profile:
            sized = zip(profile.cuts, self._sizes.tolist(), strict=True)
            return replace(profile, cuts=tuple(replace(cut, bytes=size) for cut, size in sized))
        slowest_ms = max(
            (self._devices[each.device].time_ms(each.clock_mhz) for each in self._setups), key=np.sum
        )
        times_s = (np.maximum.accumulate(slowest_ms) - slowest_ms[0]) / 1000
        cuts = zip(self._model.cuts.names, times_s.tolist(), self._sizes.tolist(), strict=True)
        return Profile(
            NO_MODEL["model"],
            NO_MODEL["codec"],
            tuple(Cut(name, 0, time_s, size) for name, time_s, size in cuts),
        )

    def _link(self, network: Network | None) -> dict[str, float]:
        if network is None:
            return {}
        link = {"delay_ms": round(min(max(network.fixed_ms - self._own_ms, 0) / 2, MOST_DELAY_MS), 3)}
        if network.ms_per_byte:
            link["rate_mbps"] = float(f"{np.clip(0.008 / network.ms_per_byte, *_RATES_MBPS):.4g}")
        return link

    def _waiting_ms(self, server: str) -> Floats:
        """From a device's last layer until it has the result."""
        server_ms, network = self._servers_ms[server], self._networks[server]
        waiting_ms = np.zeros(len(self._sizes)) if server_ms is None else server_ms.copy()
        waiting_ms += network.transfer_ms(self._sizes) if network else 0
        waiting_ms[-1] = 0
        return waiting_ms

    def _write_table(self, path: Path, **columns: Floats) -> str:
        # Cuts' names were checked to be no formulas.
        pd.DataFrame({"cut": self._model.cuts.names, **columns}).to_csv(
            path, index=False, float_format="%.6g"
        )
        return path.name

    def write(self, folder: Path, time_scale: float) -> dict[Setup, Written]:
        (folder / PROFILE_FILE).write_text(self._profile.to_json(), encoding="utf-8")
        servers: dict[str, dict[str, str]] = {}
        names = _file_names(([name] for name in self._servers_ms), "server")
        for (server, left_ms), name in zip(self._servers_ms.items(), names, strict=True):
            servers[server] = {}
            if left_ms is not None:
                # A node's table counts from the input, where it has the cost of a call.
                time_ms = left_ms[-1] + left_ms[0] - left_ms
                servers[server]["device_profile"] = self._write_table(
                    folder / f"node-{name}.csv", time_ms=time_ms
                )
        return {
            setup: self._write_setup(setup, folder / f"{name}.yaml", servers[setup.server], time_scale)
            for setup, name in zip(self._setups, _file_names(self._setups, "scenario"), strict=True)
        }

    def _write_setup(self, setup: Setup, path: Path, server: dict[str, str], time_scale: float) -> Written:
        device, waiting_ms = self._devices[setup.device], self._waiting_ms(setup.server)
        columns = {"time_ms": (time_ms := device.time_ms(setup.clock_mhz))}
        plain = {"ues.0.device_profile": None, "ues.0.cpus": _ratio(1000 * self._profile.device_s, time_ms)}
        if (energy_j := device.energy_j(setup.clock_mhz, waiting_ms)) is not None:
            # A UE is charged only while it computes or sends, so that power must carry its waiting too.
            columns["power_w"] = 1000 * energy_j / time_ms
            plain["ues.0.compute_power_w"] = _ratio(1000 * energy_j, time_ms)
        if (left_ms := self._servers_ms[setup.server]) is not None:
            last = self._profile.last
            work_ms = np.array([1000 * self._profile.work_s(cut, last) for cut in range(last)])
            plain |= {"nodes.1.device_profile": None, "nodes.1.cpus": _ratio(work_ms, left_ms[:-1])}
        total_ms, link = time_ms + waiting_ms, self._link(self._networks[setup.server])
        # One task at a time, as they were measured, whichever cut is chosen.
        gap_s = float(np.ceil(2 * total_ms.max() / 1000))
        workload = {
            "profile": PROFILE_FILE,
            "arrivals": "periodic",
            "rate_hz": 1 / gap_s,
            "give_up_s": 30 * gap_s,
        }
        ue = {"device_profile": self._write_table(path.with_name(f"ue-{path.stem}.csv"), **columns)}
        scenario = lab_scenario(time_scale, self._model.keys | workload, link, ue, server)
        scenario["agents"]["partition"] = f"fixed:{self._model.cuts.names[int(total_ms.argmin())]}"
        return Written(write_scenario(path, scenario), link, plain)
