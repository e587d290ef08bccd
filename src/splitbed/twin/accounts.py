"""Follows the twin's decisions to their outcomes, for agents that learn and for decisions.csv."""

import time
from collections.abc import Callable, Mapping, Sequence

from splitbed.agents.hosted import Hosted
from splitbed.agents.learning import LAST_WAIT_S, LONGEST_WAIT_S, Learner
from splitbed.control.api import Observation
from splitbed.control.feedback import Account, Feedback
from splitbed.control.stretches import Learning, Stretch
from splitbed.results.decisions import DecisionRows
from splitbed.scenario.model import SLOTS, Slot
from splitbed.twin.news import TwinNews
from splitbed.twin.testbed import SimulatedTestbed
from splitbed.world.profile import Profile

# Rows can wait, and settling many frames at once is quicker.
_FRAMES_WITHOUT_A_LEARNER = 25
_WOULD_LAG = "learn() is too slow to keep up in a live run"


class Accounts:
    """`learn` is called in line, so that the seed alone fixes a run.

    Args:
        living: Gives the object that serves a slot now, or None while its unit is down.
    """

    def __init__(
        self,
        testbed: SimulatedTestbed,
        profile: Profile,
        stretches: Mapping[Slot, Stretch],
        living: Callable[[Slot], Hosted | None],
        learning: Sequence[Slot],
        writes_rows: bool,
    ) -> None:
        self._testbed, self._stretches, self._living = testbed, stretches, living
        self.slots = SLOTS if writes_rows else learning
        self._feedback, self._news = Feedback(self.slots), TwinNews(testbed, profile)
        self._rows = DecisionRows(testbed.plane.scenario) if writes_rows else None
        self._frames, self._frames_a_turn = 0, 1 if learning else _FRAMES_WITHOUT_A_LEARNER
        self._learners: dict[Account, Learner] = {}
        self._busy_until_s: dict[Learner, float] = {}
        """When each would be free in a live run, in real seconds."""

    def open(self, slot: Slot, seen: Observation, batch: Sequence[int], learner: Learner | None) -> Account:
        account = self._feedback.ask(slot, seen, self._news.keys(batch) if slot == "offload" else ())
        if learner:
            self._learners[account] = learner
        return account

    def end_frame(self) -> None:
        self._frames += 1
        if self._frames % self._frames_a_turn == 0:
            self._hand_over(self._feedback.settle(self._news.take()), LONGEST_WAIT_S)

    def close(self) -> None:
        self._hand_over(self._feedback.settle(self._news.take()) + self._feedback.close(), LAST_WAIT_S)

    def _hand_over(self, closed: list[Account], longest_wait_s: float) -> None:
        for account in closed:
            if self._rows:
                self._testbed.timeline.records.append(self._rows.row(account))
            learner = self._learners.pop(account, None)
            if learner and (hosted := self._living(account.slot)) and hosted.learner is learner:
                self._learn(learner, account, longest_wait_s)

    def _learn(self, learner: Learner, account: Account, longest_wait_s: float) -> None:
        now_s, started_s = self._testbed.real_s(), time.perf_counter()
        result = learner.learn(account.outcome())
        busy_until_s = max(self._busy_until_s.get(learner, 0.0), now_s)
        if busy_until_s - now_s > longest_wait_s:
            result.add(Learning(would_drop=1, first_trouble=_WOULD_LAG))
        else:
            self._busy_until_s[learner] = busy_until_s + time.perf_counter() - started_s
        if trouble := self._stretches[account.slot].count_learning(result):
            self._testbed.log("learn", account.slot, trouble)
