"""Agents that tell what they were given through their metrics and files, in the twin and live alike."""

import numpy as np

from splitbed.control import api


def slot_of(observation):
    return type(observation).__name__.removesuffix("Observation").lower()


class Tally(api.JointAgent):
    """Sends every image, computes on the edge node, and follows the UEs."""

    def __init__(self, context):
        super().__init__(context)
        lives = context.folder / "lives.txt"
        lives.write_text((lives.read_text() if lives.exists() else "") + "x")
        self.seen = {}

    def decide(self, observation):
        self.seen[id(observation)] = observation
        self.context.log("slots", len(set(map(slot_of, self.seen.values()))))
        return super().decide(observation)

    def partition(self, observation):
        return api.PartitionDecision(0)

    def offload(self, observation):
        return api.OffloadDecision(self.context.profile.last)

    def migration(self, observation):
        cell = observation.cell
        return api.MigrationDecision(cell if cell >= 0 and observation.reachable[cell] else None)

    def learn(self, outcome):
        slot, tasks = slot_of(outcome.observation), outcome.tasks
        assert self.seen[id(outcome.observation)] is outcome.observation
        if slot == "offload":
            assert outcome.decision.node.shape == (outcome.observation.batch_size,)
            assert len(set(tasks.place)) == len(tasks.ue) <= outcome.observation.batch_size
        self.context.log(f"{slot}.cost", outcome.cost)
        self.context.log(f"{slot}.tasks", len(tasks.ue))
        self.context.log(f"{slot}.last", outcome.next_observation is None)
        (self.context.folder / f"{slot}.txt").write_text(str(outcome.next_observation is None))


class Raises(Tally):
    def learn(self, outcome):
        raise ValueError("no gradient")


class Diverges(Tally):
    """Every third update is NaN, and the decisions are invalid while the weights are."""

    def __init__(self, context):
        super().__init__(context)
        self.weights, self.updates = {"power_w": np.full(1, 0.1), "steps": 0}, 0

    def partition(self, observation):
        return api.PartitionDecision(0, power_w=self.weights["power_w"].item())

    def learn(self, outcome):
        self.updates += 1
        self.context.log("steps", self.weights["steps"])
        self.weights["steps"] += 1
        self.weights["power_w"] *= np.nan if self.updates % 3 == 0 else 1


class Flaky(Tally):
    def offload(self, observation):
        if observation.time_s < 3:
            raise ValueError("not yet")
        return super().offload(observation)


class Untidy(Tally):
    def learn(self, outcome):
        self.context.log("loss", float("nan"))
        self.context.log("two words", 1)
        self.context.log("fine", 2)
        if not (link := self.context.folder / "link").is_symlink():
            link.symlink_to(self.context.folder / "lives.txt")


class Slow(Tally):
    """It runs only in virtual time. The argument is the seconds that each call of `learn` takes."""

    def learn(self, outcome):
        from virtual.system import take_time

        self.context.log("calls", 1)
        take_time(float(self.context.argument))
