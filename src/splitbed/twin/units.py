"""The twin's stand-in for a runtime: which units run, and how they start, pause and die."""

from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from typing import Any

from splitbed.control.disruptions import Outage
from splitbed.control.faults import RESTART_LEAD_S
from splitbed.control.liveness import UnitReport
from splitbed.scenario.model import SLOTS, Scenario
from splitbed.twin.kernel import state
from splitbed.twin.overheads import Overheads
from splitbed.twin.timeline import Routine, Timeline

UP, PAUSED, DEAD = map(int, (state.UP, state.PAUSED, state.DEAD))


class Unit:
    """One life of a unit. It counts as dead until it has started, and a kill ends it for good."""

    __slots__ = ("health", "lives", "report", "routines")

    def __init__(self, name: str, role: str, node: str, lives: int = 0) -> None:
        self.report = UnitReport(name, f"{name}.{lives}" if lives else name, role, node, ready=True)
        self.health, self.lives = DEAD, lives
        self.routines: list[Routine] = []

    def is_paused(self) -> bool:
        return self.health == PAUSED


class Units:
    """Args: on_change: Called with each unit whose health has changed."""

    def __init__(
        self, scenario: Scenario, timeline: Timeline, overheads: Overheads, on_change: Callable[[Unit], None]
    ) -> None:
        self._timeline, self._overheads, self._on_change = timeline, overheads, on_change
        self._lead_s = RESTART_LEAD_S / scenario.time_scale
        self._outages: list[Outage] = []
        self.run_started, self._may_fail = False, bool(scenario.faults)
        fixed = [(name, name, "") for name in ("redis", "controller", "ue")]
        fixed += [(f"agent-{slot}", "agent", "") for slot in SLOTS]
        fixed += [(f"{role}-{n.name}", role, n.name) for n in scenario.nodes for role in ("net", "worker")]
        self.by_name = {name: Unit(name, role, node) for name, role, node in fixed}
        for unit in self.by_name.values():
            unit.health = UP

    def is_up(self, name: str) -> bool:
        return self.by_name[name].health == UP

    def spawn(self, unit: Unit, work: Coroutine[Any, Any, None]) -> Routine:
        routine = Routine(self._timeline, work, unit.is_paused)
        if self._may_fail:
            unit.routines = [*(other for other in unit.routines if not other.ended), routine]
        routine.wake()
        return routine

    def start(self, name: str, role: str, node: str, lives: int = 0) -> None:
        unit = self.by_name[name] = Unit(name, role, node, lives)
        if self.run_started:
            self.spawn(unit, self._boot(unit))
        else:
            self._set(unit, UP)

    def kill(self, unit: Unit) -> None:
        del self.by_name[unit.report.unit]
        for routine in unit.routines:
            routine.kill()
        self._set(unit, DEAD)

    def schedule(self, outage: Outage) -> None:
        self._timeline.at(outage.from_s, partial(self._hit, outage))
        self._timeline.at(outage.until_s, partial(self._lift, outage))
        if outage.until_s - self._lead_s > outage.from_s:
            self._timeline.at(outage.until_s - self._lead_s, self.wake_all)

    def wake_all(self) -> None:
        for unit in self.by_name.values():
            for routine in unit.routines:
                routine.wake()

    def _hit(self, outage: Outage) -> None:
        self._outages.append(outage)
        for unit in [u for u in self.by_name.values() if outage.hits(u.report.unit, u.report.node)]:
            if outage.action == "kill":
                self.kill(unit)
                self.start(unit.report.unit, unit.report.role, unit.report.node, unit.lives + 1)
            elif unit.health == UP:
                self._set(unit, PAUSED)

    def _lift(self, outage: Outage) -> None:
        self._outages.remove(outage)
        for unit in list(self.by_name.values()):
            if unit.health == PAUSED and not any(self._outages_of(unit)):
                self._set(unit, UP)
        self.wake_all()

    def _outages_of(self, unit: Unit) -> Iterator[Outage]:
        return (outage for outage in self._outages if outage.hits(unit.report.unit, unit.report.node))

    async def _boot(self, unit: Unit) -> None:
        timeline, role, node = self._timeline, unit.report.role, unit.report.node
        lead_s = 0.0 if role == "redis" else self._lead_s

        def may_load() -> bool:
            return all(
                o.action == "kill" and o.until_s - lead_s <= timeline.now_s for o in self._outages_of(unit)
            )

        def may_join() -> bool:
            # Its neighbours learn of a network node's new address from the controller.
            needs = {"redis": [], "net": ["redis", "controller"]}.get(role, ["redis"])
            attached = role not in ("worker", "service") or self.is_up(f"net-{node}")
            return attached and all(map(self.is_up, needs)) and not any(self._outages_of(unit))

        await timeline.until(may_load)
        await timeline.sleep(self._overheads.start_of(role))
        await timeline.until(may_join)
        if role in ("redis", "net"):
            await timeline.sleep(self._overheads.reconnect_s)
            await timeline.until(may_join)
        self._set(unit, UP)
        if role != "service":
            self.wake_all()

    def _set(self, unit: Unit, health: int) -> None:
        if unit.health != health:
            unit.health = health
            self._timeline.soon(partial(self._on_change, unit))
