"""The episodes of a vector environment, stepped one by one or all in lockstep."""

from typing import Any, NamedTuple

import numpy as np

from splitbed.control.api import Bools, Floats, Ints, PartitionDecision
from splitbed.control.checks import checked
from splitbed.control.cost import span_cost
from splitbed.twin.envs.episodes import Episodes, draw_seed, first_features
from splitbed.twin.envs.lockstep import Lockstep
from splitbed.twin.envs.rewards import Transition, rewarded
from splitbed.twin.envs.runs import latency_info
from splitbed.twin.envs.setting import Setting
from splitbed.twin.views import PartitionView
from splitbed.twin.worlds import Sums


class Result(NamedTuple):
    """Of one episode's step."""

    features: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


Starts = dict[int, tuple[int | None, np.random.Generator]]
"""By world: its seed, or the generator to draw one from."""


def _is_within(action: Ints, choices: Ints) -> bool:
    is_alike = action.dtype.kind in "iu" and action.shape == choices.shape
    return is_alike and bool(((action >= 0) & (action < choices)).all())


class SeparateEpisodes:
    def __init__(self, setting: Setting, count: int) -> None:
        self.episodes = [Episodes(setting) for _ in range(count)]
        self.view = self.episodes[0].view

    def reset(self, starts: Starts) -> dict[int, Any]:
        return {world: self.episodes[world].reset(*start) for world, start in starts.items()}

    def step(self, actions: dict[int, Any]) -> dict[int, Result]:
        return {world: Result(*self.episodes[world].step(action)[:5]) for world, action in actions.items()}

    def close(self) -> None:
        for episodes in self.episodes:
            episodes.close()


class LockstepEpisodes:
    """Gives what `SeparateEpisodes` would. A copy replays its episodes too."""

    def __init__(self, setting: Setting, count: int) -> None:
        self._setting, self._count = setting, count
        self._views = [setting.make_view() for _ in range(count)]
        self.view = self._views[0]
        # A user's code is shown one world at a time.
        self._at_once = type(self.view) is PartitionView and not setting.reward
        self._worlds: Lockstep | None = Lockstep(setting, count)
        self._seeds: dict[int, int] = {}
        self._decisions: dict[int, list[PartitionDecision]] = {}
        self._seen: dict[int, Any] = {}
        self._features: dict[int, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_worlds": None}

    def reset(self, starts: Starts) -> dict[int, Any]:
        worlds = self._worlds = self._worlds or self._replay()
        seeds = {world: draw_seed(*start) for world, start in starts.items()}
        worlds.begin(seeds)
        self._seeds |= seeds
        for world in seeds:
            self._decisions[world], self._seen[world] = [], worlds.observe(world)
            self._features[world] = first_features(self._views[world], self._seen[world])
        return {world: self._features[world] for world in seeds}

    def step(self, actions: dict[int, Any]) -> dict[int, Result]:
        setting, worlds = self._setting, self._worlds or self._replay()
        self._worlds = worlds
        decisions = {world: self._decision(world, action) for world, action in actions.items()}
        for world, decision in decisions.items():
            self._decisions[world].append(decision)
        over = self._run_frame(worlds, decisions)
        terminated = worlds.exhausted() & setting.is_backlog
        gains = worlds.gains()
        costs = span_cost(setting.scenario, gains)
        rewards = (-costs.mean(axis=1)).tolist()
        totals = list(zip(*(each.sum(axis=1).tolist() for each in gains), strict=True))
        features = self.view.encode(worlds.observe_all()) if self._at_once else None
        results = {}
        for world in actions:
            reward, ended = rewards[world], bool(over[world] or terminated[world])
            info = dict(zip(Sums._fields, totals[world], strict=True))
            if ended:
                info |= latency_info(worlds.latencies_s(world))
            if features is None:
                seen = self._seen[world]
                latest = self._seen[world] = seen if over[world] else worlds.observe(world)
                reward = self._reward(world, seen, None if ended else latest, costs[world], gains, reward)
                self._features[world] = self._views[world].encode(latest)
            elif not over[world]:
                self._features[world] = features[world]
            is_terminal = terminated.item(world)
            results[world] = Result(
                self._features[world], reward, is_terminal, ended and not is_terminal, info
            )
        return results

    def close(self) -> None:
        """The worlds hold nothing but memory."""

    def _decision(self, world: int, action: Any) -> PartitionDecision:
        """`PartitionView` and the checks read only what stays the same in an episode's observations."""
        seen, setting = self._seen[world], self._setting
        # Whatever lies in that view's space is a sound decision, and this is the quicker test.
        if self._at_once and _is_within(action := np.array(action), self.view.action_space.nvec):
            return self.view.decode(action, seen)
        return checked(seen, self._views[world].decode(action, seen), setting.scenario, setting.profile)

    def _reward(
        self, world: int, seen: Any, following: Any, costs: Floats, gains: Sums, usual: float
    ) -> float:
        if not self._setting.reward:
            return usual
        sums = Sums._make(each[world] for each in gains)
        transition = Transition(seen, self._decisions[world][-1], following, costs, sums, usual)
        return rewarded(self._setting.reward, transition)

    def _run_frame(self, worlds: Lockstep, decisions: dict[int, PartitionDecision]) -> Bools:
        going = np.zeros(self._count, np.bool_)
        for world, decision in decisions.items():
            worlds.decide(world, decision)
            going[world] = True
        return worlds.run_frame(going)

    def _replay(self) -> Lockstep:
        worlds = Lockstep(self._setting, self._count)
        worlds.begin(self._seeds)
        for frame in range(max(map(len, self._decisions.values()), default=0)):
            self._run_frame(
                worlds, {w: made[frame] for w, made in self._decisions.items() if frame < len(made)}
            )
        worlds.gains()
        return worlds
