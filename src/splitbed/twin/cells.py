"""The cells in the twin: they hold tasks in a migration's pause, and resend those that a fault has lost."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from splitbed.control.disruptions import BROKER, Loss
from splitbed.control.migration.holds import Holds
from splitbed.control.ownership import Owner
from splitbed.control.plane import ControlPlane
from splitbed.control.retries import could_have_lost, detour_of
from splitbed.twin.kernel import state
from splitbed.twin.timeline import Timeline
from splitbed.twin.units import Units
from splitbed.twin.worlds import Worlds


class Cells:
    """Args: on_resumed: Called with a migration and the length of its pause in ms."""

    def __init__(
        self,
        plane: ControlPlane,
        timeline: Timeline,
        units: Units,
        worlds: Worlds,
        on_resumed: Callable[[str, float], None],
    ) -> None:
        self._plane, self._timeline, self._worlds, self._on_resumed = plane, timeline, worlds, on_resumed
        self._units, self._holding = units, worlds.ues["holding"][0]
        self.holds = Holds(plane.scenario.time_scale)

    def hold(self, migration: str, ues: Collection[int]) -> None:
        self.holds.hold(migration, ues, self._timeline.now_s)
        columns = self._worlds.ues
        for ue in ues:
            self._holding[ue] = True
            columns["holds"][0, ue] += 1
            columns["draining"][0, ue] = columns["unanswered"][0, ue]

    def resume(self, migration: str) -> None:
        if pause := self.holds.end(migration):
            for ue in pause.ues:
                self._holding[ue] = self.holds.holds(ue)
            self._worlds.release_held()
            self._on_resumed(migration, (self._timeline.now_s - pause.since_s) * 1e3)

    def on_routes(self, moved: Iterable[int]) -> None:
        for migration in self.holds.outdated(self._plane.state.may_commit, moved, self._timeline.now_s):
            self.resume(migration)

    def on_losses(self, losses: Sequence[Loss], owners_since: Callable[[int, float], list[Owner]]) -> None:
        """The twin makes no copies. It starts a task again if that is lost, or a copy would overtake it."""
        plane, tasks = self._plane, {name: column[0] for name, column in self._worlds.tasks.items()}
        forwarders = self._worlds.ues["forwarder"][0]
        for index in np.flatnonzero((tasks["step"] > state.AT_CELL) & (tasks["step"] <= state.LOST)).tolist():
            ue, sent_s, cell, step, at = (
                tasks[name].item(index) for name in ("ue", "sent_s", "cell", "step", "at")
            )
            owners = owners_since(ue, sent_s)
            workers = (
                (tasks[name].item(index) for name in ("node", "cloud")) if tasks["node"][index] >= 0 else ()
            )
            named = [plane.scenario.nodes[worker].name for worker in workers]
            detour = detour_of(plane.scenario.nodes[tasks["home"][index]].name, named, plane.conditions)
            if not any(
                could_have_lost(each, sent_s, plane.cells[cell], owners, detour, plane.conditions)
                for each in losses
            ):
                continue
            home = self._worlds.ues["home"].item(0, ue)
            bound_for = tasks["to" if step == state.TO_SERVICE else "home"][index]
            running = step == state.RUNNING
            stuck = self._worlds.nodes["worker"][0, at] != state.UP if running else tasks["held"][index]
            if step == state.LOST or (stuck and at != home and self._is_open(ue, cell, owners[-1])):
                tasks["step"][index] = state.TO_RESEND
            elif running and at != tasks["home"][index]:
                tasks["home"][index] = home  # The worker drops the copy, but answers as the copy asks.
            elif step != state.TO_CELL and bound_for != home and forwarders[ue] == state.DEAD:
                tasks["step"][index] = state.TO_RESEND  # It is yet to be lost, and no later notice comes.
        self._worlds.order(0, state.REFIT | state.RELEASE | state.RESEND)

    def _is_open(self, ue: int, last_cell: int, owner: Owner) -> bool:
        """Whether a copy would get from the UE's cell through its service to that node's worker."""
        plane, heard = self._plane, self._plane.coverage.cell.item(ue)
        path = plane.conditions.topology.path(plane.cells[heard if heard >= 0 else last_cell], owner.node)
        needed = [BROKER, f"worker-{owner.node}", *(f"net-{node}" for node in path or ())]
        return (
            bool(path)
            and all(map(self._units.is_up, needed))
            and self._worlds.ues["service"][0, ue] != state.DEAD
        )
