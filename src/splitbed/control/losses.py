"""Notices what may have lost tasks, and announces it so that the cells can send those again."""

import math

from splitbed.control.disruptions import Loss
from splitbed.control.liveness import UnitReport
from splitbed.control.plane import ControlPlane
from splitbed.control.state import Sighting

GATHER_S = 0.2
"""Real seconds. A unit's neighbours reconnect within moments of its return, and one notice serves for all."""


class LossWatch:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._state = plane, plane.state
        self.announce_s = math.inf
        """When the parts noticed so far are announced."""

    def survey(self, started: bool) -> None:
        """Before the run has `started`, units connect for the first time, and no task can be lost."""
        liveness, state = self._plane.liveness, self._state
        for report in liveness.living("ue", "net", "worker", "service"):
            if report.ready:
                self._compare(report)
        for unit, seen in list(state.sightings.items()):
            if not seen.silent and liveness.is_silent(unit):
                seen.silent = True
                state.unannounced[seen.identity if seen.role == "service" else unit] = True
                if seen.role == "service":
                    del state.sightings[unit]
        if not started:
            state.unannounced.clear()
        self._announce()

    def _compare(self, report: UnitReport) -> None:
        state, is_service = self._state, report.role == "service"
        seen = state.sightings.get(report.unit)
        if seen is None:
            # A service in use that is not known has been silent, and may have lost touch meanwhile.
            if report.used and report.regained:
                state.unannounced[report.identity] = False
        elif seen.identity != report.identity:
            state.unannounced[seen.identity if is_service else report.unit] = is_service
        elif not seen.silent and seen.regained == report.regained:
            return
        else:
            regained = [part for part, count in report.regained.items() if count != seen.regained.get(part)]
            state.unannounced |= dict.fromkeys(regained, False)
            # No packet was routed to a node while it was down, whereas a worker's only waited for it.
            if seen.silent and report.role == "net":
                state.unannounced[report.unit] = False
        state.sightings[report.unit] = Sighting(report.identity, report.role, dict(report.regained))

    def _announce(self) -> None:
        scenario, state, now_s = self._plane.scenario, self._state, self._plane.driver.now_s()
        if state.unannounced:
            self.announce_s = min(self.announce_s, now_s + GATHER_S / scenario.time_scale)
        losses = state.disruptions.losses
        if now_s >= self.announce_s:
            losses += [Loss(now_s, part, lasting) for part, lasting in state.unannounced.items()]
            state.unannounced, self.announce_s = {}, math.inf
        while losses and losses[0].time_s < now_s - scenario.give_up_s:
            del losses[0]
