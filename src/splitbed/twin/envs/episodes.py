"""Runs of a scenario that stop at each decision of one slot. Both libraries' environments wrap this."""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

import numpy as np

from splitbed.control.api import Decision, Floats
from splitbed.control.checks import BadDecision, checked
from splitbed.control.cost import span_cost
from splitbed.errors import InputError, RunError
from splitbed.profiles import scenario_profile, with_kinds
from splitbed.scenario.load import Source, load_scenario
from splitbed.scenario.model import Scenario, Slot
from splitbed.scenario.traces import load_traces
from splitbed.twin.outcomes import take_tasks
from splitbed.twin.overheads import DEFAULT_OVERHEADS, Overheads
from splitbed.twin.simulator import Twin
from splitbed.twin.views import Features, MigrationView, OffloadView, PartitionView
from splitbed.world.profile import Profile

_VIEWS = {"partition": PartitionView, "offload": OffloadView, "migration": MigrationView}
# Never asked. They spare loading the scenario's own agent for the slot, which may not be trained yet.
_STAND_INS = {"partition": "local", "offload": "cloud", "migration": "never"}
_WHY_NO_DECISION = {
    "partition": "the partition agent is cut off throughout; remove that fault",
    "offload": "no task reaches an edge node; choose a partition agent that offloads, such as `edge`",
    "migration": "no cluster triggers; let UEs move between two cells or more",
}
_MOST_EMPTY_EPISODES = 20


class Step(NamedTuple):
    features: Features
    reward: float
    """The cost since the last decision, as a mean over the UEs, negated."""
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    ue_costs: Floats


class _Running:
    """A twin, stopped at a decision of one slot."""

    def __init__(self, twin: Twin, slot: Slot) -> None:
        self.twin = twin
        self._play: Generator[Any, Any, None] = twin.play(slot)

    def advance(self, decision: Decision | None) -> Any:
        """Run to the next decision, and return its observation. None if the run ends first."""
        try:
            seen = self._play.send(decision)
            while seen is None:
                seen = next(self._play)
        except StopIteration:
            return None
        return seen


class Episodes:
    """The other slots are decided by the scenario's agents.

    A copy holds the episode's seed and decisions instead of its twin, and replays them at its first step.

    Args:
        scenario: A file, a built-in name, a dict or a loaded scenario.
        overrides: Changes to it, by dotted key.
        profile: Default: that of the scenario's workload.
    """

    def __init__(
        self,
        slot: Slot,
        scenario: Source = "demo",
        overrides: Mapping[str, Any] = {},
        profile: Profile | None = None,
        overheads: Overheads = DEFAULT_OVERHEADS,
    ) -> None:
        if overrides or not isinstance(scenario, Scenario):
            scenario = load_scenario(scenario, overrides)
        scenario = scenario if profile else with_kinds(scenario)
        agents = scenario.agents.model_copy(update={slot: _STAND_INS[slot]})
        self.scenario = scenario.model_copy(update={"agents": agents})
        self.profile = profile or scenario_profile(scenario)
        self.view: Any = _VIEWS[slot](scenario, self.profile)
        self._slot, self._overheads, self._traces = slot, overheads, load_traces(scenario)
        self._is_backlog = set(scenario.of_each_ue("arrivals")) == {"backlog"}
        self.seen: Any = None
        """The observation that waits for a decision. None between episodes."""
        self._running: _Running | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_running": None}

    def reset(self, seed: int | None, rng: np.random.Generator) -> Features:
        """With a seed, the episode is the one that `splitbed run --seed` gives, if that needs a decision."""
        self.seen = None
        for _ in range(_MOST_EMPTY_EPISODES):
            self._seed, seed = int(rng.integers(2**63)) if seed is None else seed, None
            self._decisions: list[Decision] = []
            self._running = self._start()
            self._before = self._running.twin.engine.sums()
            self.seen = self._running.advance(None)
            if self.seen is not None:
                return self.view.encode(self.seen)
        raise InputError(
            f"{self.scenario.name} needs no {self._slot} decision: {_WHY_NO_DECISION[self._slot]}"
        )

    def step(self, action: Any) -> Step:
        if self.seen is None:
            raise RuntimeError("no episode is under way; call reset first")
        running = self._running = self._running or self._replay()
        scenario, engine = self.scenario, running.twin.engine
        decision = checked(self.seen, self.view.decode(action, self.seen), scenario, self.profile)
        self._decisions.append(decision)
        if going := (seen := running.advance(decision)) is not None:
            self.seen = seen
        terminated = self._is_backlog and bool(engine.exhausted()[0])
        sums = engine.sums()
        gains, self._before = sums.since(self._before), sums
        costs = span_cost(scenario, gains)[0]
        info = {name: amounts.sum().item() for name, amounts in gains._asdict().items()}
        features = self.view.encode(self.seen)
        if terminated or not going:
            self.seen = None
            info |= _latencies(running.twin)
        return Step(features, -float(costs.mean()), terminated, not (going or terminated), info, costs)

    def _start(self) -> _Running:
        scenario = self.scenario.model_copy(update={"seed": self._seed})
        return _Running(
            Twin(scenario, self.profile, overheads=self._overheads, traces=self._traces), self._slot
        )

    def _replay(self) -> _Running:
        running = self._start()
        seen = running.advance(None)
        try:
            for decision in self._decisions:
                # The kernel checks no index, and a replay that has strayed may be asking something else.
                seen = seen and running.advance(checked(seen, decision, self.scenario, self.profile))
        except BadDecision:
            seen = None
        if seen is None or not np.array_equal(self.view.encode(seen), self.view.encode(self.seen)):
            raise RunError(
                "this copy of an environment cannot go on as the original would, since another slot's agent "
                "decides differently under one seed; let it draw from self.context.rng, or call reset"
            )
        return running


def _latencies(twin: Twin) -> dict[str, float]:
    latency_s = take_tasks(twin).latency_s
    latency_ms = 1e3 * latency_s[~np.isnan(latency_s)]
    if not len(latency_ms):
        return {}
    p50, p95 = np.percentile(latency_ms, [50, 95]).tolist()
    return {"latency_mean_ms": float(latency_ms.mean()), "latency_p50_ms": p50, "latency_p95_ms": p95}
