"""Sets off faults when they fall due, and ends them."""

import math
from typing import Any

from splitbed.control.disruptions import AFTERMATH_S, LinkFault, Outage, Slowdown, link_name
from splitbed.control.ownership import Facts, unit_of
from splitbed.control.plane import ControlPlane
from splitbed.control.state import Migration
from splitbed.scenario.model import Fault

RESTART_LEAD_S = 3.0
"""Real seconds. A killed unit is started this long before its fault ends, and waits for the end once it has
loaded. The host's start-up time then lengthens only a fault that is shorter than it."""
_NOTICE_S = 0.15
"""Real seconds. A runtime asks for kills and pauses ten times a second, so they are set off this early."""
_AFTER_S = 0.01
"""Real seconds. A fault strikes this long after its time, or it would race a tick of the same time."""


class Faults:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._state, self._driver = plane, plane.state, plane.driver
        self._after_s = _AFTER_S / plane.scenario.time_scale
        self._notice_s = _NOTICE_S / plane.scenario.time_scale

    def next_change_s(self, running: bool) -> float:
        """When `reconcile` next has a fault to set off or one to end."""
        due_s = map(self._due_s, self._state.faults if running else ())
        disruptions = self._state.disruptions
        ends_s = [each.until_s for each in disruptions.link_faults] + [
            s.until_s for s in disruptions.slowdowns
        ]
        return min((*due_s, *ends_s), default=math.inf)

    def reconcile(self, running: bool) -> None:
        state, now_s = self._state, self._driver.now_s()
        for due in [fault for fault in state.faults if running and self._due_s(fault) <= now_s]:
            state.faults.remove(due)
            self._set_off(Fault(**due), None)
        disruptions = state.disruptions
        for mended in [fault for fault in disruptions.link_faults if fault.until_s <= now_s]:
            disruptions.link_faults.remove(mended)
            if mended.cut:
                state.unannounced[link_name(*mended.between)] = False
        disruptions.slowdowns = [each for each in disruptions.slowdowns if each.until_s > now_s]
        over_s = now_s - AFTERMATH_S / self._plane.scenario.time_scale
        disruptions.outages = [outage for outage in disruptions.outages if outage.until_s > over_s]

    def aim_at(self, migration: Migration) -> None:
        """Give a new migration the next fault that waits for a phase: one each, in the order listed."""
        if fault := next((fault for fault in self._state.faults if "in_phase" in fault), None):
            self._state.faults.remove(fault)
            migration.dwell_in, migration.fault = fault["in_phase"], fault

    def strike_in_phase(self, migration: Migration, facts: Facts) -> None:
        if migration.fault and (migration.dwell_in == "prepare" or facts.get("dwelling")):
            self._set_off(Fault(**migration.fault), migration)
            migration.fault = None

    def _due_s(self, fault: dict[str, Any]) -> float:
        return (
            fault.get("at_s", math.inf)
            + self._after_s
            - self._notice_s * ("kill" in fault or "pause" in fault)
        )

    def _set_off(self, fault: Fault, migration: Migration | None) -> None:
        driver, state, now_s = self._driver, self._state, self._driver.now_s()
        lasting = f"for {fault.for_s:g} s" + (f" in {fault.in_phase}" if fault.in_phase else "")
        if target := fault.kill or fault.pause:
            planned_s = (fault.at_s or 0.0) + self._after_s
            from_s = planned_s if planned_s > now_s + self._after_s else now_s + self._notice_s
            is_node = any(node.name == target for node in self._plane.scenario.nodes)
            outage = Outage(
                state.next_serial(),
                "kill" if fault.kill else "pause",
                from_s,
                from_s + fault.for_s,
                units=() if is_node else self._units(target, migration),
                node=target if is_node else "",
            )
            state.disruptions.outages.append(outage)
            driver.log("fault", target, f"{outage.action} {lasting}", from_s)
        elif between := fault.cut or fault.degrade:
            cut = fault.cut is not None
            link_fault = LinkFault(between, now_s + fault.for_s, cut, fault.rate_mbps, fault.delay_ms)
            state.disruptions.link_faults.append(link_fault)
            if cut:
                state.unannounced[link_name(*between)] = True
            driver.log("fault", " - ".join(between), f"{'cut' if cut else 'degrade'} {lasting}")
        elif fault.slow and fault.factor:
            state.disruptions.slowdowns.append(Slowdown(fault.slow, fault.factor, now_s + fault.for_s))
            driver.log("fault", fault.slow, f"slow {fault.factor:g} times {lasting}")
        elif fault.drop_head is not None:
            self._plane.protocol.drop_head(now_s, fault.drop_head, fault.for_s)
            driver.log("fault", f"head of UE {fault.drop_head}", f"drop {lasting}")

    def _units(self, target: str, migration: Migration | None) -> tuple[str, ...]:
        kind, _, name = target.partition(":")
        if migration and target in ("source", "target"):
            return (unit_of(migration.source.service if target == "source" else migration.target_service),)
        if kind == "agent" and name in self._state.agent_units:
            return (self._state.agent_units[name],)
        if kind == "service":
            return tuple(sorted(map(unit_of, self._plane.owners.services_on[name])))
        return (f"{kind}-{name}" if name else kind,)
