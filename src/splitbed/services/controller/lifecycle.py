"""Moves the run through its phases, and judges whether the host kept up."""

import time

from splitbed.services.base.settings import fixed_units
from splitbed.services.controller.placement import Placement
from splitbed.services.controller.roll import unit_of
from splitbed.services.controller.situation import Situation
from splitbed.services.transport.messages import Heartbeat, Progress, RunPhase

# Lets every unit hear of the start before the first task arrives.
_START_LEAD_WALL_S = 0.3
_INTERRUPTED_DRAIN_WALL_S = 5.0
_CLOSING_WALL_S = 20.0

_DATA_PATH = ("ue", "net", "worker", "service")
_LATE_TIMER_S = 0.020
_TOLERATED_PART = 0.10
_TOLERATED_COUNT = 2


class Lifecycle:
    def __init__(self, situation: Situation, placement: Placement) -> None:
        self._situation, self._placement = situation, placement
        self._view, self._roll, self._memory = situation.view, situation.roll, situation.memory
        self._fixed = fixed_units(situation.scenario)
        self.progress = Progress()
        self._phase_since_s = time.monotonic()

    def count_timer(self, heartbeat: Heartbeat) -> None:
        if self._view.phase == "running" and heartbeat.role in _DATA_PATH:
            self._memory.timers += 1
            self._memory.late_timers += heartbeat.lag_s > _LATE_TIMER_S

    def invalid_because(self) -> list[str]:
        memory, progress = self._memory, self.progress
        remedy = "Raise time_scale, lower the load or use a quieter host."
        reasons = list(memory.broken)
        if progress.delayed_by_host > max(_TOLERATED_COUNT, _TOLERATED_PART * progress.completed):
            part = progress.delayed_by_host / progress.completed
            reasons.append(
                f"The host could not keep pace: it noticeably delayed {part:.0%} of the tasks. {remedy}"
            )
        if memory.late_timers > max(_TOLERATED_COUNT, _TOLERATED_PART * memory.timers):
            part = memory.late_timers / memory.timers
            reasons.append(f"The host was overloaded: {part:.0%} of the units' timers rang late. {remedy}")
        return reasons

    def stop(self, interrupt: bool) -> None:
        view, now_s = self._view, self._situation.now_s()
        if view.phase in ("starting", "running"):
            view.stop_s = now_s
            self._enter("ended" if view.phase == "starting" else "draining")
        if interrupt and not view.interrupted and view.phase == "draining":
            view.interrupted, self._phase_since_s = True, time.monotonic()
        self._situation.wake.set()

    def advance(self) -> None:
        situation, view = self._situation, self._view
        in_phase_s, emulator = time.monotonic() - self._phase_since_s, self._roll.last("ue")
        if view.phase == "starting":
            if emulator and self._all_ready():
                view.origin_wall_s = situation.unit.clock.origin_wall_s = time.time() + _START_LEAD_WALL_S
                self._memory.emulator = emulator.identity
                self._enter("running")
        elif (
            view.phase in ("running", "draining") and emulator and emulator.identity != self._memory.emulator
        ):
            self._memory.broken.append("The UE emulator crashed, and took its open tasks with it.")
            view.interrupted = True
            self._enter("closing")
        elif view.phase == "running":
            if not situation.unit.settings.endless and situation.now_s() >= situation.scenario.duration_s:
                self._enter("draining")
        elif view.phase == "draining":
            if self._settled() or (view.interrupted and in_phase_s > _INTERRUPTED_DRAIN_WALL_S):
                self._enter("closing")
        elif view.phase == "closing" and (self._all_closed() or in_phase_s > _CLOSING_WALL_S):
            self._enter("ended")

    def _enter(self, phase: RunPhase) -> None:
        self._view.phase, self._phase_since_s = phase, time.monotonic()

    def _all_ready(self) -> bool:
        warm = all(self._placement.warm_service(node) for node in self._situation.cells)
        return (
            warm
            and not self._placement.rebuilding
            and all(self._roll.is_ready(unit.name) for unit in self._fixed)
        )

    def _settled(self) -> bool:
        held = all(self._roll.is_fresh(unit_of(service)) for service in self._situation.ues_by_service())
        return self.progress.drained and held and not self._memory.requests and not self._placement.rebuilding

    def _all_closed(self) -> bool:
        return all(beat.closed for beat in self._roll.living("controller", "ue", "worker", "service"))
