"""Follows decisions to their outcomes for decisions.csv, and passes the news on to agents that learn."""

import itertools
from collections import Counter

from splitbed.control.feedback import Account, Feedback, News, moving_ues
from splitbed.results.decisions import DecisionRows
from splitbed.results.migrations import ended_moves
from splitbed.scenario.model import SLOTS
from splitbed.services.controller.driver import LiveDriver
from splitbed.services.transport.messages import EMULATOR, Ended, EndedHeard, Settle


class Accounts:
    """A controller that is killed takes its open accounts with it."""

    def __init__(self, driver: LiveDriver) -> None:
        self._driver, self._unit = driver, driver.unit
        self.feedback = Feedback(SLOTS)
        self._rows = DecisionRows(self._unit.scenario)
        self._heard = 0
        self._told: Counter[str] = Counter()
        self._closed = False

    def on_ended(self, ended: Ended) -> None:
        tasks = list(itertools.islice(ended.tasks, max(self._heard - ended.first, 0), None))
        if ended.tasks:
            self._heard = max(self._heard, ended.first + len(ended.tasks))
            self._unit.bus.send(EMULATOR, EndedHeard(self._heard))
        self._settle(News(tasks, [], ended.open_from_s, []))

    def close(self) -> None:
        self._settle(News([], [], 0.0, []))
        self._write(self.feedback.close())
        self._closed = True

    def _settle(self, news: News) -> None:
        if self._closed:
            return
        driver, unit = self._driver, self._unit
        moves, driver.untold_migrations = ended_moves(unit.scenario, driver.untold_migrations), []
        news = news._replace(moves=moves, moving=moving_ues(driver.plane.state))
        for host in (report.unit for report in driver.liveness.reports("agent") if report.learns):
            self._told[host] += 1
            unit.bus.send(host, Settle(unit.identity, self._told[host], news))
        self._write(self.feedback.settle(news))
        if costs := driver.saved.ue_costs:
            for task in news.tasks:
                costs[task.ue] += task.cost
            for move in moves:
                for ue in move.ues:
                    costs[ue] += move.cost / len(move.ues)

    def _write(self, closed: list[Account]) -> None:
        for account in closed:
            self._unit.recorder.add(self._rows.row(account))
