"""The control plane: what the controller's rules know, and the driver through which they act."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from splitbed.control.clusters import ClusterProtocol
from splitbed.control.commands import Command
from splitbed.control.liveness import Liveness
from splitbed.control.network import Conditions
from splitbed.control.observations import Observer
from splitbed.control.ownership import Facts, Owner, OwnerStore, OwnerTable
from splitbed.control.state import ControlState, Migration
from splitbed.control.state_sizes import filler_sizes
from splitbed.scenario.model import Scenario
from splitbed.scenario.traces.data import Traces
from splitbed.world import draws
from splitbed.world.coverage import Coverage, starting_cells
from splitbed.world.mix import Mix
from splitbed.world.mobility import Motion


class Driver(Protocol):
    """The live controller and the twin each provide one."""

    @property
    def store(self) -> OwnerStore: ...

    def now_s(self) -> float:
        """Scenario time."""

    def real_s(self) -> float:
        """A clock that `time_scale` does not slow, and that also runs before the run has started."""

    def log(self, kind: str, subject: str, detail: str = "", time_s: float | None = None) -> None:
        """Default time: now."""

    def command(self, service: str, command: Command) -> None: ...

    def start_service(self, unit: str, node: str) -> None:
        """The unit has just been added to `ControlState.wanted`."""

    def announce_routes(self, moved: Iterable[int] = ()) -> None:
        """Tell the cells of the owners, the migrations under way and the UEs that are disconnected.

        `moved` have new owners since the last call.
        """

    async def save(self) -> None:
        """Make the state and the log outlast this controller."""

    async def record(self, migration: Migration, facts: Facts) -> None:
        """The migration has ended. A restarted controller may say so again."""


class ControlPlane:
    def __init__(
        self,
        scenario: Scenario,
        mix: Mix,
        traces: Traces,
        conditions: Conditions,
        state: ControlState,
        liveness: Liveness[Any],
        driver: Driver,
    ) -> None:
        self.scenario, self.state, self.liveness, self.driver = scenario, state, liveness, driver
        self.cells = [edge.name for edge in scenario.edges]
        self.cell_of = {name: cell for cell, name in enumerate(self.cells)}
        self.mix, self.conditions = mix, conditions
        self.observer = Observer(scenario, mix, traces, conditions)
        self.motion, self.coverage = Motion(scenario, traces), Coverage(scenario)
        self.present = self.motion.present(0.0)
        self.home = starting_cells(scenario, self.motion.positions(0.0))
        """The cell whose node serves each UE, or is to serve it first."""
        self.state_bytes = filler_sizes(scenario.service, self.home.tolist())
        """Of each UE. With a user's app, the driver keeps this up to date."""
        self.owners = OwnerTable()
        self.migrating = {ue for migration in state.migrations.values() for ue in migration.owners}
        rng = np.random.default_rng([scenario.seed, draws.REPORTS])
        self.protocol = ClusterProtocol(scenario, self.home, self.state_bytes, rng, self.conditions)

    def learn_owners(self, owners: Mapping[int, Owner]) -> None:
        self.owners.update(owners)
        for ue, owner in owners.items():
            self.home[ue] = self.cell_of[owner.node]

    def down_cells(self) -> list[int]:
        return [self.cell_of[node] for node in self.state.disruptions.down if node in self.cell_of]
