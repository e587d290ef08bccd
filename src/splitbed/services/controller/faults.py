"""Sets off faults when they fall due. Kills and pauses go to the runtime as strikes."""

from typing import Any

from splitbed.errors import InputError
from splitbed.scenario.checks import check_fault
from splitbed.scenario.model import Fault
from splitbed.services.controller.memory import Migration
from splitbed.services.controller.roll import unit_of
from splitbed.services.controller.situation import Situation
from splitbed.services.status import UnitFault
from splitbed.services.transport.messages import LinkFault

_MOST_PENDING = 10_000


class Faults:
    def __init__(self, situation: Situation) -> None:
        self._situation, self._memory = situation, situation.memory
        self._unsaved: list[UnitFault] = []
        self._strikes: list[UnitFault] = []

    def add(self, fault: Fault) -> None:
        situation = self._situation
        problems = check_fault(situation.scenario, fault)
        if (fault.kill or fault.pause) and not situation.unit.settings.supervised:
            problems.append(
                "nothing here may kill or pause a container; under Compose use `docker compose kill` or "
                "`pause`, and under Helm install with faults.enabled=true"
            )
        if situation.view.phase not in ("starting", "running"):
            problems.append(f"the run is {situation.view.phase} and takes no more faults")
        if len(self._memory.faults) >= _MOST_PENDING:
            problems.append(f"at most {_MOST_PENDING} faults may be pending")
        if problems:
            raise InputError(*problems)
        self._memory.faults.append(fault.model_dump(exclude_none=True))
        situation.wake.set()

    def strikes_after(self, last_id: int) -> list[UnitFault]:
        self._strikes = [strike for strike in self._strikes if strike.id > last_id]
        return self._strikes

    def aim_at(self, migration: Migration) -> None:
        """Give a new migration the next fault that waits for a phase."""
        if fault := next((fault for fault in self._memory.faults if "in_phase" in fault), None):
            self._memory.faults.remove(fault)
            migration.dwell_in, migration.fault = fault["in_phase"], fault

    def strike_in_phase(self, migration: Migration, facts: dict[str, Any]) -> None:
        if migration.fault and (migration.dwell_in == "prepare" or facts.get("dwelling")):
            self._set_off(Fault(**migration.fault), migration)
            migration.fault = None

    async def reconcile(self) -> None:
        situation, view, now_s = self._situation, self._situation.view, self._situation.now_s()
        if view.phase == "running":
            for due in [fault for fault in self._memory.faults if fault.get("at_s", now_s + 1) <= now_s]:
                self._memory.faults.remove(due)
                self._set_off(Fault(**due), None)
        view.link_faults = [fault for fault in view.link_faults if fault.until_s > now_s]
        if self._unsaved:
            # Saved first, or a controller that a strike kills would set it off again.
            await situation.save()
            await situation.unit.recorder.flush()
            self._strikes += self._unsaved
            self._unsaved = []

    def _set_off(self, fault: Fault, migration: Migration | None) -> None:
        situation, now_s = self._situation, self._situation.now_s()
        lasting = f"for {fault.for_s:g} s" + (f" in {fault.in_phase}" if fault.in_phase else "")
        if target := fault.kill or fault.pause:
            strike = UnitFault("kill" if fault.kill else "pause", fault.for_s * situation.scenario.time_scale)
            if target in situation.cpus:
                strike.node = target
            else:
                strike.units = self._units(target, migration)
            strike.id = self._memory.next_serial()
            self._unsaved.append(strike)
            situation.log("fault", target, f"{strike.action} {lasting}")
        elif between := fault.cut or fault.degrade:
            until_s, cut = now_s + fault.for_s, fault.cut is not None
            situation.view.link_faults.append(
                LinkFault(between, until_s, cut, fault.rate_mbps, fault.delay_ms)
            )
            situation.log("fault", " - ".join(between), f"{'cut' if cut else 'degrade'} {lasting}")
        elif fault.drop_head is not None:
            situation.protocol.drop_head(now_s, fault.drop_head, fault.for_s)
            situation.log("fault", f"head of UE {fault.drop_head}", f"drop {lasting}")

    def _units(self, target: str, migration: Migration | None) -> list[str]:
        kind, _, name = target.partition(":")
        if migration and target in ("source", "target"):
            return [unit_of(migration.source.service if target == "source" else migration.target_service)]
        if kind == "service":
            return sorted(
                {unit_of(owner.service) for owner in self._situation.owners.values() if owner.node == name}
            )
        return [f"{kind}-{name}" if name else kind]
