"""POADQ and the paper's baselines as offload agents."""

import functools
from abc import abstractmethod
from dataclasses import fields

import numpy as np

from splitbed.agents.chain_costs import latency_price
from splitbed.agents.checkpoint import from_checkpoint
from splitbed.agents.poadq import placement
from splitbed.agents.poadq.policy import CutPolicy
from splitbed.agents.poadq.problem import PricedProblem, Problem, live_problem, shares
from splitbed.control.api import Context, Ints, OffloadAgent, OffloadDecision, OffloadObservation
from splitbed.control.cost import TaskPrices


class _ChainAgent(OffloadAgent):
    """Subclasses choose a cut and each node's load; NONPRA then gives the CPU shares."""

    handles_several_workloads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._as_shown = functools.cache(context.mix.as_shown)
        weights = context.scenario.cost
        is_priced = weights.error_weight or weights.server_energy_weight
        self._prices = TaskPrices(context.scenario, context.profile) if is_priced else None

    @abstractmethod
    def choose(self, problem: Problem) -> tuple[int, Ints]: ...

    def decide(self, observation: OffloadObservation) -> OffloadDecision:
        if observation.first_cut == self.context.profile.workloads[observation.workload].last:
            return OffloadDecision(observation.first_cut)
        edge, cloud = (self._as_shown(observation.chain[at], observation.workload) for at in (0, -1))
        problem = live_problem(observation, edge, cloud)
        cut, loads = self.choose(
            self._priced(problem, observation, self._prices) if self._prices else problem
        )
        used, block = np.flatnonzero(loads), problem.block[0]
        return OffloadDecision(
            second_cut=observation.first_cut + cut,
            node=used.repeat(loads[used]) if cut else 0,
            share=np.concatenate([shares(problem.speed[0, node], block, loads[node]) for node in used]),
            cloud_share=shares(problem.cloud_speed[0], block, observation.batch_size),
        )

    def _priced(self, problem: Problem, seen: OffloadObservation, prices: TaskPrices) -> PricedProblem:
        """With the errors of a second cut and the nodes' energy."""
        weights, first = self.context.scenario.cost, seen.first_cut
        busy_w = prices.busy_w[[self.context.routes.number[name] for name in seen.chain]]
        cloud_j = busy_w[-1] * problem.back[..., None] / problem.cloud_speed
        energy_j = problem.compute_s * busy_w[: problem.speed.shape[1]] + cloud_j
        agreement = prices.agreement[seen.workload, first : first + problem.front.shape[1]]
        errors = np.append(0, agreement[0] * (1 - agreement[1:]))[:, None]
        toll = weights.server_energy_weight * energy_j + weights.error_weight * errors
        # What every choice pays would only hide their differences from POADQ's network.
        toll -= toll[problem.allowed].min()
        toll_s = np.maximum(toll, 0) / latency_price(weights.latency_weight)
        return PricedProblem(
            **{key.name: getattr(problem, key.name) for key in fields(problem)}, toll_s=toll_s
        )


class PoadqAgent(_ChainAgent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._policy = from_checkpoint(context.argument, "offload", "poadq", CutPolicy)

    def choose(self, problem: Problem) -> tuple[int, Ints]:
        cut = self._policy(problem)
        return int(cut[0]), placement.sora(problem.only(cut))[0, 1]


class ExhaustiveAgent(_ChainAgent):
    """SORA at every cut: the optimum of the delay model."""

    def choose(self, problem: Problem) -> tuple[int, Ints]:
        loads = placement.sora(problem)
        cut = int(problem.delay(loads)[0].argmin())
        return cut, loads[0, cut]


def _at_best_cut(problem: Problem, loads: Ints) -> tuple[int, Ints]:
    """The paper's baselines always compute something on the nodes, so cut 0 is not theirs to take."""
    return 1 + int(problem.delay(loads)[0, 1:].argmin()), loads[0, 0]


class RonnAgent(_ChainAgent):
    def choose(self, problem: Problem) -> tuple[int, Ints]:
        return _at_best_cut(problem, placement.at_random(problem, self.context.rng))


class EonnAgent(_ChainAgent):
    def choose(self, problem: Problem) -> tuple[int, Ints]:
        return _at_best_cut(problem, placement.evenly(problem))


class OnnohcAgent(_ChainAgent):
    def choose(self, problem: Problem) -> tuple[int, Ints]:
        return _at_best_cut(problem, placement.by_capacity(problem))
