"""Apps for the tests. The argument of each says when it misbehaves."""

import time

import numpy as np

import splitbed


class Tally(splitbed.App):
    def handle(self, state, task):
        state["seen"] = state.get("seen", 0) + 1
        return {"seen": state["seen"]}


class Grid(splitbed.App):
    """Changes one row of a 2 MB array in place."""

    def start(self, state, ue):
        state["grid"] = np.zeros((500, 1000), np.float32)

    def handle(self, state, task):
        state["grid"][task.number * 37 % 500] += 1
        return float(state["grid"][:, 0].sum())


class Diary(splitbed.App):
    """Grows by 10 KB a task."""

    def handle(self, state, task):
        state[task.id] = bytes(10_000)


class Faulty(Tally):
    """Counts, and then fails on every third task of UE 0."""

    def __init__(self, how):
        self.how = how

    def handle(self, state, task):
        result = super().handle(state, task)
        if task.ue == 0 and task.number % 3 == 1:
            if self.how == "raise":
                raise KeyError("no such lane")
            if self.how == "set":
                state["lanes"] = {1, 2}
            if self.how == "sleep":
                time.sleep(1000)
            while self.how == "spin":
                pass
        return result


class Forgetful(splitbed.App):
    seen = 0

    def handle(self, state, task):
        self.seen += 1
        return self.seen


class Slow(Tally):
    def handle(self, state, task):
        time.sleep(0.02)
        return super().handle(state, task)
