"""Runs of a scenario that stop at each of the learner's decisions. Both libraries' environments wrap this."""

from typing import Any, NamedTuple

import numpy as np

from splitbed.control.api import Decision, Floats
from splitbed.control.checks import BadDecision, checked
from splitbed.errors import InputError, RunError
from splitbed.twin.envs.rewards import Arrears, Transition, rewarded
from splitbed.twin.envs.runs import Run, TwinRun
from splitbed.twin.envs.setting import VIEWS, Setting

NO_EPISODE = "no episode is under way; call reset first"
_WHY_NO_DECISION = {
    "partition": "the partition agent is cut off throughout; remove that fault",
    "offload": "no task reaches an edge node; choose a partition agent that offloads, such as `edge`",
    "migration": "no cluster triggers; let UEs move between two cells or more, or set clustering.timer_s",
    "joint": "the agents are cut off throughout; remove that fault",
}
_MOST_EMPTY_EPISODES = 20


class Step(NamedTuple):
    features: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    ue_costs: Floats
    cell_rewards: Floats | None
    """For migrations: `reward`, divided among the cells whose nodes earned it."""


def draw_seed(seed: int | None, rng: np.random.Generator) -> int:
    return int(rng.integers(2**63)) if seed is None else seed


def first_features(view: Any, seen: Any) -> Any:
    if hasattr(view, "reset"):
        view.reset()
    return view.encode(seen)


class Episodes:
    """A copy holds the episode's seed and decisions instead of its twin, and replays them at its first step.

    A live run cannot be replayed, so its copy is between episodes.
    """

    def __init__(self, setting: Setting) -> None:
        self.setting, self.scenario, self.profile = setting, setting.scenario, setting.profile
        self.view = setting.make_view()
        self.seen: Any = None
        """The observation that waits for a decision. None between episodes."""
        self._run: Run | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_run": None, "seen": self.seen if self.setting.runtime == "twin" else None}

    def reset(self, seed: int | None, rng: np.random.Generator) -> Any:
        """With a seed, the episode is the one that `splitbed run --seed` gives, if that needs a decision."""
        kind, scenario = self.setting.kind, self.scenario
        for _ in range(_MOST_EMPTY_EPISODES if self.setting.runtime == "twin" else 1):
            self.close()
            self._seed, seed = draw_seed(seed, rng), None
            self._decisions: list[Decision] = []
            self._run = self._start()
            self.seen = self._run.advance(None)
            if self.seen is not None:
                self._arrears = Arrears(scenario.ue_count, len(scenario.edges))
                if kind == "migration":
                    self._run.spent()
                return first_features(self.view, self.seen)
        self.close()
        raise InputError(f"{scenario.name} needs no {kind} decision: {_WHY_NO_DECISION[kind]}")

    def step(self, action: Any) -> Step:
        if (seen := self.seen) is None:
            raise RuntimeError(NO_EPISODE)
        setting = self.setting
        run = self._run = self._run or self._replay()
        decision = checked(seen, self.view.decode(action, seen), self.scenario, self.profile)
        self._decisions.append(decision)
        # If the run breaks off, no episode is under way.
        self.seen = None
        latest = run.advance(decision)
        terminated = setting.is_backlog and run.is_exhausted()
        self.seen = following = None if terminated else latest
        costs, sums, info = run.spent()
        if following is None:
            info |= run.final_info()
            self.close()
        by_cell = -self._arrears.settle(seen, costs, following) if setting.kind == "migration" else None
        reward = float(-costs.mean() if by_cell is None else by_cell.sum())
        if setting.reward:
            own = rewarded(setting.reward, Transition(seen, decision, following, costs, sums, reward))
            if by_cell is not None:
                by_cell[seen.source] += own - reward
            reward = own
        features = self.view.encode(seen if latest is None else latest)
        return Step(features, reward, terminated, following is None and not terminated, info, costs, by_cell)

    def close(self) -> None:
        run, self._run, self.seen = self._run, None, None
        if run:
            run.close()

    def _start(self) -> Run:
        setting = self.setting
        if setting.runtime == "twin":
            return TwinRun(setting, self._seed)
        return setting.live("LiveEpisode")(setting, self._seed)

    def _replay(self) -> Run:
        run = self._start()
        seen = run.advance(None)
        try:
            for decision in self._decisions:
                # The kernel checks no index, and a replay that has strayed may be asking something else.
                seen = seen and run.advance(checked(seen, decision, self.scenario, self.profile))
        except BadDecision:
            seen = None
        # The user's view may have a memory, which another look would change.
        view = VIEWS[self.setting.kind](self.scenario, self.profile)
        if seen is None or not np.array_equal(view.encode(seen), view.encode(self.seen)):
            raise RunError(
                "this copy of an environment cannot go on as the original would, since another slot's agent "
                "decides differently under one seed; let it draw from self.context.rng, or call reset"
            )
        if self._decisions or self.setting.kind == "migration":
            run.spent()
        return run
