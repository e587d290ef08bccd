"""What the twin knows of the app: how large each UE's state is, and how much of it tasks rewrite."""

from typing import Any

import numpy as np

from splitbed.control.plane import ControlPlane
from splitbed.errors import InputError
from splitbed.scenario.model import Scenario
from splitbed.world.app_profile import AppProfile
from splitbed.world.mix import Mix


def app_profiles(scenario: Scenario, mix: Mix) -> dict[int, AppProfile]:
    """By workload. Empty for the default app, whose filler the scenario describes."""
    used = set(scenario.workloads_of_groups) if scenario.service.has_app else set()
    apps = {number: app for number in used if (app := mix.profiles[number].app)}
    if apps.keys() != used:
        raise InputError(
            "service.profile: the twin needs the app's costs, and they have not been measured. Run "
            "`splitbed app check --scenario FILE --out app.json` where it can run, and name that file here."
        )
    return apps


class AppStates:
    """Args: effects: Each UE's count of tasks that have taken effect, which the kernel keeps."""

    def __init__(self, plane: ControlPlane, effects: Any) -> None:
        self._plane, self._effects = plane, effects
        self._apps = app_profiles(plane.scenario, plane.mix)
        self.update_sizes()

    def update_sizes(self) -> None:
        if self._apps:
            sizes, of_ue = np.zeros(len(self._effects)), self._plane.mix.of_ue
            for number, app in self._apps.items():
                sizes[of_ue == number] = app.size_after(self._effects[of_ue == number])
            self._plane.state_bytes[:] = sizes.round().astype(int).tolist()

    def size_bytes(self, ue: int) -> int:
        if self._apps:
            return round(self._apps[self._plane.mix.of_ue.item(ue)].size_after(self._effects.item(ue)))
        return self._plane.state_bytes[ue]

    def rewritten_bytes(self, ue: int, tasks: int) -> float:
        """What so many tasks rewrite together. Of filler, the expected union of places picked at random."""
        if not (tasks and (size := self.size_bytes(ue))):
            return 0.0
        if self._apps:
            return min(size, float(self._apps[self._plane.mix.of_ue.item(ue)].rewritten_by(tasks)))
        return size * (1 - (1 - min(self._plane.scenario.service.rewrite_kb * 1e3 / size, 1)) ** tasks)
