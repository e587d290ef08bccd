"""Turns the costs of a benchmark's runs into scores and ranks.

A run's ratio is its cost over its lower bound. An entrant's score is the geometric mean of its ratios, and
the interval is over the seeds, each of which gives one such mean over the scenarios.
"""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from splitbed.control.api import Floats
from splitbed.experiments.bench.entrants import RULES, Entrant
from splitbed.results.statistics import Interval, mean_interval, paired_gain_percent
from splitbed.scenario.specs import without_home


@dataclass(frozen=True)
class Result:
    entrant: str
    scenario: str
    seed: int
    cost: float
    """Of a task. NaN if the run does not count."""
    lower_bound: float
    left_out: str = ""
    run: str = ""


@dataclass(frozen=True)
class Standing:
    entrant: Entrant
    rank: int | None
    """None unless all of its runs count, so that failing where it is weak cannot help an entrant."""
    score: Interval
    """Over the seeds on which all of its runs count."""
    gain_percent: Interval
    """Over the reference rules."""
    gain_over_best_rules_percent: Interval
    """Over each scenario's best entrant that has learned nothing."""
    by_scenario: dict[str, Interval]


@dataclass(frozen=True)
class Board:
    entrants: list[Entrant]
    scenarios: list[str]
    seeds: list[int]
    runtime: str
    results: list[Result]
    skipped: list[str]
    """Why scenarios are missing."""

    @cached_property
    def standings(self) -> list[Standing]:
        """The best first, and the unranked last."""
        scores = {name: _geometric(_by_seed(ratios)) for name, ratios in self._ratios.items()}
        ranked = {name: scores[name].mean for name, own in self._ratios.items() if not np.isnan(own).any()}
        best = np.full_like(self._ratios[RULES.name], np.nan)
        for row, scenario in enumerate(self.scenarios):
            if scenario in self.best_rules:
                best[row] = self._ratios[self.best_rules[scenario]][row]
        standings = []
        for entrant in self.entrants:
            ratios, score = self._ratios[entrant.name], scores[entrant.name]
            standings.append(
                Standing(
                    entrant,
                    1 + sum(other < score.mean for other in ranked.values())
                    if entrant.name in ranked
                    else None,
                    score,
                    paired_gain_percent(_by_seed(ratios), _by_seed(self._ratios[RULES.name])),
                    paired_gain_percent(_by_seed(ratios), _by_seed(best)),
                    dict(zip(self.scenarios, map(_geometric, ratios), strict=True)),
                )
            )
        return sorted(standings, key=lambda standing: standing.rank or math.inf)

    @cached_property
    def best_rules(self) -> dict[str, str]:
        """By scenario: the best entrant that has learned nothing, of those whose runs there all count."""
        best = {}
        for row, scenario in enumerate(self.scenarios):
            means = {e.name: np.log(self._ratios[e.name][row]).mean() for e in self.entrants if e.is_rules}
            if whole := {name: mean for name, mean in means.items() if not np.isnan(mean)}:
                best[scenario] = min(whole, key=whole.__getitem__)
        return best

    @cached_property
    def notes(self) -> list[str]:
        """One run for each entrant and scenario, so that many seeds do not hide another reason."""
        left_out: dict[tuple[str, str], list[Result]] = {}
        for result in filter(lambda result: result.left_out, self.results):
            left_out.setdefault((result.entrant, result.scenario), []).append(result)
        return self.skipped + [
            f"{entrant} has no rank: {scenario} does not count on seed "
            f"{', '.join(str(each.seed) for each in results)}: {without_home(results[0].left_out)}"
            for (entrant, scenario), results in left_out.items()
        ]

    def table(self) -> pd.DataFrame:
        rows = []
        for each in self.standings:
            row: dict[str, Any] = {"rank": each.rank, "entrant": each.entrant.name}
            row |= {slot: without_home(spec) for slot, spec in each.entrant.agents.items()}
            row |= {"runtime": self.runtime, "seeds": each.score.count}
            figures = {
                "score": each.score,
                "gain_percent": each.gain_percent,
                "gain_over_best_rules_percent": each.gain_over_best_rules_percent,
            }
            for name, interval in (figures | each.by_scenario).items():
                row |= {name: interval.mean, f"{name}_low": interval.low, f"{name}_high": interval.high}
            rows.append(row)
        return pd.DataFrame(rows).astype({"rank": "Int64"})

    def runs(self) -> pd.DataFrame:
        table = pd.DataFrame(map(asdict, self.results))
        table.insert(list(table).index("left_out"), "ratio", table.cost / table.lower_bound)
        return table.assign(left_out=table.left_out.map(without_home))

    @cached_property
    def _ratios(self) -> dict[str, Floats]:
        """By entrant: [scenario, seed]."""
        ratios = {
            each.name: np.full((len(self.scenarios), len(self.seeds)), np.nan) for each in self.entrants
        }
        for result in self.results:
            place = self.scenarios.index(result.scenario), self.seeds.index(result.seed)
            ratios[result.entrant][place] = result.cost / result.lower_bound
        return ratios


def _by_seed(ratios: Floats) -> Floats:
    return np.exp(np.log(ratios).mean(axis=0))


def _geometric(values: Floats) -> Interval:
    logs = mean_interval(np.log(values))
    return Interval(math.exp(logs.mean), math.exp(logs.low), math.exp(logs.high), logs.count)
