"""The UEs that are real devices. They compute and send by themselves, and their tasks enter at their cells.

Only durations come from a device, so its clock may show any time.
"""

import asyncio
import math
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from splitbed.errors import InputError
from splitbed.results.records import TaskRecord
from splitbed.services.base.unit import Unit
from splitbed.services.ue.ledger import Ledger
from splitbed.services.ue.sender import Sender
from splitbed.services.ue.uplink import Uplink
from splitbed.world.energy import compute_energy_j, radio_energy_j
from splitbed.world.values import unpack

ABSENT_AFTER_S = 5.0
"""A device that has not reported for this long has left."""

_Seconds = Annotated[float, Field(ge=0, le=86_400)]


class _FromDevice(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class DeviceReport(_FromDevice):
    whole_s: Annotated[float, Field(ge=1e-6, le=3600)]
    """What the whole model takes on it."""
    queued_tasks: Annotated[int, Field(ge=0, le=100_000)] = 0
    failed_tasks: Annotated[int, Field(ge=0, le=1000)] = 0
    """Since its last report, before they could leave it."""
    uplink_mbps: Annotated[float, Field(ge=0, le=100_000)] = 0.0


class DeviceTask(_FromDevice):
    cut: Annotated[int, Field(ge=0)]
    name: Annotated[str, Field(max_length=500)] = ""
    label: Annotated[int | None, Field(ge=0, lt=2**31)] = None
    queue_s: _Seconds
    compute_s: _Seconds
    round_trip_s: _Seconds
    upload_s: _Seconds = 0.0
    """From its first byte's arrival to its last's."""


class Joined:
    def __init__(self, unit: Unit, uplink: Uplink, ledger: Ledger, sender: Sender) -> None:
        self._unit, self._uplink, self._ledger, self._sender = unit, uplink, ledger, sender
        scenario = unit.scenario
        self.ues: list[int] = np.flatnonzero(unit.mix.by_ue(group.joined for group in scenario.ues)).tolist()
        self._power_w = unit.mix.by_ue(group.compute_power_w for group in scenario.ues)
        self._reports: dict[int, tuple[float, DeviceReport]] = {}
        self._open = dict.fromkeys(self.ues, 0)

    def hear(self, ue: int, report: DeviceReport) -> None:
        unit = self._unit
        self._check(ue)
        if ue not in self._reports:
            unit.log_event("device", f"UE {ue}", "joined")
        self._reports[ue] = unit.clock.real_s(), report
        for _ in range(report.failed_tasks if unit.run_state.phase == "running" else 0):
            self._ledger.fail(self._ledger.begin(ue, unit.clock.now_s(), "", None), "device")

    def amend(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Put the devices' own figures into the UEs' part of an observation."""
        if not self.ues:
            return fields
        unit = self._unit
        for ue in [
            ue for ue, (at_s, _) in self._reports.items() if unit.clock.real_s() - at_s > ABSENT_AFTER_S
        ]:
            unit.log_event("device", f"UE {ue}", "left")
            del self._reports[ue]
        cell, cpus, mbps = fields["cell"].copy(), unit.mix.ue_cpus.copy(), np.zeros(len(fields["cell"]))
        cell[[ue for ue in self.ues if ue not in self._reports]] = -1
        for ue, (_, report) in self._reports.items():
            cpus[ue] = unit.mix.profiles[unit.mix.of_ue[ue]].device_s[-1] / report.whole_s or cpus[ue]
            mbps[ue], fields["queued_tasks"][ue] = report.uplink_mbps, report.queued_tasks
        return fields | {"cell": cell, "cpus": cpus, "uplink_mbps": mbps}

    async def submit(self, ue: int, given: DeviceTask, made: bytes) -> TaskRecord | None:
        """None when the run is not taking tasks."""
        unit, profile = self._unit, self._unit.profile_of(self._check(ue))
        if given.cut > profile.last or not made or (given.cut == profile.last and not _is_output(made)):
            raise InputError(
                f"this is no tensor or output of {profile.model} at a cut from 0 to {profile.last}"
            )
        if unit.run_state.phase != "running":
            return None
        local = given.cut == profile.last and not unit.scenario.service.has_app
        one_way_s = 0.0 if local else given.round_trip_s / 2
        stages_s = {
            "ue_queue_ms": given.queue_s,
            "ue_compute_ms": given.compute_s,
            "radio_ms": one_way_s + given.upload_s * (not local),
        }
        now_s = unit.clock.now_s()
        time_s = max(0.0, now_s - sum(stages_s.values()))
        task = self._ledger.begin(ue, time_s, given.name, given.label)
        task.marks = [(stage, time_s := time_s + took_s) for stage, took_s in stages_s.items()]
        # The host's own delays are judged by the emulated UEs, so that no device can spoil the run.
        task.cut, task.modelled_s, task.downlink_s = given.cut, math.inf, one_way_s
        record, cell = task.record, self._uplink.cell(ue)
        record.cut = profile.names[given.cut]
        record.energy_j = compute_energy_j(profile, given.cut, float(self._power_w[ue]), given.compute_s)
        record.energy_j += radio_energy_j(unit.scenario.radio.max_power_w, given.upload_s * (not local))
        if local:
            self._ledger.complete(task, made)
        elif cell < 0 or self._open[ue] >= unit.workload_of(ue).queue_limit:
            self._ledger.fail(task, "no_coverage" if cell < 0 else "overload")
        else:
            record.cell, record.uplink_bytes, task.tensor = unit.scenario.edges[cell].name, len(made), made
            self._sender.submit(task)
        self._open[ue] += 1
        try:
            await asyncio.shield(task.ended)
        finally:
            self._open[ue] -= 1
        return record

    def _check(self, ue: int) -> int:
        if ue not in self._open:
            raise InputError(f"UE {ue} is emulated; only those of a group with `joined: true` are real")
        return ue


def _is_output(packed: bytes) -> bool:
    try:
        unpack(packed)
    except Exception:  # Whatever a device sends must not reach a service that would choke on it.
        return False
    return True
