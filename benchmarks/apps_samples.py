"""Apps that do next to no work of their own, with state of the shapes that users keep."""

import numpy as np

import splitbed


class Counter(splitbed.App):
    def handle(self, state: splitbed.AppState, task: splitbed.AppTask) -> int:
        state["seen"] = state.get("seen", 0) + 1
        return state["seen"]


class Gallery(splitbed.App):
    """So many MB in keys of 62.5 KB, of which each task rewrites one."""

    def __init__(self, megabytes: str) -> None:
        self._keys = round(float(megabytes) * 16)

    def start(self, state: splitbed.AppState, ue: int) -> None:
        rng = np.random.default_rng(ue)
        state.update({str(key): rng.random(15_625, np.float32) for key in range(self._keys)})

    def handle(self, state: splitbed.AppState, task: splitbed.AppTask) -> None:
        state[str(task.number * 37 % self._keys)] += 1


class Map(splitbed.App):
    """So many MB in one array, of which each task changes one row in place."""

    def __init__(self, megabytes: str) -> None:
        self._rows = round(float(megabytes) * 250)

    def start(self, state: splitbed.AppState, ue: int) -> None:
        state["map"] = np.random.default_rng(ue).random((self._rows, 1000), np.float32)

    def handle(self, state: splitbed.AppState, task: splitbed.AppTask) -> None:
        state["map"][task.number * 37 % self._rows] += 1
