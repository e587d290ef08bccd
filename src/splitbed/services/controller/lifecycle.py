"""Moves the run through its phases, and gathers the evidence on whether the host kept up."""

import math

from splitbed.control.ownership import unit_of
from splitbed.services.base.settings import fixed_units
from splitbed.services.controller.agents import Agents
from splitbed.services.controller.driver import LiveDriver
from splitbed.services.transport.messages import EMULATOR, Heartbeat, Progress, RunPhase

# In real seconds. The first lets every unit hear of the start before the first task arrives.
_START_LEAD_S = 0.3
_INTERRUPTED_DRAIN_S = 5.0
_CLOSING_S = 20.0
_LAST_CALL_S = 10.0

_DATA_PATH = ("ue", "shard", "net", "worker", "service")


class Lifecycle:
    def __init__(self, driver: LiveDriver, agents: Agents) -> None:
        self._accounts, self._external = agents.accounts, agents.external
        self._driver, self._plane, self._saved = driver, driver.plane, driver.saved
        self._run, self._liveness = driver.run_state, driver.liveness
        self._fixed = fixed_units(self._plane.scenario)
        self.progress = Progress()
        self._phase_since_s = driver.real_s()

    def sample_host(self, heartbeat: Heartbeat) -> None:
        """Not around a kill or a pause: units that start take whole cores, and paused ones are late."""
        judged = self._run.phase == "running" and not self._run.disruptions.outages
        if judged and heartbeat.role in _DATA_PATH and heartbeat.lag_s is not None:
            self._saved.host_load.add(heartbeat.unit, heartbeat.lag_s, heartbeat.cpu_busy)

    def invalid_because(self) -> list[str]:
        delays = self.progress.host_delays.problems(self.progress.completed)
        return self._saved.broken + delays + self._saved.host_load.problems()

    def length_s(self) -> float:
        planned_s = math.inf if self._driver.unit.settings.endless else self._plane.scenario.duration_s
        return min(self._driver.now_s() if self._run.stop_s is None else self._run.stop_s, planned_s)

    def waiting_for(self) -> str:
        """What keeps a draining run from closing."""
        plane, progress = self._plane, self.progress
        if self._run.phase != "draining":
            return ""
        if not progress.drained:
            return f"{progress.submitted - progress.completed - progress.failed} tasks to end"
        if plane.state.requests:
            moves = (f"{m.source.node} to {m.target}" for m in plane.state.migrations.values())
            return f"migrations to end or be cancelled ({', '.join(moves)})"
        if plane.state.rebuilding:
            return f"the state of {len(plane.state.rebuilding)} UEs to be rebuilt"
        silent = [unit for unit in map(unit_of, plane.owners.ues_of) if not self._liveness.is_fresh(unit)]
        return f"{', '.join(silent)} to answer" if silent else ""

    def stop(self, interrupt: bool) -> None:
        run = self._run
        if run.phase in ("starting", "running"):
            run.stop_s = self._driver.now_s()
            self._enter("ended" if run.phase == "starting" else "draining")
        if interrupt and not run.interrupted and run.phase == "draining":
            run.interrupted, self._phase_since_s = True, self._driver.real_s()
        self._driver.wake.set()

    def advance(self) -> None:
        driver, run = self._driver, self._run
        in_phase_s, emulator = driver.real_s() - self._phase_since_s, self._liveness.last(EMULATOR)
        if run.phase == "starting":
            if emulator and self._all_ready():
                clock = driver.unit.clock
                run.origin_s = clock.origin_s = clock.reference_s() + _START_LEAD_S
                self._saved.emulator = emulator.identity
                self._enter("running")
        elif run.phase in ("running", "draining") and emulator and emulator.identity != self._saved.emulator:
            self._saved.broken.append("The UE emulator crashed, and took its open tasks with it.")
            run.interrupted = True
            self._enter("closing")
        elif run.phase == "running":
            if not driver.unit.settings.endless and driver.now_s() >= self._plane.scenario.duration_s:
                self._enter("draining")
        elif run.phase == "draining":
            if self.progress.drained or run.interrupted:
                driver.coordinator.wind_up(at_once=run.interrupted)
            if not self.waiting_for() or (run.interrupted and in_phase_s > _INTERRUPTED_DRAIN_S):
                self._enter("closing")
        elif run.phase == "closing" and (self._all_closed(in_phase_s) or in_phase_s > _CLOSING_S):
            self._enter("ended")

    def _enter(self, phase: RunPhase) -> None:
        self._run.phase, self._phase_since_s = phase, self._driver.real_s()
        if phase == "closing":
            self._accounts.close()
        self._external.wake()

    def _all_ready(self) -> bool:
        warm = all(map(self._driver.coordinator.placement.is_stocked, self._plane.cells))
        fixed = all(self._liveness.is_ready(unit.name) for unit in self._fixed)
        return warm and fixed and self._external.has_called and not self._plane.state.rebuilding

    def _all_closed(self, in_phase_s: float) -> bool:
        """A program that answers questions gets a while to hear of the end, unless it was the cause."""
        told = self._external.knows_of_the_end or self._run.stop_s is not None or in_phase_s > _LAST_CALL_S
        closing = self._liveness.living("controller", "ue", "worker", "service", "agent")
        return told and all(beat.closed for beat in closing)
