"""One agent object in its service: the thread that it decides on, its open accounts and its counts."""

import math
from collections.abc import Iterable
from functools import partial

from prometheus_client import Gauge

from splitbed.agents.hosted import Hosted
from splitbed.control.feedback import Feedback, News
from splitbed.control.stretches import Learning
from splitbed.results.agent_metrics import take_metrics
from splitbed.scenario.model import Slot
from splitbed.services.agent.learning import LearningQueue
from splitbed.services.base.threads import SideThread
from splitbed.services.base.unit import Unit
from splitbed.services.transport.messages import AgentReport

_METRIC = Gauge("splitbed_agent_metric", "The mean of what an agent logged in a second", ("slot", "name"))


class RunningAgent:
    def __init__(
        self, unit: Unit, hosted: Hosted, spec: str, serves: Iterable[Slot], thread: SideThread
    ) -> None:
        self._unit, self.hosted, self._spec, self.thread = unit, hosted, spec, thread
        self.feedback = {slot: Feedback([slot]) for slot in serves}
        """For each slot that it still serves."""
        self.deciding = 0
        """Questions that its thread has yet to answer."""
        self.is_built_in = type(hosted.agent).__module__.startswith("splitbed.agents.")
        self._learning: dict[Slot, Learning] = {}
        self._refused: list[str] = []
        self._metric_names: set[str] = set()

    def settle(self, news: News | None, queue: LearningQueue) -> None:
        """Without news, the run is over."""
        if learner := self.hosted.learner:
            for slot, feedback in self.feedback.items():
                for account in feedback.settle(news) if news else feedback.close():
                    if not account.fallback:
                        queue.add(learner, account, partial(self._count, slot))

    def record_metrics(self, until_s: float) -> None:
        for record in take_metrics(self.hosted.name, self.hosted.context.metrics, until_s):
            self._unit.recorder.add(record)
            self._metric_names.add(record.name)
            _METRIC.labels(record.slot, record.name).set(record.mean)

    def take_reports(self) -> list[AgentReport]:
        """The refusals are repeated, since a heartbeat may be lost."""
        learning, self._learning = self._learning, {}
        self._refused += self.hosted.take_refusals()
        reports = [AgentReport(slot, self._spec, counts) for slot, counts in learning.items()]
        if self._refused:
            reports.append(AgentReport(self.hosted.slots[0], self._spec, refused=self._refused))
        return reports

    def end(self) -> None:
        self.record_metrics(math.inf)
        for name in self._metric_names:
            _METRIC.remove(self.hosted.name, name)
        self.thread.close()

    def _count(self, slot: Slot, result: Learning) -> None:
        self._learning.setdefault(slot, Learning()).add(result)
