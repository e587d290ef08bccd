"""The cells in the twin: they hold tasks in a migration's pause, and resend those that a fault has lost."""

from collections.abc import Callable, Collection, Container, Iterable, Sequence

import numpy as np

from splitbed.control.disruptions import Loss
from splitbed.control.migration.holds import Holds
from splitbed.control.ownership import Owner
from splitbed.control.plane import ControlPlane
from splitbed.control.retries import could_have_lost
from splitbed.twin.kernel import state
from splitbed.twin.timeline import Timeline
from splitbed.twin.worlds import Worlds


class Cells:
    """Args: on_resumed: Called with a migration and the length of its pause in ms."""

    def __init__(
        self,
        plane: ControlPlane,
        timeline: Timeline,
        worlds: Worlds,
        on_resumed: Callable[[str, float], None],
    ) -> None:
        self._plane, self._timeline, self._worlds, self._on_resumed = plane, timeline, worlds, on_resumed
        self.holds = Holds(plane.scenario.time_scale)

    def hold(self, migration: str, ues: Iterable[int]) -> None:
        self.holds.hold(migration, ues, self._timeline.now_s)
        columns = self._worlds.ues
        for ue in ues:
            columns["holding"][0, ue] = True
            columns["holds"][0, ue] += 1
            columns["draining"][0, ue] = columns["unanswered"][0, ue]

    def resume(self, migration: str) -> None:
        if pause := self.holds.pauses.pop(migration, None):
            for ue in pause.ues:
                self._worlds.ues["holding"][0, ue] = self.holds.holds(ue)
            self._worlds.order(0, state.RELEASE)
            self._on_resumed(migration, (self._timeline.now_s - pause.since_s) * 1e3)

    def on_routes(self, may_commit: Container[str], moved: Collection[int]) -> None:
        for migration in self.holds.outdated(may_commit, moved, self._timeline.now_s):
            self.resume(migration)

    def on_losses(self, losses: Sequence[Loss], owners_since: Callable[[int, float], list[Owner]]) -> None:
        """Live, a task that is not lost may be resent too. Workers drop such copies; the twin makes none."""
        tasks, plane = self._worlds.tasks, self._plane
        lost, held = tasks["step"][0] == state.LOST, tasks["held"][0] > 0
        held &= (tasks["step"][0] > state.AT_CELL) & (tasks["step"][0] < state.LOST)
        for index in np.flatnonzero(lost | held).tolist():
            ue, sent_s, cell = (tasks[name].item(0, index) for name in ("ue", "sent_s", "cell"))
            owners = owners_since(ue, sent_s)
            if not lost[index] and owners[0].node == owners[-1].node:
                continue  # Its copy would only join it where it waits.
            if any(
                could_have_lost(loss, sent_s, plane.cells[cell], owners, plane.conditions) for loss in losses
            ):
                tasks["step"][0, index] = state.TO_RESEND
        self._worlds.order(0, state.RELEASE | state.RESEND)
