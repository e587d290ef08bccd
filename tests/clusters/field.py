"""A field of cells in which a test puts UEs by hand and drives the protocol slot by slot."""

import numpy as np

from splitbed.control.clusters import ClusterProtocol
from splitbed.scenario.model import Scenario
from splitbed.world.coverage import Coverage, starting_cells

TWO_CELLS = ((0, 0), (500, 0))
THREE_CELLS = ((0, 0), (500, 0), (0, 500))


def nearest(observation):
    return int(np.where(observation.reachable, observation.distance_m, np.inf).argmin())


def never(observation):
    return None


def on_the_road(*x_m):
    return [(x, 0) for x in x_m]


class Field:
    def __init__(
        self, at, speed_mps=0, cells=TWO_CELLS, range_m=400, linked=None, home=None, radio=None, **keys
    ):
        names = [f"edge-{cell}" for cell in range(len(cells))]
        self.scenario = Scenario.model_validate(
            {
                "nodes": [
                    {"name": name, "role": "edge", "position_m": site, "range_m": range_m}
                    for name, site in zip(names, cells, strict=True)
                ],
                "links": [
                    {"between": [names[0], names[cell]], "delay_ms": 10}
                    for cell in (range(1, len(cells)) if linked is None else linked)
                ],
                "ues": [{"count": len(at), "position_m": [0, 0]}],
                "radio": radio or {},
                "clustering": {"report_loss": 0} | keys,
            }
        )
        self.positions = np.array(at, dtype=float)
        self.velocities = np.zeros_like(self.positions)
        self.velocities[:, 0] = speed_mps
        self.present = np.ones(len(at), bool)
        self.down = np.zeros(len(cells), bool)
        self.busy_tasks = np.zeros(len(cells), int)
        self.coverage = Coverage(self.scenario)
        self.rng = np.random.default_rng(0)
        self.protocol = self.new_protocol(
            starting_cells(self.scenario, self.positions) if home is None else home
        )
        self.slots, self.time_s = 0, 0.0
        self.asked, self.moves, self.events = [], [], []

    def new_protocol(self, home):
        return ClusterProtocol(self.scenario, home, np.full(len(home), 1e6), self.rng)

    def step(self):
        self.slots += 1
        self.time_s = self.slots * self.scenario.clustering.slot_s
        self.positions = self.positions + self.velocities * self.scenario.clustering.slot_s
        self.coverage.update(self.positions, self.present, self.down.nonzero()[0])
        asked = self.protocol.step(
            self.time_s, self.positions, self.velocities, self.coverage, self.busy_tasks, self.down
        )
        self.asked += asked
        return asked

    def run(self, seconds, agent=nearest, ok=True):
        """With `ok` None, moves are left in progress."""
        for _ in range(round(seconds / self.scenario.clustering.slot_s)):
            for observation in self.step():
                self.protocol.decide(self.time_s, observation.cluster, agent(observation))
            for move in self.protocol.take_moves():
                self.moves.append((round(self.time_s, 6), move))
                if ok is not None:
                    self.protocol.finish(self.time_s, move.id, ok)
            self.events += self.protocol.take_events()
        return self

    def moved(self):
        return [move.ues for _, move in self.moves]

    def groups(self):
        return sorted(cluster.members for cluster in self.protocol.clusters())

    def cluster(self, ue=0):
        return next(cluster for cluster in self.protocol.clusters() if ue in cluster.members)

    def happened(self, *mechanisms):
        return [event.mechanism for event in self.events if event.mechanism in mechanisms]


def settled_cluster(*x_m, **keys):
    """UEs that have crossed to the second cell as one cluster, and now stand at these places in it."""
    field = Field(on_the_road(*x_m), range_m=450, home=[0] * len(x_m), **keys).run(1.5)
    assert field.groups() == [tuple(range(len(x_m)))]
    assert field.protocol.home.tolist() == [1] * len(x_m)
    field.asked, field.moves, field.events = [], [], []
    return field
