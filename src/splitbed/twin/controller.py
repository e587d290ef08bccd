"""Runs the control plane's rounds in the twin, and tells it of the units' health.

Live, a round comes ten times a second. Here one comes only while something is amiss, and otherwise the
controller looks at just the migration that has news.
"""

import math
from collections.abc import Callable
from functools import partial

from splitbed.control.coordinator import ROUND_S, Coordinator
from splitbed.control.disruptions import AFTERMATH_S
from splitbed.control.liveness import Liveness, last_beat_s
from splitbed.control.plane import ControlPlane
from splitbed.twin.timeline import Timeline, at_once
from splitbed.twin.units import UP, Unit, Units

_SLOW_AFTER_REAL_S = 1.0


class Controller:
    """Args: on_round: Called after each full round."""

    def __init__(
        self,
        plane: ControlPlane,
        timeline: Timeline,
        units: Units,
        on_round: Callable[[], None],
    ) -> None:
        self._plane, self._timeline, self._units, self._on_round = plane, timeline, units, on_round
        self._state, self._real_s = plane.state, plane.driver.real_s
        self.coordinator = Coordinator(plane)
        self.is_up = self.can_act = True
        """It can act only while Redis is up too."""
        self.away_since_s = 0.0
        self._next_round = -1
        self._last_outage = self._lives = 0
        self._last_change_s = -math.inf

    def set_up(self) -> None:
        """Give every UE its first service and fill the warm pools, as before a live run starts."""
        self._hear_all()
        while self._state.rebuilding or not self._plane.owners.by_ue:
            at_once(self.coordinator.placement.reconcile())
            self._timeline.settle()
        self._units.run_started = True
        self._plan_round()

    def hear(self, unit: Unit) -> None:
        """Its health has changed."""
        plane, report, units = self._plane, unit.report, self._units
        if unit.health == UP:
            plane.liveness.hear(report, math.inf)
        elif plane.liveness.last(report.unit) is report and plane.liveness.is_fresh(report.unit):
            plane.liveness.hear(report, last_beat_s(report.unit, report.node, self._real_s()))
        if report.role in ("controller", "redis"):
            self.is_up = units.is_up("controller")
            was_able, self.can_act = self.can_act, self.is_up and units.is_up("redis")
            if report.role == "controller" and unit.health == UP and unit.lives != self._lives:
                self._lives, plane.liveness = unit.lives, Liveness(self._real_s)
                self._hear_all()
            if was_able != self.can_act:
                self.away_since_s = self._timeline.now_s
            plane.liveness.hear_echo(
                math.inf if self.can_act else self.away_since_s * self._timeline.time_scale
            )
        if report.role == "service" and unit.health == UP and not self._is_disturbed():
            for migration in list(self._state.migrations.values()):
                if migration.target == report.node and not migration.target_service:
                    self.look_at(migration.id)
        else:
            self.hurry()

    def hurry(self) -> None:
        """A unit has news, so the next round comes now."""
        if self._units.run_started:
            self._last_change_s = self._timeline.now_s
            self._timeline.cancel(self._next_round)
            self._next_round = self._timeline.at(self._timeline.now_s, self._round)

    def look_at(self, migration: str) -> None:
        self._timeline.soon(partial(self._look_at, migration))

    def review_migrations(self) -> None:
        """Begin those that are asked for, and look at those that may have met a time limit."""
        if not (self.can_act and self._state.requests):
            return
        slow_s = self._timeline.now_s - _SLOW_AFTER_REAL_S / self._timeline.time_scale
        slow = [migration for migration in self._state.migrations.values() if migration.started_s < slow_s]
        for migration in at_once(self.coordinator.migrations.begin_requests()) + slow:
            self._look_at(migration.id)
        if slow:
            self._plane.driver.announce_routes()

    def next_review_s(self) -> float:
        """A tick before this time has no migration to begin or look at, and no state's size to follow."""
        requests, migrations = self._state.requests.values(), self._state.migrations.values()
        if not requests:
            return math.inf
        if self._plane.scenario.service.has_app or not all(request.under_way for request in requests):
            return -math.inf
        return min(each.started_s for each in migrations) + _SLOW_AFTER_REAL_S / self._timeline.time_scale

    def _look_at(self, id_: str) -> None:
        if self.can_act and (migration := self._state.migrations.get(id_)):
            had_fault, had_target = migration.fault, migration.target_service
            at_once(self.coordinator.migrations.advance(migration))
            if migration.dwell_in and (had_fault or not had_target):
                self._round()

    def _hear_all(self) -> None:
        liveness = self._plane.liveness
        liveness.hear_echo(math.inf)
        for unit in self._units.by_name.values():
            if unit.health == UP:
                liveness.hear(unit.report, math.inf)

    def _is_running(self) -> bool:
        return self._timeline.now_s < self._plane.scenario.duration_s

    def _is_disturbed(self) -> bool:
        state, disruptions = self._state, self._state.disruptions
        changed = (self._timeline.now_s - self._last_change_s) * self._timeline.time_scale < AFTERMATH_S
        return bool(changed or disruptions.outages or disruptions.link_faults or state.rebuilding)

    def _round(self) -> None:
        if not self.can_act:
            return  # The next comes when it can again.
        at_once(self.coordinator.reconcile(started=True, running=self._is_running()))
        for outage in self._state.disruptions.outages:
            if outage.id > self._last_outage:
                self._last_outage = outage.id
                self._units.schedule(outage)
        self._on_round()
        self._plan_round()

    def _plan_round(self) -> None:
        timeline = self._timeline
        next_s = self.coordinator.next_change_s(self._is_running())
        if self._is_disturbed():
            next_s = min(next_s, timeline.now_s + ROUND_S / timeline.time_scale)
        timeline.cancel(self._next_round)
        if next_s < math.inf:
            self._next_round = timeline.at(next_s, self._round)
