"""POADQ and the paper's baselines as offload agents."""

import functools
from abc import abstractmethod

import numpy as np

from splitbed.agents.checkpoint import from_checkpoint
from splitbed.agents.poadq import placement
from splitbed.agents.poadq.policy import CutPolicy
from splitbed.agents.poadq.problem import Problem, live_problem, shares
from splitbed.control.api import Context, Ints, OffloadAgent, OffloadDecision, OffloadObservation


class _ChainAgent(OffloadAgent):
    """Subclasses choose a cut and each node's load; NONPRA then gives the CPU shares."""

    handles_several_workloads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._as_shown = functools.cache(context.mix.as_shown)

    @abstractmethod
    def choose(self, problem: Problem) -> tuple[int, Ints]: ...

    def decide(self, observation: OffloadObservation) -> OffloadDecision:
        if observation.first_cut == self.context.profile.workloads[observation.workload].last:
            return OffloadDecision(observation.first_cut)
        edge, cloud = (self._as_shown(observation.chain[at], observation.workload) for at in (0, -1))
        problem = live_problem(observation, edge, cloud)
        cut, loads = self.choose(problem)
        used, block = np.flatnonzero(loads), problem.block[0]
        return OffloadDecision(
            second_cut=observation.first_cut + cut,
            node=used.repeat(loads[used]) if cut else 0,
            share=np.concatenate([shares(problem.speed[0, node], block, loads[node]) for node in used]),
            cloud_share=shares(problem.cloud_speed[0], block, observation.batch_size),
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
