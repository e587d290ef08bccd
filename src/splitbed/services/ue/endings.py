"""Tells the controller of each ended task and its cost, again and again until it has heard."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice

import numpy as np

from splitbed.control.cost import TaskPrices
from splitbed.control.feedback import EndedTask
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import CONTROLLER, Ended
from splitbed.services.transport.packets import number_of
from splitbed.services.ue.task import OpenTask

_MOST_UNHEARD = 100_000
_MOST_SENT = 5_000
# What is sent to a paused controller piles up in Redis.
_MOST_SENT_AGAIN = 100


class Endings:
    def __init__(self, unit: Unit, open_tasks: Iterable[OpenTask]) -> None:
        self._unit, self._open_tasks = unit, open_tasks
        self._prices = TaskPrices(unit.scenario, unit.profile)
        self._cuts = [{name: cut for cut, name in enumerate(each.names)} for each in unit.mix.profiles]
        self._unpriced: list[tuple[EndedTask, float, bool, int, int, float]] = []
        self._unheard: deque[EndedTask] = deque(maxlen=_MOST_UNHEARD)
        self._count = self._sent = self._heard = 0

    def add(self, task: OpenTask) -> None:
        record, completed = task.record, task.record.status == "completed"
        cuts, stage_s = self._cuts[self._unit.mix.of_ue.item(record.ue)], completed / 1e3
        ended = EndedTask(
            ue=record.ue,
            number=number_of(record.task_id),
            started_s=min(task.started_s, self._unit.clock.now_s()),
            latency_s=math.nan if record.latency_ms is None else record.latency_ms / 1e3,
            cost=0.0,
            radio_s=record.radio_ms * stage_s,
            node_s=(record.edge_ms + record.router_ms) * stage_s,
            cloud_s=record.cloud_ms * stage_s,
        )
        cut, second_cut = cuts.get(record.cut, -1), cuts.get(record.second_cut, -1)
        self._unpriced.append(
            (ended, record.energy_j, record.deadline_missed, cut, second_cut, record.server_energy_j)
        )

    def send(self) -> None:
        self._price()
        unheard, first = self._unheard, self._count - len(self._unheard)
        tasks = list(islice(unheard, _MOST_SENT if self._heard >= self._sent else _MOST_SENT_AGAIN))
        starts_s = [self._unit.clock.now_s(), *(task.started_s for task in self._open_tasks)]
        self._sent = first + len(tasks)
        open_from_s = min(starts_s) if len(tasks) == len(unheard) else -math.inf
        self._unit.bus.send(CONTROLLER, Ended(first, tasks, open_from_s))

    def on_heard(self, count: int) -> None:
        self._heard = count
        for _ in range(count - (self._count - len(self._unheard))):
            self._unheard.popleft()
        if self._unheard and count >= self._sent:
            self.send()

    def _price(self) -> None:
        if self._unpriced:
            ended, *others = zip(*self._unpriced, strict=True)
            ues, latency_s = [task.ue for task in ended], np.array([task.latency_s for task in ended])
            costs = self._prices.of_tasks(ues, latency_s, *map(np.array, others)).tolist()
            self._unheard.extend(task._replace(cost=cost) for task, cost in zip(ended, costs, strict=True))
            self._count, self._unpriced = self._count + len(ended), []
